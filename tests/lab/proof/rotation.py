"""Keys and credentials are replaced while the cluster is in use."""

import base64
import json
import shutil

from proof import day2, watchers
from proof.cluster import HOME, Cluster, eventually, expect

CREDENTIAL = "kopstack.io/store-credential"


def kubelets_answer(cluster: Cluster) -> None:
    """The API server and each kubelet accept each other's certificates."""
    for name in cluster.nodes():
        path = f"/api/v1/nodes/{name}/proxy/healthz"
        eventually(lambda path=path: cluster.kubectl("get", f"--raw={path}"))


def stage(cluster: Cluster, verb: str) -> None:
    before = cluster.nodes().keys()
    cluster.kopstack(verb, "keypair", "all")
    cluster.kopstack("export", "kubeconfig", "--admin")
    with watchers.traffic(cluster):
        day2.follow(cluster, "reconcile", "cluster", "--yes", *day2.BRISK)
    cluster.validate()
    kept = before & cluster.nodes().keys()
    expect(not kept, f"every node to be replaced after `{verb}`, but not {kept}")
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview and "outdated" not in preview, f"no change in:\n{preview}")
    kubelets_answer(cluster)


def rotate_keys(cluster: Cluster) -> None:
    """Every CA and the service-account key are replaced with no outage; the old CA is refused."""
    cluster.kopstack("export", "kubeconfig", "--admin")
    old = HOME / "old-kubeconfig"
    shutil.copy(HOME / ".kube/config", old)
    as_before = ("kubectl", f"--kubeconfig={old}", "--request-timeout=60s", "get", "--raw=/version")

    stage(cluster, "create")
    stage(cluster, "promote")
    # It knows only the old CA, which vouches for the new one until it is distrusted.
    eventually(lambda: cluster.run(*as_before))
    stage(cluster, "distrust")

    unknown = cluster.attempt(*as_before)
    expect("unknown authority" in unknown.stderr, f"the old CA not to know the API: {unknown}")
    # With the new CA, so that it is the server that refuses.
    cluster.kopstack("export", "kubeconfig", f"--kubeconfig={old}")
    refused = cluster.attempt(*as_before)
    expect("logged in" in refused.stderr, f"the old admin certificate to be refused: {refused}")


def credential_ids(cluster: Cluster) -> set[str]:
    """Those that Keystone has for the cluster's user."""
    cloud = cluster.cloud()
    listed = cloud.keystone.list(f"/users/{cloud.info['user']['id']}/application_credentials")
    return {credential["id"] for credential in listed}


def rotate_credentials(cluster: Cluster) -> None:
    """Both application credentials are replaced, with no new server and no outage."""
    old, servers = credential_ids(cluster), cluster.servers().keys()
    with watchers.traffic(cluster):
        cluster.kopstack("rotate", "credentials", "--yes")
    new = credential_ids(cluster)
    expect(len(new) == 2 and not old & new, f"two new credentials in place of {old}, not {new}")
    expect(cluster.servers().keys() == servers, "the same servers")
    for name in "openstack-cloud-controller", "cinder-csi-controller":
        secret = json.loads(cluster.kubectl("get", "secret", name, "-nkube-system", "-ojson"))
        conf = base64.b64decode(secret["data"]["cloud.conf"]).decode()
        expect(any(credential in conf for credential in new), f"a new credential in {name}")

    # Only a control plane that can still read the store learns of the next pair, also after a
    # restart, which forgets all but the disk.
    planes = cluster.control_planes()
    cluster.shell(planes[0], "systemctl restart nodeup")
    cluster.kopstack("rotate", "credentials", "--yes")
    newest = credential_ids(cluster)
    for name in planes:
        node = json.loads(cluster.kubectl("get", "node", name, "--output=json"))
        held = node["metadata"]["annotations"][CREDENTIAL]
        expect(held in newest - new, f"{name} to hold one of {newest}, not {held}")
    cluster.validate()
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview and "outdated" not in preview, f"no change in:\n{preview}")
