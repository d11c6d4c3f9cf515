"""A cluster of an earlier release gets a narrow credential, a state key and a new key for Secrets.

Each roll of the control planes takes minutes, so it also carries one stage of that rotation.
"""

import base64
import gzip
import json
import os
import subprocess
from urllib.parse import quote

from cloud.admin import add_reader
from cloud.api import AUTH_URL, Api, Json, http
from proof import day2, etcd, leaks, lifecycle, released, watchers
from proof.cluster import HOME, Cluster, Failure, expect

# Left by `encrypt` for later steps: a Secret, and the first sealed backup, which holds it.
FIRST = HOME / "first-backup.json"


def new_identity(cluster: Cluster, name: str) -> str:
    """Returns the public key."""
    (HOME / name).unlink(missing_ok=True)
    cluster.run("age-keygen", "-o", HOME / name)
    return cluster.run("age-keygen", "-y", HOME / name).strip()


def folder(cluster: Cluster) -> str:
    return f"/{cluster.environment['KOPS_STATE_STORE'].removeprefix('swift://')}/{cluster.name}"


def as_bytes(body: Json | bytes) -> bytes:
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def stored(cluster: Cluster) -> dict[str, bytes]:
    """Every object in the project's Swift, by path."""
    swift, objects = cluster.cloud().swift, {}
    for container in swift.call("GET", ""):
        for item in swift.call("GET", f"/{container['name']}") or []:
            path = f"/{container['name']}/{item['name']}"
            objects[path] = as_bytes(swift.raw("GET", quote(path)).body)
    return objects


def roll_control_planes(cluster: Cluster) -> None:
    planes, workers = set(cluster.control_planes()), cluster.workers()
    day2.follow(cluster, "reconcile", "cluster", "--yes", *day2.BRISK)
    cluster.validate()
    day2.expect_quiet(cluster)
    expect(planes.isdisjoint(cluster.control_planes()), "only new control planes")
    expect(cluster.workers() == workers, "the same workers")


def expect_secret(cluster: Cluster, name: str) -> None:
    value = cluster.kubectl("get", "secret", name, "--output=jsonpath={.data.a}")
    expect(base64.b64decode(value).decode() == name, f"the Secret {name}")


def expect_release_to_refuse(cluster: Cluster, state: str) -> None:
    def documents() -> dict[str, bytes]:
        return {path: body for path, body in stored(cluster).items() if "/backups/" not in path}

    before = documents()
    for verb in "update", "delete":
        command = (os.environ["LAB_RELEASED"], verb, "cluster", f"--state={state}", "--yes")
        refusal = cluster.attempt(*command)
        expect(refusal.returncode and "upgrade" in refusal.stderr, f"a refusal, not {refusal}")
    expect(documents() == before, "the release to have changed nothing")


def create_unencrypted(cluster: Cluster) -> None:
    """The release builds three control planes and two workers."""
    with released.in_place():
        lifecycle.build(cluster, without=["bastions"])


def swift_of_control_planes(cluster: Cluster) -> Api:
    swift = cluster.cloud().swift
    published = json.loads(as_bytes(swift.call("GET", f"{folder(cluster)}/blobs/published.json")))
    proof = published["content"]["store_credential"]
    identity = {"methods": ["application_credential"], "application_credential": proof}
    login = http("POST", f"{AUTH_URL}/auth/tokens", {"auth": {"identity": identity}})
    return Api(swift.url, X_Auth_Token=login.headers["X-Subject-Token"])


def narrow_credential(cluster: Cluster) -> None:
    """The preview asks for a rotation, after which the control planes are refused the keys."""
    keys = f"{folder(cluster)}/documents/keys.json"
    expect(swift_of_control_planes(cluster).raw("GET", keys).status == 200, "a wide credential")
    warning = cluster.attempt("kopstack", "update", "cluster").stderr
    expect("rotate credentials" in warning, f"the cure in:\n{warning}")
    cluster.kopstack("update", "cluster", "--yes")
    cluster.kopstack("rotate", "credentials", "--yes")
    expect(swift_of_control_planes(cluster).raw("GET", keys).status == 401, "a narrow credential")
    etcd.create_backup(cluster)


def encrypt(cluster: Cluster) -> None:
    """Under load the state is sealed. The store then shows no secret, and the release refuses."""
    recipient = new_identity(cluster, "owner.key")
    cluster.export({"KOPSTACK_STATE_KEY_FILE": str(HOME / "owner.key")})
    secret, config_map = etcd.write(cluster, "Secret"), etcd.write(cluster, "ConfigMap")
    with watchers.traffic(cluster):
        cluster.kopstack("encrypt", "cluster", f"--recipient={recipient}", "--yes")
        cluster.kopstack("create", "keypair", "etcd-secrets")
        roll_control_planes(cluster)
    cluster.kopstack("rotate", "credentials", "--yes")
    taken = etcd.create_backup(cluster)
    FIRST.write_text(json.dumps({"backup": taken, "secret": secret, "configMap": config_map}))

    markers = ["PRIVATE KEY", "audit-policy", leaks.cloud_credential(cluster), config_map]
    for path, body in stored(cluster).items():
        # Backups from before stay as they were until they are pruned.
        is_earlier = path.endswith(".db.gz") and path.split("/")[-2] < taken
        if path.endswith(".db.gz") and not is_earlier:
            expect(body.startswith(b'{"kind":"snapshot"'), f"{path} to be sealed")
        shown = [it for it in markers if it.encode() in body and "/blobs/nodeup-" not in path]
        expect(not shown, f"no secret in {path}")
    expect_release_to_refuse(cluster, cluster.environment["KOPS_STATE_STORE"])


def open_by_hand(cluster: Cluster) -> None:
    """Debian's age and `toolbox unseal` open the keys and a backup, with no store and no login."""
    first, objects = json.loads(FIRST.read_text()), stored(cluster)
    recipient = cluster.run("age-keygen", "-y", HOME / "owner.key").strip()
    wrapped = json.loads(objects[f"{folder(cluster)}/keyring.json"])["recipients"][recipient]
    key = cluster.run("age", "--decrypt", "--identity", HOME / "owner.key", stdin=wrapped)

    def unseal(ending: str) -> bytes:
        (body,) = (body for path, body in objects.items() if path.endswith(ending))
        (HOME / "sealed").write_bytes(body)
        command = (HOME / "bin/kopstack", "toolbox", "unseal", HOME / "sealed", "--key=-")
        opened = subprocess.run(command, input=key.encode(), env={}, capture_output=True)
        if opened.returncode:
            raise Failure(f"{ending} did not open: {opened.stderr.decode()}")
        return opened.stdout

    expect(b"PRIVATE KEY" in unseal("/documents/keys.json"), "the cluster's keys")
    database = gzip.decompress(unseal(f"/{first['backup']}/main.db.gz"))
    expect(first["configMap"].encode() in database, "etcd's data")


def reader_preview(cluster: Cluster) -> None:
    """A project reader with a key for previews saves a plan that holds for the operator."""
    cluster.kopstack("create", "recipient", "--preview-only", new_identity(cluster, "job.key"))
    variables = add_reader(cluster.cloud()) | {"KOPSTACK_STATE_KEY_FILE": str(HOME / "job.key")}
    job = ("env", *(f"{name}={value}" for name, value in variables.items()), "kopstack")
    quiet = cluster.run(*job, "update", "cluster")
    expect("No changes" in quiet and "outdated" not in quiet, f"an empty preview, not:\n{quiet}")
    cluster.run(*job, "doctor", "--cloudonly")

    manifests = cluster.run(*job, "get", "all", "--output=yaml")
    edited, plan = HOME / "edited.yaml", HOME / "plan"
    head, _, group = manifests.replace("m1.medium", "m1.large").partition("name: nodes-b")
    edited.write_text(f"{head}name: nodes-b{group.replace('Size: 1', 'Size: 2')}")
    theirs = cluster.run(*job, "update", "cluster", "-f", edited, f"--save-plan={plan}")
    expect("outdated" in theirs and "+ create" in theirs, f"a new and old servers in:\n{theirs}")
    cluster.kopstack("update", "cluster", "-f", edited, f"--plan={plan}")

    for command in ("export", "kubeconfig", "--admin"), ("update", "cluster", "--yes"):
        refusal = cluster.attempt(*job, *command)
        expect("only for previews" in refusal.stderr, f"a refusal, not {refusal}")
    # With the owner's key, it is Swift that refuses.
    owner = f"KOPSTACK_STATE_KEY_FILE={HOME / 'owner.key'}"
    refusal = cluster.attempt(*job[:-1], owner, "kopstack", "update", "cluster", "--yes")
    expect("403" in refusal.stderr, f"a reader who cannot write, not {refusal}")


def move(cluster: Cluster) -> None:
    """Under load the state goes to another container. The old one keeps only a note."""
    old, new = cluster.environment["KOPS_STATE_STORE"], "swift://moved/team"
    command = ("move", "cluster", f"--state={old}", f"--to={new}", "--yes")
    with watchers.traffic(cluster):
        cluster.kopstack("promote", "keypair", "etcd-secrets")
        cluster.kopstack(*command)
        refusal = cluster.attempt("kopstack", "update", "cluster", "--yes").stderr
        expect(f"has moved to {new}" in refusal, f"the new store's name in:\n{refusal}")
        cluster.export({"KOPS_STATE_STORE": new})
        roll_control_planes(cluster)
        cluster.kopstack(*command)
        cluster.kopstack("rotate", "credentials", "--yes")
    left = [path for path in stored(cluster) if path.startswith("/kops/")]
    expect(left == [f"/kops/{cluster.name}/manifests.json"], f"only a note, not {left}")
    expect_release_to_refuse(cluster, old)
    taken = {etcd.create_backup(cluster), json.loads(FIRST.read_text())["backup"]}
    expect(taken <= {it["id"] for it in etcd.backups(cluster)}, f"the backups {taken}")


def retire_secrets_key(cluster: Cluster) -> None:
    """Under load the first key for Secrets goes, and a Secret that it encrypted is still read."""
    with watchers.traffic(cluster):
        cluster.kopstack("distrust", "keypair", "etcd-secrets")
        roll_control_planes(cluster)
    names = f"cat {etcd.KEYS}/encryption* | grep -o 'kopstack[-0-9]*'"
    for plane in cluster.control_planes():
        held = cluster.shell(plane, names).split()
        expect(held == ["kopstack-2"], f"only the new key on {plane}, not {held}")
    expect_secret(cluster, json.loads(FIRST.read_text())["secret"])
    cluster.get("secrets", "--all-namespaces")


def restore_sealed(cluster: Cluster) -> None:
    """A sealed backup from before the move and the rotation brings back its Secret."""
    first = json.loads(FIRST.read_text())
    cluster.kubectl("delete", "secret", first["secret"])
    cluster.kopstack("restore", "cluster", f"--backup={first['backup']}", "--yes")
    etcd.settle(cluster)
    expect_secret(cluster, first["secret"])


def restore_from_elsewhere(cluster: Cluster) -> None:
    """With the state and all servers and volumes gone, the backup store brings it all back."""
    place = "swift://safe"
    cluster.kopstack("edit", "cluster", f"--set=spec.etcdClusters[0].backups.backupStore={place}")
    cluster.kopstack("update", "cluster", "--yes")
    secret, taken = etcd.write(cluster, "Secret"), etcd.create_backup(cluster)
    etcd.destroy(cluster, list(cluster.servers().values()), etcd.etcd_volumes(cluster))
    swift = cluster.cloud().swift
    for path in stored(cluster):
        if not path.startswith("/safe/"):
            swift.raw("DELETE", quote(path))
    for container in "/kops", "/moved":
        swift.raw("DELETE", container)

    cluster.kopstack("restore", "cluster", f"--backup={taken}", f"--from={place}", "--yes")
    etcd.settle(cluster)
    expect_secret(cluster, secret)
    etcd.create_backup(cluster)
