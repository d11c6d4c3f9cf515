//! Security groups and their rules.

use serde_json::{Value, json};

use super::addresses::cidr;
use super::{COMMON, PORT, Resource, conflict, refused, visible};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::{Fault, Result};
use crate::sandbox::schema::Type::{Any, Cidr, Id, Number, OneOf};
use crate::sandbox::schema::{Kind, field, flag, nullable, required, text};

pub const SECURITY_GROUP: Kind = Kind::new("SecurityGroup", "security_group")
    .common(COMMON)
    .own(&[text("name"), flag("stateful", true)]);

pub const RULE: Kind = Kind::new("SecurityGroupRule", "security_group_rule").common(COMMON).own(&[
    required("security_group_id", Id),
    required("direction", OneOf(&["ingress", "egress"])),
    field("ethertype", OneOf(&["IPv4", "IPv6"])).default(r#""IPv4""#),
    nullable("protocol", Any),
    nullable("port_range_min", Number(0, 65535)),
    nullable("port_range_max", Number(0, 65535)),
    nullable("remote_ip_prefix", Cidr),
    nullable("remote_group_id", Id),
]);

const PROTOCOLS: [(&str, u8); 15] = [
    ("icmp", 1),
    ("igmp", 2),
    ("ipip", 4),
    ("tcp", 6),
    ("udp", 17),
    ("dccp", 33),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("ipv6-icmp", 58),
    ("icmpv6", 58),
    ("ospf", 89),
    ("vrrp", 112),
    ("sctp", 132),
    ("udplite", 136),
];

pub(super) const GROUPS: Resource = Resource {
    kind: &SECURITY_GROUP,
    prepare: |cloud, group, given| {
        conflict("SecurityGroupDefaultAlreadyExists", "Default security group already exists.")
            .when(given["name"] == "default")?;
        match cloud.find(&SECURITY_GROUP, group.id()) {
            Some(old) if old["stateful"] != group["stateful"] => check_unused(cloud, group),
            Some(_) => Ok(()),
            None => {
                cloud.put(&SECURITY_GROUP, group.clone());
                add_first_rules(cloud, group, json!({"direction": "egress"}))
            }
        }
    },
    release: |cloud, group| {
        conflict(
            "SecurityGroupCannotRemoveDefault",
            "Insufficient rights for removing default security group.",
        )
        .when(group["name"] == "default")?;
        check_unused(cloud, group)?;
        cloud.remove_having(&RULE, "security_group_id", &group["id"]);
        cloud.remove_having(&RULE, "remote_group_id", &group["id"]);
        Ok(())
    },
    derived: |cloud, group| json!({RULE.many(): cloud.having(&RULE, "security_group_id", &group["id"])}),
};

pub(super) const RULES: Resource = Resource {
    kind: &RULE,
    prepare: prepare_rule,
    release: |_, _| Ok(()),
    derived: |_, _| Value::Null,
};

fn check_unused(cloud: &Cloud, group: &Value) -> Result<()> {
    conflict("SecurityGroupInUse", format!("Security Group {} in use.", group.id()))
        .when(cloud.all(&PORT).any(|port| port["security_groups"].items().contains(&group["id"])))
}

/// The project's `default` group, which comes into being when first needed.
pub fn default_group(cloud: &mut Cloud) -> Result<Row> {
    if let Some(group) = cloud.having(&SECURITY_GROUP, "name", &json!("default")).pop() {
        return Ok(group);
    }
    let group = GROUPS.create(cloud, &json!({"description": "Default security group"}))?;
    add_first_rules(cloud, &group, json!({"direction": "ingress", "remote_group_id": group.id()}))?;
    Ok(cloud.put(&SECURITY_GROUP, group.with(json!({"name": "default"}))))
}

fn add_first_rules(cloud: &mut Cloud, group: &Value, rule: Value) -> Result<()> {
    for ethertype in ["IPv4", "IPv6"] {
        let given = rule.with(json!({"security_group_id": group.id(), "ethertype": ethertype}));
        let rule = RULES.create(cloud, &given)?;
        cloud.set(&RULE, rule.id(), json!({"description": null}));
    }
    Ok(())
}

pub fn check_bulk(rules: &[Value]) -> Result<()> {
    let mixed =
        rules.windows(2).any(|pair| pair[0]["security_group_id"] != pair[1]["security_group_id"]);
    refused(
        "SecurityGroupNotSingleGroupRules",
        "Only allowed to update rules for one security profile at a time",
    )
    .when(mixed)
}

fn protocol_number(rule: &Value) -> Option<u8> {
    let protocol = rule["protocol"].text();
    let named = PROTOCOLS.iter().find(|(name, _)| *name == protocol);
    named.map(|(_, number)| *number).or_else(|| protocol.parse().ok())
}

/// What makes two rules the same. The description is no part of it.
fn identity(rule: &Value) -> impl PartialEq {
    let keys = [
        "security_group_id",
        "direction",
        "ethertype",
        "port_range_min",
        "port_range_max",
        "remote_group_id",
    ];
    let remote = Some(cidr(&rule["remote_ip_prefix"])).filter(|range| range.prefix_len() > 0);
    (keys.map(|key| &rule[key]), protocol_number(rule), remote)
}

fn prepare_rule(cloud: &mut Cloud, rule: &mut Value, _: &Value) -> Result<()> {
    Fault::bad("A security group rule cannot be updated")
        .when(cloud.find(&RULE, rule.id()).is_some())?;
    for group in
        ["security_group_id", "remote_group_id"].iter().filter_map(|key| rule[key].as_str())
    {
        visible(cloud, &SECURITY_GROUP, group)?;
    }
    if !rule["protocol"].is_null() {
        rule["protocol"] = json!(rule["protocol"].to_string().trim_matches('"').to_lowercase());
        let message = format!("Security group rule protocol {} not supported.", rule["protocol"]);
        refused("SecurityGroupRuleInvalidProtocol", message)
            .when(protocol_number(rule).is_none())?;
    }
    if rule["ethertype"] == "IPv6" && matches!(rule["protocol"].text(), "icmp" | "icmpv6") {
        rule["protocol"] = json!("ipv6-icmp");
    }
    refused(
        "SecurityGroupEthertypeConflictWithProtocol",
        "Invalid ethertype IPv4 for protocol ipv6-icmp.",
    )
    .when(rule["ethertype"] == "IPv4" && protocol_number(rule) == Some(58))?;
    check_ports(rule)?;
    if rule["remote_ip_prefix"].is_string() {
        let range = cidr(&rule["remote_ip_prefix"]);
        refused(
            "SecurityGroupMultipleRemoteEntites",
            "Only one of remote_ip_prefix or remote_group_id may be provided.",
        )
        .when(rule["remote_group_id"].is_string())?;
        refused(
            "SecurityGroupRuleParameterConflict",
            format!("Conflicting value ethertype {} for CIDR {range}", rule["ethertype"].text()),
        )
        .when(range.addr().is_ipv4() != (rule["ethertype"] == "IPv4"))?;
        rule["remote_ip_prefix"] = json!(range);
    }
    let wanted = identity(rule);
    if let Some(twin) = cloud.all(&RULE).find(|other| identity(other) == wanted) {
        let message = format!("Security group rule already exists. Rule id is {}.", twin.id());
        return Err(conflict("SecurityGroupRuleExists", message));
    }
    Ok(())
}

fn check_ports(rule: &mut Value) -> Result<()> {
    let protocol = protocol_number(rule);
    let has_ports = matches!(protocol, Some(6 | 17 | 33 | 132 | 136));
    let is_icmp = matches!(protocol, Some(1 | 58));
    let (kind, message) = match (rule["port_range_min"].as_u64(), rule["port_range_max"].as_u64()) {
        (None, None) => return Ok(()),
        (Some(1), Some(65535)) if has_ports => {
            rule.merge(json!({"port_range_min": null, "port_range_max": null}));
            return Ok(());
        }
        (Some(low @ 1..), Some(high)) if has_ports && low <= high => return Ok(()),
        (Some(..=255), None | Some(..=255)) if is_icmp => return Ok(()),
        _ if protocol.is_none() => (
            "SecurityGroupProtocolRequiredWithPorts",
            "Must also specify protocol if port range is given.",
        ),
        (Some(0), _) if has_ports => ("SecurityGroupInvalidPortValue", "Invalid value for port 0"),
        _ if has_ports => {
            ("SecurityGroupInvalidPortRange", "port_range_min must be <= port_range_max")
        }
        _ if is_icmp => ("SecurityGroupInvalidIcmpValue", "Invalid value for ICMP type or code."),
        _ => {
            ("SecurityGroupInvalidProtocolForPort", "Ports cannot be specified for this protocol.")
        }
    };
    Err(refused(kind, message))
}
