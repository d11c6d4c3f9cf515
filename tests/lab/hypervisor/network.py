"""Neutron's data plane.

A network is a namespace that routes between its ports, answering ARP for them, so that every
packet passes its firewall. It is also the network's router, with a link to the lab's namespace.
"""

import logging
from ipaddress import ip_network

from cloud.api import CLOUD_IP, Json
from hypervisor import firewall, host, metadata
from hypervisor.host import LAUNCHER, Namespace
from hypervisor.inventory import Cloud, fixed_ips
from hypervisor.tap import Tap

# Clients in the lab's namespace. A command there comes from the first, unless it asks otherwise.
OFFICE_IP, STRANGER_IP = "198.51.100.10", "198.51.100.200"
# Holds the routes to private addresses: a VPN into the cloud, for as long as a rule consults it.
VPN_TABLE = 100
# Every router's end of its link. Its external addresses exist only as address translations.
ROUTER_IP = "192.0.2.3"


def set_vpn(connected: bool) -> None:
    rule = ("table", str(VPN_TABLE))
    if connected != bool(host.run("ip", "rule", "show", *rule)):
        host.run("ip", "rule", "add" if connected else "delete", *rule)


def difference(old: list[str], new: list[str]) -> list[str]:
    """The `ip` commands that turn one list of "OBJECT ARGUMENT..." into another."""
    gone = [line.replace(" ", " delete ", 1) for line in reversed(old) if line not in new]
    return gone + [line.replace(" ", " replace ", 1) for line in new if line not in old]


class Plug:
    """The namespace behind a port, and the cable to it."""

    def __init__(self, port: Json, network: Namespace) -> None:
        self.namespace, self.network = Namespace("port", port["id"]), network
        self.tap = firewall.tap(port)
        self.inside: list[str] = []
        self.outside: list[str] = []
        self.namespace.create()
        peer = f"eth0 address {port['mac_address']} netns {self.namespace.name}"
        network.ip(f"link add {self.tap} up type veth peer name {peer}")
        self.namespace.ip("link set eth0 up")
        network.answer_arp(self.tap)

    def apply(self, port: Json, cloud: Cloud) -> None:
        subnets = [(ip["ip_address"], cloud.subnets[ip["subnet_id"]]) for ip in fixed_ips(port)]
        addresses = {address: ip_network(subnet["cidr"]).prefixlen for address, subnet in subnets}
        for balancer in cloud.balancers.values():
            if cloud.amphora_port(balancer) is port:
                addresses[balancer["vip_address"]] = 32
        inside = [f"address {address}/{length} dev eth0" for address, length in addresses.items()]
        if gateway := subnets[0][1]["gateway_ip"]:
            inside.append(f"route default via {gateway} dev eth0 onlink")
        outside = [f"route {address} dev {self.tap}" for address in addresses]
        if inside != self.inside:
            self.namespace.ip(*difference(self.inside, inside))
            self.network.ip(*difference(self.outside, outside))
            self.inside, self.outside = inside, outside

    def pull(self) -> None:
        self.network.ip(f"link delete {self.tap}")
        self.namespace.delete()


class Network:
    def __init__(self, uuid: str) -> None:
        self.id, self.namespace, self.uplink = uuid, Namespace("net", uuid), f"up{uuid[:13]}"
        self.plugs: dict[str, Plug | Tap] = {}
        self.inside: list[str] = []
        self.outside: list[str] = []
        self.rules = ""
        self.namespace.create()
        self.namespace.run("sysctl", "-q", "net.ipv4.ip_forward=1")
        peer = f"{firewall.UPLINK} netns {self.namespace.name}"
        host.ip(f"link add {self.uplink} up type veth peer name {peer}")
        self.namespace.ip(
            f"link set {firewall.UPLINK} up",
            f"address add {ROUTER_IP}/32 dev {firewall.UPLINK}",
            f"route add default via {CLOUD_IP} dev {firewall.UPLINK} onlink",
        )
        self.metadata = metadata.Service(self.namespace)

    def keep_only(self, ports: dict[str, Json]) -> None:
        for uuid in self.plugs.keys() - ports.keys():
            self.plugs.pop(uuid).pull()

    def apply(self, ports: list[Json], cloud: Cloud) -> None:
        view = firewall.View(self.id, ports, cloud)
        if (rules := view.ruleset()) != self.rules:
            self.namespace.run("nft", "-f", "-", stdin=rules)
            self.rules = rules

        inside = [f"route unreachable {subnet['cidr']}" for subnet in view.subnets]
        gateways = [subnet["gateway_ip"] for subnet in view.subnets if subnet["gateway_ip"]]
        inside += [f"address {gateway}/32 dev lo" for gateway in gateways]
        via = f"via {ROUTER_IP} dev {self.uplink} onlink src {OFFICE_IP}"
        outside = [f"route {address} {via}" for address in view.external_addresses()]
        # The metric lets two networks have the same range; the VPN then leads to one of them.
        vpn = f"{via} table {VPN_TABLE} metric {int(self.id[:7], 16)}"
        outside += [f"route {subnet['cidr']} {vpn}" for subnet in view.subnets]
        if (inside, outside) != (self.inside, self.outside):
            self.namespace.ip(*difference(self.inside, inside))
            host.ip(*difference(self.outside, outside))
            self.inside, self.outside = inside, outside

        self.metadata.apply(ports, cloud)
        for port in ports:
            if port["id"] not in self.plugs:
                is_guest = LAUNCHER != "container" and port["device_id"] in cloud.servers
                self.plugs[port["id"]] = (Tap if is_guest else Plug)(port, self.namespace)
            self.plugs[port["id"]].apply(port, cloud)

    def delete(self) -> None:
        self.metadata.stop()
        host.ip(f"link delete {self.uplink}")
        self.namespace.delete()


class Networks:
    def __init__(self) -> None:
        self.networks: dict[str, Network] = {}
        host.ip(*(f"address replace {address}/32 dev lo" for address in (OFFICE_IP, STRANGER_IP)))
        # As a router with no further route, it refuses at once what would otherwise time out.
        host.run("sysctl", "-q", "net.ipv4.ip_forward=1", "net.ipv4.icmp_ratelimit=0")
        set_vpn(True)

    def apply(self, cloud: Cloud) -> None:
        ports = cloud.live_ports()
        wanted = {port["network_id"] for port in ports.values()}
        for network in self.networks.values():
            network.keep_only(ports)
        for uuid in self.networks.keys() - wanted:
            logging.info("network %s: down", uuid)
            self.networks.pop(uuid).delete()
        for uuid in wanted - self.networks.keys():
            logging.info("network %s: up", uuid)
            self.networks[uuid] = Network(uuid)
        for uuid, network in self.networks.items():
            network.apply([port for port in ports.values() if port["network_id"] == uuid], cloud)
