//! Values that are written as text and have a grammar of their own.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use derive_more::Display;
use ipnet::{IpNet, Ipv4Net};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{GoDuration, Role};
use crate::spec::names;

/// Checks text against a schema's `format`. The error says what was expected.
pub fn check_format(format: &str, text: &str) -> Result<(), String> {
    match format {
        "go-duration" => text.parse::<GoDuration>().map(drop),
        "quantity" => text.parse::<Quantity>().map(drop),
        "kubernetes-version" => text.parse::<KubernetesVersion>().map(drop),
        "taint" => text.parse::<Taint>().map(drop),
        "amount" => text.parse::<Amount>().map(drop),
        "ipv4-cidr" => text.parse::<Ipv4Cidr>().map(drop),
        "access-cidr" => text.parse::<AccessCidr>().map(drop),
        "ipv4" => text.parse::<Ipv4Addr>().map(drop).map_err(|_| "expected an IPv4 address".into()),
        _ => Ok(()),
    }
}

macro_rules! schema {
    ($type:ty, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

/// Serializes through `Display` and `FromStr`.
macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                TextOrNumber::deserialize(deserializer)?.to_string().parse().map_err(de::Error::custom)
            }
        }
    )*};
}

as_text!(GoDuration, Quantity, KubernetesVersion, Taint, Amount);
schema!(GoDuration, {"type": "string", "format": "go-duration"});
schema!(Quantity, {"type": "string", "format": "quantity"});
schema!(KubernetesVersion, {"type": "string", "format": "kubernetes-version"});
schema!(Taint, {"type": "string", "format": "taint"});
schema!(Ipv4Cidr, {"type": "string", "format": "ipv4-cidr"});
schema!(AccessCidr, {"type": "string", "format": "access-cidr"});
schema!(Amount, {"type": ["integer", "string"], "format": "amount"});
schema!(Role, {"type": "string", "enum": ["Master", "ControlPlane", "Node", "Bastion"]});
schema!(TextOrNumber, {"type": ["integer", "string"]});

#[derive(Debug, Clone, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(untagged)]
pub enum TextOrNumber {
    Number(i64),
    Text(String),
}

/// A Kubernetes resource quantity: `100m`, `1.5Gi`.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
pub struct Quantity(pub String);

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let units =
            ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "n", "u", "m", "k", "M", "G", "T", "P", "E"];
        let number = units.iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(text);
        match number.parse::<f64>() {
            Ok(number) if number.is_finite() && number >= 0.0 => Ok(Self(text.into())),
            _ => Err("expected a quantity such as 200m, 2 or 512Mi".into()),
        }
    }
}

/// `1.34.3`, or `1.34` for the patch that the channel recommends.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KubernetesVersion {
    pub minor: u64,
    /// Absent when only the minor was given.
    pub exact: Option<semver::Version>,
}

const OLDEST_MINOR: u64 = 30;

impl FromStr for KubernetesVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let exact = semver::Version::parse(text).ok();
        let version = exact.clone().or_else(|| format!("{text}.0").parse().ok());
        match version.filter(|version| version.major == 1) {
            Some(version) if version.minor >= OLDEST_MINOR => {
                Ok(Self { minor: version.minor, exact })
            }
            Some(_) => Err(format!("the oldest supported version is 1.{OLDEST_MINOR}")),
            None => Err("expected a version such as 1.34 or 1.34.3".into()),
        }
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.exact {
            Some(version) => version.fmt(out),
            None => write!(out, "1.{}", self.minor),
        }
    }
}

/// `key=value:Effect` or `key:Effect`.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
#[display("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })]
pub struct Taint {
    pub key: String,
    /// May be empty.
    pub value: String,
    pub effect: String,
}

impl FromStr for Taint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (pair, effect) =
            text.rsplit_once(':').ok_or("expected key=value:Effect or key:Effect")?;
        if !["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect) {
            return Err("the effect must be NoSchedule, PreferNoSchedule or NoExecute".into());
        }
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        names::label(key, value)?;
        Ok(Self { key: key.into(), value: value.into(), effect: effect.into() })
    }
}

/// `30000-32767`.
pub fn port_range(text: &str) -> Option<(u16, u16)> {
    let (first, last) = text.split_once('-')?;
    first.parse().ok().zip(last.parse().ok())
}

/// A number of servers, or a share of a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
pub enum Amount {
    Count(u32),
    #[display("{_0}%")]
    Percent(u32),
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = match text.strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.parse().map(Self::Count),
        };
        amount.map_err(|_| "expected a count such as 2, or a share such as 25%".into())
    }
}

/// The grammar of a network of ours.
pub struct Ipv4Cidr;

impl FromStr for Ipv4Cidr {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<Ipv4Net>().map_err(|_| "expected an IPv4 CIDR such as 10.0.0.0/16")?;
        text.parse::<AccessCidr>().map(|_| Self)
    }
}

/// The grammar of a range of clients, of either family.
pub struct AccessCidr;

impl FromStr for AccessCidr {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.parse::<IpNet>(), text.parse::<IpAddr>()) {
            (Ok(net), _) if net == net.trunc() => Ok(Self),
            (Ok(net), _) => Err(format!("host bits are set; did you mean {}?", net.trunc())),
            (_, Ok(address)) => {
                Err(format!("expected a CIDR; did you mean {}?", IpNet::from(address)))
            }
            _ => Err("expected a CIDR such as 203.0.113.0/24".into()),
        }
    }
}
