//! `kopstack sandbox --like`: each profile's quirks, asked through the raw API.

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::support::{Api, World, text};

const OCTAVIA: &str = "load-balancer";
const BALANCERS: &str = "/lbaas/loadbalancers";
const SWIFT: &str = "object-store";

fn create(api: &Api, kind: &str, fields: Value) -> Value {
    api.post("network", &format!("/{}s", kind.replace('_', "-")), json!({kind: fields}))
}

fn subnet(api: &Api) -> Value {
    let network = create(api, "network", json!({}));
    create(
        api,
        "subnet",
        json!({"network_id": network["id"], "cidr": "10.0.0.0/24", "ip_version": 4}),
    )
}

fn owners(api: &Api) -> Vec<String> {
    let ports = api.list("network", "/ports");
    let mut owners = Vec::from_iter(ports.iter().map(|it| text(&it["device_owner"]).to_owned()));
    owners.sort();
    owners
}

#[test]
fn a_group_in_use_stays_stateful() {
    let api = &World::sandbox("").api;
    let group = create(api, "security_group", json!({"name": "g"}));
    let path = format!("/security-groups/{}", text(&group["id"]));
    let set =
        |to: bool| api.call("PUT", "network", &path, json!({"security_group": {"stateful": to}}));
    assert_eq!((&group["stateful"], set(false).status), (&json!(true), 200));
    let port = json!({"network_id": subnet(api)["network_id"], "security_groups": [group["id"]]});
    create(api, "port", port);
    assert_eq!((set(false).status, set(true).status), (200, 409));
}

#[test]
fn a_vip_port_with_two_addresses_needs_one_named() {
    let api = &World::sandbox("").api;
    let network = &subnet(api)["network_id"];
    create(api, "subnet", json!({"network_id": network, "cidr": "fd00::/64", "ip_version": 6}));
    let port = create(api, "port", json!({"network_id": network}));
    let make = |address: &Value| {
        let wanted = json!({"vip_port_id": port["id"], "vip_address": address});
        api.call("POST", OCTAVIA, BALANCERS, json!({"loadbalancer": wanted}))
    };
    assert_eq!((make(&Value::Null).status, make(&json!("192.0.2.1")).status), (400, 400));
    let second = &port["fixed_ips"][1];
    assert_eq!(make(&second["ip_address"]).ok()["vip_subnet_id"], second["subnet_id"]);
}

#[test]
fn ovn_makes_its_own_ports_and_takes_none() {
    let api = &World::sandbox("--like ovn").api;
    assert_eq!(api.list(OCTAVIA, "/lbaas/providers").len(), 1);
    let extensions = api.list("network", "/extensions");
    assert!(extensions.iter().any(|it| it["alias"] == "external-gateway-multihoming"));
    let subnet = subnet(api);
    let metadata = &api.list("network", "/ports")[0];
    assert_eq!(metadata["device_id"], format!("ovnmeta-{}", text(&subnet["network_id"])));
    assert_eq!(metadata["fixed_ips"][0]["ip_address"], "10.0.0.2");

    let port = create(api, "port", json!({"network_id": subnet["network_id"]}));
    let given = json!({"loadbalancer": {"vip_port_id": port["id"]}});
    assert_eq!(api.call("POST", OCTAVIA, BALANCERS, given).status, 500);
    api.delete("network", &format!("/ports/{}", text(&port["id"])));

    let pool = json!({
        "name": "p", "protocol": "TCP", "lb_algorithm": "SOURCE_IP_PORT",
        "members": [{"address": "10.0.0.9", "protocol_port": 443}],
        "healthmonitor": {"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 3},
    });
    let wanted = json!({"loadbalancer": {"vip_subnet_id": subnet["id"], "pools": [pool]}});
    let balancer = api.post(OCTAVIA, BALANCERS, wanted);
    let id = text(&balancer["id"]);
    api.wait_for(OCTAVIA, &format!("/lbaas/pools/{}", text(&balancer["pools"][0]["id"])), "ACTIVE");
    assert_eq!(api.find("network", "/ports", &format!("ovn-lb-vip-{id}"))["admin_state_up"], true);
    assert_eq!(owners(api), ["", "network:distributed", "ovn-lb-hm:distributed"]);

    api.delete(OCTAVIA, &format!("{BALANCERS}/{id}?cascade=true"));
    api.wait_gone(OCTAVIA, &format!("{BALANCERS}/{id}"));
    api.delete("network", &format!("/subnets/{}", text(&subnet["id"])));
    api.delete("network", &format!("/networks/{}", text(&subnet["network_id"])));
    assert_eq!(owners(api), [""; 0]);
}

#[test]
fn an_ovn_balancer_is_active_before_its_parts() {
    let api = &World::sandbox("--like ovn --build-time 1h,balancer=1ms").api;
    let listener = json!({"protocol": "TCP", "protocol_port": 443});
    let wanted = json!({"vip_subnet_id": subnet(api)["id"], "listeners": [listener]});
    let balancer = api.post(OCTAVIA, BALANCERS, json!({"loadbalancer": wanted}));
    api.wait_for(OCTAVIA, &format!("{BALANCERS}/{}", text(&balancer["id"])), "ACTIVE");
    assert_eq!(api.list(OCTAVIA, "/lbaas/listeners")[0]["provisioning_status"], "PENDING_CREATE");
}

#[test]
fn rgw_cuts_names_in_bulk_and_sets_no_expiry() {
    let api = &World::sandbox("--like rgw").api;
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(1);
    archive.append_data(&mut header, "n".repeat(101), &b"x"[..]).unwrap();
    let archive = json!(String::from_utf8(archive.into_inner().unwrap()).unwrap());
    api.call_with("PUT", SWIFT, "/c?extract-archive=tar", &[("X-Delete-After", "600")], archive)
        .ok();
    let cut = api.call("HEAD", SWIFT, &format!("/c/{}", "n".repeat(100)), Value::Null);
    assert_eq!((cut.status, cut.headers.contains_key("x-delete-at")), (200, false));
}

#[test]
fn rgw_knows_only_the_accounts_key() {
    let api = &World::sandbox("--like rgw").api;
    api.put(SWIFT, "/c", Value::Null);
    api.put(SWIFT, "/c/o", json!("text"));
    let url = api.url(SWIFT) + "/c/o";
    let (expires, path) = (u32::MAX, url.split_once("/swift").unwrap().1);
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"key");
    let signature = hex::encode(hmac::sign(&key, format!("GET\n{expires}\n{path}").as_bytes()));
    let url = format!("{url}?temp_url_sig={signature}&temp_url_expires={expires}");
    for (holder, scope, status) in [("/c", "Container", 403), ("", "Account", 200)] {
        let header = format!("X-{scope}-Meta-Temp-URL-Key");
        api.call_with("POST", SWIFT, holder, &[(&header, "key")], Value::Null).ok();
        assert_eq!(api.send("GET", &url, &[], Value::Null).status, status, "{scope}");
    }
}

#[test]
fn rgw_refuses_a_token_with_access_rules() {
    for (flags, status) in [("", 200), ("--like rgw", 401)] {
        let api = &World::sandbox(flags).api;
        let rule = json!({"service": SWIFT, "method": "GET", "path": "/**"});
        let wanted = json!({"application_credential": {"name": "c", "access_rules": [rule]}});
        let path = format!("/users/{}/application_credentials", api.user_id());
        let made = api.post("identity", &path, wanted);
        let proof = json!({"id": made["id"], "secret": made["secret"]});
        let identity =
            json!({"methods": ["application_credential"], "application_credential": proof});
        let login =
            api.call("POST", "identity", "/auth/tokens", json!({"auth": {"identity": identity}}));
        let token = [("X-Auth-Token", login.header("x-subject-token"))];
        assert_eq!(api.send("GET", &api.url(SWIFT), &token, Value::Null).status, status);
    }
}

#[test]
fn profiles_combine_and_other_flags_win() {
    let world =
        World::sandbox("--like openstack-helm,ovhcloud --like ovn --balancer-providers amphora");
    let api = &world.api;
    let network = create(api, "network", json!({}));
    assert_eq!(network["availability_zone_hints"], json!(["nova"]));
    assert_eq!(create(api, "router", json!({}))["availability_zone_hints"], json!(["nova"]));
    assert_eq!(network["port_security_enabled"], false);
    let asked = json!({"port_security_enabled": true, "availability_zone_hints": ["muc5-a"]});
    let network = create(api, "network", asked);
    assert_eq!(network["availability_zone_hints"], json!(["muc5-a"]));
    assert_eq!(network["port_security_enabled"], true);
    assert_eq!(api.list("volumev3", "/os-availability-zone")[0]["zoneName"], "nova");
    assert_eq!(api.list(OCTAVIA, "/lbaas/providers")[0]["name"], "amphora");

    assert_eq!(world.var("OS_OBJECT_STORE_REGION_NAME"), "Storage");
    let unaware = world.kopstack("get clusters").without_env("OS_OBJECT_STORE");
    unaware.fails().says("Swift");
}
