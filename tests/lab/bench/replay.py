"""Sends the writes of an apply and a delete again, with no reading, planning or locking.

A write waits only for the earlier ones whose resources it needs, and for those to be ready.
"""

import json
import os
import re
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urljoin

from bench.login import log_in
from bench.user import Traffic

# The cloud chooses a port's address too, so that counts as an id.
ID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d+(?:\.\d+){3}")
STORE = "object-store"
# For each kind that takes time, the filter that lists those that are ready.
READY = {
    "servers": "status=ACTIVE",
    "volumes": "status=available",
    "loadbalancers": "provisioning_status=ACTIVE",
}
SLOW = re.compile(rf"(.*/({'|'.join(READY)}))(?:/({ID.pattern}))?(?:\?.*)?")
PAUSE = 0.5
PATIENCE = 600


def ids_in(reply: Any) -> Iterator[str]:
    if isinstance(reply, list):
        for item in reply:
            yield from ids_in(item)
    elif isinstance(reply, dict):
        yield from (reply[key] for key in ("id", "ip_address") if isinstance(reply.get(key), str))
        for key in sorted(reply):
            yield from ids_in(reply[key])


def made_by(reply: str) -> list[str]:
    return list(ids_in(json.loads(reply))) if reply.startswith("{") else []


@dataclass
class Write:
    call: dict[str, Any]
    names: set[str]
    makes: list[str]

    @classmethod
    def all(cls, traffic: Traffic) -> list["Write"]:
        calls = (it for it in traffic.requests if it["method"] not in ("GET", "HEAD"))
        calls = (it for it in calls if it["status"] < 300 and "/auth/tokens" not in it["path"])
        # These mend a driver's fault, and name parts whose ids only a listing tells.
        calls = (it for it in calls if (it["service"], it["method"]) != ("load-balancer", "PUT"))
        return [
            cls(it, set(ID.findall(it["path"] + it.get("body", ""))), made_by(it.get("reply", "")))
            for it in sorted(calls, key=lambda it: it["start"])
            if not it["path"].endswith("/lock.json")
        ]

    @property
    def subjects(self) -> set[str]:
        """What it makes, or else what it changes."""
        return set(self.makes) if self.call["method"] == "POST" and self.makes else self.names


class Replay:
    def __init__(self, apply: Traffic, delete: Traffic, concurrency: int) -> None:
        """`concurrency` bounds the writes in flight to each service."""
        self.token, self.urls = log_in(os.environ)
        self.creates, self.deletes = Write.all(apply), Write.all(delete)
        self.uses: dict[str, set[str]] = {}
        for write in self.creates:
            write.names &= self.uses.keys()
            self.uses |= {it: write.names for it in write.makes if it not in self.uses}
        for write in self.deletes:
            write.names &= self.uses.keys()
        self.new_ids: dict[str, str] = {}
        self.permits = {service: threading.Semaphore(concurrency) for service in self.urls}
        self.turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.listings: dict[str, tuple[float, str]] = {}
        self.container = f"{self.urls[STORE]}/floor"
        self.send("PUT", self.container, b"")

    def apply(self) -> float:
        return self.run(self.creates, lambda first, then: first.subjects & self.needs(then.names))

    def delete(self) -> float:
        return self.run(self.deletes, lambda first, then: then.names & self.needs(first.names))

    def needs(self, ids: set[str]) -> set[str]:
        return ids.union(*(self.needs(self.uses[it]) for it in ids))

    def run(self, writes: list[Write], is_needed: Callable[[Write, Write], set[str]]) -> float:
        futures: list[Future[None]] = []
        with ThreadPoolExecutor(len(writes)) as threads:
            began = time.monotonic()
            for write in writes:
                first = [
                    future
                    for earlier, future in zip(writes, futures, strict=False)
                    if earlier.call["end"] <= write.call["start"] and is_needed(earlier, write)
                ]
                futures.append(threads.submit(self.write, write, first))
            for future in futures:
                future.result()
            return time.monotonic() - began

    def write(self, write: Write, first: list[Future[None]]) -> None:
        for future in first:
            future.result()
        call = write.call
        service, method = call["service"], call["method"]
        if service == STORE:
            # Signatures and archives cannot be sent again, so as many bytes stand in for them.
            with self.permits[service]:
                self.send("PUT", f"{self.container}/{call['start']}", bytes(call["sent"]))
            return
        url, body = urljoin(self.urls[service], self.renew(call["path"])), self.renew(call["body"])
        headers = {k: v for k, v in call["headers"].items() if "api-version" in k.lower()}
        with self.permits[service]:
            reply = self.send(method, url, body.encode() or None, headers)
        if method == "POST":
            self.new_ids |= dict(zip(write.makes, made_by(reply), strict=False))
        if slow := SLOW.fullmatch(url):
            collection, kind, item = slow.groups()
            listing = collection if method == "DELETE" else f"{collection}?{READY[kind]}"
            self.await_listing(listing, item or made_by(reply)[0], method != "DELETE")

    def renew(self, text: str) -> str:
        return ID.sub(lambda old: self.new_ids.get(old[0], old[0]), text)

    def await_listing(self, url: str, item: str, is_listed: bool) -> None:
        began = seen = time.monotonic()
        while seen < began + PATIENCE:
            with self.turns[url]:
                if self.listings.get(url, (0, ""))[0] <= seen:
                    time.sleep(PAUSE)
                    self.listings[url] = time.monotonic(), self.send("GET", url, None)
                seen, text = self.listings[url]
            if (item in text) == is_listed:
                return
        raise TimeoutError(f"waited in vain for {item} at {url}")

    def send(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str] | None = None
    ) -> str:
        kinds = dict.fromkeys(("Accept", "Content-Type"), "application/json")
        headers = kinds | {"X-Auth-Token": self.token} | (headers or {})
        request = urllib.request.Request(url, body, headers, method=method)
        deadline = time.monotonic() + PATIENCE / 20
        while True:
            try:
                with urllib.request.urlopen(request, timeout=PATIENCE) as reply:
                    return reply.read().decode()
            except HTTPError as error:
                # A volume, a port or an access rule is let go a moment after its user.
                may_pass = error.code in (400, 403, 409) or error.code >= 500 and method != "POST"
                if not may_pass or time.monotonic() > deadline:
                    raise RuntimeError(f"{method} {url}: {error.read().decode()}") from error
            time.sleep(PAUSE)
