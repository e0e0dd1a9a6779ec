import pytest

from grader.checks import expect


@pytest.fixture(scope="module")
def model(student, answers):
    model = student.kmeans.KMeans(3)
    model.fit(answers.x)
    return model


@pytest.mark.points(3)
def test_lloyd(student, answers):
    """`lloyd` reports each move, and returns the last centres."""
    seen = []
    last = student.kmeans.lloyd(answers.x, answers.start, seen.append)
    expect(seen, "the steps").close_to(answers.steps)
    expect(last, "the last centres").close_to(answers.steps[-1])


@pytest.mark.points(3)
def test_centres(model, answers):
    """`fit` finds the best centres, in any order."""
    expect(model.centres, "the centres").close_to(answers.centres, up_to="order")


@pytest.mark.points(2)
def test_state(model, answers):
    """`predict` and `inertia` agree with the fitted centres."""
    found = expect(model.centres, "the centres").array((3, 4))
    distances = ((answers.x[:, None] - found) ** 2).sum(axis=2)
    expect(model.predict(answers.x), "the labels").equals(distances.argmin(axis=1))
    expect(model.inertia, "the inertia").close_to(distances.min(axis=1).sum())


@pytest.mark.points(1)
def test_unfitted(student, answers):
    """`predict` raises RuntimeError before `fit`."""
    with pytest.raises(RuntimeError):
        student.kmeans.KMeans(3).predict(answers.x)
