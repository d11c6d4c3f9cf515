# shellcheck shell=bash
# The cloud's data: the empty databases, which are made once, and what each start puts into them.

manage() { "${AS_SERVICE[@]}" "$PYTHON" -m cloud.launch "$1" --config-file "$ETC/${1%%-*}.conf" "${@:2}"; }
sql() { "${AS_SERVICE[@]}" mariadb --no-defaults --socket="$RUN/mariadb.sock" -e "$1"; }

# Named after all that shapes the data, so that a stale copy is never used.
pristine() { echo "$CLOUD/pristine-$(fingerprint "$TREE/var/lib/dpkg/status" "$HERE"/{data.sh,etc/mariadb.cnf})"; }

reset_data() {
    rm -rf "$DATA"
    if [[ -d $(pristine) ]]; then cp -a "$(pristine)" "$DATA"; else mkdir "$DATA"; fi
}

is_set_up() { [[ -e $DATA/set-up ]]; }

# Copies the data while MariaDB stands still, which saves its restart.
keep_pristine() {
    local pid
    pid=$(pid_of mariadb)
    rm -rf "$CLOUD"/pristine-*
    mkdir "$CLOUD/pristine-new"
    touch "$DATA/set-up"
    sql 'FLUSH TABLES; FLUSH ENGINE LOGS'
    kill -STOP "$pid"
    cp -a "$DATA"/{mariadb,keystone,octavia,swift,set-up} "$CLOUD/pristine-new"
    kill -CONT "$pid"
    mv "$CLOUD/pristine-new" "$(pristine)"
}

# step NAME COMMAND...: shows what the command printed only if it fails.
step() {
    # In the background, because only there does `set -e` hold inside a tested command.
    "${@:2}" >"$LOG/setup-$1.log" 2>&1 &
    wait $! || { tail -n 15 "$LOG/setup-$1.log" >&2; die "step $1 failed; see $LOG/setup-$1.log"; }
}

# seed NAME COMMAND...: a step for a new cloud, and not for one whose services are only started again.
seed() { [[ -e $RUN/ready ]] || step "$@"; }

create_mariadb() {
    "${AS_SERVICE[@]}" mariadb-install-db --defaults-file="$ETC/mariadb.cnf" --skip-test-db --skip-name-resolve \
        --auth-root-authentication-method=normal
}

create_schemas() {
    local name job jobs=() failed=
    is_set_up && return
    say "first start: creating the databases"
    for name in "${OSLO_SERVICES[@]}" nova_api nova_cell0; do sql "CREATE DATABASE $name"; done
    for name in "${OSLO_SERVICES[@]}" swift; do
        step "$name" "set_up_$name" &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job" || failed=1; done
    [[ -z $failed ]]
    keep_pristine
}

set_up_keystone() {
    local owner=(--keystone-user root --keystone-group root)
    manage keystone-manage db_sync
    manage keystone-manage fernet_setup "${owner[@]}"
    manage keystone-manage credential_setup "${owner[@]}"
    manage keystone-manage bootstrap --bootstrap-password lab-password-admin --bootstrap-region-id RegionOne
}
set_up_swift() { "${AS_SERVICE[@]}" "$PYTHON" -m cloud.launch swift-rings; }
set_up_glance() { manage glance-manage db_sync; }
set_up_placement() { manage placement-manage db sync; }
set_up_neutron() { manage neutron-db-manage upgrade heads; }
set_up_cinder() { manage cinder-manage db sync; }
set_up_designate() { manage designate-manage database sync; }
set_up_nova() {
    manage nova-manage api_db sync
    manage nova-manage cell_v2 map_cell0 --database_connection "$(database_url nova_cell0)"
    manage nova-manage cell_v2 create_cell --name cell1
    manage nova-manage db sync
}
set_up_octavia() {
    manage octavia-db-manage upgrade head
    openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=lab \
        -keyout "$DATA/octavia/ca.key" -out "$DATA/octavia/ca.pem"
}

# Neutron knows a zone only through its agents. These are never alive, so they get no work.
create_network_zones() {
    local zone
    for zone in "${ZONES[@]}"; do
        sql "INSERT INTO neutron.agents (id, agent_type, \`binary\`, topic, host,
                 availability_zone, configurations, created_at, started_at, heartbeat_timestamp)
             SELECT UUID(), kind, 'none', 'none', '$zone', '$zone', '{}', t, t, t
             FROM (SELECT 'DHCP agent' kind UNION SELECT 'L3 agent') k, (SELECT '2020-01-01' t) d"
    done
}

create_fixtures() {
    local pool
    seed dns-pool manage designate-manage pool update --file "$ETC/pools.yaml" &
    pool=$!
    seed hosts manage nova-manage cell_v2 discover_hosts
    seed network-zones create_network_zones
    seed fixtures admin seed_fixtures
    wait "$pool"
}
