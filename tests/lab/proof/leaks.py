"""Where secrets must not be."""

import base64
import email
import re
import secrets
import time
from itertools import combinations
from urllib.parse import parse_qs, urlsplit

from cloud.api import Session, http, password
from proof.cluster import Cluster, eventually, expect

# All of a server but its images, and the mounts that are not its disk.
WRITABLE = "/etc /root /home /opt /srv /var /run /config-drive"
GREP = "grep -rlFs -D skip --exclude-dir=containerd -f -"
FIND = f"{GREP} {WRITABLE} || true"


def cloud_credential(cluster: Cluster) -> str:
    for secret in eventually(lambda: cluster.get("secrets", "--namespace=kube-system")):
        conf = base64.b64decode(secret.get("data", {}).get("cloud.conf", "")).decode()
        if found := re.search(r'application-credential-secret\s*=\s*"?([^"\s]+)', conf):
            return found[1]
    raise AssertionError("no cloud.conf holds an application credential")


def private_keys(cluster: Cluster, server: str) -> set[str]:
    """Those in its text files, as PEM or as PEM inside JSON."""
    files = cluster.shell(server, f"{GREP} -I {WRITABLE} | xargs -r cat", "PRIVATE KEY-----")
    text = files.replace("\\n", "").replace("\n", "")
    return set(re.findall(r"PRIVATE KEY-----([\w+/=]+)-----END", text))


def readable(data: bytes) -> str:
    """User data with its MIME parts, if it has any, decoded."""
    parts = (part.get_payload(decode=True) for part in email.message_from_bytes(data).walk())
    return b"\n".join([data, *filter(None, parts)]).decode()


def user_data(cluster: Cluster) -> None:
    """Once a server has booted, its user data holds no secret and fetches none."""
    admin = Session("admin")
    forbidden = ("PRIVATE KEY", password(cluster.project), cloud_credential(cluster))
    for name, server in cluster.servers().items():
        encoded = admin.nova.get(f"/servers/{server['id']}")["OS-EXT-SRV-ATTR:user_data"]
        text = readable(base64.b64decode(encoded or ""))
        expect(not any(word in text for word in forbidden), f"no secret in {name}'s user data")
        if name.startswith("bastions"):
            continue
        urls = set(re.findall(r"""https?://[^\s"'\\]+temp_url_sig[^\s"'\\]+""", text))
        expect(len(urls) >= 2, f"URLs of nodeup and of a bundle in {name}'s user data")
        for url in urls:
            place, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
            left = int(query["temp_url_expires"][0]) - time.time()
            expect(left < 2 * 3600, f"the URL of {place} to expire soon, not in {left} s")
            reply = http("GET", url)
            is_nodeup = reply.status == 200 and reply.body[:4] == b"\x7fELF"
            expect(is_nodeup or reply.status in (401, 404), f"nothing at {place}")


def disks(cluster: Cluster) -> None:
    """Workers hold no cloud credential and no key but their own; etcd holds no plain Secret."""
    credential, control_plane = cloud_credential(cluster), cluster.control_planes()[0]
    expect(cluster.shell(control_plane, FIND, credential), "the search to find it where it is")
    for worker in cluster.workers():
        found = cluster.shell(worker, FIND, f"{credential}\n{password(cluster.project)}")
        expect(not found, f"no cloud credential on {worker}, but it is in:\n{found}")
    keys = {name: private_keys(cluster, name) for name in (control_plane, *cluster.workers())}
    expect(all(keys.values()), "the search to find each server's own keys")
    for one, other in combinations(keys, 2):
        expect(not keys[one] & keys[other], f"no private key on both {one} and {other}")

    hidden, plain = secrets.token_hex(), secrets.token_hex()
    metadata = "apiVersion: v1\nmetadata: {name: marker}\n"
    cluster.apply(f"{metadata}kind: Secret\nstringData: {{marker: x{hidden}}}")
    cluster.apply(f"{metadata}kind: ConfigMap\ndata: {{marker: x{plain}}}")
    eventually(lambda: expect(cluster.etcd_holds(control_plane, plain), "etcd on a volume"))
    expect(not cluster.etcd_holds(control_plane, hidden), "Secrets to be encrypted in etcd")
