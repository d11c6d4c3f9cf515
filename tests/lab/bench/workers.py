"""What the leading control plane costs, with the `nodeup workers` that kopstack uploads."""

import json
import re
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from autoscaler.provider import Provider
from bench.api_server import ApiServer, Json
from bench.bundle import open_bundle
from bench.cloud import NOVA_VERSION
from bench.login import log_in
from bench.report import Report
from bench.simulated import LATENCY
from bench.user import APPLY, MEGABYTE, User, on_sandbox

WORKERS = 500
STEP = 50
# The quotas are read once in this time.
REST_MINUTES = 5
PATIENCE = 600


class Sandbox:
    def __init__(self, user: User, log: Path) -> None:
        self.log = log
        self.token, self.urls = log_in(user.variables)

    def read(self, service: str, path: str) -> bytes:
        headers = {"X-Auth-Token": self.token, "Accept": "application/json"} | NOVA_VERSION
        request = urllib.request.Request(self.urls[service] + path, headers=headers)
        with urllib.request.urlopen(request, timeout=PATIENCE) as reply:
            return reply.read()

    def stored(self, part: str) -> bytes:
        """The first object in the store whose name has this part."""
        names = (item["name"] for item in json.loads(self.read("object-store", "/bench")))
        return self.read("object-store", "/bench/" + next(it for it in names if part in it))

    def servers(self) -> list[Json]:
        return json.loads(self.read("compute", "/servers"))["servers"]

    def bundle(self, slot: str) -> Json:
        (server,) = (it for it in self.servers() if it["name"].startswith(f"{slot}-"))
        shown = json.loads(self.read("compute", f"/servers/{server['id']}"))["server"]
        return json.loads(open_bundle(self.stored(f"-{slot}"), shown["OS-EXT-SRV-ATTR:user_data"]))

    def is_at_rest(self) -> bool:
        return b"state=" not in self.read("network", "/v2.0/ports")

    def requests(self, since: float) -> list[Json]:
        """Each has its time in seconds after `since`."""
        found = map(json.loads, self.log.read_text().split("\n")[:-1])
        dated = (
            it | {"time": datetime.fromisoformat(it["time"]).timestamp() - since} for it in found
        )
        return [request for request in dated if request["time"] >= 0]


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("nodeup did not make the workers")
        time.sleep(1)


@contextmanager
def leader(sandbox: Sandbox, home: Path) -> Iterator[tuple[int, ApiServer, Provider]]:
    """Starts it as a control plane's nodeup would, and gives its process id."""
    bundle = sandbox.bundle("control-a-1")
    plane = bundle["content"]["control_plane"]
    (home / "published.json").write_bytes(sandbox.stored("published.json"))
    (home / "nodeup").write_bytes(sandbox.stored("/nodeup-"))
    (home / "nodeup").chmod(0o755)
    (home / "api.pem").write_text(plane["keys"]["api_server"])
    api = ApiServer(home / "api.pem")
    api.join(sandbox.servers())
    config = {key: bundle["content"][key] for key in ("name", "ca", "egress")} | {
        "address": "127.0.0.1",
        "api_url": api.url,
        "keys": plane["keys"],
        "store": plane["store"],
        "state_folder": str(home),
        "manifests_folder": str(home / "manifests"),
        "socket_folder": str(home / "sockets"),
        "boot_address": "127.0.0.1:0",
    }
    (home / "workers.json").write_text(json.dumps(bundle | {"content": config}))
    command = (home / "nodeup", "workers", home / "workers.json")
    # It ends when its input closes.
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stderr=log) as process,
    ):
        yield process.pid, api, Provider(f"unix://{home}/sockets/autoscaler/provider.sock")
    api.shutdown()


def is_create(request: Json) -> bool:
    return request["method"] == "POST" and request["path"].endswith("/servers")


def grow(sandbox: Sandbox, api: ApiServer, provider: Provider, count: int) -> list[Json]:
    """Returns the requests from the call up to Nova's last create."""
    (group,) = provider.groups()
    began = time.time()
    provider.increase(group.id, count)
    wait_until(lambda: sum(map(is_create, sandbox.requests(began))) >= count)
    requests = sandbox.requests(began)
    wait_until(sandbox.is_at_rest)
    api.join(sandbox.servers())
    last = max(request["time"] for request in requests if is_create(request))
    return [request for request in requests if request["time"] <= last]


def autoscaling(kopstack: Path, report: Report) -> None:
    """a group that grows to 500 workers on the sandbox, at 50 ms a request"""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        flags = (LATENCY, "--build-time=150ms,server=5s", f"--log={home / 'requests'}")
        with on_sandbox(kopstack, *flags) as user:
            user.store(workers=1, groups=1)
            fields = ("clusterAutoscaler", "autoRepair")
            user.run("edit", "cluster", *(f"--set=spec.{it}.enabled=true" for it in fields))
            user.run("edit", "ig", "nodes0", f"--set=spec.maxSize={WORKERS}")
            user.run(*APPLY)
            measure(Sandbox(user, home / "requests"), home, report)
            user.quiet_preview()


def measure(sandbox: Sandbox, home: Path, report: Report) -> None:
    with leader(sandbox, home) as (pid, api, provider):
        report.figure("nodeup", (home / "nodeup").stat().st_size / MEGABYTE, "MB", 10)
        for count in (1, STEP):
            requests = grow(sandbox, api, provider, count)
            seconds = max(request["time"] for request in requests)
            report.figure(f"{count} more: from the call to the last create", seconds, "s", 2)
            report.figure(f"{count} more: requests for each", len(requests) / count, most=4)
        for size in range(2 + STEP, WORKERS, STEP):
            grow(sandbox, api, provider, min(STEP, WORKERS - size))

        began = time.time()
        time.sleep(REST_MINUTES * 60)
        services = Counter(request["service"] for request in sandbox.requests(began))
        each_minute = services.total() / REST_MINUTES
        report.figure(f"{WORKERS} workers at rest: requests a minute", each_minute, most=6)
        print(f"    in {REST_MINUTES} min:", ", ".join(f"{n} {it}" for it, n in services.items()))
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        report.figure(f"{WORKERS} workers: peak memory", int(peak) * 1024 / MEGABYTE, "MB", 40)
