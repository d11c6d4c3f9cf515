"""Amphorae: haproxy behind the port that Octavia made, for listeners that pass TCP through.

As on a real amphora, `allowed_cidrs` works through the security group that Octavia gives the port.
"""

import logging
import subprocess
from collections.abc import Iterator

from cloud.api import Json
from hypervisor.host import RUN, Namespace, run
from hypervisor.inventory import Cloud

ALGORITHMS = {"ROUND_ROBIN": "roundrobin", "LEAST_CONNECTIONS": "leastconn"}
PROXY_PROTOCOLS = {"PROXY": "send-proxy", "PROXYV2": "send-proxy-v2"}


def health_check(monitor: Json) -> Iterator[str]:
    kind = monitor["type"]
    yield f"timeout check {monitor['timeout']}s"
    if kind in ("HTTP", "HTTPS"):
        yield f"option httpchk {monitor['http_method']} {monitor['url_path']}"
        yield f"http-check expect status {monitor['expected_codes'].replace(' ', '')}"
    elif kind == "TLS-HELLO":
        yield "option ssl-hello-chk"
    pace = f"inter {monitor['delay']}s fall {monitor['max_retries_down']}"
    tls = "check-ssl verify none" if kind == "HTTPS" else ""
    yield f"default-server check {pace} rise {monitor['max_retries']} {tls}"


def section(balancer: Json, listener: Json, pool: Json, cloud: Cloud) -> Iterator[str]:
    yield f"listen {listener['id']}"
    yield f"bind {balancer['vip_address']}:{listener['protocol_port']}"
    yield f"timeout client {listener['timeout_client_data']}"
    yield f"timeout connect {listener['timeout_member_connect']}"
    yield f"timeout server {listener['timeout_member_data']}"
    yield f"balance {ALGORITHMS.get(pool['lb_algorithm'], 'source')}"
    # Octavia leaves the key out while a pool has no monitor.
    if monitor := cloud.monitors.get(pool.get("healthmonitor_id")):
        yield from health_check(monitor)
    for member in cloud.admin.octavia.list(f"/pools/{pool['id']}/members"):
        if member["admin_state_up"]:
            address = f"{member['address']}:{member['protocol_port']}"
            check = f"port {member['monitor_port']}" if member["monitor_port"] else ""
            proxy = PROXY_PROTOCOLS.get(pool["protocol"], "")
            yield f"server {member['id']} {address} weight {member['weight']} {check} {proxy}"


def sections(balancer: Json, cloud: Cloud) -> Iterator[str]:
    for reference in balancer["listeners"]:
        listener = cloud.listeners.get(reference["id"])
        # Octavia has not sent a pending listener to a real amphora either.
        if not listener or listener["provisioning_status"] == "PENDING_CREATE":
            continue
        pool = cloud.pools.get(listener["default_pool_id"])
        if pool and listener["protocol"] in ("TCP", "HTTPS"):
            yield "\n  ".join(section(balancer, listener, pool, cloud)) + "\n"


DEFAULTS = "global\n  maxconn 2000\ndefaults\n  mode tcp\n  retries 3\n  option redispatch\n"


class Amphora:
    def __init__(self, uuid: str, port: Json) -> None:
        self.namespace = Namespace("port", port["id"])
        self.file, self.configuration = RUN / f"haproxy-{uuid}.cfg", ""
        self.processes: list[subprocess.Popen[bytes]] = []

    def apply(self, configuration: str) -> None:
        if configuration == self.configuration:
            return
        self.configuration = configuration
        if not configuration:
            return self.stop()
        self.file.write_text(DEFAULTS + configuration)
        run("haproxy", "-q", "-c", "-f", self.file)
        # As on a reload, the earlier processes finish their connections and then end.
        self.processes = [process for process in self.processes if process.poll() is None]
        earlier = [str(process.pid) for process in self.processes]
        command = ["haproxy", "-db", "-f", self.file, *(["-sf", *earlier] if earlier else [])]
        self.processes.append(subprocess.Popen([*self.namespace.enter, *command]))

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()


class Balancers:
    def __init__(self) -> None:
        self.amphorae: dict[str, Amphora] = {}

    def stop(self, cloud: Cloud) -> None:
        for uuid in self.amphorae.keys() - cloud.running_balancers().keys():
            logging.info("balancer %s: down", uuid)
            self.amphorae.pop(uuid).stop()

    def start(self, cloud: Cloud) -> None:
        for uuid, balancer in cloud.running_balancers().items():
            if uuid not in self.amphorae and (port := cloud.amphora_port(balancer)):
                logging.info("balancer %s: up", uuid)
                self.amphorae[uuid] = Amphora(uuid, port)
            self.amphorae[uuid].apply("".join(sections(balancer, cloud)))
