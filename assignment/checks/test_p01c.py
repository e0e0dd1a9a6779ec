import derivations as given

from grader.checks import expect


def test_parameters(student, answers):
    """`logistic_parameters` is right for a model with three features."""
    model = given.PHI, given.MU_0, given.MU_1, given.SIGMA
    found = given.call(student.p01c_posterior.logistic_parameters, *model)
    theta_0, theta = given.intercept_and_weights(found, 3)
    expect(theta, "theta").close_to(answers.p01c_parameters[1], rtol=1e-4)
    expect(theta_0, "theta_0").close_to(answers.p01c_parameters[0], rtol=1e-4)
