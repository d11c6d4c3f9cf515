"""Creating, growing and deleting the cluster."""

import re
from collections.abc import Callable
from string import Template

from cloud.api import Session
from hypervisor.host import NODES
from hypervisor.network import OFFICE_IP
from proof import workload
from proof.cluster import HERE, HOME, VERSIONS, Cluster, expect

BEYOND_SMALL = ["control-plane-b", "control-plane-d", "nodes-b", "bastions"]


def stop_earlier_clusters() -> None:
    """A lab that was kept may still run one, and two would starve each other."""
    admin = Session("admin")
    for server in admin.servers("all_tenants=1"):
        admin.nova.call("DELETE", f"/servers/{server['id']}")
    for balancer in admin.octavia.list("/loadbalancers"):
        admin.octavia.call("DELETE", f"/loadbalancers/{balancer['id']}?cascade=true")


def create(cluster: Cluster) -> None:
    """With nothing but `update cluster --yes`, the cluster validates."""
    build(cluster, without=[], files=("cluster.yaml", "scheduler.yaml"))


def create_small(cluster: Cluster) -> None:
    """So does one with a single control plane and a single worker."""
    build(cluster, without=BEYOND_SMALL)


def build(
    cluster: Cluster,
    without: list[str],
    files: tuple[str, ...] = ("cluster.yaml",),
    version: str = VERSIONS[0],
    edit: Callable[[], None] = lambda: None,
) -> None:
    store(cluster, without, files, version)
    edit()
    cluster.kopstack("update", "cluster", "--yes")
    cluster.kopstack("export", "kubeconfig", "--admin")
    cluster.validate()


def store(
    cluster: Cluster,
    without: list[str],
    files: tuple[str, ...] = ("cluster.yaml",),
    version: str = VERSIONS[0],
) -> None:
    stop_earlier_clusters()
    cluster.cloud().designate.create("/zones", None, name=f"{cluster.zone}.", email="a@lab.test")
    cluster.export({})
    manifest = Template("---\n".join((HERE / name).read_text() for name in files)).substitute(
        CLUSTER=cluster.name,
        CHANNEL=NODES / "mirror/channel.yaml",
        OFFICE_IP=OFFICE_IP,
        KUBERNETES_VERSION=version,
    )
    for group in without:
        manifest = re.sub(rf".*instanceGroup: {group}}}\n", "", manifest)
        manifest = "---\n".join(it for it in manifest.split("---\n") if f"name: {group}," not in it)
    (HOME / "cluster.yaml").write_text(manifest)
    cluster.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", HOME / "id")

    cluster.kopstack("create", "-f", HOME / "cluster.yaml")
    cluster.kopstack("create", "sshpublickey", cluster.name, "-i", HOME / "id.pub")


def store_two_servers(cluster: Cluster) -> None:
    """The scenarios' smallest cluster, for steps whose servers do not boot."""
    fixtures = HERE / "../../fixtures"
    manifest = (fixtures / "two-servers.yaml").read_text().replace("two.k8s.local", cluster.name)
    cluster.export({})
    cluster.run("kopstack", "create", "-f", "-", stdin=manifest)
    cluster.kopstack("create", "sshpublickey", cluster.name, "-i", fixtures / "id.pub")


def grow(cluster: Cluster) -> None:
    """A worker added later joins, and its pods reach the others."""
    before = cluster.workers()
    cluster.kopstack("edit", "ig", "nodes-a", "--set=spec.minSize=2", "--set=spec.maxSize=2")
    cluster.kopstack("update", "cluster", "--yes")
    cluster.validate()
    after = cluster.workers()
    expect(len(after) == 3 and set(before) < set(after), f"one more than {before}, not {after}")
    workload.pods(cluster)


def delete(cluster: Cluster, *flags: str) -> None:
    """Deleting the running cluster leaves the project empty."""
    cluster.kopstack("delete", "cluster", "--yes", *flags)
    cloud = cluster.cloud()
    credentials = f"/users/{cloud.info['user']['id']}/application_credentials"
    left = [
        *cloud.servers(),
        *cloud.cinder.list("/volumes"),
        *cloud.cinder.list("/snapshots"),
        *cloud.neutron.list("/ports"),
        *cloud.neutron.list("/routers"),
        *cloud.neutron.list("/networks?router:external=false"),
        *(it for it in cloud.neutron.list("/security-groups") if it["name"] != "default"),
        *cloud.neutron.list("/floatingips"),
        *cloud.octavia.list("/loadbalancers"),
        *cloud.keystone.list(credentials),
    ]
    expect(not left, f"an empty project, not {left}")
