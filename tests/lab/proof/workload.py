"""What users do with a cluster that is up."""

from proof.cluster import CONTROL_PLANE, HERE, Cluster, eventually, expect, is_ready

# Reads lines of "POD ADDRESS". Asks each pod by its address, then the Service by its name.
TALK = """
while read -r name address; do
    [ "$(timeout 20 wget -qO- "http://$address:8080")" = "$name" ] || { echo "no $name"; exit 1; }
done
timeout 20 wget -qO- http://hello.default.svc.cluster.local | grep ^hello-
nslookup -type=A "$0"
"""


def ready(cluster: Cluster) -> None:
    """Every server is a Ready node with its own id, zone, role, labels and taints."""
    nodes, servers = cluster.nodes(), cluster.servers()
    roles = len(cluster.control_planes()), len(cluster.workers())
    expect(roles == (3, 2), f"three control planes and two workers, not {roles}")
    instances = cluster.kopstack("get", "instances")
    for name, node in nodes.items():
        eventually(lambda name=name: expect(is_ready(cluster.nodes()[name]), f"{name} Ready"))
        server, labels = servers[name], node["metadata"]["labels"]
        expect(node["spec"]["providerID"] == f"openstack:///{server['id']}", f"{name}'s own id")
        zone = labels.get("topology.kubernetes.io/zone")
        expect(zone == server["OS-EXT-AZ:availability_zone"], f"{name} in its zone, not {zone}")
        taints = {taint["key"] for taint in node["spec"].get("taints", [])}
        expect((CONTROL_PLANE in taints) == (CONTROL_PLANE in labels), f"{name}'s role taint")
        special = name.startswith("nodes-b")
        expect(("lab.test/kind" in labels) == special, f"only its group's labels on {name}")
        expect(("lab.test/special" in taints) == special, f"only its group's taints on {name}")
        expect(name in instances, f"{name} in:\n{instances}")
        request = {"os-getConsoleOutput": {}}
        console = cluster.cloud().nova.call("POST", f"/servers/{server['id']}/action", request)
        expect("nodeup[" in console["output"], f"nodeup's steps in the console log of {name}")
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview, f"an empty preview, not:\n{preview}")


def talk(cluster: Cluster, host: str) -> None:
    running = [pod for pod in cluster.get("pods", "--selector=app=hello") if is_ready(pod)]
    hosts = {pod["spec"]["nodeName"] for pod in running}
    expect(hosts == cluster.nodes().keys(), f"a ready pod on every node, not only on {hosts}")
    addresses = {pod["metadata"]["name"]: pod["status"]["podIP"] for pod in running}
    lines = "".join(f"{name} {address}\n" for name, address in addresses.items())
    for name in addresses:
        cluster.kubectl("exec", "--stdin", name, "--", "sh", "-ec", TALK, host, stdin=lines)
        expect("response:200" in cluster.kubectl("logs", name), f"requests in the log of {name}")


def pods(cluster: Cluster, host: str = "") -> None:
    """Pods on all nodes reach each other, DNS and a Service; `logs` and `exec` work."""
    cluster.apply((HERE / "hello.yaml").read_text())
    eventually(lambda: talk(cluster, host or f"api.internal.{cluster.name}."))
