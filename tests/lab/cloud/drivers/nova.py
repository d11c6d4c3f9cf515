from nova import context, objects
from nova.virt import fake

from cloud.paths import CONSOLES


class Hypervisor(fake.FakeDriver):
    """Nova's own fake driver, made to survive a restart and to show a booted node's console."""

    def init_host(self, host: str) -> None:
        super().init_host(host)
        admin = context.get_admin_context()
        wanted = ["flavor", "info_cache"]
        for server in objects.InstanceList.get_by_host(admin, host, expected_attrs=wanted):
            self.spawn(admin, server, None, None, None, None, server.get_network_info())
            self.instances[server.uuid].state = server.power_state

    def get_host_ip_addr(self) -> str:
        return "127.0.0.1"

    def get_console_output(self, _: context.RequestContext, instance: objects.Instance) -> bytes:
        log = CONSOLES / f"{instance.uuid}.log"
        return log.read_bytes() if log.exists() else b""
