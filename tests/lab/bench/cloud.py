"""A cluster's life on real services, and the least that each part of it could cost."""

import json
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from pathlib import Path
from statistics import median
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import Request, urlopen

from bench.login import log_in, try_credential
from bench.replay import Replay
from bench.report import Report
from bench.user import APPLY, DELETE, PREVIEW, Cost, Traffic, on_cloud

WORKERS = 30
ROUNDS = 11
LIFE = {"first apply": APPLY, "delete": DELETE}
# Writes in flight to each service. The faster of these sets the floor.
CONCURRENCIES = (3, 12)
# Of the listings, only that of servers changes its shape with the version.
NOVA_VERSION = {"X-OpenStack-Nova-API-Version": "2.47"}


class Floor:
    """A preview's requests, sent at once and with nothing done about the replies."""

    def __init__(self, preview: Traffic) -> None:
        self.token, urls = log_in(os.environ)
        reads = [it for it in preview.requests if it["method"] == "GET"]
        self.reads = [urljoin(urls[it["service"]], it["path"]) for it in reads]
        self.lists = [url for url in self.reads if not url.startswith(urls["object-store"])]
        (record,) = (url for url in self.reads if url.endswith("/credentials.json"))
        stored = json.loads(self.fetch(record, self.token))["data"]
        self.credentials = [stored["store"], stored["addons"]]
        self.seconds()

    def fetch(self, url: str, token: str) -> bytes:
        headers = {"Accept": "application/json", "X-Auth-Token": token} | NOVA_VERSION
        try:
            with urlopen(Request(url, headers=headers), timeout=300) as reply:
                return reply.read()
        except HTTPError as error:
            # A preview also asks for documents that the cluster may not have.
            if error.code != 404 or url in self.lists:
                raise
            return b""

    def seconds(self) -> float:
        """The list calls alone, with a token that the services have seen before."""
        with ThreadPoolExecutor(len(self.lists)) as threads:
            began = time.monotonic()
            list(threads.map(self.fetch, self.lists, repeat(self.token)))
            return time.monotonic() - began

    def seconds_of_all(self) -> float:
        """The login, and then every read and the trials of the cluster's credentials."""
        with ThreadPoolExecutor(len(self.reads) + len(self.credentials)) as threads:
            began = time.monotonic()
            token, _ = log_in(os.environ)
            trials = threads.map(try_credential, repeat(os.environ), self.credentials)
            list(chain(threads.map(self.fetch, self.reads, repeat(token)), trials))
            return time.monotonic() - began


def print_services(traffic: Traffic) -> None:
    counts = Counter(request["service"] for request in traffic.requests)
    print("   ", ", ".join(f"{count} {service}" for service, count in counts.most_common()))


def cloud(kopstack: Path, report: Report) -> None:
    """3 control planes and 30 workers behind Octavia, state in Swift"""
    with on_cloud(kopstack, os.environ) as user:
        user.store(WORKERS)
        apply = user.metered(*APPLY)
        report.figure("first apply: requests", len(apply.requests), most=300)
        print_services(apply)
        report.figure("first apply: writes", apply.writes, most=100)

        quiet = user.quiet_preview()
        report.figure("preview: requests", len(quiet.requests), most=30)
        print_services(quiet)
        floor = Floor(quiet)
        # In turns, so that whatever else the machine does hits both alike.
        rounds = [
            (user.run(*PREVIEW), floor.seconds(), floor.seconds_of_all()) for _ in range(ROUNDS)
        ]
        previews, floors, of_all = zip(*rounds, strict=True)
        preview, least = Cost.typical(list(previews)), median(floors)
        report.figure("preview: time", preview.seconds, "s")
        report.figure(f"floor: its {len(floor.lists)} list calls, sent at once", least, "s")
        report.figure("preview: time over the floor", preview.seconds / least, "times", 1.2)
        report.figure("all of its requests, sent bare", median(of_all), "s")
        report.figure("preview: time over that", preview.seconds / median(of_all), "times")
        report.figure("preview: CPU", preview.cpu_seconds, "s", 0.1)

        delete = user.metered(*DELETE)
        report.figure("delete: requests", len(delete.requests), most=180)
        print_services(delete)

        # By now the services are as warm for kopstack as for the floor, and no meter is in the way.
        replays = (Replay(apply, delete, concurrency) for concurrency in CONCURRENCIES)
        bare = zip(*((replay.apply(), replay.delete()) for replay in replays), strict=True)
        user.store(WORKERS)
        for (name, command), floors in zip(LIFE.items(), bare, strict=True):
            seconds = user.run(*command).seconds
            report.figure(f"{name}: time", seconds, "s")
            for concurrency, floor_seconds in zip(CONCURRENCIES, floors, strict=True):
                report.figure(f"floor: its writes, {concurrency} at a time", floor_seconds, "s")
            report.figure(f"{name}: time over the floor", seconds / min(floors), "times", 1.15)
    for name, cost in (("first apply", apply), ("preview", preview), ("delete", delete)):
        report.figure(f"{name}: peak memory", cost.megabytes, "MB", 30)
