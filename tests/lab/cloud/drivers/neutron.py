from typing import Any

from neutron_lib.callbacks import events, registry, resources
from neutron_lib.plugins import directory
from neutron_lib.plugins.ml2 import api


class Switch(api.MechanismDriver):
    """Reports what the L2 and L3 agents would, at once."""

    connectivity = "l2"

    def initialize(self) -> None:
        for event in (events.AFTER_CREATE, events.AFTER_UPDATE):
            registry.subscribe(self.report_floating_ip, resources.FLOATING_IP, event)

    def bind_port(self, context: api.PortContext) -> None:
        segment = context.segments_to_bind[0]["id"]
        context.set_binding(segment, "ovs", {"port_filter": True}, status="ACTIVE")

    def report_floating_ip(
        self, resource: str, event: str, trigger: Any, payload: events.DBEventPayload
    ) -> None:
        l3, context = directory.get_plugin("L3_ROUTER_NAT"), payload.context.elevated()
        ip = l3.get_floatingip(context, payload.resource_id)
        status = "ACTIVE" if ip["port_id"] else "DOWN"
        if ip["status"] != status:
            l3.update_floatingip_status(context, ip["id"], status)
