"""The cable to a guest, with a DHCP server that knows only that guest."""

import subprocess
from ipaddress import ip_network

from cloud.api import CLOUD_IP, Json
from hypervisor import firewall
from hypervisor.host import Namespace
from hypervisor.inventory import Cloud, fixed_ips


class Tap:
    def __init__(self, port: Json, network: Namespace) -> None:
        self.network, self.name = network, firewall.tap(port)
        self.dhcp: subprocess.Popen[bytes] | None = None
        self.connected = False
        network.ip(f"tuntap add {self.name} mode tap")
        network.answer_arp(self.name)

    def apply(self, port: Json, cloud: Cloud) -> None:
        if self.connected:
            return
        ip, mtu = fixed_ips(port)[0], cloud.mtu(port)
        address, subnet = ip["ip_address"], cloud.subnets[ip["subnet_id"]]
        cidr, gateway = ip_network(subnet["cidr"]), subnet["gateway_ip"]
        self.network.ip(
            f"link set {self.name} mtu {mtu} up",
            # dnsmasq serves only an interface that has an address in the range.
            f"address add {gateway or cidr[1]}/{cidr.prefixlen} dev {self.name} noprefixroute",
            f"route replace {address} dev {self.name}",
        )
        self.connected = True
        if subnet["enable_dhcp"]:
            command = (
                *("dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--pid-file="),
                *("--port=0", "--bind-interfaces", f"--interface={self.name}", "--leasefile-ro"),
                *("--except-interface=lo", "--dhcp-authoritative", "--log-facility=/dev/null"),
                f"--dhcp-range={cidr.network_address},static,{cidr.netmask},24h",
                f"--dhcp-host={port['mac_address']},{address}",
                "--dhcp-option=option:router" + (f",{gateway}" if gateway else ""),
                f"--dhcp-option=option:dns-server,{CLOUD_IP}",
                f"--dhcp-option=option:mtu,{mtu}",
            )
            self.dhcp = subprocess.Popen([*self.network.enter, *command])

    def pull(self) -> None:
        if self.dhcp:
            self.dhcp.kill()
            self.dhcp.wait()
        self.network.ip(f"link delete {self.name}")
