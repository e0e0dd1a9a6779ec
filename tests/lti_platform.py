"""A small LMS on 127.0.0.1 that speaks LTI 1.3. It can refuse, page, hang and rotate its keys."""

import html
import secrets
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import requests
from flask import Flask, abort, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import make_server

SPEC = "https://purl.imsglobal.org/spec/"
CLAIM, PICKING = f"{SPEC}lti/claim/", f"{SPEC}lti-dl/claim/"
ROLE = "http://purl.imsglobal.org/vocab/lis/v2/membership#"
PAGE = 2  # Rows of any list.


def new_key(kid=None):
    return RSAKey.generate_key(2048, {"kid": kid or secrets.token_hex(4)})


class Platform:
    def __init__(self):
        self.key, self.client_id = new_key(), "client-1"
        self.tool = {}  # Its registration.
        self.people, self.columns, self.scores = {}, {}, {}
        self.posts = []  # Every score that was taken.
        self.tokens = set()
        self.refusing = set()  # People whose scores are refused, or paths.
        self.hanging, self.waiting, self.let_go = set(), [], threading.Event()
        self.app = Flask(__name__)
        self.app.before_request(self._misbehave)
        for rule, view in {
            "/configuration": self._configuration,
            "/register": self._register,
            "/keys": lambda: KeySet([self.key]).as_dict(private=False),
            "/token": self._token,
            "/course": self._course,
            "/auth": self._auth,
            "/picked": self._picked,
            "/members": self._members,
            "/columns": lambda: self._page(list(self.columns.values()), "lineitem.readonly"),
            "/columns/<key>/scores": self._score,
            "/columns/<key>/results": self._results,
        }.items():
            self.app.add_url_rule(rule, rule, view, methods=["GET", "POST"])

    def add(self, user, name, role="Learner", **fields):
        roles = [role if "/" in role else ROLE + role]
        self.people[user] = {"user_id": user, "name": name, "roles": roles, **fields}

    def add_column(self, key, points):
        url = f"{self.url}/columns/{key}?type=7"
        self.columns[key] = {"id": url, "scoreMaximum": points, "label": key, "resourceId": key}

    def held(self, key):
        scores = self.scores.copy().items()
        return {
            user: one["scoreGiven"]
            for (column, user), one in scores
            if column == key and "scoreGiven" in one
        }

    def id_token(self, user, nonce, assignment=None, key=None, **changes):
        """With no assignment, it asks for one to be picked. A change to None drops the claim."""
        person, now, key = self.people[user], int(time.time()), key or self.key
        claims = {
            "iss": self.url,
            "aud": self.client_id,
            "sub": user,
            "nonce": nonce,
            "iat": now,
            "exp": now + 3600,
            "name": person["name"],
            "email": person.get("email"),
            f"{CLAIM}version": "1.3.0",
            f"{CLAIM}deployment_id": "7",
            f"{CLAIM}context": {"id": "c1", "title": "Machine learning"},
            f"{CLAIM}roles": person["roles"],
            f"{CLAIM}lis": {"person_sourcedid": person.get("lis_person_sourcedid")},
            f"{CLAIM}launch_presentation": {"return_url": f"{self.url}/course"},
            f"{SPEC}lti-nrps/claim/namesroleservice": {
                "context_memberships_url": f"{self.url}/members"
            },
            f"{SPEC}lti-ags/claim/endpoint": {"lineitems": f"{self.url}/columns"},
        }
        if assignment is None:
            claims[f"{CLAIM}message_type"] = "LtiDeepLinkingRequest"
            settings = {"deep_link_return_url": f"{self.url}/picked", "data": "opaque"}
            claims[f"{PICKING}deep_linking_settings"] = settings
        else:
            claims[f"{CLAIM}message_type"] = "LtiResourceLinkRequest"
            claims[f"{CLAIM}custom"] = {"assignment": assignment}
        for name, value in changes.items():
            claims[CLAIM + name if CLAIM + name in claims else name] = value
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)

    def _misbehave(self):
        if request.path in self.hanging:
            self.waiting.append(request.path)
            self.let_go.wait()
        if request.path in self.refusing:
            return "Down for maintenance", 503

    def _configuration(self):
        paths = {"authorization_endpoint": "auth", "token_endpoint": "token", "jwks_uri": "keys"}
        paths["registration_endpoint"] = "register"
        return {"issuer": self.url} | {name: f"{self.url}/{path}" for name, path in paths.items()}

    def _register(self):
        if request.authorization.token != "invited":
            abort(401)
        self.tool = request.json
        return self.tool | {"client_id": self.client_id}

    def _from_tool(self, token, audience):
        keys = KeySet.import_key_set(requests.get(self.tool["jwks_uri"]).json())
        claims = jwt.decode(token, keys, ["RS256"]).claims
        expected = {"iss": {"value": self.client_id}, "aud": {"value": audience}, "exp": {}}
        rules = {name: rule | {"essential": True} for name, rule in expected.items()}
        jwt.JWTClaimsRegistry(**rules).validate(claims)
        return claims

    def _token(self):
        claims = self._from_tool(request.form["client_assertion"], f"{self.url}/token")
        assert claims["sub"] == self.client_id and claims["jti"]
        assert request.form["grant_type"] == "client_credentials"
        token = secrets.token_hex()
        self.tokens |= {(token, scope.split("/")[-1]) for scope in request.form["scope"].split()}
        return {"access_token": token, "expires_in": 3600}

    def _course(self):
        """The course's page, with the tool in a frame."""
        hints = request.query_string.decode().replace("&", "%26").replace("=", "%3D")
        query = f"iss={self.url}&login_hint={request.args['user']}&lti_message_hint={hints}"
        source = html.escape(f"{self.tool['initiate_login_uri']}?{query}")
        return f'<iframe src="{source}" width="900" height="700"></iframe>'

    def _auth(self):
        asked = request.args
        assert asked["client_id"] == self.client_id
        assert asked["redirect_uri"] in self.tool["redirect_uris"]
        fixed = [asked[name] for name in ("scope", "response_type", "response_mode", "prompt")]
        assert fixed == ["openid", "id_token", "form_post", "none"]
        assignment = asked["lti_message_hint"].partition("assignment=")[2] or None
        token = self.id_token(asked["login_hint"], asked["nonce"], assignment)
        return (
            f'<form method="post" action="{asked["redirect_uri"]}">'
            f'<input name="id_token" value="{token}"><input name="state" value="{asked["state"]}">'
            "</form><script>document.forms[0].submit()</script>"
        )

    def _picked(self):
        claims = self._from_tool(request.form["JWT"], self.url)
        assert claims[f"{CLAIM}message_type"] == "LtiDeepLinkingResponse" and claims["nonce"]
        assert (claims[f"{CLAIM}deployment_id"], claims[f"{PICKING}data"]) == ("7", "opaque")
        [item] = claims[f"{PICKING}content_items"]
        assert item["custom"]["assignment"] == item["lineItem"]["resourceId"]
        self.add_column(item["lineItem"]["resourceId"], item["lineItem"]["scoreMaximum"])
        return f"Added {html.escape(item['title'])}"

    def _require(self, scope):
        if (request.authorization.token, scope) not in self.tokens:
            abort(401)

    def _page(self, rows, scope):
        self._require(scope)
        start, headers = request.args.get("from", 0, type=int), {}
        if f"{request.path}?from={start}" in self.refusing:
            abort(500)
        if start + PAGE < len(rows):
            here = f"{self.url}{request.path}"
            headers["Link"] = f'<{here}>; rel="first", <{here}?from={start + PAGE}>; rel="next"'
        return rows[start : start + PAGE], headers

    def _members(self):
        rows, headers = self._page(list(self.people.values()), "contextmembership.readonly")
        return {"members": rows}, headers

    def _score(self, key):
        self._require("score")
        score = request.json
        assert request.content_type == "application/vnd.ims.lis.v1.score+json"
        assert request.args["type"] == "7" and score["activityProgress"]
        assert datetime.fromisoformat(score["timestamp"]).tzinfo
        assert (score["gradingProgress"] == "FullyGraded") == ("scoreGiven" in score)
        if score["userId"] in self.refusing:
            return {"error": "This <b>grade</b> is locked"}, 422
        self.scores[key, score["userId"]] = score
        self.posts.append(score)
        return "", 204

    def _results(self, key):
        most = self.columns[key]["scoreMaximum"]
        rows = [
            {"userId": user, "resultScore": score, "resultMaximum": most}
            for user, score in self.held(key).items()
        ]
        return self._page(rows, "result.readonly")


@contextmanager
def platform():
    """To a browser, localhost is another site than 127.0.0.1, where grader is."""
    lms = Platform()
    server = make_server("127.0.0.1", 0, lms.app, threaded=True)
    lms.url = f"http://localhost:{server.port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield lms
    finally:
        lms.let_go.set()
        server.shutdown()
