# shellcheck shell=bash disable=SC2034
# What the lab's scripts share: its directory, its addresses and its network namespace.

LAB_SOURCE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
LAB_DIR=$(realpath -m "${LAB_DIR:-/var/tmp/kopstack-lab}")
export LAB_DIR
# The scripts change directory.
[[ -z ${LAB_UPSTREAM:-} ]] || LAB_UPSTREAM=$(realpath -m "$LAB_UPSTREAM")
[[ -z ${LAB_IMAGE:-} ]] || LAB_IMAGE=$(realpath -m "$LAB_IMAGE")
[[ -z ${LAB_RELEASED:-} ]] || LAB_RELEASED=$(realpath -m "$LAB_RELEASED")
# Names the namespaces and cgroups, so that labs in different directories don't meet.
LAB_ID=lab-$(cksum <<<"$LAB_DIR" | cut -d' ' -f1)

# Both are on the namespace's loopback interface. They are not 127.0.0.1, so that nodes can use them.
CLOUD_IP=192.0.2.1
MIRROR_IP=192.0.2.2

SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# The start of every daemon's environment: no proxy or OS_* variable leaks in.
CLEAN_ENV=(env -i PATH="$SYSTEM_PATH" LANG=C.UTF-8 LAB_DIR="$LAB_DIR" LAB_ID="$LAB_ID"
    CLOUD_IP="$CLOUD_IP" MIRROR_IP="$MIRROR_IP" PYTHONPATH="$LAB_SOURCE" PYTHONUNBUFFERED=1)
# Debian's, which has OpenStack's packages.
PYTHON=/usr/bin/python3

say() { echo "lab: $*" >&2; }
die() { say "$@"; exit 1; }
need_root() { ((EUID == 0)) || die "this needs root"; }

# retry SECONDS COMMAND...: until it succeeds.
retry() {
    local deadline=$((SECONDS + $1))
    while ((SECONDS < deadline)); do
        "${@:2}" 2>/dev/null && return 0
        sleep 0.2
    done
    "${@:2}"
}

# fingerprint FILE...: changes when their contents do.
fingerprint() { cat "$@" | sha256sum | head -c 16; }

# built NAME CARGO_ARGUMENT...: builds, here where cargo has its network, and prints NAME's path.
built() {
    cargo "${@:2}" --workspace --locked --message-format=json-render-diagnostics |
        jq -r --arg name "$1" 'select(.target.name == $name) | .executable // empty' | grep .
}

# No interface ever joins this namespace to the host's, so no packet can leave.
create_namespace() {
    [[ ! -e /run/netns/$LAB_ID ]] || return 0
    ip netns add "$LAB_ID"
    ip -n "$LAB_ID" -batch - <<END
link set lo up
address add $CLOUD_IP/32 dev lo
address add $MIRROR_IP/32 dev lo
END
}

delete_namespace() { [[ ! -e /run/netns/$LAB_ID ]] || ip netns delete "$LAB_ID"; }

# Not `ip netns exec`, which hides the cgroup mounts.
IN_LAB=(nsenter --net="/run/netns/$LAB_ID")
