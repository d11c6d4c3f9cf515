"""A user whom Keystone asks for a second factor. The servers do not boot."""

import base64
import hmac
import secrets
import time

from cloud.api import Session
from proof import lifecycle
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
        return admin.nova.list(f"/servers?all_tenants=1&project_id={token['project']['id']}")

    set_rules(SECOND_FACTOR)
    refusal = cluster.attempt("kopstack", "get", "clusters").stderr
    expect("OS_PASSCODE" in refusal, f"the missing factor to be named in:\n{refusal}")
    listing = cluster.run(*with_passcode("get", "clusters"))
    expect(cluster.name in listing, f"the cluster in:\n{listing}")

    stopped = cluster.attempt(*with_passcode("update", "cluster", "--yes"))
    names_cure = "application_credential" in stopped.stderr and "MFA" in stopped.stderr
    expect(stopped.returncode and names_cure, f"the rule to be named in:\n{stopped.stderr}")
    expect(not servers(), "no server")

    set_rules(SECOND_FACTOR, ["application_credential"])
    cluster.run(*with_passcode("update", "cluster", "--yes"))
    expect(len(servers()) == 2, "both servers, once the rule allows application credentials")
    set_rules()
