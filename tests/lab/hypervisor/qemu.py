"""Guests under QEMU, with KVM or by emulation."""

import json
import os
import socket
from pathlib import Path
from typing import Any

from cloud.api import Json, until
from hypervisor import firewall, volumes
from hypervisor.guest import Guest
from hypervisor.host import GUESTS, LAUNCHER, run

CLOUD_IMAGE = os.environ.get("LAB_IMAGE")
PROCESSOR = ("-accel", "kvm", "-cpu", "host") if LAUNCHER == "kvm" else ("-cpu", "Nehalem")
# The Debian tree has no boot loader.
DEBIAN_KERNEL = (
    *("-kernel", GUESTS / "qemu.vmlinuz", "-initrd", GUESTS / "qemu.initrd"),
    *("-append", "console=ttyS0 root=/dev/vda rw rootflags=noinit_itable net.ifnames=0"),
)


def name(volume: str) -> str:
    """QEMU's names start with a letter, and are short."""
    return f"v{volumes.serial(volume)}"


def backend(volume: str) -> Json:
    file = str(volumes.image(volume))
    return {"driver": "file", "node-name": name(volume), "filename": file, "discard": "unmap"}


def device(volume: str) -> Json:
    names = {"id": name(volume), "drive": name(volume), "serial": volumes.serial(volume)}
    return {"driver": "virtio-blk-pci", **names}


class Qemu(Guest):
    def create_disk(self, gib: int) -> None:
        base = CLOUD_IMAGE or GUESTS / "qemu.img"
        kind = json.loads(run("qemu-img", "info", "--output=json", base))["format"]
        run("qemu-img", "create", "-f", "qcow2", "-b", base, "-F", kind, self.disk, f"{gib}G")

    def command(self, port: Json) -> list[str | Path]:
        command = [
            *("qemu-system-x86_64", *PROCESSOR, "-smp", str(self.cpus), "-m", str(self.mib)),
            *("-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio"),
            *("-qmp", f"unix:{self.sockets}/qmp,server=on,wait=off", "-device", "virtio-rng-pci"),
            # cloud-init looks for a metadata service only on a machine of this name.
            *("-uuid", self.id, "-smbios", "type=1,product=OpenStack Nova"),
            *("-netdev", f"tap,id=net,ifname={firewall.tap(port)},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,mac={port['mac_address']},romfile="),
            *("-drive", f"if=none,id=root,format=qcow2,file={self.disk}"),
            *("-device", "virtio-blk-pci,drive=root,bootindex=1"),
            *(() if CLOUD_IMAGE else DEBIAN_KERNEL),
        ]
        for volume in self.sizes:
            command += ["-blockdev", json.dumps(backend(volume))]
            command += ["-device", json.dumps(device(volume))]
        if self.drive:
            command += ["-drive", f"if=none,id=config,format=raw,readonly=on,file={self.drive}"]
            command += ["-device", "virtio-blk-pci,drive=config"]
        return command

    def manage(self, command: str, arguments: Json | None = None) -> Any:
        """Asks QEMU over QMP."""
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(30)
            client.connect(str(self.sockets / "qmp"))
            requests = (
                {"execute": "qmp_capabilities"},
                {"execute": command, "arguments": arguments or {}, "id": command},
            )
            client.sendall("".join(map(json.dumps, requests)).encode())
            with client.makefile() as lines:
                reply = next((r for r in map(json.loads, lines) if r.get("id") == command), {})
        if "return" not in reply:
            raise OSError(f"{self.name} refused `{command}`: {reply}")
        return reply["return"]

    def has_backend(self, volume: str) -> bool:
        nodes = self.manage("query-named-block-nodes")
        return any(node["node-name"] == name(volume) for node in nodes)

    def has_device(self, volume: str) -> bool:
        devices = self.manage("qom-list", {"path": "/machine/peripheral"})
        return any(device["name"] == name(volume) for device in devices)

    def plug(self, volume: str) -> None:
        if not self.has_backend(volume):
            self.manage("blockdev-add", backend(volume))
        if not self.has_device(volume):
            self.manage("device_add", device(volume))

    def unplug(self, volume: str) -> None:
        if self.has_device(volume):
            self.manage("device_del", {"id": name(volume)})
            until(f"{self.name} to let go of {volume}", lambda: not self.has_device(volume), 20)
        if self.has_backend(volume):
            self.manage("blockdev-del", {"node-name": name(volume)})

    def grow(self, volume: str, gib: int) -> None:
        self.manage("block_resize", {"node-name": name(volume), "size": gib * 2**30})

    def ask_to_stop(self) -> None:
        self.manage("system_powerdown")
