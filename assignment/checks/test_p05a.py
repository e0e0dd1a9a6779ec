import derivations as given

from grader.checks import expect


def test_matrix(student, answers):
    """`weight_matrix` is symmetric, and gives J at three values of theta."""
    found = given.call(student.p05a_weighted.weight_matrix, given.WEIGHTS)
    matrix = expect(found, "W").array((len(given.X), len(given.X)))
    expect(matrix, "W, beside its transpose").close_to(matrix.T)
    losses = [r @ matrix @ r for r in given.X[:3] @ given.X.T - given.TARGETS]
    expect(losses, "J, as your W gives it").close_to(answers.p05a_losses, rtol=1e-4)


def test_theta(student, answers):
    """`weighted_theta` is right on seven examples."""
    found = given.call(student.p05a_weighted.weighted_theta, given.X, given.TARGETS, given.WEIGHTS)
    expect(found, "theta").close_to(answers.p05a_theta, rtol=1e-4)
