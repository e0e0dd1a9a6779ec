from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.gradebook.late import lateness, read_moment
from grader.model.course import LatePolicy
from grader.model.errors import GraderError
from grader.model.records import Submission

NEW_YORK = ZoneInfo("America/New_York")


def late(submitted, extension=None, **policy):
    """Times are on New York's clocks, unless they have an offset."""
    times = {key: datetime.fromisoformat(v) for key, v in policy.items() if isinstance(v, str)}
    rules = LatePolicy(timezone="America/New_York", percent_per_day=10, **(policy | times))
    work = Submission(student="s", submitted_at=rules.zoned(datetime.fromisoformat(submitted)))
    return lateness(rules, work, extension and datetime.fromisoformat(extension), None)


@pytest.mark.parametrize(
    ("due", "submitted", "days"),
    [
        ("2027-01-20 23:59", "2027-01-20 23:59:00", 0),
        ("2027-01-20 23:59", "2027-01-20 23:59:01", 1),
        ("2027-01-20 23:59", "2027-01-21 04:59+00:00", 0),
        ("2027-03-13 23:59", "2027-03-14 23:59", 1),  # A day of 23 hours.
        ("2027-03-13 23:59", "2027-03-15 00:30", 2),
        ("2027-11-06 23:59", "2027-11-07 23:59", 1),  # A day of 25 hours.
        ("2027-11-07 01:30", "2027-11-07 01:10-05:00", 1),  # The second 1:10 of that night.
    ],
)
def test_days_begun(due, submitted, days):
    assert late(submitted, due=due).days == days


def test_grace_the_cap_and_the_cutoff():
    policy = {"due": "2027-01-20 12:00", "cutoff": "2027-01-25 12:00", "grace_minutes": 15}
    times = ["20 12:15", "20 12:16", "25 12:15", "25 12:16"]
    found = [late(f"2027-01-{time}", max_percent=30, **policy).percent for time in times]
    assert found == [0, 10, 30, 100]


def test_an_extension_moves_the_cutoff_only_when_it_passes_it():
    policy = {"due": "2027-01-20 12:00", "cutoff": "2027-01-22 12:00"}
    assert late("2027-01-23 00:00", "2027-01-21 12:00", **policy).percent == 100
    assert late("2027-01-23 00:00", "2027-01-24 12:00", **policy).percent == 0


def test_an_extension_never_costs_points():
    assert late("2027-02-01 00:00", "2027-01-21 12:00", due="2027-02-02 12:00").percent == 0
    assert late("2027-02-01 00:00", "2027-01-21 12:00").percent == 0


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.datetimes(datetime(2027, 1, 1), datetime(2028, 1, 1)).filter(lambda due: due.hour > 2),
    st.integers(-3 * 1440, 300 * 1440),
)
def test_days_are_the_deadlines_that_have_passed_on_the_clock(due, minutes):
    submitted = due.replace(tzinfo=NEW_YORK).astimezone(timezone.utc) + timedelta(minutes=minutes)
    clock = submitted.astimezone(NEW_YORK).replace(tzinfo=None)
    passed = sum(clock > due + timedelta(days=day) for day in range(310))
    found = late(submitted.isoformat(), due=due.isoformat())
    assert (found.days, found.percent) == (passed, min(10 * passed, 100))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2027-01-22", "2027-01-22 17:00"),
        (" 2027/1/22 9:30 ", "2027-01-22 09:30"),
        ("2027-01-22T14:30:15Z", "2027-01-22 09:30:15"),
        ("2027-07-22 14:30+01:00", "2027-07-22 09:30"),
    ],
)
def test_an_extension_as_staff_type_it(typed, meant):
    policy = LatePolicy(timezone="America/New_York", due=datetime(2027, 1, 20, 17))
    assert read_moment(policy, typed) == datetime.fromisoformat(meant).replace(tzinfo=NEW_YORK)


@pytest.mark.parametrize("typed", ["01/02/2027", "2027-02-30", "2027-01-22 5:00 pm", "Friday", ""])
def test_an_unclear_date_is_refused(typed):
    with pytest.raises(GraderError, match="is not like"):
        read_moment(LatePolicy(), typed)
