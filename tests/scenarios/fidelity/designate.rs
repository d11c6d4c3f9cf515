use serde_json::json;

use super::{NONE, Probe, at, with};
use crate::support::text;

#[test]
fn zones_and_record_sets() {
    let probe = Probe::of("dns");
    let name = format!("{}.example.", probe.world.var("OS_PROJECT_NAME"));
    let wanted = json!({"name": name, "email": "hostmaster@example.org"});
    let zone = probe.answers("POST /zones", wanted.clone(), "202").ok();
    probe.shows(&zone, json!({"status": "PENDING", "action": "CREATE"}));
    probe.answers("POST /zones", wanted, "409 duplicate_zone");
    probe.equal(probe.list("dns", &format!("/zones?name={}", name.trim_end_matches('.'))).len(), 0);
    probe.answers("GET /zones?colour=red", NONE, "400 bad_request");

    let sets = at("/zones", &zone) + "/recordsets";
    let record = json!({"name": format!("api.{name}"), "type": "A", "records": ["192.0.2.1"]});
    let create = |changes, expected| {
        probe.answers(&format!("POST {sets}"), with(&record, changes), expected)
    };
    create(json!({"name": "api.example.org."}), "400 invalid_recordset_location");
    create(json!({"name": "api"}), "400 invalid_object");
    create(json!({"records": ["2001:db8::1"]}), "400 invalid_object");
    create(json!({"description": "x".repeat(161)}), "400 invalid_object");
    create(json!({"colour": "red"}), "400 invalid_object");
    let set = create(json!({}), "202").ok();
    create(json!({}), "409 duplicate_recordset");
    create(json!({"type": "CNAME", "records": ["example.org."]}), "400 invalid_recordset_location");

    let path = at(&sets, &set);
    probe.wait_for("dns", &path, "ACTIVE");
    let changed =
        probe.answers(&format!("PUT {path}"), json!({"records": ["192.0.2.2"]}), "202").ok();
    probe.shows(&changed, json!({"status": "PENDING", "records": ["192.0.2.2"], "ttl": null}));
    probe.shows(&probe.find("dns", "/recordsets?type=A", "api"), json!({"zone_id": zone["id"]}));
    probe.equal(probe.list("dns", &format!("{sets}?limit=1")).len(), 3);
    probe.equal(probe.list("dns", &format!("{sets}?name=ap*")).len(), 1);
    probe.wait_for("dns", &path, "ACTIVE");
    probe.answers(&format!("DELETE {path}"), NONE, "202");
    probe.wait_gone("dns", &path);
    probe.answers(&format!("DELETE {path}"), NONE, "404 recordset_not_found");
    probe.answers(&format!("GET {sets}?marker={}", text(&set["id"])), NONE, "400");
    probe.answers(&at("DELETE /zones", &zone), NONE, "202");
}
