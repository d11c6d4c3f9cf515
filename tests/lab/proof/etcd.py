"""etcd's backups, its versions and volumes, and members that are added, lost and restored."""

import base64
import hashlib
import itertools
import json
import re
import secrets
from string import Template

from cloud.api import Json
from hypervisor import volumes as disks
from hypervisor.host import NODES, SCRIPTS, run
from proof.cluster import HERE, Cluster, eventually, expect
from proof.day2 import BRISK, follow

CLIENT_PORTS = {"main": 2379, "events": 2381}
KEYS = "/etc/kubernetes/kube-apiserver"
INTERVAL = "spec.etcdClusters[0].manager.backupInterval"
VERSION = "spec.etcdClusters[*].version"
TAGS = NODES / "registry/docker/registry/v2/repositories/etcd/_manifests/tags"
STEPPING_STONE = (3, 5, 26)
QUOTA = "etcd_server_quota_backend_bytes"


def members(cluster: Cluster, server: str, etcd: str) -> list[Json]:
    """As a quorum has them, asked on that server."""
    curl = f"curl -fsS -m 20 --noproxy '*' --cacert {KEYS}/etcd-ca.crt --cert {KEYS}/etcd.pem -d @-"
    url = f"https://127.0.0.1:{CLIENT_PORTS[etcd]}/v3/cluster/member/list"
    return json.loads(cluster.shell(server, f"{curl} {url}", '{"linearizable": true}'))["members"]


def plane_servers(cluster: Cluster) -> dict[str, Json]:
    return {k: v for k, v in sorted(cluster.servers().items()) if k.startswith("control-plane")}


def all_vote(cluster: Cluster) -> None:
    spec = json.loads(cluster.kopstack("get", "all", "--output=json"))[0]["spec"]
    wanted = sorted(member["name"] for member in spec["etcdClusters"][0]["etcdMembers"])
    for server in plane_servers(cluster):
        for etcd in CLIENT_PORTS:
            seen = members(cluster, server, etcd)
            voters = sorted(it.get("name", "") for it in seen if not it.get("isLearner"))
            expect(voters == wanted and len(seen) == len(wanted), f"voters {wanted}, not {seen}")


def backups(cluster: Cluster) -> list[Json]:
    return json.loads(cluster.kopstack("get", "backups", "--output=json"))


def create_backup(cluster: Cluster) -> str:
    return cluster.kopstack("create", "backup").split()[-1]


def write(cluster: Cluster, kind: str) -> str:
    """Makes an object that holds its own name."""
    name, field = f"etcd-{secrets.token_hex(4)}", "stringData" if kind == "Secret" else "data"
    cluster.apply(
        f"apiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}}}\n{field}: {{a: {name}}}"
    )
    return name


def revision(cluster: Cluster) -> int:
    listing = eventually(lambda: cluster.kubectl("get", "--raw=/api/v1/namespaces"))
    return int(json.loads(listing)["metadata"]["resourceVersion"])


def destroy(cluster: Cluster, servers: list[Json], volumes: list[str]) -> None:
    cloud = cluster.cloud()
    for server in servers:
        cloud.nova.call("DELETE", f"/servers/{server['id']}")
    for volume in volumes:
        eventually(lambda volume=volume: cloud.cinder.call("DELETE", f"/volumes/{volume}"))

    def are_gone() -> None:
        left = {it["id"] for it in [*cloud.cinder.list("/volumes"), *cloud.servers()]}
        expect(left.isdisjoint([*volumes, *(it["id"] for it in servers)]), "them to be gone")
        running = cluster.run(SCRIPTS / "lab", "list")
        expect(not any(it["name"] in running for it in servers), "their machines to be off")

    eventually(are_gone)


def etcd_volumes(cluster: Cluster, prefix: str = "") -> list[str]:
    volumes = cluster.cloud().cinder.list("/volumes")
    ours = [it for it in volumes if ".etcd-" in (it["name"] or "")]
    return [it["id"] for it in ours if it["name"].startswith(prefix)]


def settle(cluster: Cluster) -> None:
    eventually(lambda: all_vote(cluster))
    stale = "the cloud controller to remove the Nodes of servers that are gone"
    eventually(lambda: expect(cluster.nodes().keys() <= cluster.servers().keys(), stale))
    cluster.validate()
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview, f"an empty preview, not:\n{preview}")


def backup_by_form(cluster: Cluster) -> None:
    """A control plane whose credential may not PUT writes a whole backup."""
    swift, folder = cluster.cloud().swift, f"/kops/{cluster.name}"
    form = swift.call("GET", f"{folder}/blobs/published.json")["content"]["upload_form"]
    backup = f"/{form['folder']}{create_backup(cluster)}"
    summary = swift.call("GET", f"{backup}/backup.json")["content"]["etcd"]["main"]
    stored = hashlib.sha256(swift.call("GET", f"{backup}/main.db.gz")).hexdigest()
    expect(stored == summary["sha256"], "the snapshot as it was sent")


def backup(cluster: Cluster) -> None:
    """Backups are taken on request, and on a schedule that changes without a roll."""
    manual = create_backup(cluster)
    eventually(lambda: expect(manual in [it["id"] for it in backups(cluster)], f"{manual} listed"))
    earlier = {it["id"]: it for it in backups(cluster)}
    taken = earlier[manual]
    expect(taken["etcdClusters"] == ["events", "main"], f"both etcd clusters in {taken}")
    expect(taken["nodes"] == sorted(cluster.nodes()), f"every Node in {taken}")

    cluster.kopstack("edit", "cluster", f"--set={INTERVAL}=20s")
    plan = cluster.kopstack("update", "cluster", "--yes")
    expect("outdated" not in plan, f"no outdated server in:\n{plan}")

    def scheduled() -> None:
        new = [it for it in backups(cluster) if it["id"] not in earlier and not it["manual"]]
        expect(len(new) >= 2, "two scheduled backups")

    eventually(scheduled)
    cluster.kopstack("edit", "cluster", f"--unset={INTERVAL}")
    cluster.kopstack("update", "cluster", "--yes")


def lost_volume(cluster: Cluster) -> None:
    """An update replaces a lost volume, and its member rejoins with all the data."""
    name, server = next(iter(plane_servers(cluster).items()))
    marker = write(cluster, "ConfigMap")
    destroy(cluster, [server], etcd_volumes(cluster, "a.etcd-main."))
    cluster.kopstack("update", "cluster", "--yes")
    settle(cluster)
    successor = next(iter(plane_servers(cluster)))
    expect(
        successor != name and cluster.etcd_holds(successor, marker), "the data on the new volume"
    )


def restore(cluster: Cluster) -> None:
    """With every control plane and etcd volume gone, a restore brings back what the backup has."""
    config_map, secret = write(cluster, "ConfigMap"), write(cluster, "Secret")
    taken, workers = create_backup(cluster), cluster.workers()
    later, last_revision = write(cluster, "ConfigMap"), revision(cluster)
    destroy(cluster, list(plane_servers(cluster).values()), etcd_volumes(cluster))
    refusal = cluster.attempt("kopstack", "update", "cluster", "--yes")
    expect(refusal.returncode and "restore" in refusal.stderr, f"a refusal, not {refusal}")

    cluster.kopstack("restore", "cluster", f"--backup={taken}", "--yes")
    settle(cluster)
    found = {it["metadata"]["name"]: it.get("data") for it in cluster.get("configmaps,secrets")}
    expect(found.get(config_map) == {"a": config_map}, "the earlier ConfigMap")
    expect(found.get(secret) == {"a": base64.b64encode(secret.encode()).decode()}, "the Secret")
    expect(later not in found, "no ConfigMap from after the backup")
    expect(revision(cluster) > last_revision, "a revision beyond any that a client has seen")
    expect(cluster.workers() == workers, "the same workers")
    create_backup(cluster)


def grow_control_plane(cluster: Cluster) -> None:
    """One control plane grows to three, and stays as it is meanwhile."""
    (first,) = plane_servers(cluster)
    marker = write(cluster, "ConfigMap")
    manifests = Template((HERE / "cluster.yaml").read_text()).safe_substitute(CLUSTER=cluster.name)
    spec = json.loads(cluster.kopstack("get", "cluster", cluster.name, "--output=json"))
    groups = []
    for name in "b", "d":
        groups += [it for it in manifests.split("---\n") if f"{{name: control-plane-{name}," in it]
        for etcd in spec["spec"]["etcdClusters"]:
            etcd["etcdMembers"].append({"name": name, "instanceGroup": f"control-plane-{name}"})
    changed = "---\n".join([json.dumps(spec) + "\n", *groups])
    cluster.run("kopstack", "replace", "--force", "--filename=-", stdin=changed)
    cluster.kopstack("update", "cluster", "--yes")
    settle(cluster)
    servers = list(plane_servers(cluster))
    expect(len(servers) == 3 and first in servers, f"two more beside {first}, not {servers}")
    expect(all(cluster.etcd_holds(name, marker) for name in servers), "the data on every member")


def metrics(cluster: Cluster, server: str, etcd: str) -> str:
    url = f"http://127.0.0.1:{CLIENT_PORTS[etcd] + 100}/metrics"
    return cluster.shell(server, f"curl -fsS -m 20 --noproxy '*' {url}")


def gauge(cluster: Cluster, server: str, etcd: str, name: str) -> float:
    found = re.findall(rf"^{name} (\S+)$", metrics(cluster, server, etcd), re.MULTILINE)
    expect(found, f"{name} among the metrics of etcd {etcd} on {server}")
    return float(found[0])


def versions(cluster: Cluster, kind: str) -> set[str]:
    """Of all members: `server` for their programs, `cluster` for what they have agreed on."""
    pattern = rf'^etcd_{kind}_version{{{kind}_version="(.*)"}} 1$'
    places = itertools.product(plane_servers(cluster), CLIENT_PORTS)
    texts = [metrics(cluster, server, etcd) for server, etcd in places]
    return {it for text in texts for it in re.findall(pattern, text, re.MULTILINE)}


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def newest_image(minor: str) -> str:
    tags = [path.name.removeprefix("v") for path in TAGS.glob(f"v{minor}.*")]
    expect(tags, f"an image of etcd {minor} in the lab's registry")
    return max(tags, key=numbers)


def expect_refusal(cluster: Cluster, version: str, words: str) -> None:
    cluster.kopstack("edit", "cluster", f"--set={VERSION}={version}")
    refusal = cluster.attempt("kopstack", "reconcile", "cluster", "--yes", *BRISK)
    expect(refusal.returncode and words in refusal.stderr, f"a refusal, not {refusal}")


def move_to(cluster: Cluster, version: str) -> None:
    cluster.kopstack("edit", "cluster", f"--set={VERSION}={version}")
    follow(cluster, "reconcile", "cluster", "--yes", *BRISK)
    eventually(lambda: expect(versions(cluster, "server") == {version}, f"only etcd {version}"))


def expect_kept(cluster: Cluster, marker: str) -> None:
    query = ("get", "configmap", marker, "--output=jsonpath={.data.a}")
    expect(eventually(lambda: cluster.kubectl(*query)) == marker, "the earlier ConfigMap")


def etcd_upgrade(cluster: Cluster) -> None:
    """`reconcile` takes etcd from 3.5 to 3.6 with its data, and refuses the way back."""
    (first,) = eventually(lambda: versions(cluster, "server"))
    expect(first.startswith("3.5."), f"a cluster with etcd 3.5, not {first}")
    last, marker, workers = newest_image("3.6"), write(cluster, "ConfigMap"), cluster.workers()
    if numbers(first) < STEPPING_STONE:
        expect_refusal(cluster, last, "must first run")
        move_to(cluster, newest_image("3.5"))
    move_to(cluster, last)
    eventually(lambda: expect(versions(cluster, "cluster") == {"3.6"}, "all to agree on 3.6"))
    expect_kept(cluster, marker)
    expect(cluster.workers() == workers, "the same workers")
    expect_refusal(cluster, first, "cannot be downgraded")
    cluster.kopstack("edit", "cluster", f"--set={VERSION}={last}")
    cluster.kopstack("update", "cluster", "--yes")
    cluster.validate()
    create_backup(cluster)


def show_new_size(cluster: Cluster, server: Json, volume: str, gib: int) -> bool:
    """Does what the lab's hypervisor cannot, and says whether that took a reboot."""
    if loops := disks.loop_devices(disks.image(volume)):
        # A container's disks are smaller than Cinder says.
        run("truncate", "--size=+1G", disks.image(volume))
        run("losetup", "--set-capacity", *loops)
        return False
    name, size = server["name"], f"blockdev --getsize64 /dev/disk/by-id/*{volume[:20]}"
    # User Mode Linux learns a disk's size only when it boots.
    needs_reboot = "User Mode Linux" in cluster.shell(name, "cat /proc/cpuinfo")
    if needs_reboot:
        action = {"reboot": {"type": "SOFT"}}
        cluster.cloud().nova.call("POST", f"/servers/{server['id']}/action", action)
    eventually(lambda: expect(int(cluster.shell(name, size)) == gib << 30, f"{gib} GiB on {name}"))
    if needs_reboot:
        eventually(lambda: members(cluster, name, "main"))
    return needs_reboot


def grow_etcd_volume(cluster: Cluster) -> None:
    """A larger volumeSize reaches volume, file system and quota, and replaces no server."""
    servers, marker = plane_servers(cluster), write(cluster, "ConfigMap")
    cinder = cluster.cloud().cinder

    def main_volumes() -> list[Json]:
        return [it for it in cinder.list("/volumes/detail") if ".etcd-main." in (it["name"] or "")]

    def room(server: str) -> tuple[int, float]:
        blocks = cluster.shell(server, "stat --file-system --format=%b /var/lib/etcd/main")
        return int(blocks), gauge(cluster, server, "main", QUOTA)

    def expect_more_room(server: str) -> None:
        now = room(server)
        has_grown = all(new > old for new, old in zip(now, before[server], strict=True))
        expect(has_grown, f"more blocks and quota on {server} than {before[server]}, not {now}")

    before = {name: room(name) for name in servers}
    size = max(it["size"] for it in main_volumes()) + 2
    field = "spec.etcdClusters[0].etcdMembers[*].volumeSize"
    cluster.kopstack("edit", "cluster", f"--set={field}={size}")
    plan = cluster.kopstack("update", "cluster", "--yes")
    expect("outdated" not in plan, f"no outdated server in:\n{plan}")
    by_id, rebooted = {it["id"]: it for it in servers.values()}, False
    for volume in main_volumes():
        expect((volume["size"], volume["status"]) == (size, "in-use"), f"{size} GiB in {volume}")
        server = by_id[volume["attachments"][0]["server_id"]]
        rebooted |= show_new_size(cluster, server, volume["id"], size)
    for name in servers:
        eventually(lambda name=name: expect_more_room(name))

    starts = sorted(gauge(cluster, it, "main", "process_start_time_seconds") for it in servers)
    # A control plane waits 30 s for its turn, so a slow machine only widens the gaps.
    gaps = [later - earlier for earlier, later in itertools.pairwise(starts)]
    expect(rebooted or all(gap > 15 for gap in gaps), f"one restart at a time, not {starts}")
    cluster.validate()
    expect_kept(cluster, marker)
    expect(plane_servers(cluster).keys() == servers.keys(), "the same control planes")
