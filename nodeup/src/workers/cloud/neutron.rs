//! Ports, floating IPs and Neutron's quotas.

use std::net::IpAddr;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Service::Neutron;
use super::{Cloud, One, Page, escape, or_empty};
use crate::http;

#[derive(Clone, Deserialize)]
pub struct Port {
    pub id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub description: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub device_id: String,
    #[serde(default, deserialize_with = "or_empty")]
    device_owner: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub tags: Vec<String>,
    fixed_ips: Vec<FixedIp>,
}

#[derive(Clone, Deserialize)]
struct FixedIp {
    ip_address: IpAddr,
}

impl Port {
    /// A network may add an IPv6 address of its own accord.
    pub fn address(&self) -> Option<IpAddr> {
        self.fixed_ips.iter().map(|it| it.ip_address).find(IpAddr::is_ipv4)
    }

    /// The id of the server that holds it.
    pub fn server(&self) -> Option<&str> {
        let is_held = self.device_owner.starts_with("compute:") && !self.device_id.is_empty();
        is_held.then_some(&self.device_id)
    }
}

#[derive(Clone, Deserialize)]
pub struct FloatingIp {
    pub id: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub description: String,
    pub floating_ip_address: IpAddr,
    pub port_id: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub tags: Vec<String>,
}

impl Cloud {
    /// Without the filter an admin is sent every project's items.
    fn in_project(&self, path: &str) -> Result<String> {
        Ok(format!("{path}?project_id={}", self.session(None)?.project))
    }

    pub fn ports(&self) -> Result<Vec<Port>> {
        let fields = ["id", "description", "device_id", "device_owner", "tags", "fixed_ips"];
        let fields = fields.map(|field| format!("&fields={field}")).concat();
        self.list(Neutron, &(self.in_project("/ports")? + &fields))
    }

    pub fn port(&self, id: &str) -> Result<Option<Port>> {
        self.show(Neutron, &format!("/ports/{id}"))
    }

    /// Creates all of them or none.
    pub fn create_ports(&self, ports: &[Value]) -> Result<Vec<Port>> {
        if let [port] = ports {
            let One { item } = self.create(Neutron, "/ports", &json!({"port": port}))?;
            return Ok(vec![item]);
        }
        Ok(self.create::<Page<_>>(Neutron, "/ports", &json!({"ports": ports}))?.items)
    }

    pub fn update_port(&self, id: &str, fields: &Value) -> Result<()> {
        self.change(Neutron, "PUT", &format!("/ports/{id}"), &json!({"port": fields}))
    }

    pub fn delete_port(&self, id: &str) -> Result<()> {
        self.delete(Neutron, &format!("/ports/{id}"))
    }

    /// All of them, or those with exactly this description.
    pub fn floating_ips(&self, description: Option<&str>) -> Result<Vec<FloatingIp>> {
        let filter = description.map(|it| format!("&description={}", escape(it)));
        let path = self.in_project("/floatingips")? + &filter.unwrap_or_default();
        // A cloud with only provider networks has none.
        Ok(http::unless_status(404, self.list(Neutron, &path))?.unwrap_or_default())
    }

    pub fn floating_ip(&self, id: &str) -> Result<Option<FloatingIp>> {
        self.show(Neutron, &format!("/floatingips/{id}"))
    }

    pub fn create_floating_ip(&self, fields: &Value) -> Result<FloatingIp> {
        Ok(self.create::<One<_>>(Neutron, "/floatingips", &json!({"floatingip": fields}))?.item)
    }

    pub fn update_floating_ip(&self, id: &str, fields: &Value) -> Result<()> {
        self.change(Neutron, "PUT", &format!("/floatingips/{id}"), &json!({"floatingip": fields}))
    }

    /// Where policy forbids that, the address is left to the project, unbound and without a mark.
    pub fn release_floating_ip(&self, id: &str) -> Result<()> {
        match http::unless_status(403, self.delete(Neutron, &format!("/floatingips/{id}")))? {
            Some(()) => Ok(()),
            None => self.update_floating_ip(id, &json!({"port_id": null, "description": ""})),
        }
    }

    /// `collection` is `ports` or `floatingips`.
    pub fn tag(&self, collection: &str, id: &str, tags: &[String]) -> Result<()> {
        self.change(Neutron, "PUT", &format!("/{collection}/{id}/tags"), &json!({"tags": tags}))
    }

    pub fn neutron_quotas(&self) -> Result<Value> {
        let path = format!("/quotas/{}/details", self.session(None)?.project);
        Ok(self.get::<Value>(Neutron, &path)?["quota"].clone())
    }
}
