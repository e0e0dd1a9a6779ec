"""Which student of the roster each person in the LMS is. A name is never evidence."""

from collections import Counter, defaultdict
from typing import Literal

from msgspec.structs import replace

from grader.gradebook.attempts import TEAM
from grader.lms.lti.client import Listed
from grader.lms.lti.store import Member
from grader.lms.roster import plain_id
from grader.model.text import clean

IN_COURSE = "http://purl.imsglobal.org/vocab/lis/v2/membership"
TEACHING = {"Instructor", "TeachingAssistant", "Instructor#TeachingAssistant"}

Students = dict[str, tuple[str, str]]  # The name and email address, by id.


def updated(known: Member | None, person: Listed) -> Member:
    """What the LMS says of a person now. Which student they are does not change."""
    given = (person.name, person.email, person.lis_person_sourcedid, person.ext_user_username)
    name, email, *ids = (" ".join(clean(text or "", 200).split()) for text in given)
    told = Member(name, email, tuple(one for one in (*ids, email) if one), _role(person))
    return replace(known, name=name, email=email, ids=told.ids, role=told.role) if known else told


def _role(person: Listed) -> Literal["student", "staff", "none"]:
    """Only roles in this course count. One who teaches another has the institution's Instructor."""
    roles = {role.removeprefix(IN_COURSE).lstrip("#/") for role in person.roles}
    if person.status != "Active":
        return "none"
    if roles & TEACHING:
        return "staff"
    return "student" if "Learner" in roles else "none"


def as_new(user: str, member: Member, taken: set[str]) -> Member:
    """With an id of their own. `taken` has the plain ids that are in use, and gains this one."""
    free = [one for one in member.ids if plain_id(one) not in taken and not one.startswith(TEAM)]
    student = free[0] if free else f"lms-{clean(user)}"
    taken.add(plain_id(student))
    return replace(member, student=student, added=True, ignored=False)


def match(members: dict[str, Member], roster: Students) -> tuple[dict[str, Member], dict[str, str]]:
    """Those whose place is now certain, and for the others why staff must decide."""
    holders = {member.student: member for member in members.values() if member.student}
    by_id = defaultdict(set)
    for student, (name, email) in (dict.fromkeys(holders, ("", "")) | roster).items():
        if student != name:  # A roster without ids has names in their place.
            by_id[plain_id(student)].add(student)
        by_id[plain_id(email)].add(student)
    fits = {
        user: sorted({student for one in member.ids for student in by_id[plain_id(one)]})
        for user, member in members.items()
        if member.role == "student" and not member.student and not member.ignored
    }
    claims = Counter(student for students in fits.values() for student in students)
    placed, doubts = {}, {}
    for user, students in fits.items():
        if len(students) > 1:
            doubts[user] = f"Their ids fit {' and '.join(students)}."
        elif students and (students[0] in holders or claims[students[0]] > 1):
            doubts[user] = f"Their id fits {students[0]}, and so does another person's."
        elif students:
            placed[user] = holders[students[0]] = replace(members[user], student=students[0])
    taken = {plain_id(student) for student in (*roster, *holders)}
    for user in [user for user, students in fits.items() if not students]:
        if roster.keys() - holders.keys():  # They may be one of those, under another id.
            doubts[user] = "Nobody on the roster has their id or email address."
        else:
            placed[user] = as_new(user, members[user], taken)
    return placed, doubts
