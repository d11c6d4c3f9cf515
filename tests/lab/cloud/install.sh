# shellcheck shell=bash
# The Debian 13 tree that the cloud's services run from.

# Libraries only: OpenStack's service packages would set up system-wide daemons.
PACKAGES=(python3-{keystone,swift,glance,placement,nova,neutron,cinder,octavia,designate}
    python3-{pymysql,memcache} mariadb-{server,client}-core rabbitmq-server memcached
    bind9 bind9-utils uwsgi-core uwsgi-plugin-python3 iproute2 openssl procps
    ovn-central python3-ovn-octavia-provider ceph-{mon,osd,common} radosgw haproxy)
# Unpacked under $SHARE for their WSGI pipeline files, never installed.
UNPACKED=({nova,neutron,cinder,glance,designate}-common)
# Python compiles what it imports, which is a small part of what the packages hold.
# shellcheck disable=SC2016,SC2034
TREE_OPTIONS=(--dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*'
    --essential-hook='chroot "$1" sh -c "dpkg-divert --no-rename /usr/bin/py3compile; ln -s true /usr/bin/py3compile"')

install_cloud() {
    local wanted
    install_debian bind9-dnsutils curl gettext-base iproute2 mmdebstrap openssl python3-pymysql
    wanted=$(fingerprint "${BASH_SOURCE[0]}")
    [[ $(cat "$TREE/.built" 2>/dev/null) != "$wanted" ]] || return 0
    say "building the cloud's tree"
    need_package_lists
    debian_tree trixie minbase "$TREE" "${PACKAGES[@]}"
    debian_packages trixie "$SHARE" "${UNPACKED[@]}"
    echo "$wanted" >"$TREE/.built"
}
