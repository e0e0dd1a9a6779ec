"""All calls to the LMS: registering, its keys, the class list and the grade service."""

import secrets
import threading
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from msgspec import MsgspecError, Struct, field, json, structs

from grader.lms.lti.store import Registration, Store
from grader.model.errors import GraderError
from grader.model.receipt import LOOPBACK
from grader.model.text import clean

SPEC = "https://purl.imsglobal.org/spec/"
SCOPES = (
    f"{SPEC}lti-nrps/scope/contextmembership.readonly {SPEC}lti-ags/scope/lineitem.readonly "
    f"{SPEC}lti-ags/scope/result.readonly {SPEC}lti-ags/scope/score"
)
CANVAS = "https://canvas.instructure.com/lti/"
PATIENCE = 20  # Seconds for one answer.
MAX_ANSWER, MAX_PAGES = 30_000_000, 2000

Answer = TypeVar("Answer")


class Listed(Struct):
    """A person in the class list."""

    user_id: str | int
    roles: list[str]
    status: str = "Active"
    name: str | None = None
    email: str | None = None
    lis_person_sourcedid: str | None = None
    ext_user_username: str | None = None


class Column(Struct, frozen=True, rename="camel"):
    url: str = field(name="id")
    score_maximum: float
    label: str | None = None
    resource_id: str | None = None


class _Members(Struct):
    members: list[Listed]


class _Result(Struct, rename="camel"):
    user_id: str | int
    result_score: float | None = None
    result_maximum: float | None = None


class _Token(Struct):
    access_token: str
    expires_in: float = 3600


class _Registered(Struct):
    client_id: str


def safe_address(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.hostname and parts.scheme == "https":
        return url
    if parts.scheme == "http" and LOOPBACK.fullmatch(parts.netloc):
        return url
    raise GraderError(
        f"An address of the LMS must begin with https://, unlike {clean(url, 200)!r}."
    )


def _call(url: str, kind: type[Answer], headers: dict[str, str], **body: Any) -> tuple[Answer, str]:
    """The answer, and the address of its next page. A call with a body is a POST."""
    method, host = "POST" if body else "GET", urlsplit(safe_address(url)).netloc
    content, deadline = bytearray(), time.monotonic() + PATIENCE
    options = {"timeout": PATIENCE, "stream": True, "allow_redirects": False, **body}
    try:
        with requests.request(method, url, headers=headers, **options) as reply:
            for chunk in reply.iter_content(2**14):
                content += chunk
                if len(content) > MAX_ANSWER or time.monotonic() > deadline:
                    raise GraderError(f"The answer of {host} is too long or too slow.")
    except requests.Timeout:
        raise GraderError(f"{host} did not answer within {PATIENCE} seconds.") from None
    except requests.RequestException as error:
        raise GraderError(f"{host} could not be reached ({type(error).__name__}).") from None
    if reply.status_code >= 300:
        said = " ".join(clean(content.decode(errors="replace")).split())[:200]
        raise GraderError(f"{host} answered {reply.status_code}: {said or reply.reason}")
    try:
        answer = json.decode(b"{}" if kind is object else content, type=kind, strict=False)
    except (MsgspecError, UnicodeError) as error:
        raise GraderError(f"The answer of {host} is not what LTI prescribes: {error}") from None
    return answer, reply.links.get("next", {}).get("url", "")


def register(configuration_url: str, token: str, site: str, title: str) -> Registration:
    """Dynamic registration: reads the LMS's addresses, and tells it ours."""
    config, _ = _call(configuration_url, Registration, {"Accept": "application/json"})
    picker = {
        "type": "LtiDeepLinkingRequest",
        "target_link_uri": f"{site}/lti/launch",
        "placements": ["ContentArea", f"{CANVAS}assignment_selection"],
    }
    tool = {
        "application_type": "web",
        "client_name": title,
        "grant_types": ["client_credentials", "implicit"],
        "response_types": ["id_token"],
        "token_endpoint_auth_method": "private_key_jwt",
        "initiate_login_uri": f"{site}/lti/login",
        "redirect_uris": [f"{site}/lti/launch"],
        "jwks_uri": f"{site}/lti/keys",
        "scope": SCOPES,
        f"{SPEC}lti-tool-configuration": {
            "domain": urlsplit(site).netloc,
            "target_link_uri": f"{site}/lti/launch",
            "claims": ["iss", "sub", "name", "email"],
            "messages": [picker],
        },
    }
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    answer, _ = _call(config.registration_endpoint, _Registered, headers, json=tool)
    return structs.replace(config, client_id=answer.client_id)


class Client:
    def __init__(self, store: Store, registration: Registration) -> None:
        self.store, self.registration = store, registration
        self.keys = KeySet([])  # The LMS's, as they were last fetched.
        self.fetching = threading.Lock()  # Held by the one launch that may wait for the keys.
        self._token, self._expiry = "", 0.0

    def fetch_keys(self) -> None:
        found, _ = _call(self.registration.jwks_uri, dict, {})
        try:
            self.keys = KeySet.import_key_set({"keys": found["keys"]})
        except (JoseError, LookupError, TypeError, ValueError):
            raise GraderError("The LMS's address for its keys gives no keys.") from None

    def sign(self, claims: dict[str, Any], seconds: int) -> str:
        key, now = self.store.key(), int(time.time())
        usual = {"iss": self.registration.client_id, "iat": now, "exp": now + seconds}
        return jwt.encode({"alg": "RS256", "kid": key.kid}, usual | claims, key)

    def members(self, url: str) -> list[Listed]:
        pages = self._pages(url, _Members, "lti-nrps.v2.membershipcontainer")
        return [member for page in pages for member in page.members]

    def columns(self, url: str) -> list[Column]:
        pages = self._pages(url, list[Column], "lis.v2.lineitemcontainer")
        return [column for page in pages for column in page]

    def results(self, column: Column) -> dict[str, float]:
        """The grades that the LMS holds, in the column's points."""
        held = {}
        for page in self._pages(_under(column, "results"), list[_Result], "lis.v2.resultcontainer"):
            for result in page:
                if result.result_score is not None:
                    scale = column.score_maximum / (result.result_maximum or 1)
                    held[str(result.user_id)] = result.result_score * scale
        return held

    def send(self, column: Column, user: str, score: float | None) -> None:
        """With no score, the LMS clears the grade that it had."""
        body = {
            "userId": user,
            "timestamp": datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            "activityProgress": "Completed",
            "gradingProgress": "Pending" if score is None else "FullyGraded",
            "scoreMaximum": column.score_maximum,
            # Canvas would take the grade for work handed in now, and charge for its lateness.
            f"{CANVAS}submission": {"new_submission": False},
        }
        if score is not None:
            body["scoreGiven"] = score
        headers = {"Content-Type": "application/vnd.ims.lis.v1.score+json"}
        self._service(_under(column, "scores"), object, headers, json=body)

    def _pages(self, url: str, kind: type[Answer], media: str) -> Iterator[Answer]:
        for _ in range(MAX_PAGES):
            page, url = self._service(url, kind, {"Accept": f"application/vnd.ims.{media}+json"})
            yield page
            if not url:
                return
        raise GraderError(f"The LMS's list has more than {MAX_PAGES} pages.")

    def _service(
        self, url: str, kind: type[Answer], headers: dict[str, str], **body: Any
    ) -> tuple[Answer, str]:
        if not url:
            raise GraderError(
                "The LMS does not offer this service. Allow it in the tool's settings."
            )
        if time.monotonic() >= self._expiry:
            self._renew_token()
        try:
            return _call(url, kind, headers | {"Authorization": f"Bearer {self._token}"}, **body)
        except GraderError:
            self._expiry = 0  # The LMS may have revoked the token.
            raise

    def _renew_token(self) -> None:
        lms = self.registration
        audience: str | list[str] = lms.token_endpoint
        if lms.authorization_server:  # Canvas names one, but some versions expect the endpoint.
            audience = [lms.authorization_server, lms.token_endpoint]
        claims = {"sub": lms.client_id, "aud": audience, "jti": secrets.token_hex()}
        form = {
            "grant_type": "client_credentials",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": self.sign(claims, 300),
            "scope": SCOPES,
        }
        token, _ = _call(lms.token_endpoint, _Token, {}, data=form)
        self._token, self._expiry = token.access_token, time.monotonic() + token.expires_in / 2


def _under(column: Column, service: str) -> str:
    """Moodle's addresses have a query, which stays at the end."""
    parts = urlsplit(column.url)
    return parts._replace(path=f"{parts.path.rstrip('/')}/{service}").geturl()
