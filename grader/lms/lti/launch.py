"""A launch: the LMS's signed word on who is coming, from which course, and for what."""

import secrets
import threading
import time
from typing import Any, Generic, Literal, TypeVar

from joserfc import jwt
from joserfc.errors import ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jws import JWSRegistry
from msgspec import Struct, ValidationError, convert, field

from grader.lms.lti.client import SPEC, Client, Listed
from grader.model.errors import GraderError

CLAIM, PICKING = f"{SPEC}lti/claim/", f"{SPEC}lti-dl/claim/"
LIFE = 600  # Seconds for which a nonce or a ticket holds.
MAX_WAITING = 20_000  # Anybody can begin a login, so beyond this the oldest are dropped.
LEEWAY = 60  # Seconds by which the two clocks may differ.
AGAIN = "Open the assignment in your LMS again."

Value = TypeVar("Value")


class Busy(GraderError):
    """The same launch may be tried again."""


class Once(Generic[Value]):
    """Values, each under a random word that works once. A restart ends them all."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[float, Value]] = {}
        self._lock = threading.Lock()

    def put(self, value: Value) -> str:
        word = secrets.token_hex(20)
        with self._lock:
            if len(self._waiting) >= MAX_WAITING:
                del self._waiting[next(iter(self._waiting))]
            self._waiting[word] = time.monotonic() + LIFE, value
        return word

    def take(self, word: str) -> Value:
        with self._lock:
            found = self._waiting.pop(word, None)
        if not found or found[0] < time.monotonic():
            raise GraderError(f"This launch was used already, or is too old. {AGAIN}")
        return found[1]


class _Context(Struct):
    id: str
    title: str | None = None


class _Picking(Struct):
    deep_link_return_url: str
    data: Any = None


class Launch(Struct):
    sub: str
    nonce: str
    version: Literal["1.3.0"] = field(name=f"{CLAIM}version")
    kind: Literal["LtiResourceLinkRequest", "LtiDeepLinkingRequest"] = field(
        name=f"{CLAIM}message_type"
    )
    deployment: str = field(name=f"{CLAIM}deployment_id")
    context: _Context = field(name=f"{CLAIM}context")
    roles: list[str] = field(name=f"{CLAIM}roles")
    picking: _Picking | None = field(name=f"{PICKING}deep_linking_settings", default=None)
    claims: dict[str, Any] = {}

    def text(self, claim: str, key: str = "") -> str:
        """Of an optional claim, which an LMS may leave out or give as null."""
        value = self.claims.get(claim)
        if key:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, str) else ""

    @property
    def person(self) -> Listed:
        return Listed(
            self.sub,
            self.roles,
            name=self.text("name"),
            email=self.text("email"),
            lis_person_sourcedid=self.text(f"{CLAIM}lis", "person_sourcedid"),
            ext_user_username=self.text(f"{CLAIM}ext", "user_username"),
        )


def verify(client: Client, token: str, state: str, nonces: Once[str]) -> Launch:
    """Checks all but the course. `nonces` has the state that each login began with."""
    lms, claims = client.registration, _signed_claims(client, token)
    audience = claims.get("aud") if isinstance(claims.get("aud"), list) else [claims.get("aud")]
    if claims.get("iss") != lms.issuer:
        raise GraderError("This launch has another issuer than the LMS that is registered here.")
    if audience != [lms.client_id] or claims.get("azp", lms.client_id) != lms.client_id:
        raise GraderError("This launch has another audience: it is meant for another tool.")
    try:
        times = jwt.JWTClaimsRegistry(
            leeway=LEEWAY, exp={"essential": True}, iat={"essential": True}
        )
        times.validate(claims)
        launch = convert(claims | {"claims": claims}, Launch)
    except ExpiredTokenError:
        raise GraderError(f"This launch has expired. {AGAIN}") from None
    except (JoseError, ValidationError) as error:
        raise GraderError(f"This is no valid LTI 1.3 launch from a course: {error}") from None
    if nonces.take(launch.nonce) != state:
        raise GraderError(f"This launch belongs to another login. {AGAIN}")
    return launch


def _signed_claims(client: Client, token: str) -> dict[str, Any]:
    rules = JWSRegistry(algorithms=["RS256"], strict_check_header=False)
    try:
        try:
            return jwt.decode(token, client.keys, registry=rules).claims
        except InvalidKeyIdError:
            _fetch_new_keys(client)
            return jwt.decode(token, client.keys, registry=rules).claims
    except (JoseError, TypeError, ValueError):
        raise GraderError("This launch does not have the signature of your LMS.") from None


def _fetch_new_keys(client: Client) -> None:
    """Only one request waits for them, so an LMS that hangs cannot take the server's threads."""
    if not client.fetching.acquire(blocking=False):
        raise Busy("The keys of your LMS are being fetched.")
    try:
        client.fetch_keys()
    except GraderError as error:
        raise Busy(f"The keys of your LMS could not be fetched. {error}") from None
    finally:
        client.fetching.release()


def pick(client: Client, launch: Launch, url: str, key: str, title: str, points: float) -> str:
    """The signed answer by which a teacher adds this assignment to their course."""
    item: dict[str, Any] = {"type": "ltiResourceLink", "url": url, "title": title}
    item["custom"] = {"assignment": key}
    if points > 0:
        item["lineItem"] = {"scoreMaximum": points, "label": title, "resourceId": key}
    claims = {
        "aud": client.registration.issuer,
        "nonce": secrets.token_hex(),
        f"{CLAIM}deployment_id": launch.deployment,
        f"{CLAIM}message_type": "LtiDeepLinkingResponse",
        f"{CLAIM}version": "1.3.0",
        f"{PICKING}content_items": [item],
    }
    if launch.picking and launch.picking.data is not None:
        claims[f"{PICKING}data"] = launch.picking.data
    return client.sign(claims, LIFE)
