# shellcheck shell=bash
# Installing from Debian and conda-forge.

apt() { DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=1200 -o Acquire::Retries=5 "$@" >&2; }

all_installed() {
    local found
    found=$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed || true)
    ((found >= $#))
}

# A machine whose packages are all there may still have no package lists.
need_package_lists() { [[ -n $(apt-get indextargets 'Created-By: Packages') ]] || apt update; }

# install_debian PACKAGE...: their daemons are neither started (policy-rc.d) nor enabled (preset).
install_debian() (
    all_installed "$@" && exit
    umask 022
    exec 8>/run/lock/kopstack-lab-apt
    flock 8
    policy=/usr/sbin/policy-rc.d preset=/etc/systemd/system-preset/00-kopstack-lab.preset
    mkdir -p "${preset%/*}"
    if [[ -e $policy && ! -e $policy.before-lab ]]; then mv "$policy" "$policy.before-lab"; fi
    trap 'rm -f "$policy" "$preset"; [[ ! -e $policy.before-lab ]] || mv "$policy.before-lab" "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod 755 "$policy"
    echo 'disable *' >"$preset"
    apt update || echo "going on with the package lists at hand" >&2
    apt -o Dpkg::Options::=--force-unsafe-io -o Dpkg::Use-Pty=0 install --no-install-recommends --no-upgrade "$@"
)

# install_conda PREFIX SPEC...: does nothing if PREFIX already holds exactly these.
install_conda() {
    [[ $(cat "$1/.specs" 2>/dev/null) != "${*:2}" ]] || return 0
    command -v micromamba >/dev/null || { echo "micromamba is needed, to install ${*:2}" >&2; return 1; }
    rm -rf "$1"
    flock /run/lock/kopstack-lab-conda \
        micromamba create -q -y -p "$1" --override-channels -c conda-forge "${@:2}" >&2
    echo "${*:2}" >"$1/.specs"
}
