"""Who can reach the API."""

import socket

from hypervisor.network import OFFICE_IP, STRANGER_IP, set_vpn
from proof.cluster import HOME, Cluster, eventually, expect


def connects(source: str, address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), 3, (source, 0)).close()
    except OSError:
        return False
    return True


def firewall(cluster: Cluster) -> None:
    """A client outside kubernetesApiAccess is refused, and so is one without credentials."""
    cloud = cluster.cloud()
    vip = cloud.octavia.list("/loadbalancers")[0]["vip_address"]
    expect(socket.gethostbyname(f"api.{cluster.name}") == vip, "the API's name to be the VIP's")
    floating = cloud.neutron.list("/floatingips")
    expect(len(floating) == 1, f"a floating IP for the bastion alone, not {floating}")
    for address, port in ((vip, 443), (floating[0]["floating_ip_address"], 22)):
        eventually(lambda to=(address, port): expect(connects(OFFICE_IP, *to), f"a way to {to}"))
        expect(not connects(STRANGER_IP, address, port), f"{address}:{port} closed to strangers")

    node = cluster.nodes()[cluster.control_planes()[0]]
    address = next(a["address"] for a in node["status"]["addresses"] if a["type"] == "InternalIP")
    expect(not connects(STRANGER_IP, address, 443), "no way round the balancer")
    for port in (2379, 10250):
        expect(not connects(OFFICE_IP, address, port), f"port {port} closed to API clients")

    curl = ("curl", "-sk", "-o/dev/null", "-w%{http_code}", "-m60", f"https://{vip}/version")
    status = eventually(lambda: cluster.run(*curl))
    expect(status == "401", f"401 for an anonymous request, not {status}")


def isolate_ssh() -> None:
    """ssh finds its files through the user database, whatever HOME says."""
    files = f"-F none -o UserKnownHostsFile='{HOME}/known_hosts'"
    (HOME / "bin/ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh {files} "$@"\n')
    (HOME / "bin/ssh").chmod(0o755)


def bastion(cluster: Cluster) -> None:
    """With no route to the Internal API, --via-bastion reaches it through ssh."""
    isolate_ssh()
    set_vpn(False)
    try:
        direct = cluster.attempt("kopstack", "validate", "cluster")
        expect(direct.returncode, "validation to fail without a route")
        expect("--via-bastion" in direct.stdout + direct.stderr, f"the cure to be named: {direct}")
        cluster.validate("--via-bastion", f"--private-key={HOME}/id")
    finally:
        set_vpn(True)


def auth_plugin(cluster: Cluster) -> None:
    """kubectl logs in through kopstack, with a kubeconfig that holds no key."""
    file = HOME / "plugin-kubeconfig"
    cluster.kopstack("export", "kubeconfig", "--auth-plugin", f"--kubeconfig={file}")
    expect("client-key" not in file.read_text(), "no key in the kubeconfig")
    ask = ("kubectl", f"--kubeconfig={file}", "auth", "whoami")
    # The second run has no cloud login, and so shows that the cache is used.
    for prefix in (("env", "-uKOPS_STATE_STORE"), ("env", "-uOS_AUTH_URL")):
        said = eventually(lambda prefix=prefix: cluster.run(*prefix, *ask))
        expect("system:masters" in said, f"an admin, not:\n{said}")
