"""Workers that fail, with nobody there to give a command."""

import time

from proof import autoscaling, outages, watchers
from proof.cluster import Cluster, eventually, expect, is_ready
from proof.workers import expect_event, expect_no_change, slot_of

# With /run as its argument it lasts until the next boot, and with /etc for good.
KILL_KUBELET = """
cd {0}/systemd/system && mkdir -p kubelet.service.d
printf '[Service]\\nExecStart=\\nExecStart=/bin/false\\n' >kubelet.service.d/z.conf
systemctl daemon-reload && systemctl kill --signal=KILL kubelet
"""


def spare_worker(cluster: Cluster) -> str:
    """Of the workers that kopstack made, the one that the load's Service needs least."""
    hosts = [pod["spec"].get("nodeName") for pod in cluster.get("pods", "--selector=app=web")]
    return min((it for it in cluster.workers() if it.startswith("nodes-")), key=hosts.count)


def successor(cluster: Cluster, old: str) -> str:
    def has_joined() -> str:
        nodes = {k: it for k, it in cluster.nodes().items() if slot_of(k) == slot_of(old)}
        expect(len(nodes) == 1 and old not in nodes, f"another Node for {old}, not {list(nodes)}")
        ((name, node),) = nodes.items()
        expect(is_ready(node), f"{name} to be Ready")
        return name

    return eventually(has_joined)


def expect_healed(cluster: Cluster) -> None:
    def is_at_rest() -> None:
        marks = [port["description"] for port in cluster.cloud().neutron.list("/ports")]
        expect(not any("state=" in mark for mark in marks), f"slots at rest, not {marks}")

    eventually(is_at_rest)
    cluster.validate()
    expect_no_change(cluster)


def deleted_server(cluster: Cluster) -> None:
    """A worker whose server was deleted gets another, at its address and with its settings."""
    with watchers.traffic(cluster):
        old = spare_worker(cluster)
        before, address = cluster.nodes()[old], outages.address(cluster, old)
        cluster.cloud().nova.call("DELETE", f"/servers/{cluster.servers()[old]['id']}")
        new = successor(cluster, old)
    expect(outages.address(cluster, new) == address, f"{new} at {address}")
    room = [node["status"]["capacity"]["pods"] for node in (before, cluster.nodes()[new])]
    expect(room[0] == room[1], f"room for as many pods as before, not {room}")
    expect_event(cluster, "Repaired", new)
    expect_healed(cluster)


def dead_kubelet(cluster: Cluster) -> None:
    """A worker whose kubelet was killed is rebooted, and not replaced."""
    name = autoscaling.scale(cluster, 2)[0]
    boot = outages.boot_id(cluster, name)
    with watchers.traffic(cluster):
        cluster.shell(name, KILL_KUBELET.format("/run"))
        eventually(lambda: expect(outages.boot_id(cluster, name) != boot, f"a new boot of {name}"))
        expect(name in autoscaling.reach(cluster, 2), f"{name} to stay")
    expect_event(cluster, "Rebooted", name)
    expect_healed(cluster)


def broken_worker(cluster: Cluster) -> None:
    """A worker that a reboot does not cure is stopped, and only then deleted and replaced."""
    with watchers.traffic(cluster):
        old = spare_worker(cluster)
        uuid = cluster.servers()[old]["id"]
        cluster.shell(old, KILL_KUBELET.format("/etc"))
        successor(cluster, old)
    actions = outages.actions(cluster, uuid)
    expect(actions == ["create", "reboot", "stop", "delete"], f"each in turn, not {actions}")
    expect_event(cluster, "VolumesFreed", old)
    expect_healed(cluster)


def cut_off_zone(cluster: Cluster) -> None:
    """The servers of a zone that is cut off are left alone, and come back as they were."""
    workers = autoscaling.scale(cluster, 2)
    before = {name: outages.actions(cluster, it["id"]) for name, it in cluster.servers().items()}

    def are_lost() -> None:
        expect(not any(is_ready(cluster.nodes()[it]) for it in workers), "both not Ready")

    with watchers.traffic(cluster):
        with outages.without_zone(cluster, "muc5-d"):
            eventually(are_lost)
            halt = expect_event(cluster, "RepairHalted", "zone muc5-d")
            # Long enough for the reboot that a single one would get.
            time.sleep(1.5 * autoscaling.NOT_READY_SECONDS)
            report = cluster.attempt("kopstack", "get", "instances").stderr
            expect(halt in report, f"the halt in:\n{report}")
        autoscaling.reach(cluster, 2)
    after = {name: outages.actions(cluster, it["id"]) for name, it in cluster.servers().items()}
    expect(after == before, f"nothing done to a server since {before}, not {after}")
    expect_healed(cluster)
