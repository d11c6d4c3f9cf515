use serde_json::{Value, json};

use super::{NONE, Probe, UNKNOWN_ID, at, with};
use crate::support::{fixture, text, wait_until};

const NOVA: &str = "compute";
const CINDER: &str = "volumev3";

fn plain_server(probe: &Probe) -> Value {
    json!({
        "name": "server", "availability_zone": "muc5-a", "networks": "none",
        "imageRef": probe.find("image", "/images", "flatcar")["id"],
        "flavorRef": probe.find(NOVA, "/flavors/detail", "m1.small")["id"],
    })
}

fn volume(probe: &Probe, zone: &str) -> Value {
    let volume =
        probe.post(CINDER, "/volumes", json!({"volume": {"size": 1, "availability_zone": zone}}));
    probe.wait_for(CINDER, &at("/volumes", &volume), "available")
}

/// The server's image as its boot disk, and a data volume.
fn mappings(server: &Value, volume: &Value) -> Value {
    json!([
        {"source_type": "image", "destination_type": "local", "uuid": server["imageRef"], "boot_index": 0},
        {"source_type": "volume", "destination_type": "volume", "uuid": volume["id"], "boot_index": -1},
    ])
}

#[test]
fn key_pairs_groups_and_microversions() {
    let probe = Probe::of(NOVA);
    let pair = |name, key| json!({"keypair": {"name": name, "public_key": key}});
    let key = fixture("id.pub");
    probe.answers("POST /os-keypairs", pair("a.b", &*key), "400");
    probe.answers("POST /os-keypairs", pair("a", "ssh-rsa nonsense"), "400");
    let made = probe.answers("POST /os-keypairs", pair("a", &key), "201").ok();
    probe.shows(&made, json!({"fingerprint": "56:da:40:f5:94:a2:bd:d8:5e:9e:05:87:e2:63:6f:2b", "public_key": key}));
    let again = probe.answers("POST /os-keypairs", pair("a", &key), "409");
    probe.shows(&again.body["conflictingRequest"], json!({"code": 409}));
    probe.shows(&probe.list(NOVA, "/os-keypairs")[0]["keypair"], json!({"name": "a"}));
    probe.answers("DELETE /os-keypairs/a", NONE, "204");

    let soft = json!({"name": "g", "policies": ["soft-anti-affinity"]});
    let single = json!({"name": "g", "policy": "soft-anti-affinity"});
    for (version, group, expected) in [
        ("2.14", &soft, "400"),
        ("2.15", &soft, "200"),
        ("2.63", &single, "400"),
        ("2.64", &soft, "400"),
        ("2.64", &single, "200"),
        ("2.200", &single, "406"),
    ] {
        let version = [("OpenStack-API-Version", &*format!("compute {version}"))];
        let body = json!({"server_group": group});
        probe.check(probe.call_with("POST", NOVA, "/os-server-groups", &version, body), expected);
    }
    let page = probe.answers("GET /os-server-groups?limit=1", NONE, "200").body;
    probe.equal(page.get("server_groups_links"), None);
    probe.shows(&page["server_groups"][0], with(&soft, json!({"members": []})));
}

#[test]
fn servers_that_are_refused_at_once() {
    let probe = Probe::of(NOVA);
    let (plain, elsewhere) = (plain_server(&probe), volume(&probe, "muc5-b"));
    let boot_volume = json!({"source_type": "image", "destination_type": "volume", "uuid": plain["imageRef"], "boot_index": 0});
    for changes in [
        json!({"colour": "red"}),
        json!({"key_name": null}),
        json!({"key_name": "none"}),
        json!({"tags": ["needs 2.52"]}),
        json!({"metadata": {"a/b": "1"}}),
        json!({"metadata": {"a": "x".repeat(256)}}),
        json!({"user_data": "A".repeat(65536)}),
        json!({"flavorRef": "m1.small"}),
        json!({"imageRef": UNKNOWN_ID}),
        json!({"imageRef": ""}),
        json!({"availability_zone": "nova"}),
        json!({"networks": [{"port": UNKNOWN_ID}]}),
        json!({"block_device_mapping_v2": mappings(&plain, &elsewhere)}),
        json!({"availability_zone": "muc5-b", "block_device_mapping_v2": [mappings(&plain, &elsewhere)[1]]}),
        json!({"imageRef": "", "block_device_mapping_v2": [boot_volume]}),
        json!({"imageRef": "", "block_device_mapping_v2": [with(&boot_volume, json!({"volume_size": 1, "volume_type": "rbd_fast"}))]}),
    ] {
        probe.answers("POST /servers", json!({"server": with(&plain, changes)}), "400");
    }
    probe.answers(
        "POST /servers",
        json!({"server": plain, "os:scheduler_hints": {"group": UNKNOWN_ID}}),
        "400",
    );
    probe.equal(probe.list(NOVA, "/servers"), vec![]);
}

#[test]
fn ports_and_volumes_outlive_their_server() {
    let probe = Probe::of(NOVA);
    let subnet = probe.subnet("10.0.0.0/24");
    let (port, spare, data) = (probe.port(&subnet), probe.port(&subnet), volume(&probe, "muc5-a"));
    let wanted = with(
        &plain_server(&probe),
        json!({"networks": [{"port": port["id"]}], "config_drive": true}),
    );
    let with_data = with(
        &wanted,
        json!({"block_device_mapping_v2": mappings(&wanted, &data), "user_data": "A".repeat(65532)}),
    );
    let path =
        at("/servers", &probe.answers("POST /servers", json!({"server": with_data}), "202").ok());
    let server = probe.wait_for(NOVA, &path, "ACTIVE");
    let attached = json!([{"id": data["id"], "delete_on_termination": false}]);
    probe.shows(&server, json!({"os-extended-volumes:volumes_attached": attached, "config_drive": "True", "OS-EXT-STS:task_state": null}));
    probe.equal(
        (server["flavor"].get("id"), text(&server["flavor"]["original_name"])),
        (None, "m1.small"),
    );
    probe.equal(text(&server["OS-SRV-USG:launched_at"]).len(), "2026-01-01T00:00:00.000000".len());
    probe
        .shows(&server["addresses"]["net"][0], json!({"addr": port["fixed_ips"][0]["ip_address"]}));
    probe.shows(
        &probe.reread("network", "/ports", &port),
        json!({"device_id": server["id"], "device_owner": "compute:muc5-a"}),
    );
    probe.answers("POST /servers", json!({"server": wanted}), "409");
    probe.check(probe.call("DELETE", CINDER, &at("/volumes", &data), NONE), "400");

    let on = |method, rest: &str, body, expected| {
        probe.answers(&format!("{method} {path}{rest}"), body, expected)
    };
    on("PUT", "", json!({"server": {"name": "new-name"}}), "200");
    probe.equal(
        ["w-n", "^name"].map(|name| probe.list(NOVA, &format!("/servers?name={name}")).len()),
        [1, 0],
    );
    on("POST", "/metadata", json!({"metadata": {"a": "1"}}), "200");
    on("DELETE", "/metadata/a", NONE, "204");
    on("DELETE", "/metadata/a", NONE, "404");
    on("POST", "/action", json!({"os-getConsoleOutput": {"length": 5}}), "200");
    on("POST", "/os-interface", json!({"interfaceAttachment": {"port_id": port["id"]}}), "409");
    on("POST", "/os-interface", json!({"interfaceAttachment": {"port_id": spare["id"]}}), "200");
    on("DELETE", &at("/os-interface", &spare), NONE, "202");
    wait_until("the port is free", || probe.reread("network", "/ports", &spare)["device_id"] == "");
    on("DELETE", &at("/os-volume_attachments", &data), NONE, "202");
    probe.wait_for(CINDER, &at("/volumes", &data), "available");
    wait_until("Nova has let go", || {
        probe.list(NOVA, &format!("{path}/os-volume_attachments")).is_empty()
    });
    on(
        "POST",
        "/os-volume_attachments",
        json!({"volumeAttachment": {"volumeId": data["id"]}}),
        "200",
    );
    let in_use = probe.wait_for(CINDER, &at("/volumes", &data), "in-use");
    probe.shows(&in_use["attachments"][0], json!({"server_id": server["id"]}));
    on("POST", "/action", json!({"os-start": null}), "409");
    let reboot = |kind| json!({"reboot": {"type": kind}});
    on("POST", "/action", reboot("GENTLE"), "400");
    on("POST", "/action", json!({"lock": null}), "202");
    on("POST", "/action", reboot("HARD"), "409");
    on("POST", "/action", json!({"os-stop": null}), "409");
    on("DELETE", "", NONE, "409");
    on("POST", "/action", json!({"unlock": null}), "202");
    on("POST", "/action", json!({"pause": null}), "202");
    probe.wait_for(NOVA, &path, "PAUSED");
    on("POST", "/action", json!({"os-stop": null}), "409");
    on("POST", "/action", reboot("HARD"), "202");
    probe.wait_for(NOVA, &path, "ACTIVE");
    on("POST", "/action", json!({"os-stop": null}), "202");
    probe.wait_for(NOVA, &path, "SHUTOFF");

    on("DELETE", "", NONE, "204");
    probe.wait_gone(NOVA, &path);
    let changed =
        |year| probe.list(NOVA, &format!("/servers/detail?changes-since={year}-01-01T00:00:00Z"));
    probe.shows(&changed(2000)[0], json!({"id": server["id"], "status": "DELETED"}));
    probe.equal(changed(2999).len(), 0);
    probe.wait_for(CINDER, &at("/volumes", &data), "available");
    probe.shows(
        &probe.reread("network", "/ports", &port),
        json!({"device_id": "", "device_owner": ""}),
    );
}

#[test]
fn a_boot_volume_goes_with_its_server_if_asked() {
    let probe = Probe::of(NOVA);
    let plain = plain_server(&probe);
    let disk = json!({
        "source_type": "image", "destination_type": "volume", "uuid": plain["imageRef"],
        "boot_index": 0, "volume_size": 2, "delete_on_termination": true,
    });
    let wanted = with(&plain, json!({"imageRef": "", "block_device_mapping_v2": [disk]}));
    let path = at("/servers", &probe.post(NOVA, "/servers", json!({"server": wanted})));
    probe.shows(&probe.wait_for(NOVA, &path, "ACTIVE"), json!({"image": ""}));
    let volume = &probe.list(CINDER, "/volumes/detail")[0];
    probe.shows(volume, json!({"name": "", "size": 2, "bootable": "true", "status": "in-use"}));
    probe.delete(NOVA, &path);
    probe.wait_gone(CINDER, &at("/volumes", volume));
    probe.wait_gone(NOVA, &path);
    probe.answers(&path.replace("/servers/", "GET /servers/detail?marker="), NONE, "200");
}

#[test]
fn hard_anti_affinity_runs_out_of_hosts() {
    let probe = Probe::of(NOVA);
    let group = json!({"server_group": {"name": "g", "policies": ["anti-affinity"]}});
    let group = probe.post(NOVA, "/os-server-groups", group);
    let mut body =
        json!({"server": plain_server(&probe), "os:scheduler_hints": {"group": group["id"]}});
    let boot = |body: &Value, status| {
        probe.wait_for(NOVA, &at("/servers", &probe.post(NOVA, "/servers", body.clone())), status)
    };
    for _host in 0..4 {
        boot(&body, "ACTIVE");
    }
    let data = volume(&probe, "muc5-a");
    body["server"]["block_device_mapping_v2"] = mappings(&body["server"], &data);
    let failed = boot(&body, "ERROR");
    probe.equal(text(&failed["fault"]["message"]).starts_with("No valid host was found."), true);
    probe.shows(&failed, json!({"addresses": {}, "hostId": "", "OS-SRV-USG:launched_at": null}));
    probe.shows(
        &probe.reread(CINDER, "/volumes", &data),
        json!({"status": "reserved", "attachments": []}),
    );
    probe.answers(
        &(at("POST /servers", &failed) + "/metadata"),
        json!({"metadata": {"a": "1"}}),
        "409",
    );
    for server in probe.list(NOVA, "/servers") {
        probe.delete(NOVA, &at("/servers", &server));
    }
    probe.wait_for(CINDER, &at("/volumes", &data), "available");
}
