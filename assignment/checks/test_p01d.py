import derivations as given


def test_estimates(student, answers):
    """`gda_estimates` is right on seven examples."""
    found = given.call(student.p01d_estimates.gda_estimates, given.X, given.LABELS)
    given.expect_estimates(found, answers.p01d_estimates, ("phi", "mu_0", "mu_1", "sigma"))
