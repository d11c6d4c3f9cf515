"""Servers with a kernel of their own, whatever launches it."""

import logging
import os
import time
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

from cloud.api import Json
from cloud.paths import REBOOTS
from hypervisor import metadata, volumes
from hypervisor.host import RUN, Namespace, run
from hypervisor.inventory import Cloud, fixed_ips
from hypervisor.machine import Machine, attached_volumes

MOST_CPUS = int(os.environ.get("LAB_CPUS") or len(os.sched_getaffinity(0)))
# A third of the host's, so that two guests and the cloud fit.
MOST_MIB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20 // 3
LEAST_DISK_GIB = 20
# After this many seconds a soft reboot turns hard, as in Nova's libvirt driver.
SOFT_REBOOT_PATIENCE = 120


class Guest(Machine):
    # The volumes that any guest has open. One that moves must leave the first before it goes on.
    in_use: ClassVar[set[str]] = set()

    def __init__(self, server: Json, port: Json, cloud: Cloud) -> None:
        files = metadata.documents(server, port, cloud)
        super().__init__(server)
        flavor = server["flavor"]
        self.cpus, self.mib = min(flavor["vcpus"], MOST_CPUS), min(flavor["ram"], MOST_MIB)
        self.disk = self.directory / "disk.img"
        self.create_disk(max(flavor["disk"], LEAST_DISK_GIB))
        self.drive = self.directory / "config-drive.iso" if server["config_drive"] else None
        if self.drive:
            source = self.write_config_drive(files)
            run("genisoimage", "-quiet", "-J", "-r", "-V", "config-2", "-o", self.drive, source)
        # Not in the machine's directory, since a socket's path must be short.
        self.sockets = RUN / "sockets" / self.id[:8]
        self.sockets.mkdir(exist_ok=True)
        self.sizes: dict[str, int] = {}  # of its volumes, in GiB
        self.deadline: float | None = None

    @abstractmethod
    def create_disk(self, gib: int) -> None: ...

    @abstractmethod
    def command(self, port: Json) -> list[str | Path]:
        """Boots it with the volumes in `sizes`, and ends when it powers off or reboots."""

    @abstractmethod
    def plug(self, volume: str) -> None: ...

    @abstractmethod
    def unplug(self, volume: str) -> None: ...

    @abstractmethod
    def grow(self, volume: str, gib: int) -> None: ...

    @abstractmethod
    def ask_to_stop(self) -> None: ...

    def stopped_itself(self) -> bool:
        overdue = self.deadline is not None and time.monotonic() > self.deadline
        return overdue or super().stopped_itself()

    def apply(self, server: Json, port: Json, cloud: Cloud) -> None:
        self.reboot_if_asked()
        self.apply_volumes({uuid: cloud.volume_size(uuid) for uuid in attached_volumes(server)})
        if not self.process:
            network = Namespace("net", port["network_id"])
            address = fixed_ips(port)[0]["ip_address"]
            (self.directory / "address").write_text(f"{network.name} {address}\n")
            self.launch(*network.enter, *self.command(port), output=self.console.slave)

    def reboot_if_asked(self) -> None:
        request = REBOOTS / self.id
        if not request.exists():
            return
        if self.process and request.read_text() == "SOFT":
            logging.info("server %s: asked to stop", self.name)
            self.ask_to_stop()
            self.deadline = time.monotonic() + SOFT_REBOOT_PATIENCE
        else:
            self.power_off()
        request.unlink()

    def apply_volumes(self, wanted: dict[str, int]) -> None:
        for volume in self.sizes.keys() - wanted.keys():
            if self.process:
                self.unplug(volume)
                logging.info("server %s: volume %s unplugged", self.name, volume)
            del self.sizes[volume]
            self.in_use.remove(volume)
        for volume, gib in wanted.items():
            if volume not in self.sizes:
                self.attach(volume, gib)
            elif gib > self.sizes[volume]:
                if self.process:
                    self.grow(volume, gib)
                volumes.grow(volume, gib)
            self.sizes[volume] = gib

    def attach(self, volume: str, gib: int) -> None:
        if volume in self.in_use:
            raise BlockingIOError(f"volume {volume} is still in use")
        volumes.grow(volume, gib)
        if self.process:
            self.plug(volume)
            logging.info("server %s: volume %s plugged", self.name, volume)
        self.in_use.add(volume)

    def power_off(self) -> None:
        super().power_off()
        self.deadline = None
        self.apply_volumes({})
