"""The cluster that `create cluster` gives when its flags name no more than they must."""

import os

from hypervisor.host import NODES
from proof import lifecycle, workload
from proof.cluster import HOME, MIRRORS, Cluster, eventually, expect

PLANE_ZONE, WORKER_ZONE = "muc5-a", "muc5-b"
# Without KVM a guest is so slow that these would lose their leases, and exit.
NO_ELECTIONS = [
    f"--set=spec.{component}.leaderElection.leaderElect=false"
    for component in ("kubeControllerManager", "kubeScheduler", "cloudControllerManager")
    if os.environ.get("LAB_LAUNCHER") != "kvm"
]


def create_flannel(cluster: Cluster) -> None:
    """With Flannel, a control plane and a worker in different zones validate."""
    build(cluster, "flannel")


def create_calico(cluster: Cluster) -> None:
    """With Calico, a control plane and a worker in different zones validate."""
    build(cluster, "calico")


def create_cilium(cluster: Cluster) -> None:
    """With Cilium, a control plane and a worker in different zones validate."""
    build(cluster, "cilium")


def create_stand_ins(cluster: Cluster) -> None:
    """With the lab's stand-ins, a control plane and a worker in different zones validate."""
    network = f"--set=spec.addons[0].manifest={MIRRORS['fileRepository']}/pod-network.yaml"
    build(cluster, "cni", network, channel="channel.yaml")


def build(cluster: Cluster, network: str, *flags: str, channel: str = "upstream.yaml") -> None:
    lifecycle.stop_earlier_clusters()
    cluster.export({})
    cluster.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", HOME / "id")
    cluster.kopstack(
        "create",
        "cluster",
        f"--control-plane-zones={PLANE_ZONE}",
        f"--zones={WORKER_ZONE}",
        f"--image={'ubuntu-24.04' if os.environ.get('LAB_IMAGE') else 'Debian 12'}",
        "--control-plane-size=m1.medium",
        "--node-size=m1.medium",
        "--os-ext-net=external",
        f"--networking={network}",
        f"--ssh-public-key={HOME / 'id.pub'}",
        f"--channel=file://{NODES / 'mirror' / channel}",
        *(f"--set=spec.assets.{field}={place}" for field, place in MIRRORS.items()),
        *NO_ELECTIONS,
        *flags,
        "--yes",
    )
    cluster.kopstack("export", "kubeconfig", "--admin")
    cluster.validate()


def own_kernel(cluster: Cluster) -> None:
    """Each node has its zone, a kernel of its own and cgroup v2, and booted from metadata."""
    servers = cluster.servers()
    for (name, node), zone in zip(cluster.nodes().items(), (PLANE_ZONE, WORKER_ZONE), strict=True):
        found = node["metadata"]["labels"].get("topology.kubernetes.io/zone")
        expect(found == zone, f"{name} in {zone}, not in {found}")
        info = node["status"]["nodeInfo"]
        expect(info["kernelVersion"] != os.uname().release, f"a kernel of its own on {name}")
        kind = cluster.shell(name, "stat --file-system --format=%T /sys/fs/cgroup").strip()
        expect(kind == "cgroup2fs", f"cgroup v2 on {name}, not {kind}")
        expect(not servers[name]["config_drive"], f"no config drive on {name}")
        parts = ("osImage", "kernelVersion", "kubeletVersion", "containerRuntimeVersion")
        print(name, *(info[part] for part in parts), sep=", ")


def pod_network(cluster: Cluster) -> None:
    """Pods on both nodes reach each other, DNS and a Service; `logs` and `exec` work."""
    workload.pods(cluster, "kubernetes.default.svc.cluster.local.")


def reboot(cluster: Cluster) -> None:
    """Both roles come back from a reboot through Nova."""
    earlier = {name: it["status"]["nodeInfo"]["bootID"] for name, it in cluster.nodes().items()}
    for server in cluster.servers().values():
        action = {"reboot": {"type": "SOFT"}}
        cluster.cloud().nova.call("POST", f"/servers/{server['id']}/action", action)

    def have_booted() -> None:
        for name, node in cluster.nodes().items():
            expect(node["status"]["nodeInfo"]["bootID"] != earlier[name], f"a new boot of {name}")

    eventually(have_booted)
    cluster.validate()
    pod_network(cluster)
