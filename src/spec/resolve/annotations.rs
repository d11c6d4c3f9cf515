//! The `openstack.kops.io/` annotations of an InstanceGroup.

use std::collections::BTreeMap;

use crate::ranges;
use crate::spec::findings::Findings;
use crate::spec::{AddressPair, BootVolume, Group, names};

const PREFIX: &str = "openstack.kops.io/";
const KNOWN: [&str; 5] = [
    "osVolumeBoot",
    "osVolumeSize",
    "serverGroupAffinity",
    "serverGroupName",
    "allowedAddressPair/0",
];
const POLICIES: [&str; 4] = ["anti-affinity", "soft-anti-affinity", "affinity", "soft-affinity"];

/// Whether it has kops's prefix, and a name that kops does not know.
pub fn is_unknown(key: &str) -> bool {
    let is_known = |name: &str| KNOWN.contains(&name) || is_address_pair(name);
    key.strip_prefix(PREFIX).is_some_and(|name| !is_known(name))
}

fn is_address_pair(name: &str) -> bool {
    name.split('/').next() == Some("allowedAddressPair")
}

pub fn resolve(group: &mut Group, annotations: &BTreeMap<String, String>, found: &mut Findings) {
    group.server_group_name = group.name.clone();
    group.server_group_policy = "anti-affinity".into();
    let (mut from_volume, mut size) = (None, None);
    for (key, value) in annotations {
        let Some(name) = key.strip_prefix(PREFIX) else { continue };
        let path = format!("metadata.annotations.{key}");
        let outcome = match name {
            "osVolumeBoot" => switch(value).map(|on| from_volume = Some(on)),
            "osVolumeSize" => gigabytes(value).map(|gigabytes| size = Some(gigabytes)),
            "serverGroupName" => {
                names::part(value).map(|()| group.server_group_name = value.clone())
            }
            "serverGroupAffinity" if POLICIES.contains(&value.as_str()) => {
                group.server_group_policy = value.clone();
                Ok(())
            }
            "serverGroupAffinity" => Err(names::choose(value, POLICIES)),
            _ if is_address_pair(name) => {
                address_pair(value).map(|pair| group.allowed_address_pairs.push(pair))
            }
            _ => {
                found.unknown(&path, key, names::choose(name, KNOWN), &path);
                Ok(())
            }
        };
        if let Err(note) = outcome {
            found.invalid(&path, note);
        }
    }
    group.boot_volume = boot_volume(group, from_volume, size, found);
}

/// If both are set, an annotation wins over its field, since kops reads only the annotations.
fn boot_volume(
    group: &Group,
    from_volume: Option<bool>,
    size: Option<u32>,
    found: &mut Findings,
) -> Option<BootVolume> {
    let has_fields = group.root_volume_size.is_some() || group.root_volume_type.is_some();
    if !from_volume.unwrap_or(has_fields) {
        if has_fields {
            found.warn(format!(
                "rootVolumeSize and rootVolumeType have no effect while {PREFIX}osVolumeBoot is off"
            ));
        }
        if size.is_some() {
            found.warn(format!("{PREFIX}osVolumeSize has no effect without {PREFIX}osVolumeBoot"));
        }
        return None;
    }
    if size.zip(group.root_volume_size).is_some_and(|(annotated, field)| annotated != field) {
        found.warn(format!("rootVolumeSize has no effect beside {PREFIX}osVolumeSize"));
    }
    Some(BootVolume { size: size.or(group.root_volume_size), kind: group.root_volume_type.clone() })
}

fn switch(value: &str) -> Result<bool, String> {
    match value {
        "true" | "enabled" => Ok(true),
        "false" | "disabled" => Ok(false),
        _ => Err("expected `true` or `false`".into()),
    }
}

fn gigabytes(value: &str) -> Result<u32, String> {
    value.parse().ok().filter(|size| *size > 0).ok_or_else(|| "expected a number of GB".into())
}

fn address_pair(value: &str) -> Result<AddressPair, String> {
    let (address, mac) = value.split_once(',').map_or((value, None), |(a, m)| (a, Some(m.trim())));
    let is_octet = |text: &str| text.len() == 2 && text.chars().all(|c| c.is_ascii_hexdigit());
    let is_mac = |text: &str| text.len() == 17 && text.split(':').all(is_octet);
    match ranges::parse(address.trim()) {
        Some(address) if mac.is_none_or(is_mac) => {
            Ok(AddressPair { address, mac: mac.map(str::to_ascii_lowercase) })
        }
        _ => Err("expected an address or CIDR, and optionally a comma and a MAC address".into()),
    }
}
