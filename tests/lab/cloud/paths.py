"""Where the lab's scripts keep things."""

import os
from pathlib import Path

LAB_DIR = Path(os.environ["LAB_DIR"])
ETC = LAB_DIR / "cloud/etc"
DATA = LAB_DIR / "cloud/data"
CONSOLES = DATA / "consoles"
# Nova and Cinder share these with the hypervisor, and they exist only while it runs.
REBOOTS = LAB_DIR / "nodes/run/reboots"
VOLUMES = LAB_DIR / "nodes/run/volumes"
CA_FILE = ETC / "ca.pem"
VARIANTS_FILE = LAB_DIR / "cloud/run/variants"
DATABASE_SOCKET = LAB_DIR / "cloud/run/mariadb.sock"
