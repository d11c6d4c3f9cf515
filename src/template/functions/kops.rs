//! The functions that kops adds to Sprig's, but for `include`, which the evaluator runs.

use semver::Version;

use super::call::{Call, joined};
use super::{Function, MANY, versions};
use crate::channel::Channel;
use crate::error::{Error, Result};
use crate::template::value::{Value, check_bytes};

pub const DEFAULT_VERSION: &str = "ChannelRecommendedKopsKubernetesVersion";
pub const UPGRADE_VERSION: &str = "ChannelRecommendedKubernetesUpgradeVersion";
pub const IMAGE: &str = "ChannelRecommendedImage";

pub const FUNCTIONS: &[Function] = &[
    ("indent", 2..=2, indent),
    (DEFAULT_VERSION, 0..=0, |it| Ok(default_version(&it.outside.channel)?.into())),
    (UPGRADE_VERSION, 1..=1, |it| Ok(upgrade_version(&it.outside.channel, it.text(0)?)?.into())),
    (IMAGE, 0..=MANY, |_| Err(no_image())),
];

/// Unlike Sprig's and Helm's, it leaves the first line and empty lines alone.
fn indent(call: &Call) -> Result<Value> {
    let width = call.count(0)?;
    check_bytes(width)?;
    let lines = call.text(1)?.split('\n').enumerate().map(|(index, line)| {
        Ok(" ".repeat(if index == 0 || line.is_empty() { 0 } else { width }) + line)
    });
    Ok(joined(lines, "\n")?.into())
}

pub fn default_version(channel: &Channel) -> Result<String> {
    Ok(channel.default_kubernetes()?.to_string())
}

/// The recommended patch of the same minor, and never an older version than was given.
pub fn upgrade_version(channel: &Channel, current: &str) -> Result<String> {
    let current: Version = versions::parse(current)?;
    let recommended = channel.version(&format!("{}.{}", current.major, current.minor));
    let recommended = recommended.map_err(|error| {
        Error::new(error.cause()).hint("give one of those, or another channel with --channel")
    })?;
    Ok(recommended.max(current).to_string())
}

pub fn no_image() -> Error {
    Error::new("no channel can recommend an image, since each OpenStack cloud has its own")
        .hint("pick one from `openstack image list`, and pass it as a value: --set image=NAME")
}
