"""A cluster that a team shares: limited certificates, single sign-on, and everyone's SSH keys."""

import json
import os
from pathlib import Path

from proof import lifecycle, oidc, outages
from proof.cluster import HOME, Cluster, eventually, expect

# The first is in Nova's key pair, and the last in the workers' own cloud-config.
KEYS = ("id", "second", "third", "own")
BINDING = """
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: {group}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {role}}}
subjects: [{{apiGroup: rbac.authorization.k8s.io, kind: Group, name: {group}}}]
"""


def log_in(cluster: Cluster, *flags: str) -> tuple[str, ...]:
    """Returns a kubectl command that uses the new login."""
    file = f"--kubeconfig={HOME / 'handed-out'}"
    cluster.kopstack("export", "kubeconfig", file, *flags)
    return "kubectl", "--request-timeout=60s", file


def expect_rights(cluster: Cluster, kubectl: tuple[str, ...], rights: dict[str, bool]) -> None:
    def check() -> None:
        for request, is_allowed in rights.items():
            said = cluster.attempt(*kubectl, "auth", "can-i", *request.split()).stdout.strip()
            expect(said == ("yes" if is_allowed else "no"), f"{is_allowed} for {request}: {said}")

    eventually(check)


def expect_user(cluster: Cluster, kubectl: tuple[str, ...], name: str, *groups: str) -> None:
    said = eventually(lambda: cluster.run(*kubectl, "auth", "whoami", "--output=json"))
    user = json.loads(said)["status"]["userInfo"]
    found, wanted = (user["username"], user["groups"]), (name, [*groups, "system:authenticated"])
    expect(found == wanted, f"{wanted}, not {found}")


def limited_logins(cluster: Cluster) -> None:
    """A viewer reads all but Secrets and writes nothing. Any other user has what RBAC gives."""
    allowed = dict.fromkeys(("list pods -A", "get pods --subresource=log", "list nodes"), True)
    refused = dict.fromkeys(
        ("get secrets -A", "delete pods", "create pods --subresource=exec"), False
    )
    expect_rights(cluster, log_in(cluster, "--viewer"), allowed | refused)

    kubectl = log_in(cluster, "--as=builder", "--group=dev", "--group=on call", "--group=third")
    expect_user(cluster, kubectl, "builder", "dev", "on call", "third")
    cluster.apply(BINDING.format(group="third", role="edit"))
    expect_rights(cluster, kubectl, {"create pods": True, "list pods -nkube-system": False})


def create_shared(cluster: Cluster) -> None:
    """A small cluster with an OIDC issuer and a file of three SSH keys validates."""

    def edit() -> None:
        for name in KEYS[1:]:
            cluster.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", HOME / name)
        *team, own = ((HOME / f"{name}.pub").read_text() for name in KEYS)
        cluster.run("kopstack", "create", "sshpublickey", "-i", "-", stdin="".join(team))
        oidc.make_key()
        manifest, group = (
            json.loads(cluster.kopstack("get", *what, "--output=json"))
            for what in (["cluster"], ["ig", "nodes-a"])
        )
        ca = {"name": "oidc", "path": "/etc/oidc.pem", "content": oidc.CERTIFICATE.read_text()}
        manifest["spec"]["fileAssets"].append(ca)
        manifest["spec"]["kubeAPIServer"] |= {
            "oidcIssuerURL": oidc.URL,
            "oidcClientID": oidc.CLIENT,
            "oidcCAFile": ca["path"],
            "oidcUsernameClaim": "email",
            "oidcGroupsClaim": "groups",
        }
        config = f"#cloud-config\nssh_authorized_keys: [{own.strip()}]\n"
        part = {"name": "own", "type": "text/cloud-config", "content": config}
        group["spec"]["additionalUserData"] = [part]
        cluster.run("kopstack", "replace", "-f", "-", stdin=json.dumps([manifest, group]))

    lifecycle.build(cluster, without=lifecycle.BEYOND_SMALL, edit=edit)


def team_keys(cluster: Cluster) -> None:
    """Each key of the file opens each server, beside those of the group's own cloud-config."""
    (plane,), (worker,) = cluster.control_planes(), cluster.workers()
    options = ("-Fnone", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null")
    for server, wanted in ((plane, KEYS[:-1]), (worker, KEYS)):
        ssh = ("ssh", *options, "-oBatchMode=yes", f"debian@{outages.address(cluster, server)}")
        opening = [
            it for it in KEYS if not cluster.attempt(*ssh, f"-i{HOME / it}", "true").returncode
        ]
        expect(opening == list(wanted), f"{wanted} to open {server}, not {opening}")


def single_sign_on(cluster: Cluster) -> None:
    """kubectl logs in at the issuer through kubelogin, from a kubeconfig that holds no secret."""
    kubelogin = Path(os.environ.get("LAB_UPSTREAM", "LAB_UPSTREAM"), "kubelogin")
    expect(kubelogin.exists(), f"upstream's program at {kubelogin}")
    browser = f'#!/bin/sh\nexec curl -sSL --cacert "{oidc.CERTIFICATE}" "$1" >/dev/null\n'
    plugin = f'#!/bin/sh\nexec "{kubelogin}" "$@"\n'
    for name, script in (("xdg-open", browser), ("kubectl-oidc_login", plugin)):
        (HOME / "bin" / name).write_text(script)
        (HOME / "bin" / name).chmod(0o755)
    oidc.start()
    kubectl = log_in(cluster, "--oidc", "--oidc-scope=groups")
    expect("client-key" not in (HOME / "handed-out").read_text(), "no key in the kubeconfig")
    expect_user(cluster, kubectl, oidc.EMAIL, oidc.GROUP)
    cluster.apply(BINDING.format(group=oidc.GROUP, role="view"))
    expect_rights(cluster, kubectl, {"list pods": True, "delete pods": False})
