"""A cluster behind a balancer of OVN's. No server boots, so OVN's databases are the proof."""

import json

from cloud.api import Json
from proof import lifecycle
from proof.cluster import HERE, Cluster, eventually, expect

BALANCER = "spec.cloudConfig.openstack.loadbalancer"
NO_PAUSE = ("--control-plane-interval=0s", "--node-interval=0s")


def rows(cluster: Cluster, database: str, table: str, *conditions: str) -> list[Json]:
    """From the database `nb` or `sb`."""
    command = (f"ovn-{database}ctl", "--format=json", "find", table, *conditions)
    found = json.loads(cluster.run(HERE / "../cloud/lab", "tool", *command))
    return [dict(zip(found["headings"], row, strict=True)) for row in found["data"]]


def expect_served(cluster: Cluster, *ports: int) -> tuple[str, str, str]:
    """OVN leads both addresses to every control plane. Returns them, after the balancer's id."""
    cloud = cluster.cloud()
    (balancer,) = cloud.octavia.list("/loadbalancers")
    state = balancer["provider"], balancer["provisioning_status"]
    expect(state == ("ovn", "ACTIVE"), f"an active balancer of OVN's, not {state}")
    floating = cloud.neutron.list(f"/floatingips?port_id={balancer['vip_port_id']}")
    expect(len(floating) == 1, f"one floating IP on the VIP's port, not {floating}")
    addresses = balancer["vip_address"], floating[0]["floating_ip_address"]
    members = [
        next(iter(server["addresses"].values()))[0]["addr"]
        for name, server in cluster.servers().items()
        if name.startswith("control")
    ]
    expect(members, "a control plane")
    wanted = {
        f"{address}:{port}": sorted(f"{member}:{port}" for member in members)
        for address in addresses
        for port in ports
    }

    def look() -> None:
        # northd copies a balancer to the southbound database once a switch or a router has it.
        for database in ("nb", "sb"):
            found = rows(cluster, database, "Load_Balancer", f"name={balancer['id']}")
            vips = {vip: sorted(to.split(",")) for row in found for vip, to in row["vips"][1]}
            expect(vips == wanted, f"{wanted} in OVN's {database} database, not {vips}")
        # Without these, OVN would go on sending clients to a control plane that is down.
        (row,) = rows(cluster, "nb", "Load_Balancer", f"name={balancer['id']}")
        watched = sorted(member for member, _ in row["ip_port_mappings"][1])
        expect(watched == sorted(members), f"OVN to monitor {members}, not {watched}")
        checked = {row["vip"] for row in rows(cluster, "nb", "Load_Balancer_Health_Check")}
        expect(checked >= wanted.keys(), f"a health check for each of {wanted}, not {checked}")

    eventually(look, seconds=120)
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview, f"an empty preview, not:\n{preview}")
    return balancer["id"], *addresses


def create_on_ovn(cluster: Cluster) -> None:
    """OVN leads the VIP and the floating IP to the control plane, and the next preview is empty."""
    lifecycle.store_two_servers(cluster)
    settings = ("spec.subnets[0].type=Private", "spec.api.loadBalancer.type=Public")
    settings += (f"{BALANCER}.useOctavia=true", f"{BALANCER}.provider=ovn")
    cluster.kopstack("edit", "cluster", *(f"--set={it}" for it in settings))
    cluster.kopstack("update", "cluster", "--yes")
    _, _, public = expect_served(cluster, 443)
    cluster.kopstack("export", "kubeconfig", "--admin")
    config = cluster.kubectl("config", "view")
    expect(f"https://{public}:443" in config, f"the floating IP in:\n{config}")


def edit_on_ovn(cluster: Cluster) -> None:
    """A second port is served at both addresses, and a new allow list reaches OVN's rules."""
    before = expect_served(cluster, 443)
    settings = (
        "spec.api.loadBalancer.additionalPorts=8132",
        "spec.kubernetesApiAccess=198.51.100.64/27",
    )
    cluster.kopstack("edit", "cluster", *(f"--set={it}" for it in settings))
    cluster.kopstack("update", "cluster", "--yes")
    expect(expect_served(cluster, 443, 8132) == before, f"the balancer to stay {before}")
    rules = [row["match"] for row in rows(cluster, "nb", "ACL")]
    for port in (443, 8132):
        admits = [it for it in rules if "198.51.100.64/27" in it and f"tcp.dst == {port}" in it]
        expect(admits, f"a rule that admits the allow list to port {port}, among {rules}")


def roll_on_ovn(cluster: Cluster) -> None:
    """After a roll, OVN leads both addresses to the new control plane."""
    before, old = expect_served(cluster, 443, 8132), cluster.servers()
    cluster.kopstack("rolling-update", "cluster", "--cloudonly", "--force", "--yes", *NO_PAUSE)
    new = cluster.servers()
    expect(len(new) == len(old) and not new.keys() & old.keys(), f"new servers, not {list(new)}")
    expect(expect_served(cluster, 443, 8132) == before, f"the balancer to stay {before}")


def lose_ovn_balancer(cluster: Cluster) -> None:
    """A balancer that was deleted by hand comes back at both of its addresses."""
    octavia, (old, *addresses) = cluster.cloud().octavia, expect_served(cluster, 443, 8132)
    octavia.call("DELETE", f"/loadbalancers/{old}?cascade=true")
    eventually(lambda: expect(not octavia.list("/loadbalancers"), "the balancer to go"))
    cluster.kopstack("update", "cluster", "--yes")
    _, *now = expect_served(cluster, 443, 8132)
    expect(now == addresses, f"the addresses {addresses}, not {now}")


def delete_on_ovn(cluster: Cluster) -> None:
    """Nothing of the cluster stays in the project, or in OVN."""
    cloud = cluster.cloud()
    ids = [it["id"] for it in cloud.octavia.list("/loadbalancers") + cloud.neutron.list("/ports")]
    lifecycle.delete(cluster)
    tables = ("Load_Balancer", "Logical_Switch_Port")
    left = [row for table in tables for row in rows(cluster, "nb", table) if row["name"] in ids]
    expect(not left, f"nothing left in OVN, not {left}")
