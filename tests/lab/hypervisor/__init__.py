"""Does for the lab's cloud what libvirt, the Neutron agents and the amphorae would."""
