"""Commands and names on the machine that runs the lab."""

import os
import subprocess
from pathlib import Path

from cloud.paths import LAB_DIR

SCRIPTS = Path(__file__).parent.parent / "nodes"
NODES = LAB_DIR / "nodes"
RUN = NODES / "run"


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


def ip(*lines: str) -> None:
    """In the lab's own namespace, which plays the internet."""
    run("ip", "-batch", "-", stdin="\n".join(lines))
