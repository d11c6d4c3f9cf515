"""What the leading control plane shows of its work on the workers."""

from proof import day2
from proof.cluster import Cluster, eventually, expect


def leader(cluster: Cluster) -> str:
    query = ("lease/kopstack-workers", "--output=jsonpath={.spec.holderIdentity}")
    return cluster.kubectl("get", "--namespace=kube-system", *query)


def slot_of(server: str) -> str:
    return server.rpartition("-")[0]


def expect_event(cluster: Cluster, reason: str, words: str) -> str:
    """Waits for an Event whose message has these words, and returns that message."""

    def find() -> str:
        events = cluster.get("events", "-nkube-system", "--selector=kopstack.io/workers=true")
        messages = [event["message"] for event in events if event["reason"] == reason]
        found = [message for message in messages if words in message]
        expect(found, f"an Event {reason} with {words!r}, not {messages}")
        return found[0]

    return eventually(find)


def expect_no_change(cluster: Cluster) -> None:
    """Neither an update nor a roll has anything to do, and each server has its Node."""
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview, f"an empty preview, not:\n{preview}")
    day2.expect_quiet(cluster)
