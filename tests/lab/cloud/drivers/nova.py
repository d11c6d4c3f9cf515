from typing import Any

from nova import context, objects
from nova.virt import fake

from cloud.paths import CONSOLES, REBOOTS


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
        if REBOOTS.exists():
            draft = REBOOTS / f"{instance.uuid}.new"
            draft.write_text(reboot_type)
            draft.rename(REBOOTS / instance.uuid)

    def get_host_ip_addr(self) -> str:
        return "127.0.0.1"

    def get_console_output(self, _: context.RequestContext, instance: objects.Instance) -> bytes:
        log = CONSOLES / f"{instance.uuid}.log"
        return log.read_bytes() if log.exists() else b""
