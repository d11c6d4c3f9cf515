import time
from types import SimpleNamespace
from typing import Any

from octavia.common import clients, data_models
from octavia.compute.drivers.noop_driver import driver


def neutron() -> Any:
    return clients.NeutronAuth.get_neutron_client().network


class AmphoraHost(driver.NoopComputeDriver):
    """Boots nothing, but plugs real Neutron ports as Nova would.

    That is enough for Octavia's production network driver to work unchanged.
    """

    def build(self, *args: Any, **kwargs: Any) -> str:
        time.sleep(2)  # so that a client always gets to see PENDING_CREATE
        return super().build(*args, **kwargs)

    def get_amphora(self, *args: Any, **kwargs: Any) -> tuple[data_models.Amphora, Any]:
        amphora, fault = super().get_amphora(*args, **kwargs)
        amphora.lb_network_ip = "127.0.0.1"
        return amphora, fault

    def attach_network_or_port(
        self,
        compute_id: str,
        network_id: str | None = None,
        ip_address: str | None = None,
        port_id: str | None = None,
    ) -> SimpleNamespace:
        owner = {"device_id": compute_id, "device_owner": "compute:amphora"}
        if port_id:
            port = neutron().update_port(port_id, **owner)
        else:
            port = neutron().create_port(network_id=network_id, **owner)
        return SimpleNamespace(port_id=port.id, net_id=port.network_id, fixed_ips=port.fixed_ips)

    def detach_port(self, compute_id: str, port_id: str) -> None:
        port = neutron().update_port(port_id, device_id="", device_owner="")
        if not port.name:  # made above, not by Octavia
            neutron().delete_port(port_id)

    def delete(self, compute_id: str) -> None:
        for port in neutron().ports(device_id=compute_id):
            self.detach_port(compute_id, port.id)
