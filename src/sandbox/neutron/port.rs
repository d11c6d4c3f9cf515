//! Ports, both the member's and those that other services make.

use serde_json::{Value, json};

use super::{
    COMMON, FLOATING_IP, NETWORK, ROUTER, Resource, SECURITY_GROUP, addresses, conflict,
    floating_ip, forbidden, lbaas, refused, security, visible,
};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::Result;
use crate::sandbox::schema::Type::{Bool, Cidr, Id, Ip, Object, OneOf};
use crate::sandbox::schema::{Kind, NAME, field, flag, list, required, shown, text};

const MOST_ADDRESS_PAIRS: usize = 10;

pub const PORT: Kind = Kind::new("Port", "port").common(COMMON).own(&[
    text("name"),
    required("network_id", Id).fixed(),
    flag("admin_state_up", true),
    field("mac_address", NAME).fixed(),
    list("fixed_ips", &Object(&[field("subnet_id", Id), field("ip_address", Ip)])),
    text("device_id"),
    text("device_owner"),
    list("security_groups", &Id),
    field("port_security_enabled", Bool),
    list(
        "allowed_address_pairs",
        &Object(&[required("ip_address", Cidr), field("mac_address", NAME)]),
    ),
    field("binding:vnic_type", OneOf(&["normal", "direct", "macvtap"])).default(r#""normal""#),
    shown("status", r#""DOWN""#),
]);

pub(super) const PORTS: Resource = Resource {
    kind: &PORT,
    prepare,
    release: |cloud, port| {
        let message = format!(
            "Port {} cannot be deleted directly via the port API: it has the device owner {}.",
            port.id(),
            port["device_owner"].text()
        );
        let serves = |kind| cloud.find(kind, port["device_id"].text()).is_some();
        conflict("ServicePortInUse", message).when(serves(&ROUTER) || serves(&lbaas::BALANCER))?;
        delete_port(cloud, port.id());
        Ok(())
    },
    derived: |_, _| Value::Null,
};

/// Makes a port as a service would; `privileged` holds what a member could not have asked for.
pub fn create_port(cloud: &mut Cloud, given: Value, privileged: Value) -> Result<Row> {
    let owner = json!({"project_id": cloud.project_id, "tenant_id": cloud.project_id});
    let port = PORT.create(&given)?.with(owner).with(json!({"_by_service": true}));
    let port = PORTS.save(cloud, port, &given)?;
    Ok(cloud.put(&PORT, port.with(privileged)))
}

/// The fields that put a port on a subnet, at `address` unless that is null.
pub fn place_on(subnet: &Value, address: &Value) -> Value {
    let mut fixed = json!({"subnet_id": subnet.id()});
    if !address.is_null() {
        fixed["ip_address"] = address.clone();
    }
    json!({"network_id": subnet["network_id"], "fixed_ips": [fixed]})
}

/// Its floating IP is unbound, but stays allocated.
pub fn delete_port(cloud: &mut Cloud, id: &str) {
    cloud.set_having(&FLOATING_IP, "port_id", &json!(id), floating_ip::unbound());
    cloud.remove(&PORT, id);
}

fn prepare(cloud: &mut Cloud, port: &mut Value, given: &Value) -> Result<()> {
    let is_new = cloud.find(&PORT, port.id()).is_none();
    if is_new {
        complete(cloud, port, given)?;
    }
    if is_new || given.get("fixed_ips").is_some() {
        port["fixed_ips"] = addresses::allocate(cloud, port, given.get("fixed_ips"))?;
    }
    for group in given["security_groups"].items() {
        visible(cloud, &SECURITY_GROUP, group.text())?;
    }
    let mac = json!({"mac_address": port["mac_address"]});
    let pairs: Vec<_> =
        port["allowed_address_pairs"].items().iter().map(|pair| mac.with(pair.clone())).collect();
    refused(
        "AllowedAddressPairExhausted",
        "The number of allowed address pair exceeds the maximum 10.",
    )
    .when(pairs.len() > MOST_ADDRESS_PAIRS)?;
    if port["port_security_enabled"] == false {
        conflict(
            "AddressPairAndPortSecurityRequired",
            "Port Security must be enabled in order to have allowed address pairs on a port.",
        )
        .when(!pairs.is_empty())?;
        refused(
            "PortSecurityAndIPRequiredForSecurityGroups",
            "Port security must be enabled in order to use security groups.",
        )
        .when(!port["security_groups"].items().is_empty())?;
    }
    port["allowed_address_pairs"] = pairs.into();
    // Groups are a set: they do not come back in the order given.
    if let Value::Array(groups) = &mut port["security_groups"] {
        groups.sort_by_key(Value::to_string);
        groups.dedup();
    }
    Ok(())
}

fn complete(cloud: &mut Cloud, port: &mut Value, given: &Value) -> Result<()> {
    let network = visible(cloud, &NETWORK, port["network_id"].text())?;
    forbidden().when(!cloud.owns(&network) && port["_by_service"] != true)?;
    if port["mac_address"].is_null() {
        let [.., a, b, c] = fastrand::u32(..).to_be_bytes();
        port["mac_address"] = json!(format!("fa:16:3e:{a:02x}:{b:02x}:{c:02x}"));
    }
    if port["port_security_enabled"].is_null() {
        let trusted = port["device_owner"].text().starts_with("network:");
        port["port_security_enabled"] = json!(!trusted && network["port_security_enabled"] == true);
    }
    if port["port_security_enabled"] == true && given.get("security_groups").is_none() {
        port["security_groups"] = json!([security::default_group(cloud)?.id()]);
    }
    Ok(())
}
