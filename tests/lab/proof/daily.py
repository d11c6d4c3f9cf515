"""An operator's daily work, and a cluster that began without a balancer."""

import json
import random
import string

from hypervisor.network import OFFICE_IP, set_vpn
from proof import access, day2, lifecycle, outages, watchers
from proof.cluster import HOME, Cluster, eventually, expect

GROUP = "control-plane-a"
# Too much for Nova unless it is compressed.
FILLING = "".join(random.Random(1).choices(string.ascii_letters, k=40_000))


def create_direct(cluster: Cluster) -> None:
    """Three control planes of one group, no balancer, and a worker with 40 kB of user data."""

    def edit() -> None:
        manifest, planes, workers = (
            json.loads(cluster.kopstack("get", *what, "--output=json"))
            for what in (["cluster"], ["ig", GROUP], ["ig", "nodes-a"])
        )
        manifest["spec"]["api"] = {"dns": {}}
        for etcd in manifest["spec"]["etcdClusters"]:
            etcd["etcdMembers"] = [{"name": name, "instanceGroup": GROUP} for name in "abd"]
        planes["spec"] |= {"minSize": 3, "maxSize": 3, "subnets": ["a", "b", "d"]}
        script = f"#!/bin/sh\necho é{FILLING} >/root/large\n"
        part = {"name": "large.sh", "type": "text/x-shellscript", "content": script}
        workers["spec"]["additionalUserData"] = [part]
        workers["spec"]["kubelet"] = {"evictionHard": ""}
        del workers["spec"]["rollingUpdate"]
        cluster.run("kopstack", "replace", "-f", "-", stdin=json.dumps([manifest, planes, workers]))

    lifecycle.build(cluster, without=["control-plane-b", "control-plane-d"], edit=edit)
    expect(len(cluster.control_planes()) == 3, "three control planes")
    worker = min(cluster.workers())
    expect(cluster.shell(worker, "cat /root/large") == f"é{FILLING}\n", "the script to have run")
    path = f"/api/v1/nodes/{worker}/proxy/configz"
    config = json.loads(eventually(lambda: cluster.kubectl("get", "--raw", path)))["kubeletconfig"]
    found = config["evictionHard"]["memory.available"]
    expect(found == "100Mi", f"the kubelet's own threshold, not {found}")


def status(cluster: Cluster) -> None:
    """`status` counts the ready nodes, finds the backup, and agrees with the quota's use."""
    cluster.kopstack("create", "backup")
    ask = ("status", "--all", "--timeout=1m", "--output=json")
    said = json.loads(eventually(lambda: cluster.kopstack(*ask)))
    (own,) = said["clusters"]
    expect(own["readyNodes"] == own["nodes"] == len(cluster.nodes()), f"all nodes ready in {own}")
    expect(own["lastBackup"] and own["outdatedServers"] == 0, f"a backup, and no roll, in {own}")
    expect(own["usage"] == said["quota"]["used"], f"the project's use to be its own in {said}")


def one_server(cluster: Cluster) -> None:
    """With no route to the servers, `ssh`, `logs` and a dump's journals reach them."""
    access.isolate_ssh()
    worker, key = min(cluster.workers()), f"--private-key={HOME}/id"
    set_vpn(False)
    try:
        said = cluster.attempt("kopstack", "ssh", worker, key, "--", "hostname; exit 3")
        expect((said.stdout.strip(), said.returncode) == (worker, 3), f"its name and 3: {said}")
        cluster.kopstack("toolbox", "dump", f"--dir={HOME}/dump", "--journals", key)
    finally:
        set_vpn(True)
    for name in cluster.nodes():
        journal = HOME / f"dump/{name}.journal"
        expect(journal.exists() and "kubelet" in journal.read_text(), f"the journal of {name}")
    expect("nodeup" in cluster.kopstack("logs", worker), "nodeup's lines on the console")


def add_balancer(cluster: Cluster) -> None:
    """It gains a balancer under load, and its old addresses answer until every server is new."""
    planes = [outages.address(cluster, name) for name in cluster.control_planes()]

    def expect_old_addresses() -> None:
        for address in planes:
            ask = (f"--server=https://{address}", "get", "--raw=/readyz")
            eventually(lambda ask=ask: cluster.kubectl(*ask), 120)

    balancer = "--set=spec.api.loadBalancer.type=Internal"
    cluster.kopstack("edit", "cluster", "--unset=spec.api", balancer)
    refused = cluster.attempt("kopstack", "update", "cluster", "--yes")
    expect(refused.returncode and "--add-balancer" in refused.stderr, f"a refusal: {refused}")
    cluster.kopstack("update", "cluster", "--add-balancer", "--yes")
    expect_old_addresses()
    cluster.validate()
    with watchers.traffic(cluster):
        day2.follow(cluster, "reconcile", "cluster", "--yes", *day2.BRISK)
    expect_old_addresses()
    cluster.kopstack("update", "cluster", "--yes")
    for address in planes:
        eventually(lambda to=address: expect(not access.connects(OFFICE_IP, to, 443), "no way"))
    cluster.validate()
    day2.expect_quiet(cluster)


def roll_together(cluster: Cluster) -> None:
    """Two groups of workers, each with a surge, roll side by side under load."""
    for group in ("nodes-a", "nodes-b"):
        cluster.kopstack("edit", "ig", group, "--set=spec.rollingUpdate.maxSurge=1")
    cluster.kopstack("update", "cluster", "--yes")
    before = set(cluster.workers())
    roll = ("rolling-update", "cluster", "--yes", "--force", "--instance-group-roles=node")
    # The Service's client does not know the extra servers, so its calls fail for a while.
    with watchers.traffic(cluster):
        log = day2.follow(cluster, *roll, "--max-parallel-workers=2", *day2.BRISK)
    expect(log.rindex("Adding 1 to") < log.index("Shrinking"), f"two surges at once in:\n{log}")
    expect("Replaced 2 servers in" in log, f"an account of the time in:\n{log}")
    day2.expect_quiet(cluster)
    expect(not before & set(cluster.workers()), f"none of {before}")
