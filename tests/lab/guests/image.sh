# shellcheck shell=bash
# The kernels that guests boot, and their root disk, whichever Glance image they name.

# guest_tree DIRECTORY PACKAGE...: Debian 13, with much of what its cloud image has.
guest_tree() {
    local root=$1 unit
    debian_tree trixie minbase "$root" systemd{,-sysv,-resolved,-timesyncd} udev dbus cloud-init netplan.io \
        dhcpcd-base ca-certificates curl e2fsprogs iproute2 iptables kmod openssh-server procps sudo "${@:2}"
    cp "$GUESTS_SOURCE/image/cloud.cfg" "$root/etc/cloud/cloud.cfg.d/99-lab.cfg"
    for unit in {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer \
        {e2scrub_reap,systemd-firstboot}.service getty.target; do
        ln -sf /dev/null "$root/etc/systemd/system/$unit"
    done
    mkdir -p "$root/etc/systemd/system-generators"
    ln -sf /dev/null "$root/etc/systemd/system-generators/systemd-ssh-generator"
    : >"$root/etc/machine-id"
    rm -f "$root/var/lib/dbus/machine-id" "$root"/etc/ssh/ssh_host_*
    ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
    echo localhost >"$root/etc/hostname"
    echo '127.0.0.1 localhost' >"$root/etc/hosts"
}

# pack_tree DIRECTORY FILE: cloud-init grows the file system to the flavor's disk.
pack_tree() {
    rm -f "$2"
    mkfs.ext4 -q -E lazy_journal_init=1 -d "$1" "$2" 10G >/dev/null
    rm -rf "$1"
}

# With the C library that it was linked against, which is newer than the host's.
build_uml_kernel() { debian_packages trixie "$GUESTS/uml" user-mode-linux libc6; }

build_uml_image() {
    local root=$GUESTS/root modules
    guest_tree "$root"
    cp "$GUESTS_SOURCE/image/uml-init" "$root/"
    cp "$GUESTS_SOURCE/image/disks.rules" "$root/etc/udev/rules.d/60-lab-disks.rules"
    cp -aT "$GUESTS/uml/usr/lib/uml/modules" "$root/usr/lib/modules"
    for modules in "$root"/usr/lib/modules/*; do chroot "$root" depmod "${modules##*/}"; done
    pack_tree "$root" "$GUESTS/uml.img"
}

# Only to find out whether KVM works.
build_probe_kernel() {
    local dir=$GUESTS/probe
    debian_packages trixie "$dir" linux-image-cloud-amd64
    debian_packages trixie "$dir" "$(dpkg-deb -f "$dir"/*.deb Depends | grep -o 'linux-image-[^ ]*')"
    mv "$dir"/boot/vmlinuz-* "$GUESTS/probe.vmlinuz"
    rm -rf "$dir"
}

build_qemu_image() {
    local root=$GUESTS/root
    guest_tree "$root" linux-image-cloud-amd64 initramfs-tools zstd
    cp "$root"/boot/vmlinuz-* "$GUESTS/qemu.vmlinuz"
    cp "$root"/boot/initrd.img-* "$GUESTS/qemu.initrd"
    pack_tree "$root" "$GUESTS/qemu.img"
}
