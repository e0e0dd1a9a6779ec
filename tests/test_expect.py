import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from grader.checks import expect
from grader.checks.cells import same_values
from grader.checks.evidence import CheckFailedError

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@seeded
@given(
    npst.arrays(float, st.integers(1, 6), elements=st.floats(1e-3, 1e9)),
    st.floats(-3, 3).filter(lambda error: not 0.99 < abs(error) < 1.01),
)
def test_the_tolerance_is_relative_to_the_right_value(right, error):
    value = right.copy()
    value[0] += error * 1e-4 * right.max()
    if abs(error) < 1:
        expect(value.reshape(-1, 1), "v").close_to(right, rtol=1e-4)
    else:
        with pytest.raises(CheckFailedError):
            expect(value, "v").close_to(right, rtol=1e-4)


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (None, "it is None"),
        (["1", "2", "4"], "should be a number"),
        ([[1], [2, 4]], "should be a number"),
        ([1, 2], "wrong shape"),
        ([1, np.nan, 4], "NaN"),
        ([-1, -2, -4], "sign is flipped"),
        ([3, 6, 12], "constant factor"),
        ([2, 3, 5], "constant amount"),
        ([9, 2, 4], "only the intercept"),
        ([4, 2, 1], "wrong order"),
        ([0, 0, 0], "every entry is the same"),
        ([1, 2.01, 4.03], "not near enough"),
        ([1.000001, 2.000001, 4.000005], "not near enough"),
        ([7, 1, 30], "values are off"),
    ],
)
def test_expect_says_the_first_thing_that_is_off_and_no_value(value, complaint):
    with pytest.raises(CheckFailedError) as failure:
        expect(value, "theta").close_to([1, 2, 4], parts={"the intercept": 0})
    assert complaint in failure.value.message
    assert not any(letter.isdigit() for letter in failure.value.message)


@seeded
@given(st.integers(0, 10**6), st.integers(2, 6))
def test_rows_can_be_right_up_to_sign_and_order(seed, count):
    rng = np.random.default_rng(seed)
    right = rng.normal(size=(count, 3))
    moved, signs = np.roll(right, 1, axis=0), np.append(-1, rng.choice([-1, 1], count - 1))[:, None]
    expect(moved, "v").close_to(right, up_to="order")
    expect(signs * right, "v").close_to(right, up_to="sign")
    expect(signs * moved, "v").close_to(right, up_to="sign and order")
    twice = np.concatenate([right[:1], right[:-1]])
    for value, up_to in ((moved, "sign"), (signs * right, "order"), (twice, "sign and order")):
        with pytest.raises(CheckFailedError):
            expect(value, "v").close_to(right, up_to=up_to)


TABLE = pd.DataFrame({"site": ["fen", "moor"], "n": [10**7, 2 * 10**7], "spread": [0.1, 0.2]})


def test_a_table_is_compared_column_by_column():
    expect(TABLE.assign(spread=TABLE.spread + 1e-15)[["spread", "n", "site"]], "t").close_to(TABLE)
    expect(TABLE[::-1], "t").close_to(TABLE, up_to="order")
    expect({"a": [1.0], "b": "x"}, "d").close_to({"a": np.ones(1), "b": "x"})
    expect([[1, 2], 3], "pair").close_to((np.array([1, 2]), 3))


@pytest.mark.parametrize(
    ("value", "right"),
    [
        (TABLE.assign(spread=5.0), TABLE),
        (TABLE.assign(site=["fen", "heath"]), TABLE),
        (TABLE.astype(str), TABLE),
        (TABLE[::-1], TABLE),
        (TABLE.drop(columns="n"), TABLE),
        (TABLE.to_numpy(), TABLE),
        (TABLE.n, TABLE.set_index("site").n),
        (pd.Series(["1.0", "2"]), [1, 2]),
        (([1e9], 5), (np.array([1e9]), 3)),
        ([("a", 0.4)], [("a", 0.3)]),
    ],
)
def test_a_table_or_tuple_that_is_off_fails(value, right):
    with pytest.raises(CheckFailedError):
        expect(value, "t").close_to(right)


def test_autotest_takes_two_floats_that_round_apart_only_by_rounding_error():
    same_values([0.125 + 1e-15, 1.004], [0.125, 1.0])
    with pytest.raises(CheckFailedError):
        same_values([0.126], [0.124])


WAVE = np.fft.fft([1.0, 2, 4, 8])
GAPS = [np.nan, 1, np.inf]


@pytest.mark.parametrize(
    ("value", "right"),
    [
        (list(WAVE + 1e-12j), WAVE),
        ([1, 2], np.array([1 + 0j, 2])),
        (np.array([1 + 0j, 2]), [1, 2]),
        (np.array(GAPS), GAPS),
        (np.array([[Decimal("0.5"), Fraction(1, 4)]]), [[0.5, 0.25]]),
        (0.1, Decimal("0.1")),
        ([{"w": np.ones(2) + 1e-9}, ("a", 0.1 + 0.2)], [{"w": np.ones(2)}, ("a", 0.3)]),
    ],
)
def test_numbers_of_any_kind_can_be_right(value, right):
    expect(value, "v").close_to(right)


@pytest.mark.parametrize(
    ("value", "right", "complaint"),
    [
        (WAVE.conj(), WAVE, "Wrong result"),
        (WAVE.real, WAVE, "Wrong result"),
        (WAVE, WAVE.real, "should be real"),
        ([0, 1, np.inf], GAPS, "should be NaN or infinite"),
        ([np.nan, 1, -np.inf], GAPS, "should be NaN or infinite"),
        ([np.nan, np.nan, np.inf], GAPS, "are NaN or infinite"),
        ([np.nan, 2, np.inf], GAPS, "Wrong result"),
        ([Decimal("0.5"), Decimal("0.3")], [0.5, 0.25], "Wrong result"),
        ([Decimal("NaN")], [0.5], "are NaN or infinite"),
    ],
)
def test_numbers_of_any_kind_can_be_wrong(value, right, complaint):
    for compare in expect(value, "v").close_to, expect(value, "v").equals:
        with pytest.raises(CheckFailedError) as failure:
            compare(right)
        assert re.search(f"{complaint}|not what it should be", failure.value.message)


@pytest.mark.parametrize(
    ("value", "right", "option"),
    [
        (np.ones((2, 1)), np.ones(2), "exact_shape"),
        (np.ones(1), 1.0, "exact_shape"),
        ({"a": np.ones((1, 2))}, {"a": np.ones(2)}, "exact_shape"),
        ((1, 2), [1, 2], "exact_type"),
        ([1.0, 2.0], np.array([1.0, 2.0]), "exact_type"),
        (np.ones(2, "float32"), np.ones(2), "exact_type"),
        (1.0, 1, "exact_type"),
    ],
)
def test_shape_and_type_matter_only_on_request(value, right, option):
    expect(value, "v").close_to(right)
    expect(right, "v", **{option: True}).close_to(right)
    for compare in "close_to", "equals":
        with pytest.raises(CheckFailedError):
            getattr(expect(value, "v", **{option: True}), compare)(right)
