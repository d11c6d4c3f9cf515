"""One network's security groups, port security and address translation, as nftables rules."""

from collections.abc import Iterable, Iterator
from ipaddress import collapse_addresses, ip_network

from cloud.api import Json
from hypervisor.inventory import Cloud, allowed_pairs, fixed_ips

UPLINK = "uplink"
ROUTER_INTERFACES = ("network:router_interface", "network:ha_router_replicated_interface")
PROTOCOLS = {"icmp": "1", "ipip": "4", "tcp": "6", "udp": "17", "esp": "50", "sctp": "132"}

# A table of its own, which outlives changes to the rules: `nodes/lab errors` prints the set.
DROPPED = """
table ip dropped {
    set packets { type ipv4_addr . ipv4_addr . inet_proto . inet_service; flags dynamic; }
    chain forward { type filter hook forward priority 1; }
}
flush chain ip dropped forward
add rule ip dropped forward mark 1 add @packets { ip saddr . ip daddr . meta l4proto . th dport }
add rule ip dropped forward mark 1 drop
"""
REFUSE = "mark set 1 accept"


def tap(port: Json) -> str:
    return f"tap{port['id'][:11]}"


def addresses(port: Json) -> list[str]:
    return [ip["ip_address"] for ip in fixed_ips(port)] + allowed_pairs(port)


def address_set(items: Iterable[str]) -> str:
    merged = collapse_addresses(ip_network(item, strict=False) for item in items)
    return "{ " + ", ".join(map(str, merged)) + " }"


def chain(name: str, rules: Iterable[str]) -> str:
    return "\n    ".join([f"  chain {name} {{", *rules]) + "\n  }\n"


def protocol_match(rule: Json) -> str:
    protocol, low, high = rule["protocol"], rule["port_range_min"], rule["port_range_max"]
    if protocol is None:
        return ""
    number = PROTOCOLS.get(protocol, protocol)
    if low is None:
        return f"ip protocol {number}"
    if number == PROTOCOLS["icmp"]:
        return f"icmp type {low}" + ("" if high is None else f" icmp code {high}")
    return f"ip protocol {number} th dport " + (str(low) if low == high else f"{low}-{high}")


class View:
    """What concerns one network."""

    def __init__(self, network: str, live_ports: list[Json], cloud: Cloud) -> None:
        self.cloud = cloud
        self.secured = [port for port in live_ports if port["port_security_enabled"]]
        self.subnets = [s for s in cloud.subnets.values() if s["network_id"] == network]
        ports = {k: port for k, port in cloud.ports.items() if port["network_id"] == network}
        interfaces = [p for p in ports.values() if p["device_owner"].startswith(ROUTER_INTERFACES)]
        self.routed = {ip["subnet_id"] for port in interfaces for ip in fixed_ips(port)}
        routers = [cloud.routers.get(port["device_id"], {}) for port in interfaces]
        gateways = [info for router in routers if (info := router.get("external_gateway_info"))]
        self.gateway = gateways[0] if gateways else None
        self.floating = {
            ip["floating_ip_address"]: ip["fixed_ip_address"]
            for ip in cloud.floating_ips.values()
            if ip["port_id"] in ports
        }

    def gateway_addresses(self) -> list[str]:
        ips = self.gateway["external_fixed_ips"] if self.gateway else []
        return [ip["ip_address"] for ip in ips[:1]]

    def external_addresses(self) -> list[str]:
        return [*self.gateway_addresses(), *self.floating]

    def allowed(self, port: Json, direction: str) -> Iterator[str]:
        side = "ip saddr" if direction == "ingress" else "ip daddr"
        for rule in self.cloud.rules.values():
            if rule["direction"] != direction:
                continue
            if rule["security_group_id"] not in port["security_groups"]:
                continue
            if group := rule["remote_group_id"]:
                members = [p for p in self.cloud.ports.values() if group in p["security_groups"]]
                remote = [address for member in members for address in addresses(member)]
            else:
                remote = [rule["remote_ip_prefix"] or "0.0.0.0/0"]
            if remote:
                yield f"{side} {address_set(remote)} {protocol_match(rule)} return"
        yield REFUSE

    def forward(self) -> Iterator[str]:
        yield "type filter hook forward priority 0;"
        yield f"iifname {UPLINK} oifname {UPLINK} drop"
        if not self.gateway:
            yield f"oifname {UPLINK} drop"
        for cidr in (subnet["cidr"] for subnet in self.subnets if subnet["id"] not in self.routed):
            yield f"ip saddr {cidr} ip daddr != {cidr} drop"
            yield f"ip saddr != {cidr} ip daddr {cidr} drop"
        for port in self.secured:
            yield f'iifname "{tap(port)}" ip saddr != {address_set(addresses(port))} {REFUSE}'
        yield "ct state established,related accept"
        for port in self.secured:
            yield f'iifname "{tap(port)}" jump egress-{tap(port)}'
            yield f'oifname "{tap(port)}" jump ingress-{tap(port)}'

    def inbound(self) -> Iterator[str]:
        yield "type nat hook prerouting priority dstnat;"
        for floating, fixed in self.floating.items():
            yield f"iifname {UPLINK} ip daddr {floating} dnat to {fixed}"

    def outbound(self) -> Iterator[str]:
        yield "type nat hook postrouting priority srcnat;"
        for floating, fixed in self.floating.items():
            yield f"oifname {UPLINK} ip saddr {fixed} snat to {floating}"
        if self.gateway and self.gateway.get("enable_snat", True):
            yield from (f"oifname {UPLINK} snat to {ip}" for ip in self.gateway_addresses())

    def ruleset(self) -> str:
        """Replaces the previous one in a single transaction."""
        chains = [
            chain(f"{direction}-{tap(port)}", self.allowed(port, direction))
            for port in self.secured
            for direction in ("ingress", "egress")
        ]
        chains += [chain(f.__name__, f()) for f in (self.forward, self.inbound, self.outbound)]
        table = "table ip neutron"
        return f"{DROPPED}add {table}\ndelete {table}\n{table} {{\n{''.join(chains)}}}\n"
