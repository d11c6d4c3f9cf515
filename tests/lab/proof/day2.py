"""Changing a cluster that is in use."""

import subprocess
import time

from proof import watchers
from proof.cluster import HOME, VERSIONS, Cluster, eventually, expect, is_ready

# The gates do the waiting; the pauses on top of them would only make the suite longer.
BRISK = ("--control-plane-interval=1s", "--node-interval=1s", "--post-drain-delay=2s")
PINNED = """
apiVersion: v1
kind: Pod
metadata: {name: pinned, labels: {app: pinned}}
spec:
  nodeName: %s
  terminationGracePeriodSeconds: 1
  containers: [{name: pinned, image: "192.0.2.2:5000/hello"}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: keep-pinned}
spec: {minAvailable: 1, selector: {matchLabels: {app: pinned}}}
"""


def follow(cluster: Cluster, *arguments: str, kill_at: str | None = None) -> str:
    """Runs kopstack and logs its lines with their times. It is killed at a line with `kill_at`."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    command, lines = ("kopstack", *arguments), []
    with (
        subprocess.Popen(command, env=cluster.environment, text=True, **pipes) as process,
        (HOME / "kopstack.log").open("a", buffering=1) as log,
    ):
        for line in process.stdout:
            log.write(f"{time.strftime('%T')} {line}")
            lines.append(line)
            if kill_at and kill_at in line:
                process.kill()
    wanted = -9 if kill_at else 0
    expect(process.returncode == wanted, f"status {wanted} from {command}:\n{''.join(lines[-40:])}")
    return "".join(lines)


def kube_proxy_image(cluster: Cluster) -> str:
    query = "--output=jsonpath={.spec.template.spec.containers[0].image}"
    return eventually(lambda: cluster.kubectl("get", "-nkube-system", "ds/kube-proxy", query))


def expect_quiet(cluster: Cluster) -> None:
    preview = cluster.kopstack("reconcile", "cluster")
    expect("No reconcile required" in preview, f"nothing left to do, not:\n{preview}")
    servers = {name for name in cluster.servers() if not name.startswith("bastions")}
    eventually(lambda: expect(cluster.nodes().keys() == servers, f"a node for each of {servers}"))


def upgrade(cluster: Cluster) -> None:
    """One `reconcile`, killed midway and run again, upgrades every node under load."""
    old, new = VERSIONS
    proposal = cluster.kopstack("upgrade", "cluster", "--yes")
    expect(old in proposal and new in proposal, f"a step from {old} to {new}, not:\n{proposal}")
    preview = cluster.kopstack("reconcile", "cluster")
    expect(f"kubernetesVersion  {old} -> {new}" in preview, f"the reason in:\n{preview}")
    before = cluster.servers()
    with watchers.traffic(cluster):
        command = ("reconcile", "cluster", "--yes", *BRISK)
        follow(cluster, *command, kill_at="deleted server control-plane-b")
        expect(kube_proxy_image(cluster).endswith(old), "add-ons to wait for the control planes")
        log = follow(cluster, *command)
    expect("Replacing control-plane-a" not in log, f"finished work to be kept:\n{log}")
    expect("created server nodes-a-2" in log, f"an extra server for nodes-a:\n{log}")
    found = {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.nodes().values()}
    expect(found == {f"v{new}"}, f"only kubelets of {new}, not {found}")
    expect(kube_proxy_image(cluster).endswith(new), "the add-ons to follow")
    after = cluster.servers()
    kept = before.keys() & after.keys()
    expect(len(after) == len(before), f"as many servers as before, not {list(after)}")
    expect([name[:8] for name in kept] == ["bastions"], f"only the bastion to stay, not {kept}")
    # Later steps roll the workers too, and are quicker without it.
    cluster.kopstack("edit", "ig", "nodes-a", "--unset=spec.rollingUpdate")
    cluster.kopstack("update", "cluster", "--yes")
    expect_quiet(cluster)


def replace_control_plane(cluster: Cluster) -> None:
    """A control plane is replaced under load, and no acknowledged write is lost."""
    old = cluster.control_planes()[0]
    with watchers.traffic(cluster):
        log = follow(cluster, "delete", "instance", old, "--yes", *BRISK)
    expect(f"Stopping the API server of {old}" in log, f"an orderly stop in:\n{log}")
    expect(old not in cluster.control_planes(), f"the Node of {old} to be gone")
    expect_quiet(cluster)


def resize(cluster: Cluster, size: int) -> None:
    cluster.kopstack("edit", "ig", "nodes-a", f"--set=spec.minSize={size}", "--set=spec.maxSize=9")


def scale_down(cluster: Cluster) -> None:
    """A surplus worker stays while a budget forbids its drain, and then goes with port and Node."""
    surplus = next(name for name in cluster.workers() if name.startswith("nodes-a-2-"))
    cluster.apply(PINNED % surplus)
    eventually(lambda: expect(is_ready(*cluster.get("pods", "-lapp=pinned")), "a ready pod"))
    resize(cluster, 1)
    blocked = cluster.attempt("kopstack", "update", "cluster", "--yes", "--drain-timeout=5s")
    names_both = "default/pinned" in blocked.stderr and "keep-pinned" in blocked.stderr
    expect(blocked.returncode and names_both, f"the pod and its budget in:\n{blocked.stderr}")
    expect(surplus in cluster.servers(), f"{surplus} to stay")
    cluster.kubectl("delete", "poddisruptionbudget", "keep-pinned")
    follow(cluster, "update", "cluster", "--yes", "--post-drain-delay=0s")
    expect(not cluster.get("pods", "-lapp=pinned"), "the pod to have been evicted")
    ports = [port["name"] for port in cluster.cloud().neutron.list("/ports")]
    expect(not any("nodes-a-2" in name for name in ports), f"its port to be gone from {ports}")
    expect(surplus not in cluster.nodes(), "its Node to be gone")
    expect_quiet(cluster)


def repair(cluster: Cluster) -> None:
    """`update` brings back a worker that was deleted and one that was shut off."""
    nova, (deleted, stopped) = cluster.cloud().nova, sorted(cluster.workers())[:2]
    servers = cluster.servers()
    nova.call("DELETE", f"/servers/{servers[deleted]['id']}")
    nova.call("POST", f"/servers/{servers[stopped]['id']}/action", {"os-stop": None})
    eventually(lambda: expect(deleted not in cluster.servers(), f"{deleted} to be gone"))
    eventually(lambda: expect(cluster.servers()[stopped]["status"] == "SHUTOFF", f"{stopped} off"))
    log = follow(cluster, "update", "cluster", "--yes")
    expect("deleted outside kopstack" in log and "SHUTOFF -> ACTIVE" in log, f"both in:\n{log}")
    cluster.validate()
    expect_quiet(cluster)


def delete_parts(cluster: Cluster) -> None:
    """`delete instance` replaces one worker, and `delete instancegroup` drains a whole group."""
    old = min(cluster.workers())
    with watchers.traffic(cluster):
        follow(cluster, "delete", "instance", old, "--yes", *BRISK)
    expect(old not in cluster.nodes() and len(cluster.workers()) == 2, f"another for {old}")
    follow(cluster, "delete", "instancegroup", "nodes-b", "--yes", "--post-drain-delay=0s")
    expect(len(cluster.workers()) == 1, "one worker to be left")
    watchers.serve(cluster)
    follow(cluster, "update", "cluster", "--yes")
    expect_quiet(cluster)
