"""What the manifest says of the servers, seen on the servers."""

import json

from proof.cluster import MIRRORS, Cluster, eventually, expect

MAIN_PIDS = "systemctl show --value --property=MainPID containerd kubelet"
# Asks the routing table alone; no packet is sent.
FORWARDED = "ip route get 169.254.169.254 from 100.96.0.99 iif eth0 2>&1 || true"


def settings(cluster: Cluster) -> None:
    """Settings reach the servers, nodeup mends what differs, and a later update is followed."""
    name, node = next(iter(cluster.nodes("lab.test/kind").items()))
    expect(node["status"]["capacity"]["pods"] == "42", "the group's maxPods")
    seen = cluster.shell(name, "cat /root/config /run/hooked /root/script")
    expect(seen == 'é "%\n', f"the hook and both parts of user data to have run, not {seen!r}")
    expect(cluster.shell(name, "sysctl -n net.ipv4.tcp_keepalive_time") == "321\n", "the sysctl")
    expect("Permission denied" in cluster.shell(name, FORWARDED), "no route to metadata for pods")
    audit = cluster.shell(cluster.control_planes()[0], "head -1 /var/log/audit/api.log")
    expect('"verb":"create"' in audit, f"an audit log by the given policy, not {audit!r}")
    has_second_profile(cluster)
    mends_only_what_differs(cluster, name)
    follows_an_update(cluster)


def has_second_profile(cluster: Cluster) -> None:
    """Only the KubeSchedulerConfiguration names that scheduler."""
    spec = {"schedulerName": "second", "terminationGracePeriodSeconds": 1}
    image = f"--image={MIRRORS['containerRegistry']}/hello"
    cluster.kubectl("run", "second", image, f"--overrides={json.dumps({'spec': spec})}")
    node = ("get", "pod/second", "--output=jsonpath={.spec.nodeName}")
    eventually(lambda: expect(cluster.kubectl(*node), "a node for the second profile's pod"))
    cluster.kubectl("delete", "pod/second")


def mends_only_what_differs(cluster: Cluster, name: str) -> None:
    containerd, kubelet = cluster.shell(name, MAIN_PIDS).split()
    cluster.shell(name, "echo >>/etc/kubernetes/kubelet.json; systemctl restart nodeup")
    eventually(lambda: expect(kubelet not in cluster.shell(name, MAIN_PIDS).split(), "a restart"))
    expect(containerd in cluster.shell(name, MAIN_PIDS).split(), "containerd to keep running")


def follows_an_update(cluster: Cluster) -> None:
    label = "node-role.kubernetes.io/web"
    for edit, count in (f"--set=spec.nodeLabels={label}=yes", 1), ("--unset=spec.nodeLabels", 0):
        cluster.kopstack("edit", "ig", "nodes-a", edit)
        plan = cluster.kopstack("update", "cluster", "--yes")
        expect("outdated" not in plan, f"no outdated server in:\n{plan}")
        eventually(lambda n=count: expect(len(cluster.nodes(label)) == n, f"{n} labelled nodes"))
