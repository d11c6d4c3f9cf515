"""A group of workers that pending pods grow, and that shrinks when they have gone."""

import base64
from concurrent.futures import ThreadPoolExecutor
from string import Template

from cloud.api import Json, Session
from hypervisor.host import NODES
from proof import day2, lifecycle, outages, watchers
from proof.cluster import HERE, MIRRORS, VERSIONS, Cluster, eventually, expect, is_ready
from proof.workers import expect_event, expect_no_change, leader, slot_of

GROUP = "elastic"
NOT_READY_SECONDS = 60
BUDGET = """
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: demand}
spec: {minAvailable: 1, selector: {matchLabels: {app: demand}}}
"""


def image() -> str:
    """Upstream's autoscaler if LAB_UPSTREAM has it, or else the lab's script."""
    pushed = NODES / "registry/upstream"
    names = pushed.read_text().split() if pushed.exists() else []
    upstream = (name for name in names if name.startswith("autoscaling-cluster-autoscaler:"))
    return f"{MIRRORS['containerRegistry']}/{next(upstream, 'scripted-autoscaler:latest')}"


def demand(cluster: Cluster, pods: int) -> None:
    cluster.apply(Template((HERE / "demand.yaml").read_text()).substitute(REPLICAS=pods))


def pods_by_node(cluster: Cluster) -> dict[str, Json]:
    pods = eventually(lambda: cluster.get("pods", "--selector=app=demand"))
    return {pod["spec"]["nodeName"]: pod for pod in pods if is_ready(pod)}


def ports(cluster: Cluster) -> dict[str, Json]:
    """The group's ports, by slot."""
    marked = [(it["description"].split()[3:4], it) for it in cluster.cloud().neutron.list("/ports")]
    found = [(slot[0], port) for slot, port in marked if slot and slot[0].startswith(f"{GROUP}-")]
    if len(dict(found)) < len(found):
        raise AssertionError(f"a slot has two ports: {found}")
    return dict(found)


def reach(cluster: Cluster, size: int) -> list[str]:
    """Waits until as many pods, Nodes, servers and ports are at rest, and names the Nodes."""

    def has_settled() -> list[str]:
        nodes, pods = sorted(it for it in cluster.nodes() if GROUP in it), pods_by_node(cluster)
        expect(len(nodes) == size, f"{size} Nodes in the group, not {nodes}")
        expect(sorted(pods) == nodes, f"a ready pod on each of {nodes}, not on {list(pods)}")
        servers = {name: it["id"] for name, it in cluster.servers().items() if GROUP in name}
        expect(sorted(servers) == nodes, f"the servers {nodes}, not {list(servers)}")
        found = ports(cluster).values()
        used = sorted(port["device_id"] for port in found)
        expect(used == sorted(servers.values()), f"a port for each of {servers}, not for {used}")
        marks = [port["description"] for port in found]
        expect(not any("state=" in mark for mark in marks), f"slots at rest, not {marks}")
        return nodes

    return eventually(has_settled)


def scale(cluster: Cluster, size: int) -> list[str]:
    demand(cluster, size)
    return reach(cluster, size)


def create_elastic(cluster: Cluster) -> None:
    """Three control planes and two workers validate."""
    # cluster-autoscaler 1.36 needs an API that came with Kubernetes 1.34.
    lifecycle.build(cluster, without=["bastions"], version=VERSIONS[-1])


def switch_on(cluster: Cluster) -> None:
    """One update adds an empty group, the autoscaler and repairs, and outdates no server."""
    group = Template((HERE / "elastic.yaml").read_text()).substitute(CLUSTER=cluster.name)
    cluster.run("kopstack", "replace", "--force", "-f", "-", stdin=group)
    for name in ("nodes-a", "nodes-b"):
        cluster.kopstack("edit", "ig", name, "--set=spec.maxSize=1")
    fields = {
        "clusterAutoscaler.enabled": "true",
        "clusterAutoscaler.image": image(),
        "clusterAutoscaler.scaleDownUnneededTime": "10s",
        "clusterAutoscaler.scaleDownDelayAfterAdd": "10s",
        "autoRepair.enabled": "true",
        "autoRepair.notReadyTimeout": f"{NOT_READY_SECONDS}s",
    }
    cluster.kopstack("edit", "cluster", *(f"--set=spec.{k}={v}" for k, v in fields.items()))
    day2.follow(cluster, "update", "cluster", "--yes")

    def is_running() -> None:
        pods = cluster.get("pods", "--namespace=kube-system")
        ours = [it for it in pods if it["spec"]["containers"][0]["image"] == image()]
        places = [pod["spec"]["nodeName"] for pod in ours if is_ready(pod)]
        expect(places == [leader(cluster)], f"the autoscaler on the leader alone, not on {places}")

    eventually(is_running)
    print(f"  the autoscaler is {image()}")
    expect_no_change(cluster)


def scale_from_zero(cluster: Cluster) -> None:
    """Pending pods grow the group from 0 to 2. Its workers' user data holds no key."""
    scale(cluster, 0)
    with watchers.traffic(cluster):
        nodes = scale(cluster, 2)
    admin, servers, pods = Session("admin"), cluster.servers(), pods_by_node(cluster)
    for name in nodes:
        encoded = admin.nova.get(f"/servers/{servers[name]['id']}")["OS-EXT-SRV-ATTR:user_data"]
        expect(b"PRIVATE KEY" not in base64.b64decode(encoded), f"no key in {name}'s user data")
        # This needs the kubelet's serving certificate.
        eventually(lambda name=name: cluster.kubectl("logs", pods[name]["metadata"]["name"]))
        expect_event(cluster, "Added", slot_of(name))
    expect_no_change(cluster)


def scale_briefly(cluster: Cluster) -> None:
    """One pending pod gets a worker, which goes when the pod has gone."""
    (name,) = scale(cluster, 1)
    expect_no_change(cluster)
    scale(cluster, 0)
    expect_event(cluster, "Removed", slot_of(name))


def scale_in(cluster: Cluster) -> None:
    """The group shrinks by the node that the autoscaler chose, although that is its first."""
    first, second = scale(cluster, 2)
    with watchers.traffic(cluster):
        pod = pods_by_node(cluster)[first]["metadata"]["name"]
        cluster.kubectl("annotate", "pod", pod, "controller.kubernetes.io/pod-deletion-cost=-1")
        left = scale(cluster, 1)
    expect(left == [second], f"{second} to stay, not {left}")
    expect_event(cluster, "Removed", slot_of(first))
    expect_no_change(cluster)


def roll_while_growing(cluster: Cluster) -> None:
    """A roll's drain waits for a pod that needs a new worker. It comes, and the roll ends."""
    (old,) = scale(cluster, 1)
    most = int(cluster.nodes()[old]["status"]["capacity"]["pods"]) - 1
    cluster.kopstack("edit", "ig", GROUP, f"--set=spec.kubelet.maxPods={most}")
    day2.follow(cluster, "update", "cluster", "--yes")
    cluster.apply(BUDGET)
    with watchers.traffic(cluster), ThreadPoolExecutor(1) as thread:
        command = ("rolling-update", "cluster", "--yes", *day2.BRISK)
        roll = thread.submit(day2.follow, cluster, *command)

        def is_draining() -> None:
            is_cordoned = cluster.nodes()[old]["spec"].get("unschedulable")
            expect(is_cordoned or roll.done(), f"the roll to drain {old}")

        eventually(is_draining)
        demand(cluster, 2)
        roll.result()
        cluster.kubectl("delete", "poddisruptionbudget", "demand")
        names = reach(cluster, 2)
    nodes = cluster.nodes()
    found = {name: int(nodes[name]["status"]["capacity"]["pods"]) for name in names}
    expect(set(found.values()) == {most}, f"room for {most} pods on each, not {found}")
    expect_no_change(cluster)


def kill_leader(cluster: Cluster) -> None:
    """The leader dies between the ports and the servers. The next one finishes, and starts it."""
    scale(cluster, 0)
    old = eventually(lambda: leader(cluster))
    server, boot = cluster.servers()[old], outages.boot_id(cluster, old)
    with watchers.traffic(cluster):
        with outages.without_nova(cluster, old):
            demand(cluster, 2)
            eventually(lambda: expect(len(ports(cluster)) == 2, "two new ports"))
            outages.power_off(cluster, old)
            begun = ports(cluster)
            expect(not any(GROUP in name for name in cluster.servers()), "no server yet")
        reach(cluster, 2)
        eventually(lambda: expect(outages.boot_id(cluster, old) != boot, f"{old} to be started"))
    before, after = ({slot: it["id"] for slot, it in x.items()} for x in (begun, ports(cluster)))
    expect(before == after, f"the ports {before}, not {after}")
    expect(cluster.servers()[old]["id"] == server["id"], f"{old} not to be replaced")
    cluster.validate()
    expect_no_change(cluster)


def delete_while_growing(cluster: Cluster) -> None:
    """A cluster that is deleted while it makes workers leaves the project empty."""
    size = len(ports(cluster))
    demand(cluster, size + 1)
    eventually(lambda: expect(len(ports(cluster)) > size, "a new port"))
    lifecycle.delete(cluster)
    nova = cluster.cloud().nova
    left = nova.list("/os-keypairs") + nova.list("/os-server-groups")
    expect(not left, f"no key pair or server group, not {left}")
