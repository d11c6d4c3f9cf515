"""A plain pod network: the bridge plug-in on each node, and VXLAN between nodes."""

import json
import os
import subprocess
from ipaddress import ip_network
from pathlib import Path
from typing import NamedTuple

import kube
from kube import Json

DEVICE = "pods"
MTU = 1400


class Peer(NamedTuple):
    address: str
    pods: str

    @property
    def tunnel_address(self) -> str:
        return str(ip_network(self.pods).network_address)

    @property
    def mac(self) -> str:
        return "02:00:" + ip_network(self.pods).network_address.packed.hex(":")


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def peer_of(node: Json) -> Peer | None:
    internal = [a for a in node["status"].get("addresses", []) if a["type"] == "InternalIP"]
    pods = node["spec"].get("podCIDR")
    return Peer(internal[0]["address"], pods) if internal and pods else None


def set_up(own: Peer) -> None:
    if not Path("/sys/class/net", DEVICE).exists():
        tunnel = f"vxlan id 1 dstport 4789 local {own.address} nolearning"
        run(f"ip link add {DEVICE} address {own.mac} mtu {MTU} up type {tunnel}")
        run(f"iptables --wait -t nat -A POSTROUTING -s {own.pods} -o eth0 -j MASQUERADE")
    run(f"ip address replace {own.tunnel_address}/32 dev {DEVICE}")
    ipam = {"type": "host-local", "subnet": own.pods, "dataDir": "/run/cni-ipam"}
    bridge = {"type": "bridge", "isDefaultGateway": True, "hairpinMode": True, "mtu": MTU}
    network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge | {"ipam": ipam}]}
    draft = Path("/etc/cni/net.d/pods.draft")
    draft.write_text(json.dumps(network))
    draft.rename(draft.with_suffix(".conflist"))


def connect(peer: Peer) -> None:
    run(f"ip neighbor replace {peer.tunnel_address} lladdr {peer.mac} dev {DEVICE}")
    run(f"bridge fdb replace {peer.mac} dev {DEVICE} dst {peer.address}")
    run(f"ip route replace {peer.pods} via {peer.tunnel_address} dev {DEVICE} onlink")


known: set[Peer] = set()


def handle(nodes: list[Json]) -> None:
    peers = {node["metadata"]["name"]: peer for node in nodes if (peer := peer_of(node))}
    if not (own := peers.get(os.environ["NODE_NAME"])):
        return
    if own not in known:
        set_up(own)
    for peer in set(peers.values()) - known - {own}:
        connect(peer)
    known.clear()
    known.update(peers.values())


kube.with_nodes_forever(handle)
