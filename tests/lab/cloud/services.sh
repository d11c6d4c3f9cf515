# shellcheck shell=bash disable=SC2034
# The cloud's daemons, and the order in which they start.

STORES=(mariadb rabbitmq epmd memcached)
OBJECT_STORE=(swift swift-{account,container,object,expirer})
SERVICES=(keystone glance placement
    nova nova-{conductor,scheduler,compute} neutron cinder cinder-{scheduler,volume}
    octavia octavia-worker designate designate-{central,worker,mdns,producer} dns)

# daemon NAME [COMMAND]: one of OpenStack's own.
daemon() { start "$1" "$PYTHON" -m cloud.launch "${2:-$1}" --config-file "$ETC/${1%%-*}.conf"; }

# wsgi NAME PORT SCRIPT OPTION...: an API that needs a web server. uWSGI closes every connection, so say so.
wsgi() {
    start "$1" uwsgi --plugin python3 --http-socket "$BIND_IP:$2" "${@:4}" --listen 1024 \
        --add-header 'Connection: close' --buffer-size 65535 --die-on-term --need-app \
        --eval "import cloud.launch; application = cloud.launch.wsgi('$1', '$3')"
}

listening() { [[ -n $("${IN_LAB[@]}" ss -Hltn "sport = $1") ]]; }
await_api() { for api; do await "$api" admin probe "$api"; done; }

# Whether every named RPC queue has a consumer. A message sent sooner would be lost.
consumed() {
    local queue queues
    queues=$("${AS_SERVICE[@]}" /usr/lib/rabbitmq/bin/rabbitmqctl -q list_queues name consumers)
    for queue; do grep -qP "^\Q$queue\E\t[1-9]" <<<"$queues" || { sleep 2; return 1; }; done
}

start_stores() {
    start epmd epmd
    await epmd listening 4369
    start rabbitmq /usr/lib/rabbitmq/bin/rabbitmq-server
    start memcached memcached -u root -l 127.0.0.1 -U 0 -t 1 -m 128
    is_set_up || step mariadb create_mariadb
    start mariadb mariadbd --defaults-file="$ETC/mariadb.cnf"
    await mariadb sql 'SELECT 1'
}

start_object_store() {
    local name
    for name in swift-{account,container,object,expirer}; do start "$name" "$PYTHON" -m cloud.launch "$name"; done
    start swift "$PYTHON" -m cloud.launch swift-proxy
}

start_services() {
    local name
    # Keystone keeps a request's token in a shared object, so threads would swap identities.
    wsgi keystone 5000 keystone-wsgi-public --master --processes 3
    wsgi placement 8778 placement-api --threads 8
    start dns named -4 -g -n 1 -c "$ETC/named.conf"
    start_object_store
    daemon glance glance-api
    await rabbitmq listening 5672
    daemon neutron neutron-server
    daemon designate designate-api
    daemon cinder cinder-api
    for name in designate-{central,worker,mdns} cinder-scheduler octavia-worker; do daemon "$name"; done
    await_api keystone placement
    seed identity admin seed_identity

    # These call Keystone or Placement as they start.
    daemon nova nova-api
    for name in nova-{conductor,scheduler}; do daemon "$name"; done
    await cinder-scheduler consumed cinder-scheduler
    daemon cinder-volume
    await nova-conductor consumed conductor
    start nova-compute "$PYTHON" -m cloud.launch nova-compute "${HOSTS[@]}"
    in_variants before_octavia
    wsgi octavia 9876 octavia-wsgi --threads 8
    await_api swift glance neutron cinder octavia designate nova
    await nova-compute consumed "${HOSTS[@]/#/compute.}"
    await nova-scheduler consumed scheduler
    await octavia-worker consumed octavia_provisioning_v2
    await designate-central consumed central
    daemon designate-producer
    await designate-worker consumed worker
    await cinder-volume admin probe_storage
}

start_everything() {
    start_stores
    create_schemas
    in_variants start
    start_services
    create_fixtures
}

# The data is about to be discarded, so nothing needs a clean shutdown.
stop_everything() {
    local started=("$RUN"/*.pid)
    rm -f "$RUN/ready"
    started=("${started[@]##*/}")
    stop KILL "${started[@]%.pid}"
}
