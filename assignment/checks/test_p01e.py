import pytest
from classifiers import Discriminant

from grader.checks import expect


@pytest.fixture(scope="module")
def gda(student, data, answers):
    return Discriminant(student, data, answers.gda)


def check_theta(reading):
    expect(reading.theta(), "theta").close_to(
        reading.right, rtol=Discriminant.tolerance, parts={"the intercept": 0}
    )


def test_fit(gda, plot):
    """GDA finds the right theta on ds2, whose classes differ in size."""
    gda.draw(plot)
    check_theta(gda.basic())


def test_more_features(gda):
    """It does so with the four features of wide_train.csv."""
    check_theta(gda.read("wide"))


def test_skewed_features(gda):
    """It does so on ds1, whose second feature is skewed."""
    check_theta(gda.read("ds1"))


def test_predict(gda):
    """`predict` follows from theta."""
    gda.check_predict()


def test_main(gda):
    """`main` saves its predictions for ds1's validation set."""
    gda.check_main()
