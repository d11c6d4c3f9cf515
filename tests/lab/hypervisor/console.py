"""A terminal whose output Nova serves as the console log."""

import os
import threading
import time
from pathlib import Path


class Console:
    def __init__(self, log: Path) -> None:
        master, self.slave = os.openpty()
        self.device, self.closed = os.ttyname(self.slave), False
        threading.Thread(target=self.copy, args=(master, log), daemon=True).start()

    def copy(self, master: int, log: Path) -> None:
        with open(master, "rb", buffering=0) as source, log.open("ab", buffering=0) as sink:
            while not self.closed:
                try:
                    sink.write(source.read(65536))
                except OSError:  # hung up, until the machine opens it again
                    time.sleep(0.1)

    def close(self) -> None:
        self.closed = True
        os.close(self.slave)
