"""Servers that lose their power or their network."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from cloud.api import CLOUD_IP, SERVICES
from hypervisor.host import SCRIPTS, Namespace
from proof import workload
from proof.cluster import Cluster, eventually, expect, is_ready


def boot_id(cluster: Cluster, name: str) -> str:
    return cluster.nodes()[name]["status"]["nodeInfo"]["bootID"]


def address(cluster: Cluster, name: str) -> str:
    (addresses,) = cluster.servers()[name]["addresses"].values()
    return addresses[0]["addr"]


def actions(cluster: Cluster, uuid: str) -> list[str]:
    """All that Nova was asked to do to a server, oldest first."""
    found = cluster.cloud().nova.list(f"/servers/{uuid}/os-instance-actions")
    return [item["action"] for item in reversed(found)]


@contextmanager
def dropping(cluster: Cluster, *matches: str) -> Iterator[None]:
    """The cluster's network loses the packets that nftables matches so."""
    (network,) = cluster.cloud().neutron.list("/networks?router:external=false")
    namespace = Namespace("net", network["id"])
    rules = "".join(f"{match} drop; " for match in matches)
    chain = f"chain forward {{ type filter hook forward priority -1; {rules}}}"
    namespace.run("nft", f"table ip outage {{ {chain}; }}")
    try:
        yield
    finally:
        namespace.run("nft", "delete table ip outage")


def without_zone(cluster: Cluster, zone: str) -> AbstractContextManager[None]:
    """It goes by servers and not by subnet, since an amphora has an address in each of those."""
    servers = cluster.servers().items()
    names = [name for name, it in servers if it["OS-EXT-AZ:availability_zone"] == zone]
    own = "{" + ", ".join(address(cluster, name) for name in names) + "}"
    leaving, entering = f"ip saddr {own} ip daddr != {own}", f"ip saddr != {own} ip daddr {own}"
    return dropping(cluster, leaving, entering)


def without_nova(cluster: Cluster, name: str) -> AbstractContextManager[None]:
    nova = f"ip daddr {CLOUD_IP} tcp dport {SERVICES['nova'].port}"
    return dropping(cluster, f"ip saddr {address(cluster, name)} {nova}")


def power_off(cluster: Cluster, name: str) -> None:
    """The lab's hypervisor gives a stopped server no time to shut down."""
    action = f"/servers/{cluster.servers()[name]['id']}/action"
    cluster.cloud().nova.call("POST", action, {"os-stop": None})
    eventually(lambda: expect(name not in cluster.run(SCRIPTS / "lab", "list"), f"{name} off"))


@contextmanager
def without_power(cluster: Cluster, name: str) -> Iterator[None]:
    earlier, action = boot_id(cluster, name), f"/servers/{cluster.servers()[name]['id']}/action"
    power_off(cluster, name)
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
