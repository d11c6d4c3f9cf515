"""What the cloud holds, in all projects. IPv6 is left out."""

from dataclasses import dataclass
from functools import cached_property

import pymysql

from cloud.api import Api, Json, Session
from cloud.paths import DATABASE_SOCKET

ById = dict[str, Json]
POWERED = ("ACTIVE", "REBOOT", "HARD_REBOOT")


@dataclass
class Cloud:
    admin: Session
    servers: ById
    balancers: ById
    listeners: ById
    pools: ById
    monitors: ById
    ports: ById
    subnets: ById
    routers: ById
    floating_ips: ById
    rules: ById

    # Only guests need these two, so they are listed on demand.
    @cached_property
    def networks(self) -> ById:
        return by_id(self.admin.neutron, "/networks")

    @cached_property
    def volumes(self) -> ById:
        return by_id(self.admin.cinder, "/volumes/detail?all_tenants=1")

    def mtu(self, port: Json) -> int:
        return still_there(self.networks, port["network_id"])["mtu"]

    def volume_size(self, volume: str) -> int:
        """In GiB."""
        return still_there(self.volumes, volume)["size"]

    def port_of(self, server: Json) -> Json | None:
        return next((p for p in self.ports.values() if p["device_id"] == server["id"]), None)

    def amphora_port(self, balancer: Json) -> Json | None:
        for port in self.ports.values():
            if (
                port["device_owner"] == "compute:amphora"
                and port["network_id"] == balancer["vip_network_id"]
                and balancer["vip_address"] in allowed_pairs(port)
            ):
                return port
        return None

    def running_servers(self) -> ById:
        servers = self.servers.items()
        return {k: s for k, s in servers if s["status"] in POWERED and self.port_of(s)}

    def running_balancers(self) -> ById:
        balancers = self.balancers.items()
        return {k: b for k, b in balancers if b["admin_state_up"] and self.amphora_port(b)}

    def live_ports(self) -> ById:
        """The ports that have a running machine or amphora behind them."""
        ports = [self.port_of(server) for server in self.running_servers().values()]
        ports += [self.amphora_port(balancer) for balancer in self.running_balancers().values()]
        return {port["id"]: port for port in ports if port}


def still_there(items: ById, uuid: str) -> Json:
    if uuid not in items:
        raise FileNotFoundError(f"{uuid} has just been deleted")
    return items[uuid]


def fixed_ips(port: Json) -> list[Json]:
    return [ip for ip in port["fixed_ips"] if ":" not in ip["ip_address"]]


def allowed_pairs(port: Json) -> list[str]:
    return [p["ip_address"] for p in port["allowed_address_pairs"] if ":" not in p["ip_address"]]


def by_id(api: Api, path: str) -> ById:
    return {item["id"]: item for item in api.list(path)}


def read(admin: Session) -> Cloud:
    # Neutron comes last, so that it knows the ports of all that was listed before.
    return Cloud(
        admin,
        servers=by_id(admin.nova, "/servers/detail?all_tenants=1"),
        balancers=by_id(admin.octavia, "/loadbalancers"),
        listeners=by_id(admin.octavia, "/listeners"),
        pools=by_id(admin.octavia, "/pools"),
        monitors=by_id(admin.octavia, "/healthmonitors"),
        ports=by_id(admin.neutron, "/ports"),
        subnets=by_id(admin.neutron, "/subnets?ip_version=4"),
        routers=by_id(admin.neutron, "/routers"),
        floating_ips=by_id(admin.neutron, "/floatingips"),
        rules=by_id(admin.neutron, "/security-group-rules?ethertype=IPv4"),
    )


class WriteCounter:
    """Changes whenever a service commits a write to its database."""

    def __init__(self) -> None:
        self.database = pymysql.connect(unix_socket=str(DATABASE_SOCKET), user="root")

    def read(self) -> object:
        with self.database.cursor() as cursor:
            cursor.execute("SHOW GLOBAL STATUS LIKE 'Innodb_lsn_current'")
            return cursor.fetchone()
