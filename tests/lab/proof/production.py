"""What a node must have to be fit for production, seen on the node."""

import json

from proof import day2
from proof.cluster import Cluster, eventually, expect

PROGRAMS = "PATH=$PATH:/opt/kopstack/bin"
API_SERVER = "pgrep -x kube-apiserver"
DISK = "/var/lib/containerd"


def limits(cluster: Cluster) -> None:
    """Nodes have reservations and `crictl`, system pods have requests, and boots are quiet."""
    for name, server in cluster.servers().items():
        path = f"/api/v1/nodes/{name}/proxy/configz"
        config = json.loads(cluster.kubectl("get", f"--raw={path}"))["kubeletconfig"]
        expect(config["kubeReserved"].keys() >= {"memory", "pid"}, f"reservations on {name}")
        expect(config["podPidsLimit"] > 0, f"a pid limit on {name}")
        running = cluster.shell(name, f"{PROGRAMS} crictl ps")
        expect("kube-proxy" in running or "cilium" in running, f"containers in:\n{running}")
        request = {"os-getConsoleOutput": {}}
        console = cluster.cloud().nova.call("POST", f"/servers/{server['id']}/action", request)
        steps = [line for line in console["output"].splitlines() if "nodeup[" in line]
        expect(steps and not any("error" in line for line in steps), f"a quiet boot, not {steps}")
    for pod in cluster.get(
        "pods", "--all-namespaces", "--field-selector=metadata.namespace!=default"
    ):
        for container in pod["spec"]["containers"]:
            requests = container["resources"].get("requests", {})
            expect(requests.keys() >= {"cpu", "memory"}, f"requests on {container['name']}")
    profile = cluster.attempt("kubectl", "get", "--raw=/debug/pprof/")
    expect("NotFound" in profile.stderr, f"no profiling, not {profile}")


def hung_api_server(cluster: Cluster) -> None:
    """An API server that takes connections and answers none is restarted."""
    (plane,) = cluster.control_planes()
    hung = cluster.shell(plane, API_SERVER).strip()
    cluster.shell(plane, f"kill -STOP {hung}")
    eventually(lambda: expect(cluster.shell(plane, API_SERVER).strip() != hung, "a new process"))
    cluster.validate()


def host_settings(cluster: Cluster) -> None:
    """A worker gets a mounted disk, a time daemon and containerd's additions and drop-ins."""
    spec = json.loads(cluster.kopstack("get", "ig", "--output=json"))
    (group,) = (it for it in spec if it["spec"]["role"] == "Node")
    runtime = 'plugins."io.containerd.cri.v1.runtime"'
    drop_in = f"version = 3\n[{runtime}]\nmax_container_log_line_size = 12345\n"
    second = f"{runtime}.containerd.runtimes.second.runtime_type"
    group["spec"] |= {
        "volumes": [{"name": "data", "size": 5}],
        "volumeMounts": [{"device": "data", "path": DISK, "filesystem": "ext4"}],
        "containerd": {"configAdditions": {second: "io.containerd.runc.v2"}},
        "fileAssets": [{"name": "a", "path": "/etc/containerd/conf.d/a.toml", "content": drop_in}],
        "kubelet": {"protectKernelDefaults": True},
    }
    cluster.run("kopstack", "replace", "--filename=-", stdin=json.dumps(group))
    cluster.kopstack("edit", "cluster", "--set=spec.ntp.managed=true")
    cluster.kopstack("update", "cluster", "--yes")
    day2.follow(cluster, "rolling-update", "cluster", "--yes", "--role=node", *day2.BRISK)
    (worker,) = cluster.workers()
    expect("ext4" in cluster.shell(worker, f"findmnt {DISK}"), f"a disk on {DISK}")
    cluster.shell(worker, "systemctl is-active systemd-timesyncd chrony")
    config = cluster.shell(worker, f"{PROGRAMS} containerd config dump")
    for setting in "runtimes.second", "line_size = 12345", "SystemdCgroup = true":
        expect(setting in config, f"{setting} in containerd's configuration")
