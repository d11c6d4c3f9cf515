"""Servers that lose their power."""

from collections.abc import Iterator
from contextlib import contextmanager

from hypervisor.host import SCRIPTS
from proof import workload
from proof.cluster import Cluster, eventually, expect, is_ready


def boot_id(cluster: Cluster, name: str) -> str:
    return cluster.nodes()[name]["status"]["nodeInfo"]["bootID"]


@contextmanager
def without_power(cluster: Cluster, name: str) -> Iterator[None]:
    """The lab's hypervisor gives a stopped server no time to shut down."""
    earlier, action = boot_id(cluster, name), f"/servers/{cluster.servers()[name]['id']}/action"
    cluster.cloud().nova.call("POST", action, {"os-stop": None})
    eventually(lambda: expect(name not in cluster.run(SCRIPTS / "lab", "list"), f"{name} off"))
    yield
    eventually(lambda: cluster.cloud().nova.call("POST", action, {"os-start": None}))
    # A Node says Ready long after its server has gone, so go by the boot id.
    eventually(lambda: expect(boot_id(cluster, name) != earlier, f"{name} to report a new boot"))
    eventually(lambda: expect(is_ready(cluster.nodes()[name]), f"{name} to be Ready"))
    cluster.validate()
    workload.pods(cluster)


def power_cut(cluster: Cluster) -> None:
    """A worker comes back from a power cut, although its user data no longer fetches anything."""
    with without_power(cluster, cluster.workers()[0]):
        pass


def control_plane_loss(cluster: Cluster) -> None:
    """The API takes writes while a control plane is down, and that one then catches up."""
    name = cluster.control_planes()[0]
    marker = f"written-without-{name}"
    with without_power(cluster, name):
        cluster.apply(f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {marker}}}")
        eventually(lambda: cluster.kubectl("get", "configmap", marker))
    eventually(lambda: expect(cluster.etcd_holds(name, marker), f"{name}'s etcd to catch up"))
