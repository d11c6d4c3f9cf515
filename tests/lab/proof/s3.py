"""A cluster whose state is in S3."""

import json

from cloud.admin import new_s3_key, s3_keys_path
from proof import etcd, leaks, lifecycle, rotation
from proof.cluster import Cluster, eventually, expect


def create_on_s3(cluster: Cluster) -> None:
    """Servers boot from S3, and no credential is made for Swift."""
    cluster.export(new_s3_key(cluster.cloud()) | {"KOPS_STATE_STORE": "s3://kops/team one"})
    lifecycle.create_small(cluster)
    expect(len(rotation.credential_ids(cluster)) == 1, "the add-ons' credential alone")
    secret = cluster.environment["S3_SECRET_ACCESS_KEY"]
    (worker,) = cluster.workers()
    found = cluster.shell(worker, leaks.FIND, secret)
    expect(not found, f"no S3 key on {worker}, but it is in:\n{found}")
    trace = cluster.attempt("kopstack", "-v8", "update", "cluster")
    text = trace.stdout + trace.stderr
    expect("No changes" in text, f"an empty preview, not:\n{trace.stdout}")
    expect(secret not in text and "X-Amz-Signature" not in text, "no secret in the trace")


def change_s3_key(cluster: Cluster) -> None:
    """Control planes keep their key until a rotation, and then back up with the new one."""
    cloud, old = cluster.cloud(), cluster.environment["S3_ACCESS_KEY_ID"]
    cluster.export(new_s3_key(cloud))
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview, f"a second operator's preview to be empty:\n{preview}")
    cluster.kopstack("rotate", "credentials", "--yes")
    cloud.keystone.call("DELETE", f"{s3_keys_path(cloud)}/{old}")
    (plane,) = cluster.control_planes()
    node = json.loads(cluster.kubectl("get", "node", plane, "--output=json"))
    held = node["metadata"]["annotations"][rotation.CREDENTIAL]
    expect(held == cluster.environment["S3_ACCESS_KEY_ID"], f"the new key, not {held}")
    taken = etcd.create_backup(cluster)
    expect(taken in [it["id"] for it in etcd.backups(cluster)], f"{taken} to be listed")
    # Its preview reads every byte of the backup.
    cluster.kopstack("restore", "cluster", f"--backup={taken}")


def revoked_s3_key(cluster: Cluster) -> None:
    """A preview notices that the control planes' key is dead."""
    cloud, old = cluster.cloud(), cluster.environment["S3_ACCESS_KEY_ID"]
    cloud.keystone.call("DELETE", f"{s3_keys_path(cloud)}/{old}")

    def refused() -> None:
        refusal = cluster.attempt("kopstack", "update", "cluster").stderr
        expect("S3_ACCESS_KEY_ID" in refusal, f"the variable to be named in:\n{refusal}")

    eventually(refused)  # RGW remembers a key for five minutes
    cluster.export(new_s3_key(cloud))
    preview = cluster.kopstack("update", "cluster")
    expect("the S3 key is refused" in preview, f"the key to be named in:\n{preview}")
