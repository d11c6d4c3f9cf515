//! Booting a new server.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nodeup_bundle::{SUFFIX_LENGTH, stem};
use serde_json::{Value, json};

use super::{
    ETCD_PREFIX, ETCD_VERSION_PREFIX, GROUP_KEY, INPUT_PREFIX, Ids, NAME_KEY, REVISION_KEY,
    ROLE_KEY, Server, key_state, user_data,
};
use crate::engine::{Context, Readiness, Resource, mark};
use crate::error::{Error, Result};
use crate::openstack::nova;
use crate::resources::{Address, release};

/// A DNS label that is new each time, because a Node's provider id can never change.
fn new_name(slot: &str) -> String {
    let stem = stem(slot);
    let suffix: String = (0..SUFFIX_LENGTH).map(|_| fastrand::digit(36)).collect();
    format!("{stem}-{suffix}")
}

fn metadata(server: &Server, name: &str, context: &Context<'_>) -> BTreeMap<String, String> {
    let machine = &server.machine;
    let mut metadata = machine.labels.metadata();
    let notes = [
        (mark::METADATA_KEY, context.owner.mark(server.name())),
        (NAME_KEY, name.into()),
        (GROUP_KEY, machine.group.clone()),
        (ROLE_KEY, machine.role.to_string()),
        (REVISION_KEY, machine.revision.to_string()),
    ];
    metadata.extend(notes.map(|(key, value)| (key.to_owned(), value)));
    for (etcd, volume) in &server.volumes {
        metadata.extend(context.id(volume).map(|id| (format!("{ETCD_PREFIX}{etcd}"), id)));
    }
    for (etcd, version) in machine.boot.etcd_versions() {
        metadata.insert(format!("{ETCD_VERSION_PREFIX}{etcd}"), version.to_string());
    }
    let show = |address: &Address| address.value(context).iter().map(ToString::to_string).collect();
    let inputs = server.inputs(show).into_iter();
    metadata.extend(inputs.map(|(input, value)| (format!("{INPUT_PREFIX}{input}"), value)));
    metadata
}

fn disks(server: &Server, ids: &Ids, context: &Context<'_>) -> Result<Vec<Value>> {
    let image = &ids.image;
    let mut root = match ids.root_size {
        Some(size) => json!({
            "boot_index": 0, "source_type": "image", "uuid": image,
            "destination_type": "volume", "volume_size": size, "delete_on_termination": true,
        }),
        None => json!({
            "boot_index": 0, "source_type": "image", "uuid": image,
            "destination_type": "local", "delete_on_termination": true,
        }),
    };
    let hardware = &server.machine.hardware;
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
    for volume in server.volumes.values() {
        disks.push(json!({
            "boot_index": -1, "source_type": "volume", "uuid": context.id(volume)?,
            "destination_type": "volume", "delete_on_termination": false,
        }));
    }
    Ok(disks)
}

/// Returns the server's id once it is ACTIVE.
pub async fn launch(server: &Server, context: &Context<'_>) -> Result<String> {
    let machine = &server.machine;
    let ids = machine.hardware.ids.as_ref().map_err(|_| Error::new("it has no flavor or image"))?;
    let name = new_name(server.name());
    let ports = [&server.port].into_iter().chain(&server.additional_ports);
    let ports: Vec<_> = ports.map(|port| context.id(port)).collect::<Result<_>>()?;
    let volumes: Vec<_> =
        server.volumes.values().map(|it| context.id(it)).collect::<Result<_>>()?;
    let mut metadata = metadata(server, &name, context);
    metadata.extend(key_state::notes(server, context).await?);
    let mut fields = json!({
        "name": name,
        "flavorRef": ids.flavor.id,
        "key_name": context.id(&machine.login.key_pair.clone()?)?,
        "availability_zone": server.zone,
        "networks": Vec::from_iter(ports.iter().map(|port| json!({ "port": port }))),
        "block_device_mapping_v2": disks(server, ids, context)?,
        "metadata": metadata,
    });
    if ids.root_size.is_none() {
        fields["imageRef"] = json!(ids.image);
    }
    if machine.config_drive {
        fields["config_drive"] = json!(true);
    }
    let group = context.id(&machine.server_group)?;
    let create = async |user_data: Option<String>| {
        if let Some(user_data) = user_data {
            fields["user_data"] = json!(BASE64_STANDARD.encode(user_data));
        }
        let request = async || nova::create_server(context.cloud, &fields, &group).await;
        release::when_free((&ports, &volumes), context.cloud, request).await
    };
    let id = user_data::with(server, &name, context, create).await?;
    active(server, &id, context).await?;
    Ok(id)
}

pub async fn active(server: &Server, id: &str, context: &Context<'_>) -> Result<()> {
    let judge = |found: Option<&nova::Server>| match found {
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
    context.wait(id, "active", judge).await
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
