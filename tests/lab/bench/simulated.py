"""What needs a slower or a larger cloud than the lab."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from bench.report import Report
from bench.user import APPLY, PREVIEW, Cost, Traffic, on_sandbox

TRIP = 0.05
LATENCY = f"--latency={TRIP}s"
ROUNDS = 3


class BuildTimes(NamedTuple):
    """In seconds. `change` is what a balancer takes to absorb one."""

    server: int
    volume: int
    balancer: int
    change: int

    def flag(self) -> str:
        kinds = (f"{kind}={getattr(self, kind)}s" for kind in ("server", "volume", "balancer"))
        return f"--build-time={self.change}s,{','.join(kinds)}"

    def of(self, kind: str) -> float:
        """One request, and the cloud's own work."""
        # A balancer's listener, pool, members and monitor each need a change after it is up.
        balancer = self.balancer + 4 * (TRIP + self.change)
        builds = {"server": self.server, "volume": self.volume, "load-balancer": balancer}
        return TRIP + builds.get(kind, 0)

    def critical_path(self, tasks: list[dict[str, Any]]) -> float:
        """The longest chain of the plan's tasks, with no wait lost."""

        @cache
        def end(at: int) -> float:
            return max(map(end, tasks[at]["after"]), default=0) + self.of(tasks[at]["kind"])

        return max(map(end, range(len(tasks))))


CLOUDS = {
    "the balancer is last": BuildTimes(server=30, volume=3, balancer=60, change=3),
    "the servers are last": BuildTimes(server=30, volume=3, balancer=5, change=1),
}


def path(kopstack: Path, report: Report) -> None:
    """a first apply with 30 workers on the sandbox, at 50 ms a request"""

    def first_apply(times: BuildTimes) -> tuple[float, float]:
        with on_sandbox(kopstack, LATENCY, times.flag()) as user:
            user.store(workers=30)
            return times.critical_path(user.plan()["tasks"]), user.run(*APPLY).seconds

    # They mostly wait.
    with ThreadPoolExecutor(len(CLOUDS)) as threads:
        taken = list(threads.map(first_apply, CLOUDS.values()))
    for (name, times), (least, seconds) in zip(CLOUDS.items(), taken, strict=True):
        print(f"  {times}")
        report.figure(f"{name}: critical path", least, "s")
        report.figure(f"{name}: time", seconds, "s")
        report.figure(f"{name}: time over the path", seconds / least, "times", 1.15)


def pages(traffic: Traffic) -> int:
    return sum("marker=" in request["path"] for request in traffic.requests)


def scale(kopstack: Path, report: Report) -> None:
    """previews of a growing cluster on the sandbox, at 50 ms a request"""
    counts: dict[int, int] = {}
    costs: dict[int, Cost] = {}
    with on_sandbox(kopstack, LATENCY) as user:
        for workers in (3, 30, 100, 1000, 5000):
            user.store(workers)
            growth = user.run(*APPLY)
            quiet = user.quiet_preview()
            counts[workers] = len(quiet.requests) - pages(quiet)
            most = min(30, counts[3])
            report.figure(f"{workers} workers: requests, but for pages", counts[workers], most=most)
            if workers < 1000:
                continue
            cost = costs[workers] = Cost.typical([user.run(*PREVIEW) for _ in range(ROUNDS)])
            limits = (2, None, 60) if workers == 1000 else [6 * part for part in costs[1000]]
            report.figure(f"{workers} workers: further pages", pages(quiet))
            for (what, unit), value, limit in zip(
                (("time", "s"), ("CPU", "s"), ("peak memory", "MB")), cost, limits, strict=True
            ):
                report.figure(f"{workers} workers: {what}", value, unit, limit)
            report.figure(f"{workers} workers: the apply that grew it", growth.seconds, "s")
            name = f"{workers} workers: that apply's peak memory"
            report.figure(name, growth.megabytes, "MB", most=120)

    with on_sandbox(kopstack, LATENCY) as user:
        user.store(workers=100, groups=100)
        user.run(*APPLY)
        requests = len(user.quiet_preview().requests)
        report.figure("100 workers in 100 groups: requests", requests, most=counts[3])


def roll(kopstack: Path, report: Report) -> None:
    """a roll of all workers, one at a time, on the sandbox"""
    command = ("rolling-update", "cluster", "--yes", "--force", "--cloudonly", "--role=node")
    cpu: dict[int, float] = {}
    for workers in 10, 1000:
        with on_sandbox(kopstack) as user:
            user.store(workers)
            user.run(*APPLY)
            rolled = user.metered(*command, "--node-interval=0")
        # A server's bundle, its delete and its create, and one look at each of those two.
        needed = [
            it
            for it in rolled.requests
            if it["method"] == "PUT"
            and "/passing-" in it["path"]
            or re.search(r"/servers(/[-0-9a-f]{36})?$", it["path"])
        ]
        name, cpu[workers] = f"{workers} workers", rolled.cpu_seconds / workers
        report.figure(f"{name}: requests for each", len(rolled.requests) / workers, most=20)
        report.figure("floor: those for its server and its bundle", len(needed) / workers)
        report.figure(f"{name}: CPU for each", cpu[workers] * 1000, "ms")
    report.figure("CPU among 1000 over that among 10", cpu[1000] / cpu[10], "times", 1.5)


def sealed(kopstack: Path, report: Report) -> None:
    """a preview of 30 workers on the sandbox, before and after `encrypt cluster`"""
    with on_sandbox(kopstack, LATENCY) as user:
        identity = str(user.home / "identity")
        subprocess.run(("age-keygen", "-o", identity), check=True, capture_output=True)
        recipient = subprocess.check_output(("age-keygen", "-y", identity), text=True).strip()
        user.store(workers=30)
        user.run(*APPLY)
        for state in "plain", "sealed":
            if state == "sealed":
                user.variables["KOPSTACK_STATE_KEY_FILE"] = identity
                user.run("encrypt", "cluster", f"--recipient={recipient}", "--yes")
                pause = "--control-plane-interval=0"
                user.run("reconcile", "cluster", "--cloudonly", pause, "--yes")
            report.figure(f"{state}: requests", len(user.quiet_preview().requests), most=30)
            cost = Cost.typical([user.run(*PREVIEW) for _ in range(11)])
            report.figure(f"{state}: CPU", cost.cpu_seconds, "s", 0.1)
