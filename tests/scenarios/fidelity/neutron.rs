use serde_json::{Value, json};

use super::{NONE, Probe, UNKNOWN_ID, at, with};
use crate::support::{World, text};

const NEUTRON: &str = "network";

#[test]
fn bodies_filters_and_pages() {
    let probe = Probe::of(NEUTRON);
    let create =
        |fields, expected| probe.answers("POST /networks", json!({"network": fields}), expected);
    create(json!({"colour": "red"}), "400 HTTPBadRequest");
    create(json!({"tags": ["a"]}), "400");
    create(json!({"description": null}), "400");
    create(json!({"description": "x".repeat(256)}), "400");
    create(json!({"shared": true}), "403 PolicyNotAuthorized");
    create(json!({"availability_zone_hints": ["none"]}), "404 AvailabilityZoneNotFound");
    let made = create(json!({"name": "a", "shared": false}), "201");
    probe.equal(made.header("x-openstack-request-id").starts_with("req-"), true);
    let path = at("/networks", &made.ok());
    probe.answers("POST /networks", json!({"networks": [{"name": "a"}, {"name": "b"}]}), "201");

    probe.answers(&format!("PUT {path}/tags"), json!({"tags": ["x", "y"]}), "200");
    for (filter, count) in
        [("name=a", 2), ("name=a&name=b&limit=1", 3), ("tags=x,y", 1), ("router:external=True", 1)]
    {
        probe.equal(probe.list(NEUTRON, &format!("/networks?{filter}")).len(), count);
    }
    probe.equal(probe.list(NEUTRON, "/networks?name=b&fields=name"), vec![json!({"name": "b"})]);
    probe.shows(&probe.find(NEUTRON, "/subnets", ""), json!({"name": "external-subnet"}));
    let full_page = probe.answers("GET /networks?name=b&limit=1", NONE, "200").body;
    probe.equal(full_page["networks_links"].to_string().contains("name=b"), true);
    probe.answers("GET /networks?colour=red", NONE, "400");
    probe.answers(&format!("GET /networks/{UNKNOWN_ID}"), NONE, "404 NetworkNotFound");
    probe.answers(&format!("GET /networks?limit=1&marker={UNKNOWN_ID}"), NONE, "404");
    let stale = [("If-Match", "revision_number=99")];
    probe.check(
        probe.call_with("PUT", NEUTRON, &path, &stale, json!({"network": {"name": "c"}})),
        "412",
    );
}

#[test]
fn subnets_hand_out_their_addresses() {
    let probe = Probe::within(World::unlike("ovn"), NEUTRON);
    let subnet = probe.subnet("10.0.0.0/29");
    let pools = json!([{"start": "10.0.0.2", "end": "10.0.0.6"}]);
    probe.shows(&subnet, json!({"gateway_ip": "10.0.0.1", "allocation_pools": pools}));
    let on_network = json!({"network_id": subnet["network_id"]});
    let overlapping = with(&on_network, json!({"cidr": "10.0.0.0/24", "ip_version": 4}));
    probe.answers("POST /subnets", json!({"subnet": overlapping}), "400 InvalidInput");
    let change = |fields, expected| {
        probe.answers(&at("PUT /subnets", &subnet), json!({"subnet": fields}), expected)
    };
    change(json!({"cidr": "10.0.0.0/28"}), "400");
    let servers: Vec<_> = (1..=6).map(|host| format!("192.0.2.{host}")).collect();
    change(json!({"dns_nameservers": servers}), "400 DNSNameServersExhausted");
    change(json!({"dns_nameservers": servers[..2]}), "200");

    let create = |fields, expected| {
        probe.answers("POST /ports", json!({"port": with(&on_network, fields)}), expected)
    };
    let fixed =
        |address| json!({"fixed_ips": [{"subnet_id": subnet["id"], "ip_address": address}]});
    let port = create(fixed("10.0.0.2"), "201").ok();
    probe.shows(
        &port,
        json!({"security_groups": [probe.find(NEUTRON, "/security-groups", "default")["id"]]}),
    );
    create(fixed("10.0.0.2"), "409 IpAddressAlreadyAllocated");
    create(fixed("10.0.0.7"), "400 InvalidIpForSubnet");
    create(json!({"security_groups": [UNKNOWN_ID]}), "404 SecurityGroupNotFound");
    let pairs = json!({"allowed_address_pairs": [{"ip_address": "100.64.0.0/10"}]});
    create(
        with(&pairs, json!({"port_security_enabled": false})),
        "409 AddressPairAndPortSecurityRequired",
    );
    let paired = probe.answers(&at("PUT /ports", &port), json!({"port": pairs}), "200").ok();
    probe.shows(&paired["allowed_address_pairs"][0], json!({"mac_address": port["mac_address"]}));

    let bulk = |ports, expected| probe.answers("POST /ports", json!({"ports": ports}), expected);
    bulk(vec![&on_network; 3], "201");
    bulk(vec![&on_network; 2], "409 IpAddressGenerationFailure");
    probe.equal(probe.list(NEUTRON, "/ports").len(), 4);
    probe.equal(probe.list(NEUTRON, "/ports?fixed_ips=ip_address%3D10.0.0.2").len(), 1);
    probe.answers(&at("DELETE /subnets", &subnet), NONE, "409 SubnetInUse");
    probe.answers(
        &format!("DELETE /networks/{}", text(&subnet["network_id"])),
        NONE,
        "409 NetworkInUse",
    );
}

#[test]
fn rules_are_compared_by_what_they_allow() {
    let probe = Probe::of(NEUTRON);
    let [group, other] =
        ["a", "b"].map(|name| probe.neutron("security_group", json!({"name": name})));
    probe.equal(group["security_group_rules"].as_array().unwrap().len(), 2);
    probe.shows(
        &group["security_group_rules"][0],
        json!({"direction": "egress", "description": null}),
    );
    let ssh = json!({
        "security_group_id": group["id"], "direction": "ingress", "protocol": "tcp",
        "port_range_min": 22, "port_range_max": 22,
    });
    let create = |changes, expected| {
        probe.answers(
            "POST /security-group-rules",
            json!({"security_group_rule": with(&ssh, changes)}),
            expected,
        )
    };
    create(json!({}), "201");
    for same in [
        json!({"description": "d"}),
        json!({"protocol": "6"}),
        json!({"remote_ip_prefix": "0.0.0.0/0"}),
    ] {
        create(same, "409 SecurityGroupRuleExists");
    }
    let wide =
        json!({"port_range_min": 1, "port_range_max": 65535, "remote_ip_prefix": "192.0.2.1"});
    probe.shows(
        &create(wide, "201").ok(),
        json!({"port_range_max": null, "remote_ip_prefix": "192.0.2.1/32"}),
    );
    let tunnel = json!({"protocol": "4", "port_range_min": null, "port_range_max": null});
    probe.shows(&create(tunnel, "201").ok(), json!({"protocol": "4"}));
    create(json!({"remote_ip_prefix": "::/0"}), "400 SecurityGroupRuleParameterConflict");
    create(json!({"port_range_min": 0}), "400 SecurityGroupInvalidPortValue");
    create(json!({"port_range_min": 23}), "400 SecurityGroupInvalidPortRange");
    create(json!({"protocol": null}), "400 SecurityGroupProtocolRequiredWithPorts");
    create(json!({"protocol": "4"}), "400 SecurityGroupInvalidProtocolForPort");
    create(json!({"remote_ip_prefix": "10.0.0.0/8", "remote_group_id": other["id"]}), "400");

    let bulk = |second: &Value, expected| {
        let rules = [&with(&ssh, json!({"remote_group_id": other["id"]})), second];
        probe.answers(
            "POST /security-group-rules",
            json!({"security_group_rules": rules}),
            expected,
        );
    };
    bulk(&ssh, "409 SecurityGroupRuleExists");
    bulk(
        &with(&ssh, json!({"security_group_id": other["id"]})),
        "400 SecurityGroupNotSingleGroupRules",
    );
    bulk(&with(&ssh, json!({"protocol": "udp"})), "201");
    probe.answers(&at("DELETE /security-groups", &other), NONE, "204");
    let left = probe.reread(NEUTRON, "/security-groups", &group);
    probe.equal(left["security_group_rules"].as_array().unwrap().len(), 6);

    let network = probe.neutron("network", json!({}));
    probe.neutron("port", json!({"network_id": network["id"], "security_groups": [group["id"]]}));
    probe.answers(&at("DELETE /security-groups", &group), NONE, "409 SecurityGroupInUse");
}

#[test]
fn a_floating_ip_needs_a_route_and_then_holds_it() {
    let probe = Probe::within(World::unlike("ovn"), NEUTRON);
    let (external, subnet) =
        (probe.find(NEUTRON, "/networks", "external"), probe.subnet("10.0.0.0/24"));
    let (port, router) = (probe.port(&subnet), probe.neutron("router", json!({})));
    let path = at("/routers", &router);
    let change = |fields, expected| {
        probe.answers(&format!("PUT {path}"), json!({"router": fields}), expected)
    };
    let interface = |verb, expected| {
        let request = format!("PUT {path}/{verb}_router_interface");
        probe.answers(&request, json!({"subnet_id": subnet["id"]}), expected)
    };
    let float = |changes, expected| {
        let wanted = json!({"floating_network_id": external["id"], "port_id": port["id"]});
        probe.answers("POST /floatingips", json!({"floatingip": with(&wanted, changes)}), expected)
    };

    let interface_port = interface("add", "200").body["port_id"].clone();
    interface("add", "400 BadRequest");
    probe.answers(
        &format!("DELETE /ports/{}", text(&interface_port)),
        NONE,
        "409 ServicePortInUse",
    );
    float(json!({}), "404 ExternalGatewayForFloatingIPNotFound");
    change(json!({"external_gateway_info": {"network_id": subnet["network_id"]}}), "400");
    change(
        json!({"external_gateway_info": {"network_id": external["id"], "enable_snat": false}}),
        "403",
    );
    change(json!({"external_gateway_info": {"network_id": external["id"]}}), "200");
    float(json!({"floating_ip_address": "203.0.113.9"}), "403");
    let floating = float(json!({}), "201").ok();
    probe.shows(
        &floating,
        json!({"router_id": router["id"], "fixed_ip_address": port["fixed_ips"][0]["ip_address"]}),
    );
    float(json!({}), "409 FloatingIPPortAlreadyAssociated");
    probe.equal(probe.list(NEUTRON, "/ports").len(), 2);

    probe.answers(&format!("DELETE {path}"), NONE, "409 RouterInUse");
    change(json!({"external_gateway_info": {}}), "409 RouterExternalGatewayInUseByFloatingIp");
    interface("remove", "409 RouterInterfaceInUseByFloatingIP");
    probe.delete(NEUTRON, &at("/ports", &port));
    probe.shows(&probe.reread(NEUTRON, "/floatingips", &floating), json!({"port_id": null}));
    change(json!({"routes": [{"destination": "10.1.0.0/24", "nexthop": "10.0.0.9"}]}), "200");
    interface("remove", "409 RouterInterfaceInUseByRoute");
    change(json!({"routes": []}), "200");
    interface("remove", "200");
    interface("remove", "404 RouterInterfaceNotFoundForSubnet");

    probe.delete(NEUTRON, &path);
    probe.delete(NEUTRON, &at("/floatingips", &floating));
    probe.delete(NEUTRON, &format!("/networks/{}", text(&subnet["network_id"])));
    probe.equal(probe.world.holdings(), vec![]);
}
