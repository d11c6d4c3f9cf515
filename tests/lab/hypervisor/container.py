"""Servers on the host's kernel: systemd and cloud-init on a disk, in namespaces of their own."""

from pathlib import Path

from cloud.api import Json
from cloud.paths import REBOOTS
from hypervisor import metadata, volumes
from hypervisor.host import NODES, SCRIPTS, Namespace, run
from hypervisor.inventory import Cloud
from hypervisor.machine import Machine, attached_volumes


class Container(Machine):
    def __init__(self, server: Json, port: Json, cloud: Cloud) -> None:
        files = metadata.documents(server, port, cloud)
        super().__init__(server)
        self.write_config_drive(files)
        run("cp", "--sparse=always", NODES / "disk.img", self.directory)
        self.disks = volumes.Disks(self.directory / "dev")
        self.namespace = Namespace("port", port["id"])

    def live_devices(self) -> Path | None:
        """The running machine's /dev."""
        if not self.process:
            return None
        pid = self.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if Path(f"/proc/{child}/root/config-drive").exists():
                return Path(f"/proc/{child}/root/dev")
        raise ProcessLookupError(f"{self.name} is still starting")

    def stopped_itself(self) -> bool:
        """Every reboot in Nova is a hard one."""
        is_due = self.process is not None and (REBOOTS / self.id).exists()
        return is_due or super().stopped_itself()

    def apply(self, server: Json, port: Json, cloud: Cloud) -> None:
        wanted = attached_volumes(server)
        if set(wanted) != self.disks.attached.keys():
            self.disks.apply(wanted, self.live_devices())
        if not self.process:
            (REBOOTS / self.id).unlink(missing_ok=True)
            self.namespace = Namespace("port", port["id"])
            spaces = ("--mount", "--pid", "--uts", "--ipc", "--cgroup")
            init = (SCRIPTS / "init", self.directory, self.console.device)
            self.launch(*self.namespace.enter, "unshare", *spaces, "--kill-child", *init)

    def power_off(self) -> None:
        if self.process:
            # Unplug first: a server that loses power closes no connection.
            self.namespace.ip("link set eth0 down")
            super().power_off()
            volumes.wait_until_free(self.directory / "disk.img")

    def delete(self) -> None:
        self.disks.apply([], None)
        super().delete()
