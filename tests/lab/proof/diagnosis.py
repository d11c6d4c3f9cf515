"""What `kopstack doctor` makes of a cluster whose packets really move."""

import json

from hypervisor.network import OFFICE_IP, STRANGER_IP
from proof.cluster import Cluster, eventually, expect

UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"


def faults(cluster: Cluster, client: str) -> dict[str, str]:
    """The details of the broken hops, by `PATH/HOP`."""
    result = cluster.attempt("kopstack", "doctor", f"--from={client}/32", "--output=json")
    expect(result.stdout, f"a report, not: {result.stderr}")
    broken = {
        f"{path['path']}/{hop['hop']}": hop["detail"]
        for path in json.loads(result.stdout)["paths"]
        for hop in path["hops"]
        if hop["status"] == "fault"
    }
    expect(result.returncode == int(bool(broken)), f"exit code 1 just with a fault: {result}")
    return broken


def doctor(cluster: Cluster) -> None:
    """Doctor agrees with the packets, and names a node without a zone; its cure works."""

    def is_healthy() -> None:
        found = faults(cluster, OFFICE_IP)
        expect(not found, f"no fault, not {found}")

    eventually(is_healthy)
    found = faults(cluster, STRANGER_IP)
    expect(any(hop.endswith("/allow-list") for hop in found), f"the allow list named: {found}")

    worker = cluster.workers()[0]
    cluster.kubectl("label", "node", worker, "topology.kubernetes.io/zone-")
    found = faults(cluster, OFFICE_IP)
    expect(worker in found.get("nodes/zone-label", ""), f"{worker} to lack its zone: {found}")
    cluster.kubectl("taint", "node", worker, f"{UNINITIALIZED}=true:NoSchedule")
    eventually(is_healthy)
