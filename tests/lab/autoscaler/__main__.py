"""Takes cluster-autoscaler's flags, and gives each group a worker for each pod that selects it."""

import argparse
import json
import signal
import ssl
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import grpc

from autoscaler.provider import Provider

Json = dict[str, Any]

HEALTH_PORT = 8085
PAUSE = 3


class Health(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200)
        self.end_headers()


def list_objects(kubeconfig: Path, path: str) -> list[Json]:
    config = json.loads(kubeconfig.read_text())
    place, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(cafile=place["certificate-authority"])
    tls.load_cert_chain(user["client-certificate"], user["client-key"])
    with urllib.request.urlopen(
        f"{place['server']}/api/v1/{path}", timeout=30, context=tls
    ) as reply:
        return json.load(reply)["items"]


def selects(pod: Json, labels: dict[str, str]) -> bool:
    selector = pod["spec"].get("nodeSelector")
    is_staying = "deletionTimestamp" not in pod["metadata"]
    return bool(selector) and is_staying and selector.items() <= labels.items()


def scale(provider: Provider, group: Any, pods: list[Json], nodes: list[Json]) -> None:
    labels, size = provider.labels(group.id), provider.size(group.id)
    hosts = [pod["spec"].get("nodeName") for pod in pods if selects(pod, labels)]
    wanted = min(max(len(hosts), group.min), group.max)
    if wanted > size:
        print(f"{group.id}: {size} -> {wanted}")
        provider.increase(group.id, wanted - size)
    elif wanted < size and all(hosts):
        instances = provider.instances(group.id)
        for node in nodes:
            name, provider_id = node["metadata"]["name"], node["spec"].get("providerID")
            if provider_id in instances and name not in hosts:
                print(f"{group.id}: removing {name}")
                provider.delete(group.id, name, provider_id)
                return


def main() -> None:
    # The first process of a container ignores it otherwise.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--cloud-config", type=Path, required=True)
    parser.add_argument("--kubeconfig", type=Path, required=True)
    flags, _ = parser.parse_known_args()
    provider = Provider(json.loads(flags.cloud_config.read_text())["address"])
    health = ThreadingHTTPServer(("127.0.0.1", HEALTH_PORT), Health)
    threading.Thread(target=health.serve_forever, daemon=True).start()
    while True:
        try:
            pods = list_objects(flags.kubeconfig, "namespaces/default/pods")
            nodes = list_objects(flags.kubeconfig, "nodes")
            for group in provider.groups():
                scale(provider, group, pods, nodes)
        except (OSError, grpc.RpcError) as error:
            print("trying again after:", error)
        time.sleep(PAUSE)


if __name__ == "__main__":
    main()
