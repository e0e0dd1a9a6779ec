import derivations as given

from grader.checks import expect


def test_hessian(student, answers):
    """`logistic_hessian` is right on seven examples."""
    found = given.call(student.p01a_hessian.logistic_hessian, given.THETA, given.X, given.LABELS)
    expect(found, "the Hessian").close_to(answers.p01a_hessian, rtol=1e-4)
