# shellcheck shell=bash
# The packages of the cloud.

# Libraries only: OpenStack's service packages would set up system-wide daemons.
PACKAGES=(python3-{keystone,swift,glance,placement,nova,neutron,cinder,octavia,designate}
    python3-{pymysql,memcache} mariadb-{server,client}-core rabbitmq-server memcached
    bind9 bind9-{utils,dnsutils} uwsgi-core uwsgi-plugin-python3 curl gettext-base iproute2 openssl)
# Unpacked under $SHARE for their WSGI pipeline files, never installed.
UNPACKED=({nova,neutron,cinder,glance,designate}-common)

install_cloud() {
    local deb
    install_debian "${PACKAGES[@]}"
    [[ ! -d $SHARE ]] || return 0
    need_package_lists
    mkdir -p "$SHARE.new"
    (cd "$SHARE.new" && apt -o APT::Sandbox::User=root download "${UNPACKED[@]}")
    for deb in "$SHARE.new"/*.deb; do
        dpkg-deb -x "$deb" "$SHARE.new"
        rm "$deb"
    done
    mv "$SHARE.new" "$SHARE"
}
