import derivations as given

from grader.checks import expect


def test_alpha(student, answers):
    """`alpha_from_table` is right for an x with three values."""
    found = given.call(student.p02a_alpha.alpha_from_table, given.JOINT)
    expect(found, "alpha").close_to(answers.p02a_alpha, rtol=1e-4)
