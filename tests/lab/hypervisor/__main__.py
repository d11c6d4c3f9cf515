"""Watches the cloud as its administrator, and makes this machine match it."""

import logging
import time

from cloud.api import ApiError, Session
from hypervisor import inventory
from hypervisor.balancer import Balancers
from hypervisor.machines import Machines
from hypervisor.network import Networks

PAUSE = 2


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    writes = inventory.WriteCounter()
    networks, machines, balancers = Networks(), Machines(), Balancers()
    seen = None
    while True:
        time.sleep(PAUSE)
        # Listing everything costs the cloud a CPU second, so only look after a change.
        count = writes.read()
        rebooting = machines.any_stopped_itself()
        if count == seen and not rebooting:
            continue
        try:
            cloud = inventory.read(Session("admin"))
            machines.stop(cloud)
            balancers.stop(cloud)
            networks.apply(cloud)
            balancers.start(cloud)
            machines.start(cloud)
        except (ApiError, OSError) as error:
            logging.warning("trying again after: %s", error)
        else:
            seen = None if rebooting else count


if __name__ == "__main__":
    main()
