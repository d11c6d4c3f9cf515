use serde_json::{Value, json};

use super::{NONE, Probe, at, with};
use crate::support::{World, text, wait_until};

const OCTAVIA: &str = "load-balancer";
const BALANCERS: &str = "/lbaas/loadbalancers";

fn member(host: u8) -> Value {
    json!({"address": format!("10.0.0.{host}"), "protocol_port": 443})
}

fn pool() -> Value {
    json!({"name": "api", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"})
}

fn monitor() -> Value {
    json!({"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 3})
}

fn listener() -> Value {
    json!({"name": "api", "protocol": "TCP", "protocol_port": 443})
}

#[test]
fn balancers_that_are_refused_leave_nothing() {
    let probe = Probe::of(OCTAVIA);
    let base = json!({"vip_subnet_id": probe.subnet("10.0.0.0/24")["id"]});
    let listening = |changes| json!([with(&listener(), changes)]);
    for (changes, expected) in [
        (json!({"colour": "red"}), "400"),
        (json!({"provider": "none"}), "400"),
        (json!({"listeners": listening(json!({"allowed_cidrs": ["::/0"]}))}), "400"),
        (json!({"listeners": listening(json!({"default_pool": {"name": "undefined"}}))}), "400"),
        (
            json!({"pools": [with(&pool(), json!({"members": [with(&member(9), json!({"description": "d"}))]}))]}),
            "400",
        ),
    ] {
        let body = json!({"loadbalancer": with(&base, changes)});
        let reply = probe.answers("POST /lbaas/loadbalancers", body, expected);
        probe.equal(reply.body["faultstring"].is_string(), true);
    }
    probe.equal(probe.list(OCTAVIA, BALANCERS), vec![]);
    probe.answers("GET /lbaas/loadbalancers?colour=red", NONE, "400");
}

#[test]
fn one_call_makes_a_balancer_on_the_callers_port() {
    let probe = Probe::within(World::unlike("ovn"), OCTAVIA);
    let port = probe.port(&probe.subnet("10.0.0.0/24"));
    let pool = with(&pool(), json!({"members": [member(9)], "healthmonitor": monitor()}));
    let wanted = json!({"name": "lb", "vip_port_id": port["id"], "listeners": [with(&listener(), json!({"default_pool": pool}))]});
    let made =
        probe.answers("POST /lbaas/loadbalancers", json!({"loadbalancer": wanted}), "201").ok();
    let address = &port["fixed_ips"][0]["ip_address"];
    probe.shows(&made, json!({"provisioning_status": "PENDING_CREATE", "vip_address": address, "provider": "amphora"}));
    let path = at(BALANCERS, &made);
    // Whether this comes in time depends on the machine; what it meets does not.
    let early = probe.call("PUT", OCTAVIA, &path, json!({"loadbalancer": {"description": "d"}}));
    if probe.get(OCTAVIA, &path)["provisioning_status"] == "PENDING_CREATE" {
        probe.check(early, "409");
    }
    probe.wait_for(OCTAVIA, &path, "ACTIVE");

    let [listener, pool] =
        ["/lbaas/listeners", "/lbaas/pools"].map(|path| probe.find(OCTAVIA, path, "api"));
    let balancers = json!([{"id": made["id"]}]);
    probe.shows(
        &listener,
        json!({"default_pool_id": pool["id"], "loadbalancers": balancers, "allowed_cidrs": null}),
    );
    probe.shows(&listener, json!({"timeout_client_data": 50000}));
    // Zed builds a listener that came with its balancer only once it is changed. The sandbox
    // keeps that fault, which the lab's Epoxy no longer has.
    let status = if probe.world.is_real() { "ACTIVE" } else { "PENDING_CREATE" };
    probe.shows(&listener, json!({"provisioning_status": status}));
    probe.put(OCTAVIA, &at("/lbaas/listeners", &listener), json!({"listener": {"name": "api"}}));
    probe.wait_for(OCTAVIA, &path, "ACTIVE");
    probe.wait_for(OCTAVIA, &at("/lbaas/listeners", &listener), "ACTIVE");
    let monitor = &probe.list(OCTAVIA, "/lbaas/healthmonitors")[0];
    probe.shows(
        &pool,
        json!({"healthmonitor_id": monitor["id"], "listeners": [{"id": listener["id"]}]}),
    );
    probe.shows(monitor, json!({"pools": [{"id": pool["id"]}], "max_retries_down": 3}));
    let page = probe.answers("GET /lbaas/loadbalancers?name=lb&limit=1", NONE, "200").body;
    probe.equal(text(&page["loadbalancers_links"][0]["href"]).contains("name="), false);

    let amphora = probe.find("network", "/ports", "octavia-lb-vrrp-");
    probe.equal(amphora["project_id"] == port["project_id"], false);
    let taken_over = json!({"device_owner": "", "security_groups": amphora["security_groups"]});
    probe.shows(&probe.reread("network", "/ports", &port), taken_over);
    probe.equal(probe.list("network", "/security-groups").len(), 1);

    probe.answers(&format!("DELETE {path}"), NONE, "400");
    probe.answers(&format!("DELETE {path}?cascade=true"), NONE, "204");
    probe.wait_gone(OCTAVIA, &path);
    probe.answers(&format!("GET {BALANCERS}?marker={}", text(&made["id"])), NONE, "200");
    probe.shows(
        &probe.find("network", "/ports", ""),
        json!({"id": port["id"], "security_groups": []}),
    );
}

#[test]
fn parts_change_one_at_a_time() {
    let probe = Probe::within(World::unlike("ovn"), OCTAVIA);
    let subnet = probe.subnet("10.0.0.0/24");
    let made =
        probe.post(OCTAVIA, BALANCERS, json!({"loadbalancer": {"vip_subnet_id": subnet["id"]}}));
    let path = at(BALANCERS, &made);
    let idle = || probe.wait_for(OCTAVIA, &path, "ACTIVE");
    let step = |request: &str, body, expected| {
        idle();
        probe.answers(request, body, expected)
    };
    let vip = probe.find("network", "/ports", &format!("octavia-lb-{}", text(&made["id"])));
    probe.shows(&vip, json!({"id": made["vip_port_id"], "device_owner": "Octavia"}));

    let wanted = json!({"listener": with(&listener(), json!({"loadbalancer_id": made["id"]}))});
    let listener = step("POST /lbaas/listeners", wanted.clone(), "201").ok();
    step("POST /lbaas/listeners", wanted, "409");
    let unsupported = json!({"listener_id": listener["id"], "lb_algorithm": "SOURCE_IP_PORT"});
    step("POST /lbaas/pools", json!({"pool": with(&pool(), unsupported)}), "501");
    let change = at("PUT /lbaas/listeners", &listener);
    step(&change, json!({"listener": {"protocol_port": 80}}), "400");
    step(&change, json!({"listener": {"allowed_cidrs": ["10.0.0.0/8"]}}), "200");
    step(&change, json!({"listener": {"allowed_cidrs": []}}), "200");
    let wanted = json!({"pool": with(&pool(), json!({"listener_id": listener["id"]}))});
    let pool = step("POST /lbaas/pools", wanted.clone(), "201").ok();
    step("POST /lbaas/pools", wanted, "409");
    let wanted = json!({"healthmonitor": with(&monitor(), json!({"pool_id": pool["id"]}))});
    let monitor = step("POST /lbaas/healthmonitors", wanted.clone(), "201").ok();
    step("POST /lbaas/healthmonitors", wanted, "409");
    step(
        &at("PUT /lbaas/healthmonitors", &monitor),
        json!({"healthmonitor": {"url_path": "/"}}),
        "400",
    );

    let members = at("/lbaas/pools", &pool) + "/members";
    step(&format!("POST {members}"), json!({"member": member(7)}), "201");
    let kept = step(&format!("POST {members}"), json!({"member": member(8)}), "201").ok();
    step(&format!("POST {members}"), json!({"member": member(8)}), "409");
    step(
        &format!("PUT {members}"),
        json!({"members": [with(&member(8), json!({"weight": 0})), member(9)]}),
        "202",
    );
    idle();
    probe.equal(probe.list(OCTAVIA, &members).len(), 2);
    probe.shows(&probe.reread(OCTAVIA, &members, &kept), json!({"weight": 0}));

    step(&at("DELETE /lbaas/pools", &pool), NONE, "204");
    step(&at("GET /lbaas/healthmonitors", &monitor), NONE, "404");
    probe.shows(
        &probe.reread(OCTAVIA, "/lbaas/listeners", &listener),
        json!({"default_pool_id": null, "allowed_cidrs": null}),
    );
    step(&at("DELETE /lbaas/listeners", &listener), NONE, "204");
    step(&format!("DELETE {path}"), NONE, "204");
    probe.wait_gone(OCTAVIA, &path);
    probe.equal(probe.list("network", "/ports"), vec![]);
}

#[test]
fn ovn_lacks_what_amphora_has() {
    let probe = Probe::within(World::like("ovn"), OCTAVIA);
    let wanted = json!({"vip_subnet_id": probe.subnet("10.0.0.0/24")["id"], "provider": "ovn"});
    let made = probe.post(OCTAVIA, BALANCERS, json!({"loadbalancer": wanted}));
    let path = at(BALANCERS, &made);
    probe.wait_for(OCTAVIA, &path, "ACTIVE");
    let pool = with(&pool(), json!({"loadbalancer_id": made["id"]}));
    probe.answers("POST /lbaas/pools", json!({"pool": pool}), "501");
    let guarded = json!({"loadbalancer_id": made["id"], "allowed_cidrs": ["10.0.0.0/8"]});
    probe.answers("POST /lbaas/listeners", json!({"listener": with(&listener(), guarded)}), "501");
    probe.answers(&format!("DELETE {path}"), NONE, "204");
}

#[test]
fn ovn_makes_its_own_ports() {
    let probe = Probe::within(World::like("ovn"), OCTAVIA);
    let subnet = probe.subnet("10.0.0.0/24");
    let metadata = probe.find("network", "/ports", "");
    probe.shows(&metadata, json!({"device_owner": "network:distributed"}));
    let port = probe.port(&subnet);
    let given = json!({"provider": "ovn", "vip_port_id": port["id"]});
    probe.answers("POST /lbaas/loadbalancers", json!({"loadbalancer": given}), "500");

    // The provider monitors only a member that has a port.
    let place = json!({"subnet_id": subnet["id"], "address": port["fixed_ips"][0]["ip_address"]});
    let parts = json!({
        "lb_algorithm": "SOURCE_IP_PORT", "healthmonitor": monitor(),
        "members": [with(&member(0), place)],
    });
    let listener = with(&listener(), json!({"default_pool": with(&pool(), parts)}));
    let wanted = json!({"provider": "ovn", "vip_subnet_id": subnet["id"], "listeners": [listener]});
    let made = probe.post(OCTAVIA, BALANCERS, json!({"loadbalancer": wanted}));
    let path = at(BALANCERS, &made);
    // The provider makes the member last, and the monitor's port with it.
    let members = at("/lbaas/pools", &probe.list(OCTAVIA, "/lbaas/pools")[0]) + "/members";
    probe.wait_for(OCTAVIA, &at(&members, &probe.list(OCTAVIA, &members)[0]), "ACTIVE");
    probe.wait_for(OCTAVIA, &path, "ACTIVE");
    let vip = probe.find("network", "/ports", &format!("ovn-lb-vip-{}", text(&made["id"])));
    probe.shows(&vip, json!({"id": made["vip_port_id"], "admin_state_up": true}));
    let monitoring = format!("/ports?name=ovn-lb-hm-{}", text(&subnet["id"]));
    wait_until("the monitor has a port", || probe.list("network", &monitoring).len() == 1);

    probe.answers(&format!("DELETE {path}?cascade=true"), NONE, "204");
    probe.wait_gone(OCTAVIA, &path);
    wait_until("the provider's ports are gone", || probe.list("network", "/ports").len() == 2);
}
