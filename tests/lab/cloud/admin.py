"""The administrator's API calls: the catalog, the fixtures and projects.

usage: python3 -m cloud.admin STEP [ARG]
"""

import os
import re
import secrets
import shlex
import sys

from cloud.api import AUTH_URL, REGION, SERVICES, TLS, Api, ApiError, Session, http, password
from cloud.paths import CA_FILE

FLAVORS = [  # name, vCPUs, MiB, GiB
    ("m1.small", 1, 2048, 20),
    ("m1.medium", 2, 4096, 40),
    ("m1.large", 4, 8192, 80),
    ("SCS-2V-8-20s", 2, 8192, 20),
]
IMAGES = {"Debian 12": "debian", "flatcar": "flatcar", "ubuntu-24.04": "ubuntu"}


def hosts_by_zone() -> dict[str, list[str]]:
    zones: dict[str, list[str]] = {}
    for host in os.environ["LAB_HOSTS"].split():
        zones.setdefault(host.rsplit("-", 1)[0], []).append(host)
    return zones


def add_project(keystone: Api, name: str, roles: tuple[str, ...]) -> None:
    """A project, and a user of the same name who holds `roles` in it."""
    project = keystone.create("/projects", "project", name=name, domain_id="default")["id"]
    add_user(keystone, name, project, roles)


def add_user(keystone: Api, name: str, project: str, roles: tuple[str, ...]) -> None:
    fields = {"name": name, "domain_id": "default", "default_project_id": project}
    user = keystone.create("/users", "user", **fields, password=password(name))["id"]
    for role in keystone.list("/roles"):
        if role["name"] in roles:
            keystone.call("PUT", f"/projects/{project}/users/{user}/roles/{role['id']}")


def seed_identity() -> None:
    keystone = Session("admin").keystone
    for name, service in SERVICES.items():
        entry = keystone.create("/services", "service", name=name, type=service.type)
        for interface in ("public", "internal"):
            place = {"interface": interface, "region_id": REGION, "url": service.catalog_url}
            keystone.create("/endpoints", "endpoint", service_id=entry["id"], **place)
    add_project(keystone, "service", ("admin", "service"))


def seed_fixtures() -> None:
    admin = Session("admin")
    provider = {"provider:network_type": "flat", "provider:physical_network": "external"}
    network = admin.neutron.create(
        "/networks", "network", name="external", **{"router:external": True}, **provider
    )
    admin.neutron.create(
        "/subnets",
        "subnet",
        name="external-subnet",
        network_id=network["id"],
        ip_version=4,
        cidr="203.0.113.0/24",
        enable_dhcp=False,
    )
    for name, distro in IMAGES.items():
        kind = {"disk_format": "raw", "container_format": "bare", "architecture": "x86_64"}
        image = admin.glance.create(
            "/images", None, name=name, visibility="public", os_distro=distro, **kind
        )
        admin.glance.call("PUT", f"/images/{image['id']}/file", bytes(4096))
    for name, vcpus, ram, disk in FLAVORS:
        admin.nova.create("/flavors", "flavor", name=name, vcpus=vcpus, ram=ram, disk=disk)
    for zone, hosts in hosts_by_zone().items():
        group = admin.nova.create("/os-aggregates", "aggregate", name=zone, availability_zone=zone)
        for host in hosts:
            action = {"add_host": {"host": host}}
            admin.nova.call("POST", f"/os-aggregates/{group['id']}/action", action)
    admin.cinder.create("/types", "volume_type", name="rbd_fast")


def probe(service: str) -> None:
    """Succeeds once the service answers at all."""
    if http("GET", SERVICES[service].catalog_url).status > 501:
        raise ApiError(f"only the proxy in front of {service} answers")


def probe_storage() -> None:
    """Cinder places no volume in a zone until that zone's back end has reported."""
    if len(Session("admin").cinder.list("/scheduler-stats/get_pools")) < len(hosts_by_zone()):
        raise ApiError("not every Cinder back end has reported")


def environment(name: str) -> dict[str, str]:
    return {
        "OS_AUTH_URL": AUTH_URL,
        "OS_USERNAME": name,
        "OS_PASSWORD": password(name),
        "OS_PROJECT_NAME": name,
        "OS_USER_DOMAIN_NAME": "Default",
        "OS_PROJECT_DOMAIN_NAME": "Default",
        "OS_REGION_NAME": REGION,
        "OS_IDENTITY_API_VERSION": "3",
    } | ({"OS_CACERT": str(CA_FILE)} if TLS else {})


def exports(variables: dict[str, str]) -> str:
    return "".join(f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())


def print_exports(name: str) -> None:
    print(exports(environment(name)), end="")


def s3_keys_path(user: Session) -> str:
    return f"/users/{user.info['user']['id']}/credentials/OS-EC2"


def new_s3_key(user: Session) -> dict[str, str]:
    """As kopstack's variables. The object store serves the project's account with it."""
    project = {"tenant_id": user.info["project"]["id"]}
    key = user.keystone.call("POST", s3_keys_path(user), project)["credential"]
    return {
        "S3_ENDPOINT": SERVICES["swift"].origin,
        "S3_ACCESS_KEY_ID": key["access"],
        "S3_SECRET_ACCESS_KEY": key["secret"],
    }


def print_s3_key(name: str) -> None:
    print(exports(new_s3_key(Session(name))), end="")


def new_member(name: str) -> Session:
    add_project(Session("admin").keystone, name, ("member",))
    return Session(name)


def add_reader(member: Session) -> dict[str, str]:
    """Another user of that member's project, with the role `reader` alone, as variables."""
    name = f"reader-{secrets.token_hex(3)}"
    add_user(Session("admin").keystone, name, member.info["project"]["id"], ("reader",))
    return {"OS_USERNAME": name, "OS_PASSWORD": password(name)}


def new_project(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        sys.exit('lab: a project name is 1 to 64 letters, digits, ".", "_" or "-"')
    new_member(name)
    print_exports(name)


if __name__ == "__main__":
    steps = (seed_identity, seed_fixtures, probe, probe_storage)
    steps += (print_exports, print_s3_key, new_project)
    try:
        {step.__name__: step for step in steps}[sys.argv[1]](*sys.argv[2:])
    except (ApiError, OSError) as error:
        sys.exit(f"lab: {error}")
