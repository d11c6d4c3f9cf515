"""Checks the lab itself: builds one of everything as a member, then deletes it again."""

import base64
import hmac
import secrets
import subprocess
import time
from contextlib import ExitStack
from typing import Any

from cloud.admin import new_member
from cloud.api import AUTH_URL, CLOUD_IP, VARIANTS, Api, Json, Session, http, until

ZONE = "muc5-b"
undo = ExitStack()


def check(what: str, condition: object) -> None:
    assert condition, what
    print("ok", what)


def delete(api: Api, path: str, query: str = "") -> None:
    api.call("DELETE", path + query)
    until(f"{path} to go", lambda: api.raw("GET", path).status == 404)


def create(api: Api, path: str, envelope: str | None, query: str = "", **fields: Any) -> Json:
    made = api.create(path, envelope, **fields)
    undo.callback(delete, api, f"{path}/{made['id']}", query)
    return made


def wait(api: Api, path: str, wanted: str = "ACTIVE", key: str = "status") -> Json:
    until(f"{path} to be {wanted}", lambda: api.get(path)[key] == wanted)
    return api.get(path)


def identity(member: Session) -> None:
    path = f"/users/{member.info['user']['id']}/application_credentials"
    made = create(member.keystone, path, "application_credential", name="check")
    method = {"application_credential": {"id": made["id"], "secret": made["secret"]}}
    auth = {"identity": {"methods": list(method), **method}}
    token = http("POST", f"{AUTH_URL}/auth/tokens", {"auth": auth}).body["token"]
    check("keystone: application credential", token["project"] == member.info["project"])
    check("keystone: not an admin", "admin" not in [role["name"] for role in token["roles"]])


def objects(swift: Api) -> None:
    swift.call("PUT", "/state")
    undo.callback(swift.call, "DELETE", "/state")
    for name in "abc":
        swift.call("PUT", f"/state/{name}", name.encode(), If_None_Match="*")
        undo.callback(swift.call, "DELETE", f"/state/{name}")
    if "rgw" not in VARIANTS:  # which ignores the header
        refused = swift.raw("PUT", "/state/a", b"x", If_None_Match="*")
        check("swift: If-None-Match refuses to overwrite", refused.status == 412)
    page = swift.call("GET", "/state?limit=1&marker=a")
    check("swift: paged listing", [item["name"] for item in page] == ["b"])
    swift.call("PUT", "/state/lock", b"1", X_Delete_After="2")
    until("the object to expire", lambda: swift.raw("GET", "/state/lock").status == 404)
    again = swift.raw("PUT", "/state/lock", b"2", If_None_Match="*")
    check("swift: an expired object can be created again", again.status == 201)
    swift.call("DELETE", "/state/lock")
    swift.call("POST", "", X_Account_Meta_Temp_URL_Key="key")
    url, expires = f"{swift.url}/state/b", int(time.time()) + 600
    text = f"GET\n{expires}\n{url[url.index('/v1/') :]}".encode()
    query = f"?temp_url_sig={hmac.digest(b'key', text, 'sha256').hex()}&temp_url_expires={expires}"
    check("swift: temporary URL", http("GET", url + query).body == b"b")
    check("swift: no URL without a signature", http("GET", url).status == 401)


def networks(neutron: Api, external: str) -> tuple[str, list[str]]:
    """Returns a subnet and two ports in it."""
    hints = {"availability_zone_hints": [ZONE]}
    network = create(neutron, "/networks", "network", name="check", **hints)["id"]
    addresses = {"ip_version": 4, "cidr": "10.0.0.0/24"}
    subnet = create(neutron, "/subnets", "subnet", network_id=network, **addresses)["id"]
    gateway = {"external_gateway_info": {"network_id": external}}
    router = create(neutron, "/routers", "router", **gateway, **hints)["id"]
    interface = {"subnet_id": subnet}
    neutron.call("PUT", f"/routers/{router}/add_router_interface", interface)
    undo.callback(neutron.call, "PUT", f"/routers/{router}/remove_router_interface", interface)
    made = neutron.call("POST", "/ports", {"ports": [{"network_id": network}] * 2})
    ports = [port["id"] for port in made["ports"]]
    for port in ports:
        undo.callback(delete, neutron, f"/ports/{port}")
    neutron.call("PUT", f"/ports/{ports[0]}/tags", {"tags": ["cluster=check"]})
    tagged = neutron.list("/ports?tags=cluster%3Dcheck")
    check("neutron: bulk create and tag filter", [port["id"] for port in tagged] == ports[:1])
    links = neutron.call("GET", "/ports?limit=1")["ports_links"]
    check("neutron: paged listing", any(link["rel"] == "next" for link in links))
    return subnet, ports


def servers(member: Session, ports: list[str]) -> None:
    nova, cinder = member.nova, member.cinder
    image = member.glance.list("/images?name=Debian%2012")[0]["id"]
    group = create(nova, "/os-server-groups", "server_group", name="check", policy="anti-affinity")
    user_data = base64.b64encode(b"#cloud-config\n").decode()
    common = {"name": "check", "availability_zone": ZONE, "user_data": user_data}
    common["flavorRef"] = nova.list("/flavors")[0]["id"]
    disk = {"boot_index": 0, "source_type": "image", "uuid": image, "volume_size": 20}
    disk |= {"destination_type": "volume", "delete_on_termination": True}
    made = []
    roots = ({"imageRef": image}, {"block_device_mapping_v2": [disk]})
    for port, root in zip(ports, roots, strict=True):
        server = common | root | {"networks": [{"port": port}]}
        request = {"server": server, "os:scheduler_hints": {"group": group["id"]}}
        path = "/servers/" + nova.call("POST", "/servers", request)["server"]["id"]
        undo.callback(delete, nova, path)
        made.append(wait(nova, path))
    check("nova: anti-affinity", made[0]["hostId"] != made[1]["hostId"])
    check("nova: zone", {server["OS-EXT-AZ:availability_zone"] for server in made} == {ZONE})
    check("nova: boot from volume", made[1]["os-extended-volumes:volumes_attached"])
    binding = Session("admin").neutron.get(f"/ports/{ports[0]}")["binding:vif_type"]
    check("nova: port is bound", binding == "ovs")
    path = "/servers/" + made[0]["id"]
    seen = Session("admin").nova.get(path)["OS-EXT-SRV-ATTR:user_data"]
    check("nova: admin reads user data", seen == user_data)
    console = nova.call("POST", f"{path}/action", {"os-getConsoleOutput": {"length": 5}})
    check("nova: console log", "output" in console)

    kind = {"size": 1, "volume_type": "rbd_fast", "availability_zone": ZONE}
    volume = cinder.create("/volumes", "volume", **kind)["id"]
    wait(cinder, f"/volumes/{volume}", "available")
    nova.create(f"{path}/os-volume_attachments", "volumeAttachment", volumeId=volume)
    check("cinder: attach", wait(cinder, f"/volumes/{volume}", "in-use")["attachments"])
    nova.call("DELETE", f"{path}/os-volume_attachments/{volume}")
    check("cinder: detach", not wait(cinder, f"/volumes/{volume}", "available")["attachments"])
    delete(cinder, f"/volumes/{volume}")


def balancer(member: Session, external: str, subnet: str, provider: str, algorithm: str) -> None:
    api = member.octavia
    place = {"vip_subnet_id": subnet, "provider": provider}
    lb = create(api, "/loadbalancers", "loadbalancer", "?cascade=true", **place)
    check(f"octavia {provider}: pending", lb["provisioning_status"] == "PENDING_CREATE")

    def add(path: str, envelope: str, **fields: Any) -> str:
        wait(api, f"/loadbalancers/{lb['id']}", key="provisioning_status")
        made = api.create(path, envelope, **fields)["id"]
        wait(api, f"/loadbalancers/{lb['id']}", key="provisioning_status")
        return made

    tcp = {"protocol": "TCP"}
    listener = add("/listeners", "listener", loadbalancer_id=lb["id"], protocol_port=443, **tcp)
    pool = add("/pools", "pool", listener_id=listener, lb_algorithm=algorithm, **tcp)
    add(f"/pools/{pool}/members", "member", address="10.0.0.200", protocol_port=443)
    timing = {"delay": 5, "timeout": 3, "max_retries": 3}
    monitor = add("/healthmonitors", "healthmonitor", pool_id=pool, type="TCP", **timing)
    state = api.get(f"/healthmonitors/{monitor}")["provisioning_status"]
    check(f"octavia {provider}: listener, pool, member and monitor", state == "ACTIVE")
    target = {"floating_network_id": external, "port_id": lb["vip_port_id"]}
    ip = create(member.neutron, "/floatingips", "floatingip", **target)
    bound = wait(member.neutron, f"/floatingips/{ip['id']}")["fixed_ip_address"]
    check(f"octavia {provider}: floating IP on the VIP", bound == lb["vip_address"])


def records(member: Session) -> None:
    dns, name = member.designate, f"{member.name}.test."
    zone = "/zones/" + create(dns, "/zones", None, name=name, email="root@lab.test")["id"]
    wait(dns, zone)
    record = {"name": f"api.{name}", "type": "A", "records": ["203.0.113.7"]}
    wait(dns, f"{zone}/recordsets/" + create(dns, f"{zone}/recordsets", None, **record)["id"])
    answer = subprocess.check_output(["dig", "+short", f"@{CLOUD_IP}", f"api.{name}"])
    check("designate: the name server answers", answer == b"203.0.113.7\n")


def main() -> None:
    member = new_member(f"check-{secrets.token_hex(4)}")
    external = member.neutron.list("/networks?router:external=true")[0]["id"]
    with undo:
        identity(member)
        objects(member.swift)
        subnet, ports = networks(member.neutron, external)
        servers(member, ports)
        balancer(member, external, subnet, "amphora", "ROUND_ROBIN")
        if "ovn" in VARIANTS:
            balancer(member, external, subnet, "ovn", "SOURCE_IP_PORT")
        records(member)
    check("everything is deleted", not member.neutron.list("/ports"))


if __name__ == "__main__":
    main()
