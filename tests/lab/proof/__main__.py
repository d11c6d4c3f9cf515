"""usage: python3 -m proof KOPSTACK SUITE|STEP...

Until a step that creates one, the steps use the cluster that an earlier run left in a kept lab.
"""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable

from cloud.admin import new_member
from proof import (
    access,
    autoscaling,
    controllers,
    daily,
    day2,
    defaults,
    diagnosis,
    encryption,
    etcd,
    healing,
    hibernation,
    leaks,
    lifecycle,
    logins,
    outages,
    ovn,
    production,
    released,
    rotation,
    s3,
    settings,
    speed,
    team,
    workload,
)
from proof.cluster import HOME, Cluster, Failure

Step = Callable[[Cluster], None]

# What anyone does first with a new cluster.
FIRST_USE: list[Step] = [
    defaults.own_kernel,
    defaults.pod_network,
    controllers.claim,
    controllers.service,
    controllers.roll_worker,
]
# What does not depend on the pod network, and so is shared out among them.
OF_ADDONS: list[Step] = [controllers.snapshot, controllers.problem_detector]
OF_NODES: list[Step] = [
    production.limits,
    production.host_settings,
    defaults.reboot,
    production.hung_api_server,
]

SUITES: dict[str, list[Step]] = {
    "nodes": [
        lifecycle.create,
        workload.ready,
        workload.pods,
        settings.settings,
        access.firewall,
        access.bastion,
        daily.one_server,
        access.auth_plugin,
        team.limited_logins,
        diagnosis.doctor,
        leaks.user_data,
        leaks.disks,
        etcd.backup_by_form,
        outages.power_cut,
        outages.control_plane_loss,
        lifecycle.grow,
        day2.scale_down,
        day2.replace_control_plane,
        lifecycle.delete,
    ],
    "flannel": [defaults.create_flannel, *FIRST_USE, *OF_NODES, controllers.delete_volumes],
    "calico": [defaults.create_calico, *FIRST_USE, *OF_ADDONS, controllers.delete_volumes],
    "cilium": [
        defaults.create_cilium,
        *FIRST_USE,
        *OF_ADDONS,
        *OF_NODES,
        controllers.delete_volumes,
    ],
    "stand_ins": [
        defaults.create_stand_ins,
        defaults.own_kernel,
        defaults.reboot,
        lifecycle.delete,
    ],
    "released": [
        released.create_released,
        released.take_over,
        released.roll_released,
        lifecycle.delete,
    ],
    "etcd_versions": [
        lifecycle.create_small,
        etcd.etcd_upgrade,
        etcd.grow_etcd_volume,
        etcd.restore,
        lifecycle.delete,
    ],
    "speed": [speed.create_timed, speed.roll_timed, lifecycle.delete, speed.targets],
    "s3": [s3.create_on_s3, s3.change_s3_key, s3.revoked_s3_key, lifecycle.delete],
    "ovn": [
        ovn.create_on_ovn,
        ovn.edit_on_ovn,
        ovn.roll_on_ovn,
        ovn.lose_ovn_balancer,
        ovn.delete_on_ovn,
    ],
    "logins": [logins.create_with_totp, lifecycle.delete, logins.create_with_sso],
    "daily": [
        daily.create_direct,
        daily.status,
        daily.one_server,
        daily.add_balancer,
        daily.status,
        daily.roll_together,
        lifecycle.delete,
    ],
    "team": [
        team.create_shared,
        team.team_keys,
        team.limited_logins,
        team.single_sign_on,
        lifecycle.delete,
    ],
    "encryption": [
        encryption.create_unencrypted,
        encryption.narrow_credential,
        encryption.encrypt,
        encryption.open_by_hand,
        encryption.reader_preview,
        encryption.move,
        encryption.retire_secrets_key,
        encryption.restore_sealed,
        encryption.restore_from_elsewhere,
        lifecycle.delete,
    ],
    "elastic": [
        autoscaling.create_elastic,
        autoscaling.switch_on,
        autoscaling.scale_from_zero,
        healing.deleted_server,
        healing.dead_kubelet,
        healing.cut_off_zone,
        autoscaling.scale_in,
        autoscaling.roll_while_growing,
        autoscaling.kill_leader,
        hibernation.hibernate,
        healing.broken_worker,
        autoscaling.delete_while_growing,
    ],
    "day2": [
        lifecycle.create,
        etcd.backup,
        rotation.rotate_credentials,
        etcd.lost_volume,
        etcd.restore,
        day2.upgrade,
        lifecycle.grow,
        day2.scale_down,
        day2.repair,
        rotation.rotate_keys,
        day2.delete_parts,
        lifecycle.delete,
        lifecycle.create_small,
        etcd.grow_control_plane,
        lifecycle.delete,
    ],
}
# For CI's time limit, a little of `elastic` takes the place of the slowest steps.
SLOWEST = (outages.power_cut, outages.control_plane_loss, day2.replace_control_plane)
SUITES["ci"] = [
    *(step for step in SUITES["nodes"][:-1] if step not in SLOWEST),
    autoscaling.switch_on,
    autoscaling.scale_briefly,
    lifecycle.delete,
]
if os.environ.get("LAB_RELEASED"):
    SUITES["day2"] += SUITES["encryption"]
SUITES["guests"] = (
    SUITES["flannel"] + SUITES["calico"] if "LAB_UPSTREAM" in os.environ else SUITES["stand_ins"]
)
STEPS = {step.__name__: step for suite in SUITES.values() for step in suite}


def print_pods(cluster: Cluster) -> None:
    listing = ("get", "nodes,pods", "--all-namespaces", "--output=wide", "--request-timeout=10s")
    print(cluster.attempt("kubectl", *listing).stdout)


def new_home() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    (HOME / "bin").mkdir(parents=True)
    (HOME / "project").write_text(new_member(f"nodes-{secrets.token_hex(3)}").name)


def main(kopstack: str, *names: str) -> None:
    if unknown := set(names) - STEPS.keys() - SUITES.keys():
        sys.exit(f"no step is called {unknown.pop()}; there are: {' '.join(STEPS)}")
    steps = [step for name in names for step in SUITES.get(name) or [STEPS[name]]]
    for passed, step in enumerate(steps):
        name, start = step.__name__, time.monotonic()
        if name.startswith("create"):
            new_home()
        if name.startswith("create") or not passed:
            # A copy, so that a build beside the run changes nothing.
            shutil.copy(kopstack, HOME / "bin/kopstack")
        cluster = Cluster((HOME / "project").read_text())
        try:
            step(cluster)
        except Failure as failure:
            print(f"FAILED {name}: {failure}")
            print_pods(cluster)
            sys.exit(f"{passed} steps passed, 1 failed")
        print(f"ok {name} ({time.monotonic() - start:.0f} s): {step.__doc__}", flush=True)
    print(f"{len(steps)} steps passed, 0 failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
