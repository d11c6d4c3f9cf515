"""A small OpenID provider for the API server, which takes whoever comes for one user."""

import json
import subprocess
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from cloud.api import CLOUD_IP, Json
from proof import issuer
from proof.cluster import HOME

PORT = 5556
URL = f"https://{CLOUD_IP}:{PORT}"
CLIENT, EMAIL, GROUP = "kubernetes", "reader@lab.test", "readers"
CERTIFICATE, KEY = HOME / "oidc.pem", HOME / "oidc.key"


def openssl(*arguments: object, stdin: bytes = b"") -> bytes:
    command = ("openssl", *map(str, arguments))
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def make_key() -> None:
    """It serves TLS and signs the tokens."""
    names = ("-subj", "/CN=issuer", "-addext", f"subjectAltName=IP:{CLOUD_IP}")
    openssl(
        "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, "-keyout", KEY, "-out", CERTIFICATE
    )


def public_key() -> Json:
    modulus = openssl("rsa", "-in", KEY, "-noout", "-modulus").decode().strip().partition("=")[2]
    return {"kty": "RSA", "alg": "RS256", "n": issuer.encode(bytes.fromhex(modulus)), "e": "AQAB"}


def id_token(request: Json) -> str:
    """As a real one does, it holds only the claims whose scopes were asked for."""
    claims = {"iss": URL, "aud": request["client_id"], "sub": "1", "nonce": request["nonce"]}
    claims["exp"] = int(time.time()) + 3600
    by_scope = {"email": EMAIL, "groups": [GROUP]}
    claims |= {it: by_scope[it] for it in request["scope"].split() if it in by_scope}
    text = ".".join(issuer.encode(json.dumps(it).encode()) for it in ({"alg": "RS256"}, claims))
    return f"{text}.{issuer.encode(openssl('dgst', '-sha256', '-sign', KEY, stdin=text.encode()))}"


class Handler(issuer.Handler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/keys":
            self.answer(200, {"keys": [public_key()]})
        elif url.path == "/login":
            # The code is the request itself, so nothing has to be remembered.
            request = dict(parse_qsl(url.query))
            reply = {"code": json.dumps(request).encode().hex(), "state": request["state"]}
            self.send_response(302)
            self.send_header("Location", f"{request['redirect_uri']}?{urlencode(reply)}")
            self.end_headers()
        else:
            paths = {
                "authorization_endpoint": "login",
                "token_endpoint": "token",
                "jwks_uri": "keys",
            }
            self.answer(200, {"issuer": URL} | {k: f"{URL}/{it}" for k, it in paths.items()})

    def do_POST(self) -> None:
        token = id_token(json.loads(bytes.fromhex(self.form()["code"])))
        self.answer(200, {"id_token": token, "access_token": "unused", "token_type": "Bearer"})


def start() -> None:
    issuer.serve(Handler, PORT, CERTIFICATE, KEY)
