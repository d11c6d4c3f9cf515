//! Cinder's snapshots, which hold no data either.

use serde_json::json;

use super::cinder::VOLUME;
use super::cloud::{Cloud, Json};
use super::http::{Answer, Fault, Reply, Request};
use super::listing;
use super::schema::Type::{Id, Metadata};
use super::schema::{Kind, NAME, nullable, required, shown};

pub const SNAPSHOT: Kind = Kind::new("Snapshot", "snapshot").own(&[
    required("volume_id", Id).fixed(),
    nullable("name", NAME),
    nullable("metadata", Metadata).default("{}"),
    shown("status", r#""available""#),
]);

pub fn handle(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Answer {
    match (request.method.as_str(), path) {
        ("GET", [] | ["detail"]) => listing::unfiltered(cloud, request, &SNAPSHOT),
        ("GET", [id]) => Ok(Reply::json(200, SNAPSHOT.wrap(cloud.get(&SNAPSHOT, id)?))),
        ("POST", []) => {
            let snapshot = SNAPSHOT.create(&request.wrapped(SNAPSHOT.one)?)?;
            cloud.get(&VOLUME, snapshot["volume_id"].text())?;
            Ok(Reply::json(202, SNAPSHOT.wrap(cloud.put(&SNAPSHOT, snapshot))))
        }
        ("DELETE", [id]) => {
            let snapshot = cloud.get(&SNAPSHOT, id)?;
            Fault::bad("Invalid snapshot: Snapshot status must be available or error.")
                .when(snapshot["status"] != "available")?;
            cloud.set(&SNAPSHOT, id, json!({"status": "deleting"}));
            cloud.later(move |cloud| cloud.remove(&SNAPSHOT, snapshot.id()));
            Ok(Reply::empty(202))
        }
        _ => Err(Fault::no_route()),
    }
}
