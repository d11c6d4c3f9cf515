"""Starts OpenStack's packaged programs with the lab's settings.

usage: python3 -m cloud.launch PROGRAM [ARG...]

Imports are late, so that each process loads only its own service.
"""

import ctypes
import gc
import importlib.metadata
import logging
import os
import shutil
import signal
import sys
from collections.abc import Callable
from typing import Any

from cloud.paths import DATA, ETC

PR_SET_PDEATHSIG = 1
SWIFT_DIR = DATA / "swift"
SWIFT_PORTS = {"object": 6200, "container": 6201, "account": 6202}


def entry_point(group: str, name: str) -> Callable[[], Any]:
    return next(iter(importlib.metadata.entry_points(group=group, name=name))).load()


def wsgi(service: str, script: str) -> Any:
    """The application that uWSGI serves."""
    sys.argv = [script, "--config-file", f"{ETC}/{service}.conf"]
    os.environ["OS_KEYSTONE_CONFIG_DIR"] = os.environ["OS_PLACEMENT_CONFIG_DIR"] = str(ETC)
    return entry_point("wsgi_scripts", script)()


def compute_hosts(hosts: list[str]) -> None:
    """One nova-compute per host, forked after the imports to share their memory."""
    import eventlet.hubs
    import nova.cmd.compute
    import nova.compute.manager
    import nova.virt.fake

    from cloud.drivers.nova import Hypervisor

    nova.virt.fake.Hypervisor = Hypervisor  # Nova loads drivers only from below nova.virt
    # The hosts share nova.conf with the API but may not open its databases.
    nova.cmd.compute.CONF.set_override("connection", None, "api_database")
    gc.freeze()
    for host in hosts:
        if os.fork() == 0:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            eventlet.hubs.use_hub()
            nova.cmd.compute.CONF.set_default("host", host)
            sys.argv = ["nova-compute", "--config-file", f"{ETC}/nova.conf"]
            sys.exit(nova.cmd.compute.main())
    os.wait()  # when one host dies all of them stop, so that `status` shows it


def build_swift_rings() -> None:
    from swift.common.ring import RingBuilder

    shutil.copy(ETC / "swift.conf", SWIFT_DIR)
    for kind, port in SWIFT_PORTS.items():
        ring = RingBuilder(6, 1, 1)
        device = {"region": 1, "zone": 1, "weight": 1, "device": "disk"}
        address = {"ip": "127.0.0.1", "port": port}
        ring.add_dev(device | address | {f"replication_{k}": v for k, v in address.items()})
        ring.rebalance()
        ring.get_ring().save(f"{SWIFT_DIR}/{kind}.ring.gz")


class NoSyslog(logging.NullHandler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


def swift(role: str) -> int | None:
    """One of Swift's daemons, logging to standard output."""
    from swift.common import utils

    utils.set_swift_dir(str(SWIFT_DIR))
    utils.logs.ThreadSafeSysLogHandler = NoSyslog
    conf = f"{ETC}/swift-{role}.conf"
    if role == "expirer":
        from swift.common.daemon import run_daemon
        from swift.obj.expirer import ObjectExpirer

        return run_daemon(ObjectExpirer, conf, verbose=True)
    from swift.common.wsgi import run_wsgi

    return run_wsgi(conf, f"{role}-server", verbose=True)


def main(program: str, *args: str) -> int | None:
    sys.argv = [program, *args]
    project, _, role = program.partition("-")
    if project in ("nova", "cinder"):
        # Both probe the default route for their address while being imported.
        import eventlet

        eventlet.monkey_patch()
        from oslo_utils import netutils

        netutils.get_my_ipv4 = lambda: "127.0.0.1"
    if program == "swift-rings":
        return build_swift_rings()
    if project == "swift":
        return swift(role)
    if program == "nova-compute":
        return compute_hosts(list(args))
    return entry_point("console_scripts", program)()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
