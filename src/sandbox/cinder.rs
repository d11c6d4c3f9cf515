//! Cinder: volumes that hold no data.

use serde_json::{Value, json};

use super::cloud::{Cloud, Json, now};
use super::fixtures::{self, DEFAULT_VOLUME_TYPE};
use super::glance::IMAGE;
use super::http::{Answer, Fault, Reply, Request, Result};
use super::schema::Type::{Id, Metadata, Number};
use super::schema::{Kind, NAME, nullable, required, shown};
use super::snapshots::{self, SNAPSHOT};
use super::{Service, Work, listing, quota};

pub const VOLUME: Kind = Kind::new("Volume", "volume").own(&[
    required("size", Number(1, i32::MAX as i64)).fixed(),
    nullable("name", NAME),
    nullable("description", NAME),
    nullable("metadata", Metadata).default("{}"),
    nullable("availability_zone", NAME).fixed(),
    nullable("volume_type", NAME).fixed(),
    nullable("imageRef", Id).fixed(),
    nullable("snapshot_id", Id).fixed(),
    shown("status", r#""creating""#),
    shown("attachments", "[]"),
    shown("encrypted", "false"),
    shown("multiattach", "false"),
    shown("updated_at", "null"),
]);

pub const VOLUME_TYPE: Kind = Kind::new("Volume type", "volume_type")
    .own(&[shown("is_public", "true"), shown("description", "null")]);

/// Cinder accepts its built-in default zone although no back end serves it.
const UNSERVED_ZONE: &str = "nova";

const LIMITS: [(&str, &str, &str); 2] = [
    ("volumes", "maxTotalVolumes", "totalVolumesUsed"),
    ("gigabytes", "maxTotalVolumeGigabytes", "totalGigabytesUsed"),
];

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    let path = request.below(&format!("/v3/{}/", cloud.project_id))?;
    let body = match (request.method.as_str(), path.as_slice()) {
        ("GET", ["os-availability-zone"]) => {
            fixtures::zone_list(&cloud.options.variant.volume_zones())
        }
        ("GET", ["limits"]) => quota::limits(cloud, Service::Cinder, &LIMITS),
        ("GET", ["os-quota-sets", _]) => {
            json!({"quota_set": quota::report(cloud, Service::Cinder, "in_use")})
        }
        (_, ["snapshots", rest @ ..]) => return snapshots::handle(cloud, request, rest),
        ("GET", ["types"]) => return listing::unfiltered(cloud, request, &VOLUME_TYPE),
        ("GET", ["volumes"]) => return list(cloud, request, listing::brief),
        ("GET", ["volumes", "detail"]) => return list(cloud, request, Value::clone),
        ("GET", ["volumes", id]) => VOLUME.wrap(cloud.get(&VOLUME, id)?),
        ("POST", ["volumes"]) => {
            let volume = new_volume(cloud, &request.wrapped(VOLUME.one)?)?;
            let volume = cloud.put(&VOLUME, volume);
            let reply = Reply::json(202, VOLUME.wrap(&volume));
            let zone = volume["availability_zone"].text();
            let is_served = cloud.options.variant.volume_zones().contains(&zone);
            let ready = json!({"status": if is_served { "available" } else { "error" }});
            cloud.after(Work::Volume, move |cloud| cloud.set(&VOLUME, volume.id(), ready));
            return Ok(reply);
        }
        ("PUT", ["volumes", id]) => {
            let volume = VOLUME.update(&*cloud.get(&VOLUME, id)?, &request.wrapped(VOLUME.one)?)?;
            VOLUME.wrap(cloud.put(&VOLUME, volume))
        }
        ("POST", ["volumes", id, "action"]) => return extend(cloud, request, id),
        (method @ ("PUT" | "POST"), ["volumes", id, "metadata"]) => {
            let (volume, given) = (cloud.get(&VOLUME, id)?, request.wrapped("metadata")?);
            Metadata.check("metadata", &given)?;
            let metadata = if method == "PUT" { given } else { volume["metadata"].with(given) };
            cloud.set(&VOLUME, id, json!({"metadata": metadata}));
            json!({"metadata": metadata})
        }
        ("DELETE", ["volumes", id, "metadata", key]) => {
            let metadata = cloud.get(&VOLUME, id)?["metadata"].without(key);
            let metadata = metadata.ok_or_else(Fault::no_metadata_item)?;
            cloud.set(&VOLUME, id, json!({"metadata": metadata}));
            return Ok(Reply::empty(200));
        }
        ("DELETE", ["volumes", id]) => {
            let volume = cloud.get(&VOLUME, id)?;
            let message = "Invalid volume: Volume status must be available or error and must not \
                           be migrating, attached, belong to a group or have snapshots.";
            Fault::bad(message).when(!matches!(volume["status"].text(), "available" | "error"))?;
            Fault::bad(message).when(cloud.all(&SNAPSHOT).any(|it| it["volume_id"] == *id))?;
            cloud.set(&VOLUME, id, json!({"status": "deleting"}));
            cloud.later(move |cloud| cloud.remove(&VOLUME, volume.id()));
            return Ok(Reply::empty(202));
        }
        _ => return Err(Fault::no_route()),
    };
    Ok(Reply::json(200, body))
}

fn extend(cloud: &mut Cloud, request: &Request, id: &str) -> Answer {
    let asked = request.header("openstack-api-version").and_then(|it| it.strip_prefix("volume 3."));
    let minor: u32 = asked.and_then(|minor| minor.parse().ok()).unwrap_or(0);
    let (volume, size) =
        (cloud.get(&VOLUME, id)?, request.wrapped("os-extend")?["new_size"].take());
    Number(1, i32::MAX as i64).check("new_size", &size)?;
    let status = volume["status"].clone();
    let is_attached = status == "in-use" && minor >= 42;
    Fault::new(403, "Policy doesn't allow volume:extend_attached_volume to be performed.")
        .when(is_attached && cloud.options.variant.offline_extend_only)?;
    Fault::bad("Invalid input received: New size for extend must be greater than current size.")
        .when(size.number() <= volume["size"].number())?;
    Fault::bad(format!("Invalid volume: Volume {id} status must be 'available' to extend."))
        .when(!is_attached && status != "available")?;
    cloud.set(&VOLUME, id, json!({"status": "extending", "_new_size": size}));
    cloud.after(Work::Volume, move |cloud| {
        // Its server may have gone meanwhile.
        let is_held = cloud.find(&VOLUME, volume.id()).is_some_and(|it| !it["_server"].is_null());
        let status = if is_held { "in-use" } else { "available" };
        cloud.set(&VOLUME, volume.id(), json!({"status": status, "size": size}));
    });
    Ok(Reply::empty(202))
}

/// What counts against the quota, in GiB.
pub fn reserved_size(volume: &Value) -> usize {
    volume["_new_size"].as_u64().or(volume["size"].as_u64()).unwrap_or_default() as usize
}

/// Filters that a member may not use are dropped without a word.
fn list(cloud: &Cloud, request: &Request, view: fn(&Value) -> Value) -> Answer {
    let mut volumes: Vec<_> = cloud.all(&VOLUME).collect();
    for (key, wanted) in listing::filters(request) {
        match key {
            "name" | "status" | "availability_zone" => volumes.retain(|item| item[key] == wanted),
            "metadata" => {
                // Cinder reads a Python literal, so either kind of quote will do.
                let wanted: serde_json::Map<_, _> =
                    serde_json::from_str(&wanted.replace('\'', "\""))
                        .map_err(|_| Fault::bad("Invalid metadata filter"))?;
                volumes.retain(|item| wanted.iter().all(|(name, value)| item[key][name] == *value));
            }
            _ => {}
        }
    }
    listing::page(cloud, request, &VOLUME, volumes.into_iter().map(|item| view(item)).collect())
}

/// A checked volume in the state `creating`, not yet stored.
pub fn new_volume(cloud: &Cloud, given: &Value) -> Result<Value> {
    let volume = VOLUME.create(given)?;
    let zones = cloud.options.variant.volume_zones();
    let zone = volume["availability_zone"].as_str().or(zones.first().copied()).unwrap_or_default();
    Fault::bad(format!("Availability zone '{zone}' is invalid."))
        .when(!zones.contains(&zone) && zone != UNSERVED_ZONE)?;
    let wanted = volume["volume_type"].as_str().unwrap_or(DEFAULT_VOLUME_TYPE);
    let of = cloud.all(&VOLUME_TYPE).find(|of| of["name"] == wanted || of["id"] == wanted);
    let of = of.ok_or_else(|| VOLUME_TYPE.not_found(wanted))?;
    let image = volume["imageRef"].as_str().map(|id| cloud.referenced(&IMAGE, id)).transpose()?;
    Ok(volume.with(json!({
        "availability_zone": zone, "volume_type": of["name"], "bootable": image.is_some().to_string(),
        "metadata": json!({}).with(volume["metadata"].clone()), "created_at": now(Service::Cinder),
        "user_id": cloud.identity.user_id, "_project_id": cloud.project_id,
    })))
}
