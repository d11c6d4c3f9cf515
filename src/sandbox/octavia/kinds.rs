//! The fields of a balancer and of its parts.

use crate::sandbox::schema::Type::{self, Any, Cidr, Id, Ip, List, Number, OneOf};
use crate::sandbox::schema::{
    COUNT, Field, Kind, NAME, PORT_NUMBER, field, flag, list, nullable, required, shown, text,
};

const COMMON: &[Field] = &[
    text("name").or_null(),
    flag("admin_state_up", true),
    list("tags", &NAME).or_null(),
    field("project_id", NAME).fixed(),
    shown("provisioning_status", r#""PENDING_CREATE""#),
    shown("operating_status", r#""OFFLINE""#),
    shown("updated_at", "null"),
];
const DESCRIPTION: Field = text("description").or_null();
const RETRIES: Type = Number(1, 10);

pub const BALANCER: Kind = Kind::new("Load Balancer", "loadbalancer").common(COMMON).own(&[
    DESCRIPTION,
    nullable("vip_subnet_id", Id).fixed(),
    nullable("vip_network_id", Id).fixed(),
    nullable("vip_port_id", Id).fixed(),
    nullable("vip_address", Ip).fixed(),
    field("provider", NAME).fixed(),
    nullable("flavor_id", Id).fixed(),
    nullable("availability_zone", NAME).fixed(),
    list("listeners", &Any).fixed(),
    list("pools", &Any).fixed(),
]);

pub const LISTENER: Kind = Kind::new("Listener", "listener").common(COMMON).own(&[
    DESCRIPTION,
    field("loadbalancer_id", Id).fixed(),
    required("protocol", OneOf(&["TCP", "UDP", "SCTP", "HTTP", "HTTPS"])).fixed(),
    required("protocol_port", PORT_NUMBER).fixed(),
    nullable("default_pool_id", Id),
    field("default_pool", Any).fixed(),
    nullable("allowed_cidrs", List(&Cidr)),
    field("connection_limit", Number(-1, i32::MAX as i64)).default("-1"),
    field("timeout_client_data", COUNT).default("50000"),
    field("timeout_member_data", COUNT).default("50000"),
    field("timeout_member_connect", COUNT).default("5000"),
    field("timeout_tcp_inspect", COUNT).default("0"),
]);

pub const POOL: Kind = Kind::new("Pool", "pool").common(COMMON).own(&[
    DESCRIPTION,
    field("loadbalancer_id", Id).fixed(),
    field("listener_id", Id).fixed(),
    required("protocol", OneOf(&["TCP", "UDP", "SCTP", "HTTP", "HTTPS", "PROXY", "PROXYV2"]))
        .fixed(),
    required(
        "lb_algorithm",
        OneOf(&["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]),
    ),
    nullable("session_persistence", Any),
    list("members", &Any).fixed(),
    field("healthmonitor", Any).fixed(),
]);

pub const MEMBER: Kind = Kind::new("Member", "member").common(COMMON).own(&[
    required("address", Ip).fixed(),
    required("protocol_port", PORT_NUMBER).fixed(),
    nullable("subnet_id", Id).fixed(),
    field("weight", Number(0, 256)).default("1"),
    flag("backup", false),
    nullable("monitor_address", Ip),
    nullable("monitor_port", PORT_NUMBER),
]);

pub const MONITOR: Kind = Kind::new("Health Monitor", "healthmonitor").common(COMMON).own(&[
    field("pool_id", Id).fixed(),
    required("type", OneOf(&["TCP", "HTTP", "HTTPS", "PING", "TLS-HELLO", "UDP-CONNECT", "SCTP"]))
        .fixed(),
    required("delay", COUNT),
    required("timeout", COUNT),
    required("max_retries", RETRIES),
    field("max_retries_down", RETRIES).default("3"),
    nullable("http_method", NAME),
    nullable("url_path", NAME),
    nullable("expected_codes", NAME),
]);

pub const PARTS: [&Kind; 4] = [&LISTENER, &POOL, &MEMBER, &MONITOR];
