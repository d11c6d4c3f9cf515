"""Logins with a second factor, and by single sign-on. The servers do not boot."""

import base64
import hmac
import secrets
import time

from cloud.api import Session, password
from proof import issuer, lifecycle
from proof.cluster import Cluster, expect

SECOND_FACTOR = ["password", "totp"]


def passcode(secret: bytes) -> str:
    """As in RFC 6238. Keystone also takes the one before, so it lasts for at least 30 s."""
    digest = hmac.digest(secret, (int(time.time()) // 30).to_bytes(8), "sha1")
    number = int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF
    return f"{number % 10**6:06}"


def create_with_totp(cluster: Cluster) -> None:
    """A passcode logs in. An MFA rule that locks the cluster out stops it before any server."""
    lifecycle.store_two_servers(cluster)
    admin, secret = Session("admin"), secrets.token_bytes(20)
    token = cluster.cloud().info
    user, blob = token["user"]["id"], base64.b32encode(secret).decode()
    admin.keystone.create("/credentials", "credential", type="totp", user_id=user, blob=blob)

    def set_rules(*rules: list[str]) -> None:
        options = {"multi_factor_auth_enabled": bool(rules), "multi_factor_auth_rules": rules}
        admin.keystone.call("PATCH", f"/users/{user}", {"user": {"options": options}})

    def with_passcode(*arguments: str) -> tuple[str, ...]:
        return "env", f"OS_PASSCODE={passcode(secret)}", "kopstack", *arguments

    def servers() -> list[object]:
        return admin.servers(f"all_tenants=1&project_id={token['project']['id']}")

    set_rules(SECOND_FACTOR)
    refusal = cluster.attempt("kopstack", "get", "clusters").stderr
    expect("OS_PASSCODE" in refusal, f"the missing factor to be named in:\n{refusal}")
    listing = cluster.run(*with_passcode("get", "clusters"))
    expect(cluster.name in listing, f"the cluster in:\n{listing}")

    stopped = cluster.attempt(*with_passcode("update", "cluster", "--yes"))
    names_cure = "multi_factor_auth_rules" in stopped.stderr
    expect(stopped.returncode and names_cure, f"the rule to be named in:\n{stopped.stderr}")
    expect(not servers(), "no server")

    set_rules(SECOND_FACTOR, ["application_credential"])
    cluster.run(*with_passcode("update", "cluster", "--yes"))
    expect(len(servers()) == 2, "both servers, once the rule allows application credentials")
    set_rules()


def trust_issuer(name: str) -> None:
    """Keystone makes each of the issuer's users a member of the project `name`."""
    keystone = Session("admin").keystone
    projects = [{"name": name, "roles": [{"name": "member"}]}]
    rule = {"remote": [{"type": "HTTP_X_OIDC_USER"}]}
    rule["local"] = [{"user": {"name": "{0}"}}, {"projects": projects}]
    keystone.call("PUT", f"/OS-FEDERATION/mappings/{name}", {"mapping": {"rules": [rule]}})
    path = f"/OS-FEDERATION/identity_providers/{name}"
    keystone.call("PUT", path, {"identity_provider": {"enabled": True, "domain_id": "default"}})
    keystone.call("PUT", f"{path}/protocols/openid", {"protocol": {"mapping_id": name}})


def create_with_sso(cluster: Cluster) -> None:
    """Each OIDC login opens the project, and a federated user builds and deletes a cluster."""
    trust_issuer(cluster.project)
    user = f"ann-{cluster.project}"
    cluster.environment |= {
        "OS_AUTH_TYPE": "v3oidcpassword",
        "OS_IDENTITY_PROVIDER": cluster.project,
        "OS_PROTOCOL": "openid",
        "OS_DISCOVERY_ENDPOINT": issuer.start(),
        "OS_CLIENT_ID": "robot",
        "OS_CLIENT_SECRET": password("robot"),
        "OS_USERNAME": user,
        "OS_PASSWORD": password(user),
    }
    lifecycle.store_two_servers(cluster)
    by_token = ("env", "OS_AUTH_TYPE=v3oidcaccesstoken")
    for login in (
        ("env", "OS_AUTH_TYPE=v3oidcclientcredentials"),
        (*by_token, f"OS_ACCESS_TOKEN={issuer.access_token(user)}"),
    ):
        listing = cluster.run(*login, "kopstack", "get", "clusters")
        expect(cluster.name in listing, f"the cluster in:\n{listing}")
    refused = cluster.attempt(*by_token, "OS_ACCESS_TOKEN=wrong", "kopstack", "get", "clusters")
    expect("OS_ACCESS_TOKEN" in refused.stderr, f"the setting to be named in:\n{refused.stderr}")

    cluster.kopstack("update", "cluster", "--yes")
    expect(len(cluster.servers()) == 2, "both servers")
    preview = cluster.kopstack("update", "cluster")
    expect("No changes" in preview, f"an empty preview, not:\n{preview}")
    lifecycle.delete(cluster)
