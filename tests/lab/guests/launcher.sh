# shellcheck shell=bash
# Servers with a kernel of their own: what launches them, and the way into them.

GUESTS=$NODES/guests GUESTS_SOURCE=$LAB_SOURCE/guests

# shellcheck source=tests/lab/guests/image.sh
. "$GUESTS_SOURCE/image.sh"

# Some hosts offer a /dev/kvm on which no ordinary kernel runs. With no disk, one that does gets as far as this panic.
kvm_works() {
    local verdict
    verdict=$GUESTS/kvm-$(</proc/sys/kernel/random/boot_id)
    [[ -w /dev/kvm ]] || return 1
    if [[ ! -e $verdict ]]; then
        timeout 30 qemu-system-x86_64 -accel kvm -cpu host -m 512 -nodefaults -display none -no-reboot \
            -serial stdio -kernel "$GUESTS/probe.vmlinuz" -append 'console=ttyS0 panic=-1' \
            </dev/null >"$verdict" 2>&1 || true
    fi
    grep -qa 'Unable to mount root fs' "$verdict"
}

# Sets LAUNCHER, unless LAB_LAUNCHER does.
choose_launcher() {
    LAUNCHER=${LAB_LAUNCHER:-}
    mkdir -p "$GUESTS"
    if [[ -z $LAUNCHER && -w /dev/kvm ]]; then
        install_debian qemu-system-x86
        stage probe_kernel /dev/null
        if kvm_works; then LAUNCHER=kvm; fi
    fi
    LAUNCHER=${LAUNCHER:-uml}
    [[ $LAUNCHER =~ ^(uml|kvm|emulation)$ ]] || die "LAB_LAUNCHER must be uml, kvm or emulation, not $LAUNCHER"
    [[ ${LAB_CPUS:-1} =~ ^[1-9][0-9]*$ ]] || die "LAB_CPUS must be a number above 0, not $LAB_CPUS"
    [[ ${LAB_IMAGE:-} ]] || return 0
    [[ -f $LAB_IMAGE ]] || die "LAB_IMAGE must name a cloud image, but $LAB_IMAGE is no file"
    [[ $LAUNCHER != uml ]] || die "only QEMU boots LAB_IMAGE; where KVM does not work, set LAB_LAUNCHER=emulation"
}

install_guests() {
    local sources=("$GUESTS_SOURCE"/{image.sh,image/*})
    install_debian dnsmasq-base genisoimage
    # Under emulation, control planes are User Mode Linux too.
    if [[ $LAUNCHER != kvm ]]; then
        stage uml_kernel "$GUESTS_SOURCE/image.sh"
        stage uml_image "${sources[@]}"
    fi
    if [[ $LAUNCHER != uml ]]; then
        install_debian qemu-system-x86 qemu-utils
        [[ ${LAB_IMAGE:-} ]] || stage qemu_image "${sources[@]}"
    fi
    [[ -e $GUESTS/key ]] || ssh-keygen -q -t ed25519 -N '' -C lab -f "$GUESTS/key"
    LAB_KEY=$(<"$GUESTS/key.pub") REGISTRY_CERTIFICATE=$(<"$PARTS/registry.crt") \
        envsubst <"$GUESTS_SOURCE/vendor-data" >"$GUESTS/vendor-data"
}

on_debians_uml() { [[ $LAUNCHER =~ ^(uml|emulation)$ && ! -e $UPSTREAM/linux ]]; }

# That kernel has no nftables for IPv4. The lab's own images then use the older iptables, but upstream's do not.
iptables_backend() { if on_debians_uml && [[ ! -e $UPSTREAM ]]; then echo legacy; else echo nft; fi; }
lacks_netfilter() { on_debians_uml && [[ -e $UPSTREAM ]]; }

# enter_guest DIRECTORY COMMAND...: from the guest's router, which no security group stops.
enter_guest() {
    local namespace address
    read -r namespace address <"$1/address"
    nsenter --net="/run/netns/$namespace" ssh -F none -i "$GUESTS/key" -o BatchMode=yes -o LogLevel=error \
        -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256 \
        -o ConnectTimeout=60 -o ServerAliveInterval=20 "root@$address" "cd / && $(printf '%q ' "${@:2}")"
}
