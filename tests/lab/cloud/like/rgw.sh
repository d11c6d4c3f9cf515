# shellcheck shell=bash disable=SC2034
# Ceph's RGW in place of Swift, behind Keystone, with one monitor and one OSD that keeps its data in memory.

STORES+=(ceph-{mon,osd})
OBJECT_STORE=(swift)

configure_rgw() {
    mkdir -p "$DATA"/ceph/{mon,osd,rgw}
    render "" like/ceph.conf >"$ETC/ceph.conf"
}

create_ceph_monitor() {
    "${AS_SERVICE[@]}" monmaptool --create --addv a '[v2:127.0.0.1:3300]' --enable-all-features \
        --fsid "$(sed -n 's/^fsid = //p' "$ETC/ceph.conf")" "$DATA/ceph/monmap"
    "${AS_SERVICE[@]}" ceph-mon --id a --mkfs --monmap "$DATA/ceph/monmap"
}

create_ceph_osd() {
    local uuid
    uuid=$(</proc/sys/kernel/random/uuid)
    "${AS_SERVICE[@]}" ceph osd new "$uuid"
    "${AS_SERVICE[@]}" ceph-osd --id 0 --mkfs --osd-uuid "$uuid"
}

start_rgw() {
    seed ceph-mon create_ceph_monitor
    start ceph-mon ceph-mon --id a -d
    seed ceph-osd create_ceph_osd
    start ceph-osd ceph-osd --id 0 -d
}

start_object_store() { start swift radosgw --name client.rgw -d; }
