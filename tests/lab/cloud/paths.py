"""Where the lab's scripts keep things."""

import os
from pathlib import Path

LAB_DIR = Path(os.environ["LAB_DIR"])
ETC = LAB_DIR / "cloud/etc"
DATA = LAB_DIR / "cloud/data"
CONSOLES = DATA / "consoles"
DATABASE_SOCKET = LAB_DIR / "cloud/run/mariadb.sock"
