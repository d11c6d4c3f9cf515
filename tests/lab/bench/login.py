"""Logs in as the OS_* variables say."""

import json
import urllib.request
from collections.abc import Mapping
from typing import Any


def log_in(variables: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """A token, and each service's URL by its type."""

    def named(variable: str, domain: str) -> dict[str, Any]:
        return {"name": variables[variable], "domain": {"name": variables[domain]}}

    user = named("OS_USERNAME", "OS_USER_DOMAIN_NAME") | {"password": variables["OS_PASSWORD"]}
    auth = {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": named("OS_PROJECT_NAME", "OS_PROJECT_DOMAIN_NAME")},
    }
    url, body = f"{variables['OS_AUTH_URL']}/auth/tokens", json.dumps({"auth": auth}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=300) as reply:
        return reply.headers["X-Subject-Token"], {
            entry["type"]: endpoint["url"]
            for entry in json.load(reply)["token"]["catalog"]
            for endpoint in entry["endpoints"]
            if endpoint["interface"] == "public"
        }


def try_credential(variables: Mapping[str, str], credential: Mapping[str, str]) -> None:
    identity = {"methods": ["application_credential"], "application_credential": credential}
    url, body = (
        f"{variables['OS_AUTH_URL']}/auth/tokens?nocatalog",
        {"auth": {"identity": identity}},
    )
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    urllib.request.urlopen(request, timeout=300).close()
