//! What a server is told at boot, and which parts of the spec that depends on.

use std::collections::BTreeMap;
use std::rc::Rc;

use aws_lc_rs::digest::SHA256;

use crate::apply::Context;
use crate::error::Result;
use crate::resources::Server;
use crate::spec::{Group, Resolved, Role};

/// Shared by the servers of one group.
pub struct Boot {
    inputs: BTreeMap<String, String>,
}

impl Boot {
    pub fn new(spec: &Rc<Resolved>, group: &Group) -> Self {
        let mut inputs = BTreeMap::new();
        if group.role != Role::Bastion {
            inputs.insert("kubernetesVersion".into(), spec.cluster.kubernetes_version.to_string());
        }
        Self { inputs }
    }

    /// By the name of the field, so that an outdated server can name its reason.
    pub fn inputs(&self) -> BTreeMap<String, String> {
        self.inputs.clone()
    }

    /// Called just before the server is created.
    pub async fn user_data(
        &self,
        _: &Server,
        _name: &str,
        _: &Context<'_>,
    ) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// Stands for a value that is too long to keep on a server.
pub fn digest(text: &str) -> String {
    let hash = aws_lc_rs::digest::digest(&SHA256, text.as_bytes());
    format!("#{}", hex::encode(&hash.as_ref()[..6]))
}
