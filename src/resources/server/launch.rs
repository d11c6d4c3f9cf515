//! Booting a new server.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use nodeup_bundle::{SUFFIX_LENGTH, stem};
use serde_json::{Value, json};

use super::budget::Queue;
use super::{
    ETCD_PREFIX, ETCD_VERSION_PREFIX, GROUP_KEY, Hardware, INPUT_PREFIX, Ids, MANAGES_WORKERS_KEY,
    Machine, NAME_KEY, REVISION_KEY, ROLE_KEY, Server, key_state, user_data,
};
use crate::engine::{Context, Readiness, Resource, mark};
use crate::error::Result;
use crate::openstack::nova;
use crate::resources::release;
use crate::spec::Role;

/// A DNS label that is new each time, because a Node's provider id can never change.
fn new_name(slot: &str) -> String {
    let stem = stem(slot);
    let suffix: String = (0..SUFFIX_LENGTH).map(|_| fastrand::digit(36)).collect();
    format!("{stem}-{suffix}")
}

/// The metadata that all servers of a group have alike.
pub fn shared_metadata(machine: &Machine, context: &Context<'_>) -> BTreeMap<String, String> {
    let mut metadata = machine.labels.metadata();
    let notes = [
        (GROUP_KEY, machine.group.clone()),
        (ROLE_KEY, machine.role.to_string()),
        (REVISION_KEY, machine.revision.to_string()),
    ];
    metadata.extend(notes.map(|(key, value)| (key.to_owned(), value)));
    if machine.role == Role::ControlPlane {
        metadata.insert(MANAGES_WORKERS_KEY.into(), "true".into());
    }
    for (etcd, version) in machine.boot.etcd_versions() {
        metadata.insert(format!("{ETCD_VERSION_PREFIX}{etcd}"), version.to_string());
    }
    metadata.extend(input_notes(machine.inputs(&context.known())));
    metadata.extend(machine.expected_keys.notes());
    metadata
}

fn input_notes(inputs: BTreeMap<String, String>) -> impl Iterator<Item = (String, String)> {
    inputs.into_iter().map(|(input, value)| (format!("{INPUT_PREFIX}{input}"), value))
}

fn metadata(server: &Server, name: &str, context: &Context<'_>) -> BTreeMap<String, String> {
    let mut metadata = shared_metadata(&server.machine, context);
    metadata.insert(mark::METADATA_KEY.into(), context.owner.mark(server.name()));
    metadata.insert(NAME_KEY.into(), name.into());
    for (etcd, volume) in &server.volumes {
        metadata.extend(context.id(volume).map(|id| (format!("{ETCD_PREFIX}{etcd}"), id)));
    }
    metadata.extend(input_notes(server.inputs(&context.known())));
    metadata
}

/// The part of Nova's create call that all servers of a group have alike, with these volumes added.
pub fn request(machine: &Machine, volumes: &[String]) -> Result<Value> {
    let ids = machine.ids()?;
    let disks = disks(&machine.hardware, ids, volumes);
    let mut fields = json!({"flavorRef": ids.flavor.id, "block_device_mapping_v2": disks});
    if ids.root_size.is_none() {
        fields["imageRef"] = json!(ids.image);
    }
    if machine.config_drive {
        fields["config_drive"] = json!(true);
    }
    Ok(fields)
}

fn disks(hardware: &Hardware, ids: &Ids, volumes: &[String]) -> Vec<Value> {
    let mut root = json!({
        "boot_index": 0, "source_type": "image", "uuid": ids.image,
        "destination_type": "local", "delete_on_termination": true,
    });
    if let Some(size) = ids.root_size {
        root["destination_type"] = json!("volume");
        root["volume_size"] = json!(size);
    }
    if let Some(kind) = hardware.root_volume.as_ref().and_then(|volume| volume.kind.as_ref()) {
        root["volume_type"] = json!(kind);
    }
    let mut disks = vec![root];
    for volume in &hardware.volumes {
        let mut disk = json!({
            "boot_index": -1, "source_type": "blank", "volume_size": volume.size,
            "destination_type": "volume", "delete_on_termination": true,
        });
        for (key, value) in [("volume_type", &volume.kind), ("tag", &volume.name)] {
            if let Some(value) = value {
                disk[key] = json!(value);
            }
        }
        disks.push(disk);
    }
    for volume in volumes {
        disks.push(json!({
            "boot_index": -1, "source_type": "volume", "uuid": volume,
            "destination_type": "volume", "delete_on_termination": false,
        }));
    }
    disks
}

/// The names of the servers that one run has made, by id.
#[derive(Default)]
pub struct Launched(pub RefCell<HashMap<String, String>>);

/// Returns the server's id once it is ACTIVE.
pub async fn launch(server: &Server, context: &Context<'_>) -> Result<String> {
    let name = new_name(server.name());
    let id = context.shared::<Queue>().run(|| ask_for(server, &name, context)).await?;
    context.shared::<Launched>().0.borrow_mut().insert(id.clone(), name);
    active(server, &id, context).await?;
    Ok(id)
}

async fn ask_for(server: &Server, name: &str, context: &Context<'_>) -> Result<String> {
    let machine = &server.machine;
    let ports = [&server.port].into_iter().chain(&server.additional_ports);
    let ports: Vec<_> = ports.map(|port| context.id(port)).collect::<Result<_>>()?;
    let volumes: Vec<_> =
        server.volumes.values().map(|it| context.id(it)).collect::<Result<_>>()?;
    let mut metadata = metadata(server, name, context);
    metadata.extend(key_state::notes(server, context).await?);
    let mut fields = request(machine, &volumes)?;
    fields["name"] = json!(name);
    if let Some(key_pair) = &machine.login.key_pair.clone()? {
        fields["key_name"] = json!(context.id(key_pair)?);
    }
    fields["availability_zone"] = json!(server.zone);
    fields["networks"] = ports.iter().map(|port| json!({ "port": port })).collect();
    fields["metadata"] = json!(metadata);
    let group = context.id(&machine.server_group)?;
    let (user_data, _permit) = user_data::of(server, name, context).await?;
    if !user_data.is_empty() {
        fields["user_data"] = json!(nodeup_bundle::user_data::encode(&user_data)?);
    }
    // Only the encoded copy stays in memory while Nova is asked.
    drop(user_data);
    let request = async || nova::create_server(context.cloud, &fields, &group).await;
    let create = async || release::when_free((&ports, &volumes), context.cloud, &request).await;
    super::removal::when_uncounted(context, create).await
}

pub async fn active(server: &Server, id: &str, context: &Context<'_>) -> Result<()> {
    let judge = |found: Option<&nova::ServerState>| match found {
        Some(found) if found.status == "ACTIVE" => Ok(Readiness::Done),
        Some(found) if found.status == "ERROR" => {
            let Server { zone, machine, .. } = server;
            let asked = format!("{} in zone {zone}", machine.hardware.flavor);
            let policy = machine.server_group.name();
            // Under a hard policy, servers that are scheduled at once can lose a race for one host.
            let scheduling_group = Some(policy).filter(|name| !name.contains("/soft-"));
            Err(found
                .failure()
                .detail(format!("asked for: {asked}, server group {policy}"))
                .hint(format!(
                    "if no host fits, change one of them:  kopstack edit ig {}",
                    machine.group
                ))
                .broken(scheduling_group))
        }
        found => Ok(Readiness::still(found.map(|it| it.status.as_str()))),
    };
    context.wait(id, "active", &judge).await.map(drop)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_fresh_dns_labels() {
        let (first, second) = (super::new_name("GPU_pool.a-1"), super::new_name("GPU_pool.a-1"));
        assert!(first.starts_with("gpu-pool-a-1-"), "{first}");
        assert_ne!(first, second);
        assert_eq!(super::new_name(&"x".repeat(70)).len(), 63);
    }
}
