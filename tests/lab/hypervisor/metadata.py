"""What Nova tells a server about itself, on a config drive or at 169.254.169.254."""

import base64
import functools
import json
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_network
from typing import Any
from urllib.parse import quote

from cloud.api import CLOUD_IP, Json, Session
from hypervisor import firewall
from hypervisor.host import GUESTS, LAUNCHER, Namespace
from hypervisor.inventory import Cloud, fixed_ips

ADDRESS = "169.254.169.254"
# Every version is given the same documents.
VERSIONS = ("2012-08-10", "2013-10-17", "2015-10-15", "2017-02-22", "2018-08-27", "latest")

Files = dict[str, bytes]


@functools.cache
def public_keys(server: str, user: str, name: str) -> dict[str, str]:
    """Remembered for each server, as Nova does, since the key pair may be deleted."""
    reply = Session("admin").nova.raw("GET", f"/os-keypairs/{quote(name)}?user_id={user}")
    return {name: reply.body["keypair"]["public_key"]} if reply.status == 200 else {}


def hostname(server: Json) -> str:
    return server["OS-EXT-SRV-ATTR:hostname"] + ".novalocal"


def meta_data(server: Json) -> Json:
    data = {
        "uuid": server["id"],
        "name": server["name"],
        "hostname": hostname(server),
        "availability_zone": server["OS-EXT-AZ:availability_zone"],
        "project_id": server["tenant_id"],
        "meta": server["metadata"],
        "launch_index": 0,
        "devices": [],
    }
    if name := server["key_name"]:
        data["public_keys"] = public_keys(server["id"], server["user_id"], name)
    return data


def network_data(port: Json, cloud: Cloud) -> Json:
    link = {"id": firewall.tap(port), "type": "ovs", "vif_id": port["id"]}
    link |= {"ethernet_mac_address": port["mac_address"], "mtu": cloud.mtu(port)}
    address = fixed_ips(port)[0]
    subnet = cloud.subnets[address["subnet_id"]]
    network: Json = {"id": "network0", "link": link["id"], "network_id": port["network_id"]}
    if subnet["enable_dhcp"]:
        network["type"] = "ipv4_dhcp"
    else:
        default = {"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": subnet["gateway_ip"]}
        network |= {
            "type": "ipv4",
            "ip_address": address["ip_address"],
            "netmask": str(ip_network(subnet["cidr"]).netmask),
            "routes": [default] if subnet["gateway_ip"] else [],
        }
    services = [{"type": "dns", "address": CLOUD_IP}]
    return {"links": [link], "networks": [network], "services": services}


def documents(server: Json, port: Json, cloud: Cloud) -> Files:
    """What is below openstack/VERSION. A container has its network and needs no vendor data."""
    data: dict[str, Any] = {"meta_data.json": meta_data(server)}
    if LAUNCHER != "container":
        data["network_data.json"] = network_data(port, cloud)
        data["vendor_data.json"] = {"cloud-init": (GUESTS / "vendor-data").read_text()}
    files = {name: json.dumps(content).encode() for name, content in data.items()}
    if user_data := server["OS-EXT-SRV-ATTR:user_data"]:
        files["user_data"] = base64.b64decode(user_data)
    return files


def pages(server: Json, port: Json, cloud: Cloud) -> Files:
    """By path. Of EC2's format there is only so much that cloud-init does not wait for it."""
    files = documents(server, port, cloud)
    ec2 = {"hostname": hostname(server), "local-ipv4": fixed_ips(port)[0]["ip_address"]}
    found = {"openstack": "\n".join(VERSIONS).encode(), "latest/meta-data": "\n".join(ec2).encode()}
    found |= {f"latest/meta-data/{name}": value.encode() for name, value in ec2.items()}
    for version in VERSIONS:
        found[f"openstack/{version}"] = "\n".join(files).encode()
        found |= {f"openstack/{version}/{name}": content for name, content in files.items()}
    return found


class Handler(BaseHTTPRequestHandler):
    server: "Service"

    def do_GET(self) -> None:
        page = self.server.pages.get(self.client_address[0], {}).get(self.path.strip("/"))
        if page is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *args: Any) -> None:
        pass


class Service(ThreadingHTTPServer):
    """One network's. It knows a server by the address that the request comes from."""

    def __init__(self, namespace: Namespace) -> None:
        self.pages: dict[str, Files] = {}
        # With a wider scope the router would send its own packets from this address.
        namespace.ip(f"address add {ADDRESS}/32 dev lo scope link")
        super().__init__((ADDRESS, 80), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = namespace.listen(ADDRESS, 80)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def apply(self, ports: list[Json], cloud: Cloud) -> None:
        self.pages = {
            ip["ip_address"]: pages(server, port, cloud)
            for port in ports
            if (server := cloud.servers.get(port["device_id"]))
            for ip in fixed_ips(port)
        }

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
