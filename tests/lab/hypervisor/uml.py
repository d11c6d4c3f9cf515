"""Guests under User Mode Linux, whose kernel is an ordinary process."""

import logging
import os
import socket
import struct
from pathlib import Path
from typing import ClassVar

from cloud.api import Json
from hypervisor import firewall, volumes
from hypervisor.guest import Guest
from hypervisor.host import GUESTS, GUESTS_SOURCE, RUN, run

# The first of the sixteen disks is the root, and the last the config drive.
SLOTS, DRIVE_SLOT = range(1, 15), 15
MCONSOLE_MAGIC, MCONSOLE_VERSION = 0xCAFEBABE, 2
HEADER = struct.Struct("=III")


def kernel() -> tuple[Path, Path | str]:
    """The program, and the libraries to run it with if the host's will not do."""
    if (upstream := RUN / "upstream/linux").exists():
        return upstream, ""
    return GUESTS / "uml/usr/bin/linux.uml", GUESTS / "uml/usr/lib/x86_64-linux-gnu"


def disk(slot: int, volume: str) -> str:
    return f"ubd{slot}={volumes.image(volume)},,{volumes.serial(volume)}"


class Uml(Guest):
    # The host's CPU of each guest. Every system call hands over between two of the host's
    # processes, and on one CPU that is several times as fast as between two.
    pinned: ClassVar[dict[str, int]] = {}

    def pin(self) -> int:
        taken = list(self.pinned.values())
        return self.pinned.setdefault(self.id, min(os.sched_getaffinity(0), key=taken.count))

    def delete(self) -> None:
        self.pinned.pop(self.id, None)
        super().delete()

    def create_disk(self, gib: int) -> None:
        run("cp", "--sparse=always", GUESTS / "uml.img", self.disk)
        run("truncate", f"--size={gib}G", self.disk)

    def command(self, port: Json) -> list[str | Path]:
        self.slots = dict(zip(self.sizes, SLOTS, strict=False))
        cable = f"transport=tap,ifname={firewall.tap(port)},mac={port['mac_address']}"
        return [
            *("taskset", "--cpu-list", str(self.pin())),
            *("unshare", "--mount", GUESTS_SOURCE / "uml", *kernel()),
            *(f"mem={self.mib}M", "ncpus=1", "seccomp=auto"),
            *(f"uml_dir={self.sockets}", "umid=uml", f"vec0:{cable},depth=128,gro=1"),
            *("con=null", "con0=null,fd:1", "root=/dev/ubda", "rw", "init=/uml-init"),
            # Growing a mounted file system needs this, and a small kernel may not default to it.
            "bdev_allow_write_mounted=1",
            *("rootflags=noinit_itable", f"ubd0={self.disk}"),
            *([f"ubd{DRIVE_SLOT}r={self.drive}"] if self.drive else []),
            *(disk(slot, volume) for volume, slot in self.slots.items()),
        ]

    def manage(self, command: str) -> str:
        """Asks the kernel's management console."""
        own, request = self.sockets / "client", command.encode()
        own.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
            client.bind(str(own))
            client.settimeout(30)
            header = HEADER.pack(MCONSOLE_MAGIC, MCONSOLE_VERSION, len(request))
            client.sendto(header + request + b"\0", str(self.sockets / "uml/mconsole"))
            reply = client.recv(1024)
        failed, _, _ = HEADER.unpack_from(reply)
        text = reply[HEADER.size :].partition(b"\0")[0].decode()
        if failed:
            raise OSError(f"{self.name} refused `{command}`: {text}")
        return text

    def holds(self, slot: int, volume: str) -> bool:
        """A command whose reply came too late may have worked."""
        return volume in self.manage(f"config ubd{slot}")

    def plug(self, volume: str) -> None:
        if volume not in self.slots:
            if not (free := set(SLOTS) - set(self.slots.values())):
                raise OSError(f"{self.name} has no room for another disk")
            self.slots[volume] = min(free)
        if not self.holds(self.slots[volume], volume):
            self.manage(f"config {disk(self.slots[volume], volume)}")

    def unplug(self, volume: str) -> None:
        if self.holds(self.slots[volume], volume):
            self.manage(f"remove ubd{self.slots[volume]}")
        del self.slots[volume]

    def grow(self, volume: str, gib: int) -> None:
        logging.info("server %s: sees volume %s grown only after a reboot", self.name, volume)

    def ask_to_stop(self) -> None:
        self.manage("cad")
