"""usage: python3 -m bench KOPSTACK PART...

The part `cloud` builds a cluster in the project that OS_* names, which should be empty.
The part `build` takes a folder to build in, in place of KOPSTACK.
"""

import os
import sys
from pathlib import Path

from bench import build, cloud, program, simulated, workers
from bench.report import Report

PARTS = {
    part.__name__: part
    for part in (
        build.build,
        program.binary,
        cloud.cloud,
        simulated.path,
        simulated.scale,
        simulated.roll,
        simulated.sealed,
        workers.autoscaling,
    )
}


def main(kopstack: str, *names: str) -> None:
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"no part is called {unknown.pop()}; there are: {' '.join(PARTS)}")
    report = Report()
    for name in names:
        print(f"\n{name}: {PARTS[name].__doc__} ({os.cpu_count()} cores)", flush=True)
        PARTS[name](Path(kopstack).resolve(), report)
    if report.missed:
        sys.exit(f"\nbench: missed {'; '.join(report.missed)}")
    print("\nbench: every target is met")


if __name__ == "__main__":
    main(*sys.argv[1:])
