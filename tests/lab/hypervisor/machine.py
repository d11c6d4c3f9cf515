"""Servers: systemd and cloud-init on a disk, in namespaces and cgroups of their own."""

import base64
import json
import logging
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import quote

from cloud.api import Json, Session
from cloud.paths import CONSOLES
from hypervisor import volumes
from hypervisor.host import NODES, RUN, SCRIPTS, Namespace, run
from hypervisor.inventory import Cloud


def config_drive(server: Json, admin: Session) -> dict[str, bytes]:
    metadata = {
        "uuid": server["id"],
        "name": server["name"],
        "hostname": server["OS-EXT-SRV-ATTR:hostname"] + ".novalocal",
        "availability_zone": server["OS-EXT-AZ:availability_zone"],
        "project_id": server["tenant_id"],
        "meta": server["metadata"],
    }
    if name := server["key_name"]:
        reply = admin.nova.raw("GET", f"/os-keypairs/{quote(name)}?user_id={server['user_id']}")
        if reply.status == 200:
            metadata["public_keys"] = {name: reply.body["keypair"]["public_key"]}
    files = {"meta_data.json": json.dumps(metadata).encode()}
    if user_data := server["OS-EXT-SRV-ATTR:user_data"]:
        files["user_data"] = base64.b64decode(user_data)
    return files


class Console:
    """A terminal whose output Nova serves as the console log."""

    def __init__(self, log: Path) -> None:
        master, self.slave = os.openpty()
        self.device, self.closed = os.ttyname(self.slave), False
        threading.Thread(target=self.copy, args=(master, log), daemon=True).start()

    def copy(self, master: int, log: Path) -> None:
        with open(master, "rb", buffering=0) as source, log.open("ab", buffering=0) as sink:
            while not self.closed:
                try:
                    sink.write(source.read(65536))
                except OSError:  # hung up, until the machine opens it again
                    time.sleep(0.1)

    def close(self) -> None:
        self.closed = True
        os.close(self.slave)


class Machine:
    def __init__(self, server: Json, admin: Session) -> None:
        files = config_drive(server, admin)
        self.id, self.name = server["id"], server["name"]
        self.directory = RUN / "machines" / self.id
        drive = self.directory / "config-drive/openstack/latest"
        drive.mkdir(parents=True)
        for name, content in files.items():
            (drive / name).write_bytes(content)
        (self.directory / "name").write_text(self.name)
        run("cp", "--sparse=always", NODES / "disk.img", self.directory)
        self.disks = volumes.Disks(self.directory / "dev")
        self.console = Console(CONSOLES / f"{self.id}.log")
        self.process: subprocess.Popen[bytes] | None = None
        self.namespace: Namespace | None = None

    def stopped_itself(self) -> bool:
        return self.process is not None and self.process.poll() is not None

    def live_devices(self) -> Path | None:
        """The running machine's /dev."""
        if not self.process:
            return None
        pid = self.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if Path(f"/proc/{child}/root/config-drive").exists():
                return Path(f"/proc/{child}/root/dev")
        raise ProcessLookupError(f"{self.name} is still starting")

    def power_on(self, port: Json) -> None:
        logging.info("server %s: on", self.name)
        self.namespace = Namespace("port", port["id"])
        unshare = ("unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--kill-child")
        init = (SCRIPTS / "init", self.directory, self.console.device)
        self.process = subprocess.Popen(
            [SCRIPTS / "cgroup", "run", self.id, *self.namespace.enter, *unshare, *init],
            start_new_session=True,
        )
        (self.directory / "pid").write_text(str(self.process.pid))

    def power_off(self) -> None:
        if not (self.process and self.namespace):
            return
        logging.info("server %s: off", self.name)
        # Unplug first: a server that loses power closes no connection.
        self.namespace.ip("link set eth0 down")
        run(SCRIPTS / "cgroup", "stop", self.id)
        self.process.wait()
        self.process = None
        (self.directory / "pid").unlink()
        volumes.wait_until_free(self.directory / "disk.img")

    def delete(self) -> None:
        logging.info("server %s: deleted", self.name)
        self.disks.apply([], None)
        self.console.close()
        shutil.rmtree(self.directory)


def attached_volumes(server: Json) -> list[str]:
    return [volume["id"] for volume in server["os-extended-volumes:volumes_attached"]]


class Machines:
    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}

    def any_stopped_itself(self) -> bool:
        return any(machine.stopped_itself() for machine in self.machines.values())

    def stop(self, cloud: Cloud) -> None:
        for uuid, machine in list(self.machines.items()):
            if machine.stopped_itself():
                # A reboot. Sitting this round out gets it a new network namespace.
                machine.power_off()
                if uuid in cloud.servers:
                    cloud.servers[uuid]["status"] = "REBOOT"
            if uuid not in cloud.running_servers():
                machine.power_off()
            if uuid not in cloud.servers:
                self.machines.pop(uuid).delete()

    def start(self, cloud: Cloud) -> None:
        for uuid, server in cloud.running_servers().items():
            if uuid not in self.machines:
                self.machines[uuid] = Machine(server, cloud.admin)
            machine, wanted = self.machines[uuid], attached_volumes(server)
            if set(wanted) != machine.disks.attached.keys():
                machine.disks.apply(wanted, machine.live_devices())
            if not machine.process and (port := cloud.port_of(server)):
                machine.power_on(port)
