//! Reads objects from Swift with the control planes' application credential.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use nodeup_bundle::{Egress, StoreAccess};
use serde_json::json;
use ureq::http::Request;

use crate::http::{self, Client};

pub struct Store<'a> {
    access: &'a StoreAccess,
    client: Client,
    token: Mutex<Option<String>>,
}

impl<'a> Store<'a> {
    pub fn new(access: &'a StoreAccess, egress: &Egress) -> Result<Self> {
        Ok(Self { access, client: Client::cloud(egress)?, token: Mutex::default() })
    }

    /// `path` is `container/object`, percent-encoded.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let mut token = self.token.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(token) = &*token {
            match self.read_with(token, path) {
                Err(error) if http::status_of(&error) == Some(401) => {}
                outcome => return outcome,
            }
        }
        self.read_with(token.insert(self.sign_in()?), path)
    }

    fn read_with(&self, token: &str, path: &str) -> Result<Vec<u8>> {
        let request = Request::get(format!("{}/{path}", self.access.account_url));
        let request = request.header("X-Auth-Token", token).header("X-Newest", "true");
        http::read(self.client.call(request.body(())?)?)
    }

    fn sign_in(&self) -> Result<String> {
        let StoreAccess { auth_url, credential_id: id, credential_secret: secret, .. } =
            self.access;
        let body = json!({"auth": {"identity": {
            "methods": ["application_credential"],
            "application_credential": {"id": id, "secret": secret},
        }}});
        let request = Request::post(format!("{auth_url}/auth/tokens?nocatalog"));
        let request = request.header("Content-Type", "application/json").body(body.to_string())?;
        let reply = self.client.call(request).context("cannot use the cluster's credential")?;
        let token = reply.headers().get("X-Subject-Token").context("Keystone sent no token")?;
        Ok(token.to_str()?.to_owned())
    }
}
