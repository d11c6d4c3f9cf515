"""Keeps one machine running for each of Nova's active servers."""

from cloud.api import Json
from hypervisor.container import Container
from hypervisor.host import LAUNCHER
from hypervisor.inventory import Cloud
from hypervisor.machine import Machine
from hypervisor.qemu import Qemu
from hypervisor.uml import Uml

KINDS = {"container": Container, "uml": Uml, "kvm": Qemu, "emulation": Qemu}


def kind_of(server: Json) -> type[Machine]:
    """Emulation is too slow for a control plane, so only the other servers get it."""
    is_plane = server["metadata"].get("kopstack.role") == "ControlPlane"
    return Uml if LAUNCHER == "emulation" and is_plane else KINDS[LAUNCHER]


class Machines:
    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}

    def any_stopped_itself(self) -> bool:
        return any(machine.stopped_itself() for machine in self.machines.values())

    def stop(self, cloud: Cloud) -> None:
        for uuid, machine in list(self.machines.items()):
            if machine.stopped_itself():
                # A reboot. Sitting this round out gets it a new network namespace or tap.
                machine.power_off()
                if uuid in cloud.servers:
                    cloud.servers[uuid]["status"] = "SHUTOFF"
            if uuid not in cloud.running_servers():
                machine.power_off()
            if uuid not in cloud.servers:
                self.machines.pop(uuid).delete()

    def start(self, cloud: Cloud) -> None:
        """A machine that fails does not hold up the others, one of which it may be waiting for."""
        errors = []
        for uuid, server in cloud.running_servers().items():
            if not (port := cloud.port_of(server)):
                continue
            try:
                if uuid not in self.machines:
                    self.machines[uuid] = kind_of(server)(server, port, cloud)
                self.machines[uuid].apply(server, port, cloud)
            except OSError as error:
                errors.append(error)
        if errors:
            raise OSError("; ".join(map(str, errors)))
