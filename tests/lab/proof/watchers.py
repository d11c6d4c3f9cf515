"""Clients that keep using the cluster while it is changed, and notice every gap."""

import base64
import http.client
import itertools
import json
import os
import secrets
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from cloud.api import Json
from proof.cluster import CONTROL_PLANE, HERE, HOME, Cluster, eventually, expect, is_ready

NODE_PORT = 30080
TIMEOUT = 2
PAUSE = 0.2
# A gap depends on the machine's load too, so only `tests/lab/run day2` sets a limit.
LONGEST_GAP = float(os.environ.get("LAB_LONGEST_GAP", "inf"))
FAILURES = (OSError, http.client.HTTPException)


class Api:
    """One connection through the balancer, kept until it fails, as client-go would keep it."""

    def __init__(self, cluster: Cluster) -> None:
        config = json.loads(cluster.kubectl("config", "view", "--raw", "--minify", "--output=json"))
        place, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.host = urlsplit(place["server"]).netloc
        authority = base64.b64decode(place["certificate-authority-data"]).decode()
        self.tls = ssl.create_default_context(cadata=authority)
        parts = (user["client-certificate-data"], user["client-key-data"])
        (HOME / "watcher.pem").write_bytes(b"".join(map(base64.b64decode, parts)))
        self.tls.load_cert_chain(HOME / "watcher.pem")
        self.connection = http.client.HTTPSConnection(self.host, timeout=TIMEOUT, context=self.tls)

    def call(self, method: str, path: str, body: Json | None = None) -> Json | None:
        try:
            headers = {"Content-Type": "application/json"}
            self.connection.request(method, path, body and json.dumps(body), headers)
            reply = self.connection.getresponse()
            content = reply.read()
        except FAILURES:
            self.connection.close()
            return None
        return json.loads(content) if reply.status < 300 else None


class Watcher(threading.Thread):
    """Repeats an attempt, and measures the longest time between two that succeed."""

    def __init__(self, attempt: Callable[[], bool]) -> None:
        super().__init__(daemon=True)
        self.attempt, self.done = attempt, threading.Event()
        self.successes, self.failures, self.longest_gap, self.gap_end = 0, 0, 0.0, ""
        self.last = time.monotonic()
        self.start()

    def run(self) -> None:
        while not self.done.wait(PAUSE):
            if self.attempt():
                self.successes += 1
                self.note_gap()
            else:
                self.failures += 1

    def note_gap(self) -> None:
        now = time.monotonic()
        if now - self.last > self.longest_gap:
            self.longest_gap, self.gap_end = now - self.last, time.strftime("%T")
        self.last = now

    def stop(self) -> None:
        self.done.set()
        self.join()
        self.note_gap()

    def __str__(self) -> str:
        counts = f"{self.successes} answered, {self.failures} not"
        return f"{counts}; longest gap {self.longest_gap:.1f} s, until {self.gap_end}"


def fetch(address: str) -> bool:
    connection = http.client.HTTPConnection(address, NODE_PORT, timeout=TIMEOUT / 2)
    with suppress(*FAILURES):
        connection.request("GET", "/")
        return connection.getresponse().read().startswith(b"web-")
    return False


def serve(cluster: Cluster) -> None:
    cluster.apply((HERE / "web.yaml").read_text())

    def has_both() -> None:
        ready = [pod for pod in cluster.get("pods", "--selector=app=web") if is_ready(pod)]
        expect(len(ready) == 2, "two ready replicas of web")

    eventually(has_both)


@contextmanager
def traffic(cluster: Cluster, may_stop: bool = False) -> Iterator[None]:
    """Fails if an acknowledged write is lost.

    Unless the cluster may stop, it also fails if the Service is ever without a ready endpoint.
    """
    serve(cluster)
    run, numbers = secrets.token_hex(3), itertools.count()
    writer, reader = Api(cluster), Api(cluster)
    acknowledged: set[str] = set()
    unserved: list[str] = []
    # A slot keeps its address, so these outlast the workers. The client stands in for a balancer.
    addresses = [
        address["address"]
        for node in cluster.nodes(f"!{CONTROL_PLANE}").values()
        for address in node["status"]["addresses"]
        if address["type"] == "InternalIP"
    ]

    def write() -> bool:
        metadata = {"name": f"write-{run}-{next(numbers)}", "labels": {"run": run}}
        made = writer.call("POST", "/api/v1/namespaces/default/configmaps", {"metadata": metadata})
        if made:
            acknowledged.add(made["metadata"]["name"])
        return bool(made)

    def count_endpoints() -> bool:
        path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
        found = reader.call("GET", f"{path}?labelSelector=kubernetes.io/service-name%3Dweb")
        if found:
            endpoints = [it for part in found["items"] for it in part.get("endpoints") or []]
            if not any(endpoint["conditions"].get("ready") for endpoint in endpoints):
                unserved.append(time.strftime("%T"))
        return bool(found)

    def call_service() -> bool:
        for _ in addresses:
            if fetch(addresses[0]):
                return True
            addresses.append(addresses.pop(0))
        return False

    eventually(lambda: expect(call_service(), f"web on port {NODE_PORT} of {addresses}"))
    writes, endpoints, calls = watchers = list(map(Watcher, (write, count_endpoints, call_service)))
    try:
        yield
    finally:
        for watcher in watchers:
            watcher.stop()
        print(f"  API writes: {writes}\n  Service calls: {calls}")
    kept = eventually(lambda: cluster.get("configmaps", f"--selector=run={run}"))
    lost = acknowledged - {item["metadata"]["name"] for item in kept}
    expect(acknowledged and not lost, f"every acknowledged write to be kept, but {lost} are gone")
    if not may_stop:
        is_served = endpoints.successes and not unserved
        expect(is_served, f"a ready endpoint, but none at {unserved[:5]}")
        expect(writes.longest_gap < LONGEST_GAP, f"no gap of {LONGEST_GAP} s in the API's service")
    collection = f"/api/v1/namespaces/default/configmaps?labelSelector=run%3D{run}"
    cluster.attempt("kubectl", "delete", "--raw", collection)
