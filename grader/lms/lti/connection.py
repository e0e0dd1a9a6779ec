"""The site's connection to one course of one LMS, and who comes in through it."""

import secrets
import time
from pathlib import Path
from typing import Literal, Protocol

from msgspec.structs import replace

from grader.lms.lti import members
from grader.lms.lti.client import SPEC, Client, Listed, safe_address
from grader.lms.lti.launch import Launch, Once
from grader.lms.lti.members import Students
from grader.lms.lti.store import Context, Member, Registration, Store
from grader.lms.roster import plain_id
from grader.model.errors import GraderError

GRADES, CLASS_LIST = f"{SPEC}lti-ags/claim/endpoint", f"{SPEC}lti-nrps/claim/namesroleservice"
UNLISTED_HOURS = 8  # For which a launch lets in one whom the class list has never had.


class Host(Protocol):
    """What the connection needs of the site."""

    def roster(self) -> Students: ...

    def enrol(self, added: Students, left: set[str]) -> None:
        """Sets who is in the class beside the roster's students, and who no longer is."""

    def revoke(self, role: Literal["student", "marker"], name: str) -> None: ...

    def points(self, assignment: str) -> float | None:
        """None if there is no such assignment."""

    def state(self, assignment: str) -> object:
        """Changes whenever `grades` may have. It is None while nothing is released."""

    def grades(self, assignment: str) -> dict[str, float]:
        """Those that are settled and released, by student."""


class Connection:
    def __init__(self, folder: Path, host: Host) -> None:
        self.store, self.host = Store(folder), host
        registration = self.store.registration.get()
        self.client = Client(self.store, registration) if registration else None
        self.nonces = Once[str]()
        self.tickets = Once[tuple[str, str]]()  # Each is for a person and an assignment.
        self.pickers = Once[Launch]()  # Teachers who are picking an assignment.
        self._unmatched: dict[str, str] = {}
        self.place({})

    @property
    def doubts(self) -> dict[str, str]:
        """Why staff must say who a person is."""
        roster = self.host.roster()
        return self._unmatched | {
            user: f"They were {one.student}, who has been taken off the roster or withdrawn."
            for user, one in self.store.members.all().items()
            if one.role == "student" and one.student and one.student not in roster
        }

    def invitation(self) -> str:
        """The secret in the address for dynamic registration."""
        with self.store.lock:
            word = self.store.secrets.get("invitation") or secrets.token_hex(18)
            self.store.secrets.put({"invitation": word})
            return word

    def register(self, lms: Registration) -> None:
        for url in (lms.authorization_endpoint, lms.token_endpoint, lms.jwks_uri):
            safe_address(url)
        if not (lms.issuer and lms.client_id):
            raise GraderError("The issuer and the client ID are needed.")
        with self.store.lock:
            if self.client:
                raise GraderError("An LMS is registered already. Disconnect it first.")
            self.store.secrets.put({"invitation": ""})
            self.store.registration.put({"": lms})
            self.client = Client(self.store, lms)

    def accept(self, key: str) -> None:
        with self.store.lock:
            context = self.store.contexts.get(key)
            if self.store.course or not context:
                raise GraderError("That course is no longer on offer.")
            self.store.contexts.put({key: replace(context, accepted=True)})

    def disconnect(self, wholly: bool) -> None:
        """From the course, or `wholly` from the LMS. Work and grades stay."""
        store = self.store
        with store.lock:
            self.place(
                {user: replace(one, role="none") for user, one in store.members.all().items()}
            )
            if wholly:
                store.origins.clear()
                store.registration.clear()
                self.client = None
            for table in (store.contexts, store.members, store.assignments, store.sent):
                table.clear()

    def admit(self, launch: Launch) -> Member:
        """The person who launched, if they did so from the course that the lead accepted."""
        with self.store.lock:
            member, course = (
                members.updated(self.member(launch.sub), launch.person),
                self.store.course,
            )
            context = Context(
                launch.context.id,
                launch.deployment,
                launch.context.title or launch.context.id,
                course.teacher if course else member.name,
                launch.text(CLASS_LIST, "context_memberships_url"),
                launch.text(GRADES, "lineitems"),
                accepted=bool(course),
            )
            key = f"{context.deployment} {context.id}"
            if not course:
                # Every teacher in the LMS can launch, so none is let in on their own word.
                if member.role == "staff":
                    self.store.contexts.put({key: context})
                raise GraderError(
                    "This course is not connected yet. The lead accepts it on grader's page LMS, "
                    "once a teacher has come this far. Then open this again."
                )
            if context.deployment != course.deployment:
                raise GraderError("This launch is from another deployment than the connected one.")
            if context.id != course.id:
                raise GraderError("This launch is from another course than the connected one.")
            if member.role == "none":
                raise GraderError("You are neither a student nor a teacher in this course.")
            if context.members_url or context.columns_url:  # Not every launch names them.
                self.store.contexts.put({key: context})
            self.place({launch.sub: replace(member, launched=time.time())})
            return self.member(launch.sub) or member

    def member(self, user: str) -> Member | None:
        return self.store.members.get(user)

    def take_list(self, people: list[Listed]) -> None:
        """The whole class list. Whoever was in it before, and is not now, has left."""
        with self.store.lock:
            known = self.store.members.all()
            since = time.time() - 3600 * UNLISTED_HOURS
            changes = {
                user: replace(one, role="none", listed="")
                for user, one in known.items()
                if one.listed or one.launched < since
            }
            for person in people:
                before = known.get(str(person.user_id))
                member = members.updated(before, person)
                member = replace(member, listed=member.role)
                # Moodle lists an assistant as a student, and only their launch says otherwise.
                is_assistant = before and before.role == "staff" and before.listed != "staff"
                if is_assistant and member.role == "student":
                    member = replace(member, role="staff")
                changes[str(person.user_id)] = member
            self.place(changes)

    def decide(self, user: str, choice: str, student: str) -> None:
        """Staff say that a person is `student`, is new, or is to be left out."""
        with self.store.lock:
            known, roster = self.store.members.all(), self.host.roster()
            if (before := known.pop(user, None)) is None:
                raise GraderError("The LMS has no such person.")
            others = {one.student: one for one in known.values() if one.student}
            member = replace(before, student="", added=False, ignored=choice == "ignore")
            changes = {}
            if choice == "new":
                taken = {plain_id(one) for one in (*roster, *others)}
                if before.added or (before.student and before.student not in roster):
                    member = replace(before, added=True)  # Their work is under that id.
                else:
                    member = members.as_new(user, member, taken)
            elif choice != "ignore":
                if student not in roster and student not in others:
                    raise GraderError(f"The roster has no student with the id {student!r}.")
                member = replace(
                    member, student=student, added=before.added and before.student == student
                )
                for other, holder in known.items():
                    if holder.student == student:  # Such as an account that the LMS has replaced.
                        changes[other] = replace(holder, student="", added=False, ignored=True)
                        member = replace(member, added=holder.added)
            self.place(changes | {user: member})

    def place(self, changes: dict[str, Member]) -> None:
        """Stores `changes`, finds students for those who have none, and tells the site."""
        with self.store.lock:
            for user, member in changes.items():
                before = self.member(user) or member
                if before.marker and before.role == "staff" and member.role != "staff":
                    self.host.revoke("marker", before.marker)
                if before.student and before.student != member.student:
                    self.host.revoke("student", before.student)  # The wrong person may hold it.
            everyone = self.store.members.all() | changes
            added = self.store.added.all()
            roster = {key: one for key, one in self.host.roster().items() if key not in added}
            placed, self._unmatched = members.match(everyone, roster)
            self.store.members.put(changes | placed)
            self.store.added.put(
                {one.student: True for one in (changes | placed).values() if one.added}
            )
            students = [one for one in (everyone | placed).values() if one.role == "student"]
            here = {one.student: (one.name, one.email) for one in students if one.added}
            self.host.enrol(here, self.store.added.all().keys() - here.keys())
