"""What the leading control plane shows of its work on the workers."""

from cloud.api import Json
from proof import day2
from proof.cluster import Cluster, eventually, expect


def leader(cluster: Cluster) -> str:
    query = ("lease/kopstack-workers", "--output=jsonpath={.spec.holderIdentity}")
    holder = cluster.kubectl("get", "--namespace=kube-system", *query)
    found = [name for name in cluster.control_planes() if holder.startswith(name)]
    expect(found, f"a control plane to lead, not {holder!r}")
    return found[0]


def slot_of(server: str) -> str:
    return server.rpartition("-")[0]


def events(cluster: Cluster, server: str | None) -> list[Json]:
    """Those about the server's slot, or else those about all workers."""
    subject = f"kopstack.io/subject={slot_of(server)}" if server else "!kopstack.io/subject"
    selector = f"--selector=kopstack.io/workers=true,{subject}"
    return eventually(lambda: cluster.get("events", "--namespace=kube-system", selector))


def expect_event(cluster: Cluster, server: str | None, reason: str) -> Json:
    def find() -> Json:
        found = {event["reason"]: event for event in events(cluster, server)}
        expect(reason in found, f"an Event {reason} about {server or 'all'}, not {list(found)}")
        return found[reason]

    return eventually(find)


def expect_no_change(cluster: Cluster) -> None:
    """Neither an update nor a roll has anything to do, and each server has its Node."""
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview, f"an empty preview, not:\n{preview}")
    day2.expect_quiet(cluster)
