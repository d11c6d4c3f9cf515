# shellcheck shell=bash
# Fills in the templates of etc/.

OSLO_SERVICES=(keystone glance placement nova neutron cinder octavia designate)
# Where the APIs listen, and where Keystone is found.
BIND_IP=$CLOUD_IP AUTH_URL=http://$CLOUD_IP:5000/v3

database_url() { echo "mysql+pymysql://root@localhost/$1?unix_socket=$RUN/mariadb.sock&charset=utf8"; }

# render SERVICE TEMPLATE...
render() {
    local credentials
    credentials=$(AUTH_URL=$AUTH_URL envsubst <"$HERE/etc/shared/credentials.conf")
    (cd "$HERE/etc" && cat "${@:2}") |
        env -i PATH="$PATH" ETC="$ETC" RUN="$RUN" LOG="$LOG" DATA="$DATA" SHARE="$SHARE" \
            CLOUD_IP="$CLOUD_IP" BIND_IP="$BIND_IP" AUTH_URL="$AUTH_URL" KEYSTONE="${AUTH_URL%/v3}" \
            SERVICE="$1" CREDENTIALS="$credentials" \
            DATABASE="$(database_url "$1")" API_DATABASE="$(database_url "$1_api")" envsubst
}

configure() {
    local file name port=6200
    rm -rf "$ETC"
    mkdir -p "$ETC/drivers.egg-info" "$DATA"/{swift/disk,dns,consoles}
    echo "127.0.0.1 localhost $HOSTNAME" >"$TREE/etc/hosts"
    render "" resolv.conf >"$TREE/etc/resolv.conf"
    for file in "$HERE"/etc/*.*; do render "" "$file" >"$ETC/${file##*/}"; done
    for name in "${OSLO_SERVICES[@]}"; do
        mkdir -p "$DATA/$name"
        render "$name" shared/oslo.conf "oslo/$name.conf" >"$ETC/$name.conf"
    done
    for name in "${ZONES[@]}"; do
        printf '[%s]\nvolume_driver = cloud.drivers.cinder.Storage\nbackend_availability_zone = %s\n' "$name"{,}
    done >>"$ETC/cinder.conf"
    printf '[DEFAULT]\nenabled_backends = %s\ndefault_availability_zone = %s\n' \
        "$(IFS=,; echo "${ZONES[*]}")" "${ZONES[0]}" >>"$ETC/cinder.conf"

    for name in object container account; do # on Swift's usual ports
        { render "" swift/defaults.conf; echo "bind_port = $((port++))"; render "$name" swift/storage.conf; } \
            >"$ETC/swift-$name.conf"
    done
    for name in proxy expirer; do
        render "" swift/{defaults,"$name",proxy-app}.conf >"$ETC/swift-$name.conf"
    done

    # Neutron and Octavia load drivers only as plug-ins of a Python package.
    printf 'Metadata-Version: 1.0\nName: drivers\nVersion: 1\n' >"$ETC/drivers.egg-info/PKG-INFO"
    cp "$HERE/drivers/entry_points.txt" "$ETC/drivers.egg-info/"
    in_variants configure
}
