"""What upstream's controllers do for a pod: volumes, snapshots and balancers."""

import json
from string import Template

from hypervisor.network import OFFICE_IP
from proof import day2, diagnosis, lifecycle
from proof.cluster import HERE, Cluster, eventually, expect
from proof.defaults import WORKER_ZONE

SERVICE = """
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  type: LoadBalancer
  externalTrafficPolicy: %s
  selector: {app: shop}
  ports: [{port: 80, targetPort: 8080}]
"""
SNAPSHOT = """
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata: {name: monday}
spec: {source: {persistentVolumeClaimName: shop}}
"""


def deploy(cluster: Cluster, name: str, source: dict[str, str] | None = None) -> None:
    manifest = Template((HERE / "claim.yaml").read_text())
    cluster.apply(manifest.substitute(NAME=name, SOURCE=json.dumps(source)))


def in_pod(cluster: Cluster, name: str, script: str) -> str:
    return eventually(lambda: cluster.kubectl("exec", f"deploy/{name}", "--", "sh", "-ec", script))


def claim(cluster: Cluster) -> None:
    """A pod on the worker writes to a claim, whose volume is in the worker's zone."""
    deploy(cluster, "shop")
    in_pod(cluster, "shop", f"printf {cluster.project} >/www/index.html; sync")
    volumes = cluster.cloud().cinder.list("/volumes/detail")
    found = [(it["availability_zone"], it["status"]) for it in volumes if "pvc-" in it["name"]]
    expect(found == [(WORKER_ZONE, "in-use")], f"one volume in use in {WORKER_ZONE}, not {found}")


def is_served(cluster: Cluster) -> None:
    """Asks from outside, at the Service's floating IP."""
    query = "--output=jsonpath={.status.loadBalancer.ingress[0].ip}"
    address = cluster.kubectl("get", "service", "shop", query)
    floating = [it["floating_ip_address"] for it in cluster.cloud().neutron.list("/floatingips")]
    expect(address in floating, f"one of {floating}, not {address!r}")
    page = cluster.run("curl", "-fsS", "--max-time", "20", "--noproxy", "*", f"http://{address}")
    expect(page == cluster.project, f"what was written to the claim, not {page!r}")


def service(cluster: Cluster) -> None:
    """A client outside reaches that pod through its Service, with either traffic policy."""
    for policy, kind in ("Cluster", "TCP"), ("Local", "HTTP"):
        cluster.apply(SERVICE % policy)

        def is_monitored(kind: str = kind) -> None:
            monitors = cluster.cloud().octavia.list("/healthmonitors")
            found = [(it["type"], it["provisioning_status"]) for it in monitors]
            expect(found == [(kind, "ACTIVE")], f"a {kind} monitor, not {found}")

        eventually(is_monitored)
        eventually(lambda: is_served(cluster))
    found = diagnosis.faults(cluster, OFFICE_IP)
    expect(not found, f"doctor to find no fault, not {found}")


def roll_worker(cluster: Cluster) -> None:
    """After its node was rolled, the pod finds its data again and the Service its pod."""
    (old,) = cluster.workers()
    day2.follow(
        cluster, "rolling-update", "cluster", "--yes", "--force", "--role=node", *day2.BRISK
    )
    eventually(lambda: expect(old not in cluster.workers(), f"another worker than {old}"))
    eventually(lambda: is_served(cluster))


def snapshot(cluster: Cluster) -> None:
    """A snapshot of the mounted claim becomes a new claim, without what was written later."""
    fields = ("enabled", "installDefaultClass")
    cluster.kopstack(
        "edit", "cluster", *(f"--set=spec.snapshotController.{it}=true" for it in fields)
    )
    cluster.kopstack("update", "cluster", "--yes")
    eventually(lambda: cluster.kubectl("get", "volumesnapshotclass", "default"))
    cluster.apply(SNAPSHOT)
    ready = ("wait", "volumesnapshot/monday", "--for=jsonpath={.status.readyToUse}=true")
    eventually(lambda: cluster.kubectl(*ready))
    in_pod(cluster, "shop", "touch /www/later; sync")
    group = "snapshot.storage.k8s.io"
    deploy(cluster, "copy", {"apiGroup": group, "kind": "VolumeSnapshot", "name": "monday"})
    found = in_pod(cluster, "copy", "cat /www/index.html; ls /www/later 2>/dev/null || true")
    expect(found == cluster.project, f"the snapshot's page alone, not {found!r}")


def problem_detector(cluster: Cluster) -> None:
    """node-problem-detector turns a line of the kernel's into a condition of the Node."""
    cluster.kopstack("edit", "cluster", "--set=spec.nodeProblemDetector.enabled=true")
    cluster.kopstack("update", "cluster", "--yes")
    (worker,) = cluster.workers()

    def has_deadlock(wanted: str) -> None:
        conditions = cluster.nodes()[worker]["status"]["conditions"]
        found = [it["status"] for it in conditions if it["type"] == "KernelDeadlock"]
        expect(found == [wanted], f"KernelDeadlock to be {wanted}, not {found}")

    eventually(lambda: has_deadlock("False"))
    line = "INFO: task docker:1 blocked for more than 120 seconds."
    cluster.shell(worker, "cat >/dev/kmsg", f"{line}\n")
    eventually(lambda: has_deadlock("True"))


def delete_volumes(cluster: Cluster) -> None:
    """`delete cluster --delete-volumes` leaves the project empty."""
    lifecycle.delete(cluster, "--delete-volumes")
