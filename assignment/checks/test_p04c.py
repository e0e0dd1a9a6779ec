import derivations as given

from grader.checks import expect


def test_hessian(student, answers):
    """`glm_hessian` is right for a family on 0, 1 and 2."""
    die = given.Die(3)
    found = given.call(
        student.p04c_convexity.glm_hessian,
        given.THETA,
        given.X,
        given.TARGETS,
        die.mean,
        die.variance,
    )
    expect(found, "the Hessian").close_to(answers.p04c_hessian, rtol=1e-4)
