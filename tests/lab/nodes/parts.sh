# shellcheck shell=bash
# The programs that the mirror and the registry are made of, as Debian and conda-forge build them.

# Clusters start with the older Kubernetes, and are upgraded to the newer.
OLDER_KUBERNETES=1.33.4 KUBERNETES_VERSION=1.34.3
RUNC_VERSION=1.4.1 CNI_VERSION=1.3.0 COREDNS_VERSION=1.8.4 HELM_VERSION=3.18.5

# The upstream version of a package of Debian 13.
deb_version() { dpkg-deb -f "$PARTS/trixie/$1"_*.deb Version | grep -oE '^[0-9.]+'; }

# kubernetes_program VERSION NAME: prints its path.
kubernetes_program() {
    if [[ $1 == "$OLDER_KUBERNETES" ]]; then echo "$PARTS/older/bin/$2"; else echo "$PARTS/conda/bin/$2"; fi
}

build_parts() {
    local name
    mkdir -p "$PARTS"
    need_package_lists
    install_conda "$PARTS/conda" kubernetes-{server,client}="$KUBERNETES_VERSION" "kubernetes-helm=$HELM_VERSION" \
        "runc=$RUNC_VERSION" "cni-plugins=$CNI_VERSION" "coredns=$COREDNS_VERSION"
    install_conda "$PARTS/older" kubernetes-{server,client}="$OLDER_KUBERNETES"
    # These are Go programs, which run on Debian 12 too.
    debian_packages trixie "$PARTS/trixie" containerd etcd-client etcd-server

    # The base layer of kube-proxy and of the stand-ins.
    debian_tree bookworm extract "$PARTS/tools" busybox-static conntrack iproute2 iptables nftables python3.11
    for name in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "$PARTS/tools/usr/sbin/$name"; done
    rm -rf "$PARTS/tools"/{dev,var,usr/share,usr/lib/x86_64-linux-gnu/{gconv,perl*}}

    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
        -subj /CN=lab-registry -addext "subjectAltName=IP:$MIRROR_IP" \
        -keyout "$PARTS/registry.key" -out "$PARTS/registry.crt" 2>/dev/null
}
