"""What the stand-ins share: JSON over HTTP, and the API server as a pod reaches it."""

import json
import os
import ssl
import time
import urllib.request
from collections.abc import Callable
from http.client import HTTPResponse
from pathlib import Path
from typing import Any, NoReturn

Json = dict[str, Any]

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TLS = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
SERVER = "https://{KUBERNETES_SERVICE_HOST}:{KUBERNETES_SERVICE_PORT}".format_map(os.environ)


def send(
    method: str,
    url: str,
    headers: dict[str, str],
    body: Json | None = None,
    tls: ssl.SSLContext = TLS,
) -> HTTPResponse:
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(url, data, headers, method=method)
    return urllib.request.urlopen(request, timeout=30, context=tls)


def call(method: str, path: str, patch: Json | None = None) -> Json:
    headers = {
        "Authorization": "Bearer " + (ACCOUNT / "token").read_text(),
        "Content-Type": "application/merge-patch+json",
    }
    return json.load(send(method, f"{SERVER}/api/v1/{path}", headers, patch))


def with_nodes_forever(handle: Callable[[list[Json]], None]) -> NoReturn:
    while True:
        try:
            handle(call("GET", "nodes")["items"])
        except OSError as error:
            print("trying again after:", error, flush=True)
        time.sleep(5)
