"""A cluster that gives back all its servers, and later goes on where it stopped."""

from proof import autoscaling, day2, watchers
from proof.cluster import Cluster, expect
from proof.workers import expect_no_change, slot_of


def lasting_parts(cluster: Cluster) -> set[str]:
    cloud = cluster.cloud()
    lists = cloud.neutron.list("/ports"), cloud.cinder.list("/volumes")
    return {
        item["id"] for items in (*lists, cloud.octavia.list("/loadbalancers")) for item in items
    }


def hibernate(cluster: Cluster) -> None:
    """No server is left, an update wakes none, and after `wake` no acknowledged write is lost."""
    autoscaling.scale(cluster, 1)
    parts, slots = lasting_parts(cluster), sorted(map(slot_of, cluster.servers()))
    with watchers.traffic(cluster, may_stop=True):
        day2.follow(cluster, "hibernate", "cluster", "--yes")
        expect(not cluster.servers(), "no server")
        day2.follow(cluster, "update", "cluster", "--yes")
        expect(not cluster.servers(), "no server after an update")
        day2.follow(cluster, "wake", "cluster", "--yes")
        cluster.validate()
        watchers.serve(cluster)
    autoscaling.reach(cluster, 1)
    found = sorted(map(slot_of, cluster.servers()))
    expect(found == slots, f"servers in {slots}, not in {found}")
    expect(lasting_parts(cluster) == parts, "the same ports, volumes and balancer")
    expect_no_change(cluster)
