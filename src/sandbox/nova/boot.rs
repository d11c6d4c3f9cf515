//! Creating a server: what is refused at once, and the scheduling that may fail later.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::attachments::{attach_volume, bind_port, free_port, reserve_volume};
use super::server::{SERVER, TASK, ZONE, check_metadata, check_tags, state};
use super::{FLAVOR, KEY_PAIR, SERVER_GROUP, Version};
use crate::sandbox::cinder::{self, VOLUME};
use crate::sandbox::cloud::{Cloud, Json, now};
use crate::sandbox::fixtures::{HOSTS_PER_ZONE, ZONES};
use crate::sandbox::glance::IMAGE;
use crate::sandbox::http::{Answer, Fault, Reply, Result};
use crate::sandbox::neutron::{NETWORK, create_port};
use crate::sandbox::schema::Type::{self, Any, Bool, Id, List, Number, Object, OneOf, Text};
use crate::sandbox::schema::{COUNT, Field, NAME, check_body, field, nullable, required};
use crate::sandbox::{Service, Work};

const LONGEST_USER_DATA: usize = 65535;

const NETWORKS: Type = List(&Object(&[field("port", Id), field("uuid", Id)]));

const MAPPING: Type = Object(&[
    required("source_type", OneOf(&["image", "volume", "blank"])),
    field("destination_type", OneOf(&["local", "volume"])),
    field("uuid", Id),
    nullable("boot_index", Number(-1, 255)),
    field("volume_size", COUNT),
    nullable("volume_type", NAME),
    field("delete_on_termination", Bool),
    field("device_name", NAME),
    field("device_type", NAME),
    field("disk_bus", NAME),
    field("tag", Text(60)),
]);

const REQUEST: &[Field] = &[
    required(
        "server",
        Object(&[
            required("name", NAME),
            required("flavorRef", NAME),
            field("imageRef", NAME),
            field("availability_zone", NAME),
            field("key_name", NAME),
            field("metadata", Any),
            field("user_data", Any),
            field("config_drive", Bool),
            field("networks", Any),
            field("security_groups", List(&Object(&[field("name", NAME)]))),
            field("block_device_mapping_v2", List(&MAPPING)),
            nullable("description", NAME),
            field("tags", List(&Text(60))),
            field("hostname", Text(63)),
        ]),
    ),
    field("os:scheduler_hints", Object(&[field("group", Id)])),
];

pub(super) fn create(cloud: &mut Cloud, body: &Value, version: Version) -> Answer {
    check_body(REQUEST, body)?;
    let given = &body["server"];
    check_values(given, version)?;
    let flavor = cloud.referenced(&FLAVOR, given["flavorRef"].text())?;
    let image = given["imageRef"].as_str().filter(|id| !id.is_empty());
    let image = image.map(|id| cloud.referenced(&IMAGE, id)).transpose()?;
    let group = body["os:scheduler_hints"]["group"].as_str();
    group.map(|id| cloud.referenced(&SERVER_GROUP, id)).transpose()?;
    Fault::bad("Invalid key_name provided.").when(
        given["key_name"].as_str().is_some_and(|name| cloud.find(&KEY_PAIR, name).is_none()),
    )?;
    let zone = given["availability_zone"].as_str();
    Fault::bad("The requested availability zone is not available")
        .when(zone.is_some_and(|zone| !ZONES.contains(&zone)))?;

    let server = SERVER.blank().with(state("BUILD")).with(json!({
        "name": given["name"], "description": given["description"], "key_name": given["key_name"],
        "metadata": json!({}).with(given["metadata"].clone()), "tags": given["tags"].items(),
        "image": image.map_or(json!(""), |image| json!({"id": image.id()})),
        "flavor": {
            "original_name": flavor["name"], "vcpus": flavor["vcpus"], "ram": flavor["ram"],
            "disk": flavor["disk"], "ephemeral": 0, "swap": 0, "extra_specs": {},
        },
        "config_drive": if given["config_drive"] == true { "True" } else { "" },
        "created": now(Service::Nova), TASK: "scheduling", ZONE: zone.unwrap_or(ZONES[0]),
        "tenant_id": cloud.project_id, "user_id": cloud.identity.user_id,
        "_project_id": cloud.project_id, "_flavor": flavor.id(), "_group": group,
        "_user_data": given["user_data"],
    }));
    map_devices(cloud, &server, given["block_device_mapping_v2"].items(), version)?;
    let networks = given["networks"].items().to_vec();
    for wish in &networks {
        match wish["port"].as_str() {
            Some(port) => free_port(cloud, port).map(drop)?,
            None => cloud.referenced(&NETWORK, wish["uuid"].text()).map(drop)?,
        }
    }

    let server = cloud.put(&SERVER, server);
    let reply = Reply::json(202, SERVER.wrap(json!({"id": server.id()})));
    cloud.after(Work::Server, move |cloud| finish(cloud, &server, &networks));
    Ok(reply)
}

/// Makes a server active or broken, unless it has been deleted meanwhile.
fn finish(cloud: &mut Cloud, server: &Value, networks: &[Value]) {
    let current = cloud.find(&SERVER, server.id());
    if !current.is_some_and(|it| it["status"] == "BUILD" && it[TASK] != "deleting") {
        return;
    }
    let outcome = cloud.atomically(Service::Neutron, |cloud| build(cloud, server, networks));
    let changes = outcome.unwrap_or_else(|fault| {
        let fault = json!({"code": 500, "message": fault.message, "created": now(Service::Nova)});
        state("ERROR").with(json!({"fault": fault}))
    });
    cloud.set(&SERVER, server.id(), changes);
}

fn check_values(given: &Value, version: Version) -> Result<()> {
    for (key, since) in [("description", 19), ("tags", 52), ("hostname", 90)] {
        version.admits(given, key, since)?;
    }
    let name = given["name"].text();
    Fault::bad("An invalid 'name' value was provided.")
        .when(name.is_empty() || name != name.trim())?;
    given.get("metadata").map(check_metadata).transpose()?;
    given.get("tags").map(check_tags).transpose()?;
    if let Some(data) = given.get("user_data") {
        let invalid = |why| {
            Fault::bad(format!("Invalid input for field/attribute user_data. The value {why}"))
        };
        invalid("is too long").when(data.text().len() > LONGEST_USER_DATA)?;
        invalid("is not a 'base64'")
            .when(data.as_str().is_none_or(|data| BASE64_STANDARD.decode(data).is_err()))?;
    }
    match (given.get("networks"), version.0) {
        (None, ..37) => Ok(()),
        (None, _) => Err(Fault::bad("'networks' is a required property")),
        (Some(word), 37..) if word == "none" => Ok(()),
        (Some(networks), _) => NETWORKS.check("networks", networks),
    }
}

/// Reserves the volumes that the mappings name, and makes those that they describe.
fn map_devices(
    cloud: &mut Cloud,
    server: &Value,
    mappings: &[Value],
    version: Version,
) -> Result<()> {
    let invalid = |why: &str| Fault::bad(format!("Block Device Mapping is Invalid: {why}"));
    // Once there is any mapping, `imageRef` alone no longer makes a boot disk.
    let boot_disks = mappings.iter().filter(|mapping| mapping["boot_index"] == 0).count();
    invalid(
        "Boot sequence for the instance and image/block device mapping combination is not valid.",
    )
    .when(if mappings.is_empty() { server["image"] == "" } else { boot_disks != 1 })?;
    for mapping in mappings {
        version.admits(mapping, "volume_type", 67)?;
        let volume = match (mapping["source_type"].text(), mapping["destination_type"].text()) {
            ("volume", _) => cloud.referenced(&VOLUME, mapping["uuid"].text())?,
            (source, "volume") => {
                invalid("A new volume needs a volume_size")
                    .when(mapping["volume_size"].is_null())?;
                let image = (source == "image").then(|| mapping["uuid"].text());
                let zone =
                    Some(&server[ZONE]).filter(|_| !cloud.options.variant.attaches_across_zones());
                let wanted = json!({
                    "name": "", "size": mapping["volume_size"], "volume_type": mapping["volume_type"],
                    "availability_zone": zone, "imageRef": image,
                });
                let volume = cinder::new_volume(cloud, &wanted).map_err(Fault::into_bad)?;
                cloud.put(&VOLUME, volume.with(json!({"status": "available"})))
            }
            ("image", _) if mapping["uuid"] != server["image"]["id"] => {
                return Err(invalid("Mapping image to local is not supported."));
            }
            _ => continue,
        };
        Fault::bad(format!("Block Device {} is not bootable.", volume.id()))
            .when(mapping["boot_index"] == 0 && volume["bootable"] != "true")?;
        reserve_volume(cloud, server, &volume, mapping["delete_on_termination"] == true)?;
    }
    Ok(())
}

/// Finds a host and plugs everything in. Returns what changes in the server.
fn build(cloud: &mut Cloud, server: &Value, networks: &[Value]) -> Result<Value> {
    let host = choose_host(cloud, server).ok_or_else(|| {
        Fault::new(500, "No valid host was found. There are not enough hosts available.")
    })?;
    for wish in networks {
        let port = match wish["port"].as_str() {
            Some(port) => free_port(cloud, port)?,
            None => create_port(
                cloud,
                json!({"network_id": wish["uuid"]}),
                json!({"_dies_with_server": true}),
            )?,
        };
        bind_port(cloud, server, port.id());
    }
    for volume in cloud.having(&VOLUME, "_server", &server["id"]) {
        attach_volume(cloud, server, volume.id());
    }
    Ok(state("ACTIVE").with(json!({
        "_seat": seat(server, &host), "hostId": host, "OS-SRV-USG:launched_at": now(Service::Cinder),
    })))
}

/// Shared by the members of one server group that are on one host.
fn seat(server: &Value, host: &str) -> String {
    format!("{} {host}", server["_group"])
}

fn choose_host(cloud: &Cloud, server: &Value) -> Option<String> {
    let group = cloud.find(&SERVER_GROUP, server["_group"].text()).unwrap_or_default();
    let load = |host: &String| cloud.count(&SERVER, "_seat", &seat(server, host));
    let hosts_in = |zone: &str| -> Vec<String> {
        (1..=HOSTS_PER_ZONE).map(|number| hex::encode(format!("{zone}-{number}"))).collect()
    };
    let peers = || ZONES.into_iter().flat_map(hosts_in).map(|host| load(&host)).sum::<usize>();
    let mut hosts = hosts_in(server[ZONE].text()).into_iter();
    match group["policy"].text() {
        "anti-affinity" => hosts.find(|host| load(host) == 0),
        "affinity" => hosts.find(|host| load(host) == peers()),
        "soft-affinity" => hosts.max_by_key(load),
        _ => hosts.min_by_key(load),
    }
}
