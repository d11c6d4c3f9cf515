//! What control planes report of etcd and its backups.

use nodeup_bundle::Report;
use serde_json::{Value, json};

use super::Cluster;
use crate::manifests::NAME;
use crate::support::{World, text};

impl Cluster {
    /// What every version of nodeup sends, and these fields.
    fn report(&self, beat: u64, mut fields: Value) -> Value {
        (fields["node"], fields["beat"]) = (self.control["name"].clone(), json!(beat));
        fields["voters"] = json!({"main": 1});
        fields
    }

    fn renew_lease(&self, beat: u64, fields: Value) {
        let annotations = json!({Report::ANNOTATION: self.report(beat, fields).to_string()});
        let lease = json!({"metadata": {"annotations": annotations}});
        self.api.serve(&Report::path(text(&self.control["name"])), lease);
    }
}

#[test]
fn a_failing_backup_and_a_nearly_full_database_show_without_failing() {
    let cluster = Cluster::on(World::sandbox(""));
    cluster.renew_lease(1, json!({}));
    cluster.kopstack("validate cluster").succeeds().omits("WARNINGS");

    let etcd = json!({"main": {"size": 90 << 20, "in_use": 85 << 20, "quota": 100 << 20}});
    cluster.renew_lease(2, json!({"etcd": etcd, "backup_problem": "backups are failing: 507"}));
    let outcome = cluster.kopstack("validate cluster").succeeds();
    outcome.prints("VALIDATION WARNINGS").prints("90 of its 100 MiB").prints("failing: 507");
    let verdict = cluster.kopstack("validate cluster -o json").succeeds().json();
    assert_eq!([0, 1].map(|at| &verdict["warnings"][at]["type"]), ["Etcd", "Backup"]);
}

#[test]
fn an_alarm_is_read_from_the_store_since_it_stops_the_lease() {
    let cluster = Cluster::on(World::sandbox(""));
    let store = &cluster.world.api;
    let stored = store.get("object-store", &format!("/kops/{NAME}/manifests.json"));
    let path = format!("/kops/{NAME}/backups/{}/alarm.json", text(&stored["data"]["id"]));
    let report = cluster.report(2, json!({"etcd": {"main": {"alarms": ["NOSPACE"]}}}));
    store.put("object-store", &path, json!({"format": 1, "content": report}));
    cluster.renew_lease(1, json!({}));
    cluster.kopstack("validate cluster").fails().prints("alarm NOSPACE").says("raise volumeSize");

    cluster.renew_lease(3, json!({}));
    cluster.kopstack("validate cluster").succeeds();
    cluster.api.serve(super::NODES, json!({"code": 500, "message": "etcd is away"}));
    let verdict = cluster.kopstack("validate cluster -o json").fails().json();
    assert_eq!([0, 1].map(|at| &verdict["failures"][at]["type"]), ["Etcd", "Api"]);

    cluster.world.kopstack(&format!("delete cluster {NAME} --yes")).succeeds();
    assert_eq!(store.call("GET", "object-store", &path, Value::Null).status, 404);
}
