"""A cluster of an earlier release, whose binary LAB_RELEASED names, in the hands of this build."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from proof import day2, lifecycle, workload
from proof.cluster import HOME, Cluster, eventually, expect

RUNNING = "sha256sum </proc/$(systemctl show --value --property=MainPID nodeup)/exe"
# A worker's nodeup ends once it has joined, so only its file is left to look at.
INSTALLED = "sha256sum </opt/kopstack/bin/nodeup"


@contextmanager
def in_place() -> Iterator[None]:
    """Meanwhile `kopstack` is the release's."""
    expect(os.environ.get("LAB_RELEASED"), "LAB_RELEASED to name the release's kopstack")
    binary = HOME / "bin/kopstack"
    aside = binary.rename(HOME / "bin/kopstack-new")
    shutil.copy(os.environ["LAB_RELEASED"], binary)
    yield
    aside.rename(binary)


def create_released(cluster: Cluster) -> None:
    """The release builds a small cluster."""
    with in_place():
        lifecycle.create_small(cluster)


def take_over(cluster: Cluster) -> None:
    """An update outdates no server, and the release's nodeup follows a change of add-ons."""
    (plane,) = cluster.control_planes()
    servers, agent = cluster.servers().keys(), cluster.shell(plane, RUNNING)
    cluster.kopstack("edit", "cluster", "--set=spec.kubeDNS.cpuRequest=77m")
    plan = cluster.kopstack("update", "cluster", "--yes")
    expect("outdated" not in plan, f"no outdated server in:\n{plan}")
    query = "--output=jsonpath={.spec.template.spec.containers[0].resources.requests.cpu}"
    request = ("get", "--namespace=kube-system", "deploy/coredns", query)
    eventually(lambda: expect(cluster.kubectl(*request) == "77m", "CoreDNS's new request"))
    cluster.validate()
    day2.expect_quiet(cluster)
    expect(cluster.servers().keys() == servers, "the same servers")
    expect(cluster.shell(plane, RUNNING) == agent, "the same nodeup")


def roll_released(cluster: Cluster) -> None:
    """A forced roll gives every node this build's nodeup."""
    (plane,) = cluster.control_planes()
    servers, agent = cluster.servers().keys(), cluster.shell(plane, RUNNING)
    day2.follow(cluster, "rolling-update", "cluster", "--yes", "--force", *day2.BRISK)
    cluster.validate()
    day2.expect_quiet(cluster)
    expect(servers.isdisjoint(cluster.servers()), "only new servers")
    agents = {cluster.shell(name, INSTALLED) for name in cluster.nodes()}
    expect(len(agents) == 1 and agent not in agents, f"one new nodeup, not {agents}")
    workload.pods(cluster)
