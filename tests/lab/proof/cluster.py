"""The cluster under test, as its operator sees it, and the lab's view into its servers."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cloud.admin import environment, exports
from cloud.api import ApiError, Json, Session
from cloud.paths import LAB_DIR
from hypervisor.host import NODES, SCRIPTS

T = TypeVar("T")

HERE = Path(__file__).parent
HOME = LAB_DIR / "proof"
# Variables that a step has set for all later ones.
VARIABLES = HOME / "variables.json"
# Far beyond what any step takes, so that a busy machine is no failure.
PATIENCE = 900
VERSIONS = sorted(path.name.removeprefix("v") for path in (NODES / "mirror/release").glob("*"))
MIRRORS = {"containerRegistry": "192.0.2.2:5000", "fileRepository": "http://192.0.2.2:8080"}
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


class Failure(Exception):
    pass


def expect(condition: object, what: str) -> None:
    if not condition:
        raise Failure(f"expected {what}")


def eventually(attempt: Callable[[], T], seconds: int = PATIENCE) -> T:
    """Repeats an attempt until it no longer fails."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except (Failure, ApiError):
            if time.monotonic() > deadline:
                raise
        time.sleep(3)


def is_ready(item: Json) -> bool:
    conditions = item["status"].get("conditions", [])
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


class Cluster:
    def __init__(self, project: str) -> None:
        self.project, self.zone = project, f"{project}.test"
        self.name = f"k8s.{self.zone}"
        self.environment = environment(project) | {
            "HOME": str(HOME),
            "PATH": f"{HOME}/bin:{os.environ['PATH']}",
            "KOPS_STATE_STORE": "swift://kops",
            "KOPS_CLUSTER_NAME": self.name,
        }
        if VARIABLES.exists():
            self.environment |= json.loads(VARIABLES.read_text())

    def export(self, variables: dict[str, str]) -> None:
        self.environment |= variables
        VARIABLES.write_text(json.dumps(self.environment))
        (HOME / "env").write_text(exports(self.environment))

    def cloud(self) -> Session:
        return Session(self.project)

    def attempt(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            input=stdin,
            env=self.environment | {"LAB_DIR": str(LAB_DIR)},
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )

    def run(self, *command: str | Path, stdin: str = "") -> str:
        result = self.attempt(*command, stdin=stdin)
        if result.returncode:
            words = " ".join(map(str, command))
            tails = f"{result.stdout[-4000:]}{result.stderr[-4000:]}"
            raise Failure(f"`{words}` ended with status {result.returncode}:\n{tails}")
        return result.stdout

    def kopstack(self, *arguments: str | Path) -> str:
        return self.run("kopstack", *arguments)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return self.run("kubectl", "--request-timeout=60s", *arguments, stdin=stdin)

    def get(self, *arguments: str) -> list[Json]:
        return json.loads(self.kubectl("get", "--output=json", *arguments))["items"]

    def apply(self, manifest: str) -> None:
        eventually(lambda: self.kubectl("apply", "--filename=-", stdin=manifest))

    def nodes(self, selector: str = "") -> dict[str, Json]:
        nodes = eventually(lambda: self.get("nodes", f"--selector={selector}"))
        return {node["metadata"]["name"]: node for node in nodes}

    def control_planes(self) -> list[str]:
        return list(self.nodes(CONTROL_PLANE))

    def workers(self) -> list[str]:
        return list(self.nodes(f"!{CONTROL_PLANE}"))

    def servers(self) -> dict[str, Json]:
        return {server["name"]: server for server in self.cloud().servers()}

    def validate(self, *flags: str) -> None:
        report = self.kopstack("validate", "cluster", f"--wait={PATIENCE}s", *flags)
        expect("is ready" in report, f"a report of a ready cluster, not:\n{report}")

    def shell(self, server: str, script: str, stdin: str = "") -> str:
        """Runs a script as root in a server."""
        return self.run(SCRIPTS / "lab", "exec", server, "sh", "-c", script, stdin=stdin)

    def etcd_holds(self, server: str, text: str) -> bool:
        """Whether the text is in a file on one of the server's mounted volumes."""
        volumes = "$(for disk in /dev/vd?; do findmnt -fno TARGET $disk; done)"
        return bool(self.shell(server, f"grep -rlaF -f - /dev/null {volumes} || true", text))
