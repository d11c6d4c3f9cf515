"""What containers and guests share."""

import logging
import shutil
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from cloud.api import Json
from cloud.paths import CONSOLES
from hypervisor import metadata
from hypervisor.console import Console
from hypervisor.host import RUN, SCRIPTS, run
from hypervisor.inventory import Cloud


def attached_volumes(server: Json) -> list[str]:
    return [volume["id"] for volume in server["os-extended-volumes:volumes_attached"]]


class Machine(ABC):
    def __init__(self, server: Json) -> None:
        self.id, self.name = server["id"], server["name"]
        self.directory = RUN / "machines" / self.id
        self.directory.mkdir(exist_ok=True)
        (self.directory / "name").write_text(self.name)
        self.console = Console(CONSOLES / f"{self.id}.log")
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def apply(self, server: Json, port: Json, cloud: Cloud) -> None:
        """Makes it run, with the volumes that Nova says."""

    def write_config_drive(self, files: metadata.Files) -> Path:
        drive = self.directory / "config-drive"
        (drive / "openstack/latest").mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (drive / "openstack/latest" / name).write_bytes(content)
        return drive

    def stopped_itself(self) -> bool:
        return self.process is not None and self.process.poll() is not None

    def launch(self, *command: str | Path, output: int | None = None) -> None:
        logging.info("server %s: on", self.name)
        self.process = subprocess.Popen(
            [SCRIPTS / "cgroup", "run", self.id, *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        (self.directory / "pid").write_text(str(self.process.pid))

    def power_off(self) -> None:
        if not self.process:
            return
        logging.info("server %s: off", self.name)
        run(SCRIPTS / "cgroup", "stop", self.id)
        self.process.wait()
        self.process = None
        (self.directory / "pid").unlink()

    def delete(self) -> None:
        logging.info("server %s: deleted", self.name)
        self.console.close()
        shutil.rmtree(self.directory)
