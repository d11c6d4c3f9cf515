# shellcheck shell=bash
# The root disk that every server boots from, whichever Glance image it names.

build_image() {
    local root=$NODES/root unit
    # Debian 12, because later versions of systemd don't start on cgroup v1.
    debian_tree bookworm minbase "$root" systemd systemd-sysv dbus cloud-init ca-certificates \
        curl e2fsprogs iproute2 iptables kmod openssh-server procps sudo
    cp "$HERE/image/cloud.cfg" "$root/etc/cloud/cloud.cfg.d/99-lab.cfg"
    # Upstream's runc is static; conda-forge's needs a newer libseccomp than Debian 12 has.
    cp -a "$PARTS"/conda/lib/libseccomp.so.2* "$root/usr/local/lib/"
    chroot "$root" ldconfig
    # These are built into the kernel, and there is no /lib/modules to say so.
    printf 'install %s /bin/true\n' overlay br_netfilter nf_conntrack vxlan >"$root/etc/modprobe.d/lab.conf"
    for unit in {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer \
        {console-getty,e2scrub_reap,networking,systemd-binfmt,systemd-modules-load,systemd-pstore}.service \
        getty.target sys-kernel-{config,debug,tracing}.mount; do
        ln -sf /dev/null "$root/etc/systemd/system/$unit"
    done
    : >"$root/etc/machine-id"
    rm -f "$root"/{var/lib/dbus/machine-id,etc/resolv.conf} "$root"/etc/ssh/ssh_host_*
    echo localhost >"$root/etc/hostname"
    echo '127.0.0.1 localhost' >"$root/etc/hosts"
    echo "nameserver $CLOUD_IP" >"$root/etc/resolv.conf"
    cp "$PARTS/registry.crt" "$root/usr/local/share/ca-certificates/lab-registry.crt"
    chroot "$root" update-ca-certificates >/dev/null 2>&1
    # A disk of its own: overlayfs can't stack on overlayfs, and the host's free space would trigger evictions.
    rm -f "$NODES/disk.img"
    mkfs.ext4 -q -E lazy_journal_init=1 -d "$root" "$NODES/disk.img" 10G >/dev/null
    rm -rf "$root"
}
