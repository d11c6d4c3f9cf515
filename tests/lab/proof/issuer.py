"""A small OpenID provider, whose access tokens the proxy in front of Keystone takes."""

import base64
import hmac
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

from cloud.api import CLOUD_IP, Json, password
from cloud.paths import ETC


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def access_token(user: str) -> str:
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": user})
    text = ".".join(encode(json.dumps(part).encode()) for part in parts)
    return f"{text}.{encode(hmac.digest(password('issuer').encode(), text.encode(), 'sha256'))}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(200, {"token_endpoint": f"https://{self.headers['Host']}/token"})

    def do_POST(self) -> None:
        form = self.form()
        if form["grant_type"] == "password":
            name, secret = form["username"], form["password"]
        else:
            basic = self.headers["Authorization"].removeprefix("Basic ")
            name, secret = base64.b64decode(basic).decode().split(":")
        if secret == password(name):
            self.answer(200, {"access_token": access_token(name), "token_type": "Bearer"})
        else:
            self.answer(400, {"error": "invalid_grant"})

    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))

    def answer(self, status: int, body: Json) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


def serve(handler: type[Handler], port: int, certificate: Path, key: Path) -> int:
    """Serves until this process ends. Returns the port."""
    server = ThreadingHTTPServer((CLOUD_IP, port), handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def start() -> str:
    """Returns the URL of the discovery document."""
    port = serve(Handler, 0, ETC / "proxy.pem", ETC / "proxy.pem.key")
    return f"https://{CLOUD_IP}:{port}/.well-known/openid-configuration"
