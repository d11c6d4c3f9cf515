"""Cinder volumes as sparse files, which outlive servers. Containers get them as loop devices."""

import os
import stat
import string
from pathlib import Path

from cloud.api import until
from cloud.paths import VOLUMES
from hypervisor.host import run

# In a container, whatever size Cinder says: files are sparse, but a file system's tables are not.
SIZE = 2 * 2**30


def loop_devices(file: Path) -> list[str]:
    return run("losetup", "--noheadings", "--output", "NAME", "--associated", file).split()


def wait_until_free(file: Path) -> None:
    """The kernel unmounts in the background, and mounting twice would corrupt the disk."""
    until(f"{file} to be free", lambda: not loop_devices(file))


def image(volume: str) -> Path:
    return VOLUMES / volume


def grow(volume: str, gib: int) -> None:
    run("truncate", f"--size=>{gib}G", image(volume))


def serial(volume: str) -> str:
    return volume[:20]


def link(devices: Path, volume: str) -> Path:
    return devices / f"disk/by-id/virtio-{serial(volume)}"


class Disks:
    """Shows volumes as Nova does: /dev/vdX, and a link named after the start of the id."""

    def __init__(self, devices: Path) -> None:
        self.devices = devices
        self.attached: dict[str, str] = {}
        # Cinder may delete a volume's file before we learn that its server is gone.
        self.loops: dict[str, str] = {}
        (devices / "disk/by-id").mkdir(parents=True)

    def apply(self, wanted: list[str], live_devices: Path | None) -> None:
        places = [self.devices, live_devices] if live_devices else [self.devices]
        for volume in self.attached.keys() - set(wanted):
            self.detach(volume, places)
        for volume in wanted:
            if volume not in self.attached:
                self.attach(volume, places)

    def attach(self, volume: str, places: list[Path]) -> None:
        if loop_devices(image(volume)):
            raise BlockingIOError(f"volume {volume} is still in use")
        run("truncate", f"--size=>{SIZE}", image(volume))
        self.loops[volume] = run("losetup", "--find", "--show", image(volume)).strip()
        loop = os.stat(self.loops[volume]).st_rdev
        names = (f"vd{letter}" for letter in string.ascii_lowercase[1:])
        name = self.attached[volume] = next(n for n in names if n not in self.attached.values())
        for devices in places:
            os.mknod(devices / name, stat.S_IFBLK | 0o660, loop)
            link(devices, volume).symlink_to(f"../../{name}")

    def detach(self, volume: str, places: list[Path]) -> None:
        name = self.attached.pop(volume)
        for devices in places:
            link(devices, volume).unlink()
            (devices / name).unlink()
        run("losetup", "--detach", self.loops.pop(volume))
