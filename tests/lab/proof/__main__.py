"""usage: python3 -m proof KOPSTACK [STEP...]

Without `create`, the steps use the cluster that an earlier run left in a kept lab.
"""

import secrets
import shutil
import sys
import time

from cloud.admin import new_member
from proof import access, diagnosis, leaks, lifecycle, outages, settings, workload
from proof.cluster import HOME, Cluster, Failure

STEPS = {
    step.__name__: step
    for step in (
        lifecycle.create,
        workload.ready,
        workload.pods,
        settings.settings,
        access.firewall,
        access.bastion,
        diagnosis.doctor,
        leaks.user_data,
        leaks.disks,
        outages.power_cut,
        outages.control_plane_loss,
        lifecycle.grow,
        lifecycle.delete,
    )
}


def print_pods(cluster: Cluster) -> None:
    listing = ("get", "nodes,pods", "--all-namespaces", "--output=wide", "--request-timeout=10s")
    print(cluster.attempt("kubectl", *listing).stdout)


def main(kopstack: str, *names: str) -> None:
    names = names or tuple(STEPS)
    if unknown := set(names) - STEPS.keys():
        sys.exit(f"no step is called {unknown.pop()}; there are: {' '.join(STEPS)}")
    if "create" in names:
        shutil.rmtree(HOME, ignore_errors=True)
        (HOME / "bin").mkdir(parents=True)
        (HOME / "project").write_text(new_member(f"nodes-{secrets.token_hex(3)}").name)
    # A copy, so that a build beside the run changes nothing.
    shutil.copy(kopstack, HOME / "bin/kopstack")
    cluster = Cluster((HOME / "project").read_text())
    for passed, name in enumerate(names):
        start = time.monotonic()
        try:
            STEPS[name](cluster)
        except Failure as failure:
            print(f"FAILED {name}: {failure}")
            print_pods(cluster)
            sys.exit(f"nodes: {passed} passed, 1 failed")
        print(f"ok {name} ({time.monotonic() - start:.0f} s): {STEPS[name].__doc__}")
    print(f"nodes: {len(names)} passed, 0 failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
