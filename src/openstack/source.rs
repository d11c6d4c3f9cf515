//! Where one cloud's settings came from, so that a hint can name the place to change.

use std::collections::BTreeMap;
use std::fmt;

/// The `openstack` client wants these in a cloud's `auth` section.
const UNDER_AUTH: &str = "auth_url user password passcode project token application_credential \
    identity_provider protocol client access_token discovery_endpoint openid_scope idp_otp_key";

#[derive(Clone, Default)]
pub enum Source {
    #[default]
    Variables,
    Files {
        cloud: String,
        /// clouds.yaml, secure.yaml or both, in that order.
        paths: Vec<String>,
        /// The settings that the first file does not decide.
        elsewhere: BTreeMap<String, Elsewhere>,
    },
}

#[derive(Clone, PartialEq)]
pub enum Elsewhere {
    LastFile,
    Variable,
}

pub fn variable(key: &str) -> String {
    format!("OS_{}", key.to_uppercase())
}

impl Source {
    /// The setting as this user would write it, and where.
    pub fn place(&self, key: &str) -> String {
        let Self::Files { cloud, paths, elsewhere } = self else { return variable(key) };
        let path = match elsewhere.get(key) {
            Some(Elsewhere::Variable) => return variable(key),
            Some(Elsewhere::LastFile) => paths.last(),
            None => paths.first(),
        };
        let is_auth = UNDER_AUTH.split_whitespace().any(|start| key.starts_with(start));
        let section = if is_auth { " under `auth`" } else { "" };
        format!("`{key}`{section} of cloud `{cloud}` in {}", path.map_or("", String::as_str))
    }

    /// Two settings that stand together, with the where said once.
    pub fn places(&self, one: &str, other: &str) -> String {
        format!("{} and {}", self.name(one), self.place(other))
    }

    /// The setting without the where, for a second setting in one hint.
    pub fn name(&self, key: &str) -> String {
        match self {
            Self::Variables => variable(key),
            Self::Files { .. } => format!("`{key}`"),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Files { cloud, paths, elsewhere } = self else {
            return out.write_str("the OS_* variables");
        };
        write!(out, "cloud `{cloud}` in {}", paths.join(" and "))?;
        let mut filled = elsewhere.iter().rev().filter(|(_, place)| **place == Elsewhere::Variable);
        filled.try_for_each(|(key, _)| write!(out, ", with {}", variable(key)))
    }
}
