//! What the operator of this cloud has set up. The test lab has the same.

use serde_json::json;

use super::Service;
use super::cinder::VOLUME_TYPE;
use super::cloud::{Cloud, Json, new_token, now};
use super::glance::IMAGE;
use super::neutron::{NETWORK, SUBNET};
use super::nova::FLAVOR;

pub const REGION: &str = "RegionOne";
pub const DOMAIN: &str = "Default";
pub const PROJECT: &str = "sandbox";
pub const USER: &str = "sandbox";
pub const ROLES: [&str; 3] = ["member", "reader", "load-balancer_member"];
pub const ZONES: [&str; 3] = ["muc5-a", "muc5-b", "muc5-d"];
pub const HOSTS_PER_ZONE: usize = 4;
pub const DEFAULT_VOLUME_TYPE: &str = "__DEFAULT__";
/// By id and name. Only the sandbox has these; its balancer zones are `ZONES`.
pub const BALANCER_FLAVORS: [(&str, &str); 2] = [
    ("5b0f3c1e-7a44-4d0b-8c55-0a6e1f2d9b01", "single"),
    ("5b0f3c1e-7a44-4d0b-8c55-0a6e1f2d9b02", "active-standby"),
];

const IMAGES: [(&str, &str); 3] =
    [("Debian 12", "debian"), ("flatcar", "flatcar"), ("ubuntu-24.04", "ubuntu")];
/// Name, cores, MiB of memory, GiB of disk.
const FLAVORS: [(&str, u32, u32, u32); 4] = [
    ("m1.small", 1, 2048, 20),
    ("m1.medium", 2, 4096, 40),
    ("m1.large", 4, 8192, 80),
    ("SCS-2V-8-20s", 2, 8192, 20),
];

pub fn install(cloud: &mut Cloud) {
    let (operator, time) = (new_token(), now(Service::Glance));
    let times = json!({"created_at": time, "updated_at": time});
    let owned = times.with(json!({"project_id": operator, "tenant_id": operator}));

    for name in cloud.options.variant.external_networks() {
        let network = owned.with(json!({"name": name, "router:external": true, "mtu": 1500}));
        let network = cloud.put(&NETWORK, NETWORK.blank().with(network));
        let subnet = owned.with(json!({
            "name": format!("{name}-subnet"), "network_id": network.id(), "ip_version": 4,
            "cidr": "203.0.113.0/24", "gateway_ip": "203.0.113.1", "enable_dhcp": false,
            "allocation_pools": [{"start": "203.0.113.2", "end": "203.0.113.254"}],
        }));
        cloud.put(&SUBNET, SUBNET.blank().with(subnet));
    }

    for (name, distribution) in IMAGES {
        let image = times.with(json!({"name": name, "os_distro": distribution, "owner": operator}));
        cloud.put(&IMAGE, IMAGE.blank().with(image));
    }
    // Only the sandbox has this one.
    let arm = json!({"name": "debian-12-arm64", "architecture": "aarch64", "owner": operator});
    cloud.put(&IMAGE, IMAGE.blank().with(times.with(arm)));
    for (name, vcpus, ram, disk) in FLAVORS {
        let flavor = json!({"name": name, "vcpus": vcpus, "ram": ram, "disk": disk});
        cloud.put(&FLAVOR, FLAVOR.blank().with(flavor));
    }
    for name in [DEFAULT_VOLUME_TYPE, "rbd_fast"] {
        cloud.put(&VOLUME_TYPE, VOLUME_TYPE.blank().with(json!({"name": name})));
    }
}

/// The reply to `GET /os-availability-zone`, from Nova and from Cinder.
pub fn zone_list(names: &[&str]) -> serde_json::Value {
    let zone = |name| json!({"zoneName": name, "zoneState": {"available": true}});
    let zones: Vec<_> = names.iter().map(zone).collect();
    json!({"availabilityZoneInfo": zones})
}
