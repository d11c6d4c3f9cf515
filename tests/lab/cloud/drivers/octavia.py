"""Zed's worker never gives a balancer the listeners that it was created with in one call.

That is how the cloud controller creates its balancers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from octavia.common import constants
from octavia.controller.worker.v2.controller_worker import ControllerWorker
from octavia.controller.worker.v2.flows.load_balancer_flows import LoadBalancerFlows
from octavia.controller.worker.v2.tasks.amphora_driver_tasks import AmphoraePostNetworkPlug
from octavia.controller.worker.v2.tasks.network_tasks import GetAmphoraeNetworkConfigs

packaged_run_flow = ControllerWorker.run_flow
packaged_listener_tasks = LoadBalancerFlows._create_listeners_flow


def run_flow(self: Any, make_flow: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    """Without a job board, the packaged one drops this argument."""
    if "listeners" in kwargs:
        make_flow = partial(make_flow, listeners=kwargs.pop("listeners"))
    packaged_run_flow(self, make_flow, *args, **kwargs)


def listener_tasks(self: Any) -> list[Any]:
    """One of the packaged tasks needs what no other provides."""
    tasks = packaged_listener_tasks(self)
    place = [type(task) for task in tasks].index(AmphoraePostNetworkPlug)
    missing = GetAmphoraeNetworkConfigs(provides=constants.AMPHORAE_NETWORK_CONFIG)
    return [*tasks[:place], missing, *tasks[place:]]


def mend_worker() -> None:
    ControllerWorker.run_flow = run_flow
    LoadBalancerFlows._create_listeners_flow = listener_tasks
