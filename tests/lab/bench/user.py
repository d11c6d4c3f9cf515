"""Runs kopstack on the benchmark's cluster, and measures what each command costs."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

HERE = Path(__file__).parent
METER = HERE.parent / "api-meter"
SSH_KEY = HERE.parent.parent / "fixtures/id.pub"
SUBNETS = "abd"
PREVIEW = ("update", "cluster")
APPLY = (*PREVIEW, "--yes")
DELETE = ("delete", "cluster", "--yes")
MEGABYTE = 1e6


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    @classmethod
    def typical(cls, costs: list["Cost"]) -> "Cost":
        seconds, cpu_seconds, megabytes = zip(*costs, strict=True)
        return cls(median(seconds), median(cpu_seconds), max(megabytes))


class Traffic(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    writes: int
    requests: list[dict[str, Any]]


def manifest(workers: int, groups: int) -> str:
    """The workers are spread evenly over the groups, and those over the zones."""
    text, template = ((HERE / f"{name}.yaml").read_text() for name in ("cluster", "workers"))
    for number in range(groups):
        size = len(range(number, workers, groups))
        group = template.replace("GROUP", f"nodes{number}").replace("SIZE", str(size))
        text += group.replace("SUBNET", SUBNETS[number % len(SUBNETS)])
    return text


class User:
    def __init__(self, kopstack: Path, variables: Mapping[str, str], home: Path) -> None:
        self.kopstack, self.home = kopstack, home
        self.variables = {k: v for k, v in variables.items() if k.startswith("OS_")} | {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "KOPS_STATE_STORE": "swift://bench",
            "KOPS_CLUSTER_NAME": "bench.k8s.local",
        }

    def store(self, workers: int, groups: int = len(SUBNETS)) -> None:
        (self.home / "cluster.yaml").write_text(manifest(workers, groups))
        self.run("replace", "--force", "-f", "cluster.yaml")
        self.run("create", "sshpublickey", "-i", str(SSH_KEY))

    def run(self, *args: str, behind: tuple[str, ...] = ()) -> Cost:
        # A child of Python would report Python's memory as its own peak.
        peak = ("time", "--format=%M %U %S", "--output=peak")
        with (self.home / "output").open("w") as output:
            began = time.monotonic()
            child = subprocess.Popen(
                (*behind, *peak, self.kopstack, *args),
                env=self.variables,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.monotonic() - began
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"kopstack {' '.join(args)} failed:\n{self.output()[-4000:]}")
        kibibytes, *own = map(float, (self.home / "peak").read_text().split())
        # That of `time` is coarser, but leaves out what kopstack runs behind.
        cpu_seconds = sum(own) if behind else usage.ru_utime + usage.ru_stime
        return Cost(seconds, cpu_seconds, kibibytes * 1024 / MEGABYTE)

    def metered(self, *args: str) -> Traffic:
        meter = (sys.executable, str(METER), "--log=requests", "--log-writes", "--")
        cost = self.run(*args, behind=meter)
        summary = json.loads(self.output().splitlines()[-1])
        log = (self.home / "requests").read_text().splitlines()
        requests = [json.loads(line) for line in log]
        return Traffic(summary["wall_s"], *cost[1:], summary["writes"], requests)

    def plan(self) -> dict[str, Any]:
        self.run(*PREVIEW, "--save-plan=plan.json")
        return json.loads((self.home / "plan.json").read_text())

    def quiet_preview(self) -> Traffic:
        traffic = self.metered(*PREVIEW)
        if "No changes need to be applied" not in self.output():
            sys.exit(f"the preview found changes:\n{self.output()[-4000:]}")
        return traffic

    def output(self) -> str:
        return (self.home / "output").read_text()


@contextmanager
def on_cloud(kopstack: Path, variables: Mapping[str, str]) -> Iterator[User]:
    with tempfile.TemporaryDirectory() as home:
        yield User(kopstack, variables, Path(home))


@contextmanager
def on_sandbox(kopstack: Path, *flags: str) -> Iterator[User]:
    # `cat` holds the sandbox open until its input closes.
    command = (kopstack, "sandbox", *flags, "--", "sh", "-c", "env; echo; exec cat")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, text=True, **pipes) as sandbox:
        lines = iter(lambda: sandbox.stdout.readline().strip(), "")
        with on_cloud(kopstack, dict(line.split("=", 1) for line in lines)) as user:
            yield user
