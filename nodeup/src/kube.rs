//! An API server: on a control plane, its own. The balancer is no help there: without a healthy
//! member it accepts connections and then closes them.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Request;

use crate::endpoints::local_api;
use crate::http::{self, Client};

const JSON: &str = "application/json";

pub struct Api {
    client: Client,
    url: String,
}

/// [`http::unless_status`] tells a 404 or a 409 from other errors.
impl Api {
    pub fn new(ca: &str, identity: &str) -> Result<Self> {
        Self::at(&local_api(), ca, identity)
    }

    pub fn at(url: &str, ca: &str, identity: &str) -> Result<Self> {
        Ok(Self { client: Client::mutual(ca, identity)?, url: url.into() })
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.get_as(path, JSON)
    }

    /// Keeps only what `T` has a place for, so that a long list takes little memory.
    pub fn get_typed<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.get_as(path, JSON)
    }

    /// Lists objects without their spec and status.
    pub fn list_metadata(&self, path: &str) -> Result<Value> {
        self.get_as(path, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
    }

    /// Sends a JSON body with POST, PUT or DELETE.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.send_as(method, path, JSON, body)
    }

    /// Server-side apply: fields that nodeup applied earlier and now leaves out are removed.
    pub fn apply(&self, path: &str, object: &Value) -> Result<Value> {
        let path = format!("{path}?fieldManager=nodeup&force=true");
        self.send_as("PATCH", &path, "application/apply-patch+yaml", object)
    }

    pub fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        self.send_as("PATCH", path, "application/merge-patch+json", patch)
    }

    pub fn check_ready(&self) -> Result<()> {
        self.client.get(&format!("{}/readyz", self.url)).map(drop)
    }

    fn get_as<T: DeserializeOwned>(&self, path: &str, accept: &str) -> Result<T> {
        let request = Request::get(self.url.clone() + path).header("Accept", accept).body(())?;
        http::parse(self.client.call(request)?)
    }

    fn send_as(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result<Value> {
        let request = Request::builder().method(method).uri(self.url.clone() + path);
        let request = request.header("Content-Type", content_type).body(body.to_string())?;
        Ok(serde_json::from_slice(&http::read(self.client.call(request)?)?)?)
    }
}

/// The items of a list reply.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list["items"].as_array().into_iter().flatten()
}
