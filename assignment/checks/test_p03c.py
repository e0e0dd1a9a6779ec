import derivations as given

from grader.checks import expect


def test_gradient(student, answers):
    """`example_gradient` is right for one example."""
    found = given.call(
        student.p03c_gradient.example_gradient, given.THETA, given.X[0], given.COUNTS[-1]
    )
    expect(found, "the gradient").close_to(answers.p03c_gradient, rtol=1e-4)
