# shellcheck shell=bash
# Neutron's ML2/OVN and Octavia's OVN provider, on OVN's databases and northd. No switch carries out their flows.

SERVICES+=(ovn-{nb,sb,northd} octavia-agent)

configure_ovn() {
    mkdir -p "$DATA/ovn" "$TREE/run/octavia" # for the driver agent's sockets
    render neutron like/neutron-ovn.conf >>"$ETC/neutron.conf"
    render octavia like/octavia-ovn.conf >>"$ETC/octavia.conf"
}

# Neutron binds ports, and learns its zones, from what each host's ovn-controller would have written.
register_chassis() {
    local host number=0 commands=()
    for host in "${HOSTS[@]}"; do
        number=$((number + 1))
        commands+=(-- --id="@encap$number" create Encap type=geneve ip="127.0.1.$number" chassis_name="$host"
            -- --id="@chassis$number" create Chassis name="$host" hostname="$host" encaps="@encap$number"
            other_config:ovn-bridge-mappings='"external:br-ex"'
            other_config:ovn-cms-options="\"enable-chassis-as-gw,availability-zones=${host%-*}\""
            -- create Chassis_Private name="$host" chassis="@chassis$number" nb_cfg_timestamp="${EPOCHSECONDS}000")
    done
    "${AS_SERVICE[@]}" ovn-sbctl "${commands[@]}"
}

start_ovn() {
    local db
    for db in nb sb; do
        seed "ovn-$db" "${AS_SERVICE[@]}" ovsdb-tool create "$DATA/ovn/$db.db" "/usr/share/ovn/ovn-$db.ovsschema"
        start "ovn-$db" ovsdb-server "$DATA/ovn/$db.db" --remote="punix:$RUN/ovn${db}_db.sock" --unixctl=none
        await "ovn-$db" "${AS_SERVICE[@]}" "ovn-${db}ctl" init
    done
    seed chassis register_chassis
    start ovn-northd ovn-northd --unixctl=none
}

# Octavia's API loads the provider only if the agent's sockets are there.
before_octavia_ovn() {
    await_api neutron
    daemon octavia-agent octavia-driver-agent
    await octavia-agent grep -q 'OVN provider agent has started' "$LOG/octavia-agent.log"
    await octavia-agent test -S "$TREE/run/octavia/status.sock"
}
