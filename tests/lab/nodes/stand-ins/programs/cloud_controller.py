"""Initializes and removes nodes as OpenStack's cloud controller does, from the same cloud.conf."""

import configparser
import json
import ssl
from urllib.error import HTTPError

import kube
from kube import Json

UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"


def read_settings() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read("/etc/config/cloud.conf")
    return {key: value.strip('"') for key, value in parser["Global"].items()}


def find_server(settings: dict[str, str], uuid: str) -> Json:
    credential = {key: settings[f"application-credential-{key}"] for key in ("id", "secret")}
    identity = {"methods": ["application_credential"], "application_credential": credential}
    url = settings["auth-url"].rstrip("/") + "/auth/tokens"
    tls = ssl.create_default_context(cafile=settings.get("ca-file"))
    reply = kube.send(
        "POST", url, {"Content-Type": "application/json"}, {"auth": {"identity": identity}}, tls
    )
    nova = next(s for s in json.load(reply)["token"]["catalog"] if s["type"] == "compute")
    url = next(e["url"] for e in nova["endpoints"] if e["interface"] == "public")
    headers = {"X-Auth-Token": reply.headers["X-Subject-Token"]}
    return json.load(kube.send("GET", f"{url}/servers/{uuid}", headers, tls=tls))["server"]


def initialize(node: Json) -> None:
    name, settings = node["metadata"]["name"], read_settings()
    server = find_server(settings, node["spec"]["providerID"].removeprefix("openstack:///"))
    kinds = {"fixed": "InternalIP", "floating": "ExternalIP"}
    addresses = [
        {"type": kinds[address["OS-EXT-IPS:type"]], "address": address["addr"]}
        for network in server["addresses"].values()
        for address in network
    ]
    addresses.append({"type": "Hostname", "address": name})
    node = kube.call("PATCH", f"nodes/{name}/status", {"status": {"addresses": addresses}})
    labels = {
        "topology.kubernetes.io/region": settings["region"],
        "topology.kubernetes.io/zone": server["OS-EXT-AZ:availability_zone"],
    }
    taints = [taint for taint in node["spec"].get("taints", []) if taint["key"] != UNINITIALIZED]
    metadata = {"labels": labels, "resourceVersion": node["metadata"]["resourceVersion"]}
    kube.call("PATCH", f"nodes/{name}", {"metadata": metadata, "spec": {"taints": taints}})
    print("initialized", name, flush=True)


def is_silent(node: Json) -> bool:
    conditions = node["status"].get("conditions", [])
    return any(c["type"] == "Ready" and c["status"] == "Unknown" for c in conditions)


def has_server(node: Json) -> bool:
    try:
        find_server(read_settings(), node["spec"]["providerID"].removeprefix("openstack:///"))
    except HTTPError as error:
        if error.code == 404 and "/servers/" in error.url:
            return False
        raise
    return True


def handle(nodes: list[Json]) -> None:
    for node in nodes:
        if is_silent(node) and not has_server(node):
            kube.call("DELETE", f"nodes/{node['metadata']['name']}")
            print("removed", node["metadata"]["name"], flush=True)
        elif any(taint["key"] == UNINITIALIZED for taint in node["spec"].get("taints", [])):
            initialize(node)


kube.with_nodes_forever(handle)
