//! What no simulated cloud shows: rules in odd spellings, members' health, the passing of years.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::filter::{Filters, Flow, Passage, range};
use super::report::{Path, Status};
use super::{balancer, certificates};
use crate::openstack::octavia::Member;
use crate::pki::Keys;
use crate::resources::Traffic;
use crate::spec::Direction;

const PEER: &str = "192.0.2.0/24";

fn merged(mut base: Value, more: &Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Into a port of group `own` with these rules, from `PEER` on a port of group `theirs`.
fn passage_into(port: &Value, rules: &[Value], flow: Flow) -> Passage {
    let rule = json!({"id": "r", "direction": "ingress", "ethertype": "IPv4"});
    let rules: Vec<_> = rules.iter().map(|more| merged(rule.clone(), more)).collect();
    let group = json!({"id": "own", "security_group_rules": rules});
    let usual = json!({
        "id": "p", "network_id": "n", "admin_state_up": true, "fixed_ips": [], "security_groups": ["own"],
    });
    let port = serde_json::from_value(merged(usual, port)).unwrap();
    let filters = Filters::new(&[serde_json::from_value(group).unwrap()]);
    filters.passage(&port, Direction::Ingress, flow, range(PEER).unwrap(), &["theirs".into()])
}

fn passage(rules: &[Value], flow: Flow) -> Passage {
    passage_into(&json!({}), rules, flow)
}

#[test]
fn a_rule_carries_what_neutron_says_it_does() {
    let one = |traffic| Flow::all_of(&traffic)[0];
    let (https, ping, ipip) = (Flow::tcp(443), one(Traffic::Icmp), one(Traffic::Protocol(4)));
    let ports =
        |name, low, high| json!({"protocol": name, "port_range_min": low, "port_range_max": high});
    for (rule, flow, open) in [
        (json!({}), Flow::ALL, true),
        (json!({"protocol": "0"}), https, true),
        (json!({"protocol": "TCP"}), https, true),
        (json!({"protocol": "tcp"}), Flow::ALL, false),
        (json!({"protocol": "vrrp"}), https, false),
        (ports("6", 443, 443), https, true),
        (ports("tcp", 1, 442), https, false),
        (ports("tcp", 444, 65535), https, false),
        (ports("udp", 443, 443), https, false),
        (ports("udp", 443, 443), Flow::balanced("UDP", 443), true),
        (ports("tcp", 443, 443), Flow::balanced("TERMINATED_HTTPS", 443), true),
        (ports("icmp", 8, 0), ping, true),
        (ports("icmp", 3, 4), ping, false),
        (json!({"protocol": "ipip"}), ipip, true),
        (json!({"protocol": "4"}), ipip, true),
        (json!({"direction": "egress"}), https, false),
        (json!({"ethertype": "IPv6"}), https, false),
        (json!({"remote_group_id": "theirs"}), https, true),
        (json!({"remote_group_id": "own"}), https, false),
        (json!({"remote_ip_prefix": "192.0.2.77/23"}), https, true),
        (json!({"remote_ip_prefix": "192.0.3.0/24"}), https, false),
    ] {
        let expected = if open { Passage::Open } else { Passage::Closed };
        assert_eq!(passage(std::slice::from_ref(&rule), flow), expected, "{rule} for {flow}");
    }
}

#[test]
fn ranges_count_together_and_a_part_is_named() {
    let [low, high] = ["192.0.2.0/25", "192.0.2.128/25"].map(|it| json!({"remote_ip_prefix": it}));
    assert_eq!(passage(&[low, high], Flow::ALL), Passage::Open);
    let one = passage(&[json!({"remote_ip_prefix": "192.0.2.7"})], Flow::ALL);
    assert_eq!(one, Passage::Partly(vec!["192.0.2.7/32".parse().unwrap()]));
}

#[test]
fn what_cannot_be_read_is_not_called_closed() {
    let shared = json!({"security_groups": ["own", "another project's"]});
    assert_eq!(passage_into(&shared, &[], Flow::ALL), Passage::Hidden);
    assert_eq!(passage_into(&shared, &[json!({})], Flow::ALL), Passage::Open);
    assert_eq!(passage(&[json!({"remote_address_group_id": "a"})], Flow::ALL), Passage::Hidden);
}

#[test]
fn no_group_is_closed_unless_port_security_is_off() {
    let bare = |secured| json!({"security_groups": [], "port_security_enabled": secured});
    assert_eq!(passage_into(&bare(true), &[], Flow::ALL), Passage::Closed);
    assert_eq!(passage_into(&bare(false), &[], Flow::ALL), Passage::Open);
}

#[test]
fn only_a_failed_check_makes_a_member_down() {
    for (states, monitor_port, expected) in [
        (["OFFLINE", "OFFLINE"], None, Status::Ok),
        (["ONLINE", "ERROR"], None, Status::Warning),
        (["ONLINE", "ERROR"], Some(32000), Status::Ok),
        (["ERROR", "ERROR"], Some(32000), Status::Fault),
    ] {
        let members: [Member; 2] = states.map(|state| {
            serde_json::from_value(json!({
                "id": "m", "address": "10.0.0.1", "protocol_port": 80, "admin_state_up": true,
                "weight": 1, "operating_status": state, "monitor_port": monitor_port,
            }))
            .unwrap()
        });
        let health = balancer::health(&members.each_ref().map(|member| (member, "node")));
        let path = Path::walk("", "", |path| path.hop("monitor", health.map(|()| String::new())));
        assert_eq!(path.hops[0].status, expected, "{states:?}");
    }
}

#[test]
fn authorities_warn_before_they_expire() {
    let keys = Keys::generate("a.k8s.local", ["main"], Timestamp::now()).unwrap();
    for (days, status, words) in [
        (3550, Status::Ok, "valid until"),
        (3570, Status::Warning, "etcd-clients-ca expires on"),
        (3651, Status::Fault, "etcd-clients-ca expired on"),
    ] {
        let then = Timestamp::now() + SignedDuration::from_hours(days * 24);
        let hop = &certificates::path(Some(&keys), None, then).hops[0];
        assert!(hop.status == status && hop.detail.contains(words), "{hop:?}");
    }
}
