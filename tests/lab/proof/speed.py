"""The benchmarks that need servers which boot."""

import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from bench.report import Report
from cloud.api import Json
from proof import day2, lifecycle
from proof.cluster import Cluster, expect

REPORT = Report()
NO_PAUSES = ("--control-plane-interval=0", "--node-interval=0", "--post-drain-delay=0")
UNITS = {"h": 3600, "m": 60, "s": 1}
# What a roll cannot do without, by the names in its last line.
FLOOR = ("drain", "delete and create", "boot")


def moment(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def since_when(item: Json, kind: str) -> float:
    (condition,) = (it for it in item["status"]["conditions"] if it["type"] == kind)
    return moment(condition["lastTransitionTime"])


def born(items: Iterable[Json]) -> list[float]:
    return [moment(it["metadata"]["creationTimestamp"]) for it in items]


def own_waits(cluster: Cluster, valid: float) -> dict[str, float]:
    """For each hand-over on the way, at most how long it took until the next thing began."""
    cloud, nodes = cluster.cloud(), cluster.get("nodes")
    servers = cluster.servers()
    needed = cloud.cinder.list("/volumes/detail") + cloud.octavia.list("/loadbalancers")
    needed += [it for it in cloud.neutron.list("/ports") if it["description"]]
    first = min(moment(servers[name]["created"]) for name in cluster.control_planes())
    pods = cluster.get("pods", "--namespace=kube-system")
    pods = [it for it in pods if it["spec"].get("priorityClassName", "").startswith("system-")]
    placed = [it for it in pods if it["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"]
    leases = cluster.get("leases", "--namespace=kube-system")
    api = min(born(it for it in leases if it["metadata"]["name"].startswith("apiserver-")))
    (addons,) = born(it for it in leases if it["metadata"]["name"] == "kopstack-addons")
    return {
        "from its last need to a control plane's create": first
        - max(moment(it["created_at"]) for it in needed),
        "from the first API server to the add-ons": addons - api,
        "from a pod to its kubelet": max(moment(it["status"]["startTime"]) for it in placed)
        - max(born(placed)),
        "from the last Ready to the verdict": valid
        - max(since_when(it, "Ready") for it in pods + nodes),
    }


def create_timed(cluster: Cluster) -> None:
    """How much of the way to a valid cluster is spent waiting for a next look."""
    lifecycle.store(cluster, without=["bastions"])
    began = time.time()
    cluster.kopstack("update", "cluster", "--yes")
    cluster.kopstack("export", "kubeconfig", "--admin")
    cluster.validate("--interval=2s")
    valid = time.time()
    waits = {name: max(seconds, 0.0) for name, seconds in own_waits(cluster, valid).items()}
    REPORT.figure("from `update --yes` to a valid cluster", valid - began, "s")
    for name, seconds in waits.items():
        REPORT.figure(f"  {name}", seconds, "s")
    REPORT.figure("floor: the rest", valid - began - sum(waits.values()), "s")
    REPORT.figure("share of those waits", sum(waits.values()) / (valid - began), most=0.1)


def roll_timed(cluster: Cluster) -> None:
    """A roll of a control plane and of a worker, beside what no roll can do without."""
    for group in "control-plane-b", "nodes-b":
        began = time.monotonic()
        roll = ("rolling-update", "cluster", "--yes", "--force", f"--instance-group={group}")
        log = day2.follow(cluster, *roll, *NO_PAUSES)
        seconds = time.monotonic() - began
        (account,) = re.findall(r"^Replaced 1 server in .*?: (.*)", log, re.MULTILINE)
        print(f"  {account}")
        spent = {
            phase: sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)(.)", took))
            for phase, took in re.findall(r"([a-z][a-z -]+) (\d[^,]*)", account)
        }
        floor = sum(spent[phase] for phase in FLOOR)
        REPORT.figure(f"roll of {group}: time", seconds, "s")
        REPORT.figure("floor: drain, delete, create and boot", floor, "s")
        REPORT.figure(f"roll of {group}: time over the floor", seconds / floor, "times", 1.2)


def targets(_: Cluster) -> None:
    """Every target is met."""
    expect(not REPORT.missed, f"no missed target, not: {'; '.join(REPORT.missed)}")
