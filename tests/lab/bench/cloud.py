"""A cluster's life on real services, and the least that each part of it could cost."""

import os
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from urllib.parse import urljoin

from bench.login import log_in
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
    """The list calls that a preview made, with a token that the services have seen before."""

    def __init__(self, preview: Traffic) -> None:
        self.token, urls = log_in(os.environ)
        lists = (it for it in preview.requests if it["service"] not in ("identity", "object-store"))
        self.urls = [urljoin(urls[call["service"]], call["path"]) for call in lists]
        self.seconds()

    def fetch(self, url: str) -> None:
        headers = {"Accept": "application/json", "X-Auth-Token": self.token} | NOVA_VERSION
        request = urllib.request.Request(url, headers=headers)
        with urllib.request.urlopen(request, timeout=300) as reply:
            reply.read()

    def seconds(self) -> float:
        with ThreadPoolExecutor(len(self.urls)) as threads:
            began = time.monotonic()
            list(threads.map(self.fetch, self.urls))
            return time.monotonic() - began


def login_seconds() -> float:
    began = time.monotonic()
    log_in(os.environ)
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
        rounds = [(user.run(*PREVIEW), floor.seconds(), login_seconds()) for _ in range(ROUNDS)]
        previews, floors, logins = zip(*rounds, strict=True)
        preview, least = Cost.typical(list(previews)), median(floors)
        report.figure("preview: time", preview.seconds, "s")
        report.figure("  of which the login, before anything else", median(logins), "s")
        report.figure(f"floor: its {len(floor.urls)} list calls, sent at once", least, "s")
        report.figure("preview: time over the floor", preview.seconds / least, "times", 1.2)
        with_login = preview.seconds / (least + median(logins))
        report.figure("preview: time over the floor and the login", with_login, "times")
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
