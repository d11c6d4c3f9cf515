"""A small client for the lab's OpenStack."""

import json
import os
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from email.message import Message
from typing import Any, NamedTuple, TypeVar

from cloud.paths import CA_FILE, VARIANTS_FILE

Json = dict[str, Any]
T = TypeVar("T")

CLOUD_IP = os.environ["CLOUD_IP"]
REGION = "RegionOne"
VARIANTS = VARIANTS_FILE.read_text().split() if VARIANTS_FILE.exists() else []
TLS = ssl.create_default_context(cafile=CA_FILE) if "tls" in VARIANTS else None


class Service(NamedTuple):
    type: str
    port: int
    catalog_path: str = ""
    version_path: str = ""

    @property
    def origin(self) -> str:
        return f"{'https' if TLS else 'http'}://{CLOUD_IP}:{self.port}".removesuffix(":443")

    @property
    def catalog_url(self) -> str:
        return self.origin + self.catalog_path


SERVICES = {
    "keystone": Service("identity", 5000, "/v3"),
    "swift": Service("object-store", 8080, "/v1/AUTH_$(project_id)s"),
    "glance": Service("image", 9292, version_path="/v2"),
    "placement": Service("placement", 8778),
    "nova": Service("compute", 8774, "/v2.1"),
    "neutron": Service("network", 9696, version_path="/v2.0"),
    "cinder": Service("volumev3", 8776, "/v3/$(project_id)s"),
    "octavia": Service("load-balancer", 9876, version_path="/v2/lbaas"),
    "designate": Service("dns", 9001, version_path="/v2"),
}
if "rgw" in VARIANTS:
    SERVICES["swift"] = Service("object-store", 8080, "/swift/v1/AUTH_$(project_id)s")
if TLS:
    SERVICES["keystone"] = Service("identity", 443, "/identity/v3")
AUTH_URL = SERVICES["keystone"].catalog_url


class Reply(NamedTuple):
    status: int
    headers: Message
    body: Any  # parsed if it is JSON, otherwise bytes


class ApiError(Exception):
    pass


def http(method: str, url: str, body: Json | bytes | None = None, **headers: str) -> Reply:
    """Sends one request. Underscores in a header's name stand for hyphens."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Accept"] = "application/json"
    if isinstance(body, dict):
        body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
    elif body is not None:
        headers["Content-Type"] = "application/octet-stream"
    request = urllib.request.Request(url, body, headers, method=method)
    try:
        reply = urllib.request.urlopen(request, timeout=300, context=TLS)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        data = reply.read()
    is_json = data and "json" in reply.headers.get("Content-Type", "")
    return Reply(reply.status, reply.headers, json.loads(data) if is_json else data)


def password(user: str) -> str:
    """No secret: only root can enter the lab's namespace."""
    return f"lab-password-{user}"


class Api:
    """One service, as one user."""

    def __init__(self, url: str, **headers: str) -> None:
        self.url, self.headers = url, headers

    def raw(self, method: str, path: str, body: Json | bytes | None = None, **extra: str) -> Reply:
        return http(method, self.url + path, body, **self.headers, **extra)

    def call(self, method: str, path: str, body: Json | bytes | None = None, **extra: str) -> Any:
        reply = self.raw(method, path, body, **extra)
        if reply.status >= 300:
            raise ApiError(f"{method} {self.url}{path}: {reply.status} {reply.body}")
        return reply.body

    def get(self, path: str) -> Json:
        """A resource, without its envelope."""
        body = self.call("GET", path)
        return body if "id" in body else next(iter(body.values()))

    def list(self, path: str) -> list[Json]:
        """The first page of a collection."""
        fields = self.call("GET", path).items()
        return next(v for k, v in fields if isinstance(v, list) and not k.endswith("links"))

    def named(self, path: str, name: str) -> Json | None:
        return next((item for item in self.list(path) if item["name"] == name), None)

    def create(self, path: str, envelope: str | None, **fields: Any) -> Json:
        made = self.call("POST", path, {envelope: fields} if envelope else fields)
        return made[envelope] if envelope else made


class Session:
    """A user, logged in to the project of the same name."""

    def __init__(self, name: str) -> None:
        who = {"name": name, "domain": {"id": "default"}}
        identity = {
            "methods": ["password"],
            "password": {"user": who | {"password": password(name)}},
        }
        auth = {"identity": identity, "scope": {"project": who}}
        reply = http("POST", f"{AUTH_URL}/auth/tokens", {"auth": auth})
        if reply.status != 201:
            raise ApiError(f"{name} could not log in: {reply.status} {reply.body}")
        self.name = name
        self.token = reply.headers["X-Subject-Token"]
        self.info: Json = reply.body["token"]
        self.keystone = self.api("keystone")
        self.swift = self.api("swift")
        self.glance = self.api("glance")
        self.nova = self.api("nova", OpenStack_API_Version="compute 2.64")
        self.neutron = self.api("neutron")
        self.cinder = self.api("cinder")
        self.octavia = self.api("octavia")
        self.designate = self.api("designate")

    def servers(self, query: str = "") -> list[Json]:
        """Without those that Nova has deleted, which it goes on listing for some seconds."""
        listed = self.nova.list(f"/servers/detail?{query}")
        return [server for server in listed if server["status"] != "DELETED"]

    def api(self, name: str, **headers: str) -> Api:
        service = SERVICES[name]
        url = service.catalog_url.replace("$(project_id)s", self.info["project"]["id"])
        return Api(url + service.version_path, X_Auth_Token=self.token, **headers)


def until(what: str, condition: Callable[[], T], seconds: float = 600, pause: float = 0.5) -> T:
    """Waits for a true value, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return value
