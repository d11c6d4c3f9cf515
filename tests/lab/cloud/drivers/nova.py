from typing import Any

from nova import context, objects
from nova.virt import fake

from cloud.paths import CONSOLES, REBOOTS


def ask_for_reboot(instance: objects.Instance, kind: str) -> None:
    if REBOOTS.exists():
        draft = REBOOTS / f"{instance.uuid}.new"
        draft.write_text(kind)
        draft.rename(REBOOTS / instance.uuid)


class Hypervisor(fake.FakeDriver):
    """Nova's own fake driver, made to survive a restart and to speak with the lab's hypervisor."""

    def init_host(self, host: str) -> None:
        super().init_host(host)
        admin = context.get_admin_context()
        wanted = ["flavor", "info_cache"]
        for server in objects.InstanceList.get_by_host(admin, host, expected_attrs=wanted):
            self.spawn(admin, server, None, None, None, None, server.get_network_info())
            self.instances[server.uuid].state = server.power_state

    def reboot(
        self,
        request: context.RequestContext,
        instance: objects.Instance,
        network_info: Any,
        reboot_type: str,
        **kwargs: Any,
    ) -> None:
        super().reboot(request, instance, network_info, reboot_type, **kwargs)
        ask_for_reboot(instance, reboot_type)

    def power_on(
        self, request: context.RequestContext, instance: objects.Instance, *args: Any, **kwargs: Any
    ) -> None:
        super().power_on(request, instance, *args, **kwargs)
        # The hypervisor polls, and may have missed the stop.
        ask_for_reboot(instance, "HARD")

    def get_host_ip_addr(self) -> str:
        return "127.0.0.1"

    def get_console_output(self, _: context.RequestContext, instance: objects.Instance) -> bytes:
        log = CONSOLES / f"{instance.uuid}.log"
        return log.read_bytes() if log.exists() else b""
