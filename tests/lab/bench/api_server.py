"""As much of an API server as `nodeup workers` needs, with Nodes of a real one's size."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# A kubelet lists up to 50 images, which are most of a Node.
IMAGES = [
    {"names": [f"registry.test/{n}@sha256:{n:064}", f"registry.test/{n}:v1"], "sizeBytes": 10**8}
    for n in range(50)
]
# About as much as a real Node's record of who set which field.
FIELDS = [{"manager": "kubelet", "fieldsV1": {f"f:field-{n:03}": {} for n in range(120)}}]


class ApiServer(ThreadingHTTPServer):
    def __init__(self, identity: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(identity)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.lease: bytes | None = None
        self.join([])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def join(self, servers: list[Json]) -> None:
        """From now on these servers are the Nodes, and all are Ready."""
        nodes = [
            {
                "metadata": {"name": server["name"], "uid": server["id"], "managedFields": FIELDS},
                "spec": {"providerID": f"openstack:///{server['id']}"},
                "status": {"conditions": [{"type": "Ready", "status": "True"}], "images": IMAGES},
            }
            for server in servers
        ]
        self.nodes = json.dumps({"items": nodes}).encode()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """nodeup is ended in the middle of its requests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ApiServer

    def answer(self, body: bytes | None) -> None:
        self.send_response_only(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def do_GET(self) -> None:
        if "/leases/" in self.path:
            self.answer(self.server.lease)
        elif self.path.partition("?")[0] == "/api/v1/nodes":
            self.answer(self.server.nodes)
        else:
            self.answer(b'{"items": []}')

    def write(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "/leases" in self.path:
            self.server.lease = body
        self.answer(body)

    do_POST = do_PUT = do_PATCH = write
