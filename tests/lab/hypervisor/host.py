"""Commands and names on the machine that runs the lab."""

import ctypes
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cloud.paths import LAB_DIR

SCRIPTS = Path(__file__).parent.parent / "nodes"
NODES = LAB_DIR / "nodes"
RUN = NODES / "run"
GUESTS_SOURCE = SCRIPTS.parent / "guests"
GUESTS = NODES / "guests"
# One of container, uml, kvm and emulation.
LAUNCHER = os.environ.get("LAB_LAUNCHER", "container")
CLONE_NEWNET = 0x40000000


def run(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, text=True, check=True, stdout=subprocess.PIPE
    ).stdout


class Namespace:
    """The network namespace of a Neutron network ("net") or port ("port")."""

    def __init__(self, kind: str, uuid: str) -> None:
        self.name = f"{os.environ['LAB_ID']}-{kind}-{uuid[:13]}"
        self.enter = ("nsenter", f"--net=/run/netns/{self.name}")

    def create(self) -> None:
        run("ip", "netns", "add", self.name)
        self.ip("link set lo up")

    def delete(self) -> None:
        run("ip", "netns", "delete", self.name)

    def run(self, *command: str, stdin: str = "") -> None:
        run(*self.enter, *command, stdin=stdin)

    def ip(self, *lines: str) -> None:
        self.run("ip", "-batch", "-", stdin="\n".join(lines))

    def answer_arp(self, interface: str) -> None:
        """For every address that it has a route to."""
        settings = (f"conf.{interface}.proxy_arp=1", f"neigh.{interface}.proxy_delay=0")
        self.run("sysctl", "-q", *(f"net.ipv4.{setting}" for setting in settings))

    def listen(self, address: str, port: int) -> socket.socket:
        """A socket stays in the namespace of the thread that made it."""

        def inside() -> socket.socket:
            with open(f"/run/netns/{self.name}") as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), f"cannot enter {self.name}")
            return socket.create_server((address, port))

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()


def ip(*lines: str) -> None:
    """In the lab's own namespace, which plays the internet."""
    run("ip", "-batch", "-", stdin="\n".join(lines))
