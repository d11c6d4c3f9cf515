//! What Nova is given: a short script that fetches nodeup, after the group's own parts.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::user_data::{LIMIT, encode, fits_uncompressed};
use nodeup_bundle::workers::{BOOT_PORT, BootTicket, nodeup_url_path};
use nodeup_bundle::{Egress, Ticket};
use serde_json::json;
use shell_words::quote;

use super::{Boot, BootConfig};
use crate::error::{Error, Result};
use crate::spec::{Cluster, Group, Role, internal_name};

/// Real URLs and tokens do not compress as those do with which the size is tried.
const TICKET_ROOM: usize = 4096;
/// No line of base64 starts with a dash, so no part can hold this.
const BOUNDARY: &str = "kopstack";
/// cloud-init runs scripts in the order of their names.
const OWN_PART: &str = "zz-nodeup.sh";
const SCRIPT: &str = "text/x-shellscript";

pub fn script(ticket: &Ticket, nodeup_url: &str, nodeup_sha256: &str) -> Result<String> {
    let egress = &ticket.egress;
    let excludes;
    let mut curl = vec!["--globoff"];
    if egress.cloud_insecure {
        curl.push("--insecure");
    } else if egress.cloud_ca.is_some() {
        curl.extend(["--cacert", "cloud-ca.crt"]);
    }
    if let Some(proxy) = &egress.proxy {
        excludes = proxy.excludes.join(",");
        curl.extend(["--proxy", &proxy.url, "--noproxy", &excludes]);
    }
    curl.push(nodeup_url);
    let ca = egress.cloud_ca.as_deref().unwrap_or_default();
    Ok(start(&nodeup_bundle::encode(ticket)?, ca, nodeup_sha256, &curl))
}

fn start(ticket: &str, ca: &str, nodeup_sha256: &str, curl: &[&str]) -> String {
    let variables = [
        ("TICKET", ticket),
        ("CLOUD_CA", ca),
        ("NODEUP_SHA256", nodeup_sha256),
        ("CURL_ARGUMENTS", &shell_words::join(curl)),
    ];
    let variables = variables.map(|(name, value)| format!("{name}={}\n", quote(value)));
    format!("#!/bin/sh\n{}{}", variables.concat(), include_str!("start.sh"))
}

impl Boot {
    /// For a worker that the cluster makes, which fetches everything from a control plane: what
    /// comes before its token, and after.
    pub fn user_data_around_token(
        &self,
        control_planes: Vec<IpAddr>,
        ca: String,
        nodeup_sha256: &str,
    ) -> Result<[String; 2]> {
        // It is as long as a token can be, and no PEM or base64 has this character.
        let gap = "@".repeat(600);
        let place = format!("{}:{BOOT_PORT}", internal_name(&self.config.cluster.name));
        let addresses = Vec::from_iter(control_planes.iter().map(IpAddr::to_string)).join(",");
        let url = format!("https://{place}{}", nodeup_url_path(nodeup_sha256));
        let resolve = format!("{place}:{addresses}");
        let curl = ["--cacert", "cloud-ca.crt", "--noproxy", "*", "--resolve", &resolve, &url];
        let ticket = BootTicket { control_planes, ca, token: gap.clone() };
        let script = start(&nodeup_bundle::encode(&ticket)?, &ticket.ca, nodeup_sha256, &curl);
        // In base64 the token could not be filled in.
        let own = format!("{}binary\n\n{script}", head(OWN_PART, SCRIPT));
        let whole = join(&self.config, &self.group, Some((&script, own)));
        let (before, after) = whole.split_once(&gap).unwrap_or_default();
        Ok([before.into(), after.into()])
    }
}

/// Tries URLs that are longer than any real one.
pub fn checked_size(config: &BootConfig, group: &Group, egress: &Egress) -> Result<usize> {
    let (url, hash) = ("u".repeat(600), "h".repeat(64));
    let bundle_key = "0".repeat(64).try_into().map_err(Error::new)?;
    let ticket = Ticket {
        bundle_url: url.clone(),
        bundle_sha256: hash.clone(),
        bundle_key,
        discard_url: url.clone(),
        egress: egress.clone(),
    };
    let script = script(&ticket, &url, &hash)?;
    let text = assemble(config, group, (group.role != Role::Bastion).then_some(&script));
    let size = if fits_uncompressed(&text) { 0 } else { encode(&text)?.len() + TICKET_ROOM };
    if size > LIMIT {
        return Err(Error::new(format!(
            "the user data of group {} has {size} bytes once compressed and encoded, and Nova takes \
             {LIMIT}",
            group.name
        ))
        .hint(
            "move large parts of additionalUserData to fileAssets and hooks, which have no limit",
        ));
    }
    Ok(text.len())
}

pub fn packages<'a>(cluster: &'a Cluster, group: &'a Group) -> Vec<&'a String> {
    let shared = if group.role == Role::Bastion { &[][..] } else { &cluster.packages };
    shared.iter().chain(&group.packages).collect()
}

/// A bastion has no `script`. Alone, it goes as it is, which every image reads.
pub fn assemble(config: &BootConfig, group: &Group, script: Option<&str>) -> String {
    join(config, group, script.map(|script| (script, part(OWN_PART, SCRIPT, script))))
}

/// `script` comes as it is, and as a part.
fn join(config: &BootConfig, group: &Group, script: Option<(&str, String)>) -> String {
    let (BootConfig { cluster, team_keys, .. }, mut parts) = (config, Vec::new());
    let packages = packages(cluster, group);
    if !packages.is_empty() {
        let mut config = json!({"packages": packages});
        // They are installed before nodeup tells apt of the proxy.
        if let Some(proxy) = super::host::proxy(cluster).filter(|_| script.is_some()) {
            config["apt"] = json!({"conf": proxy.apt_settings()});
        }
        let config = format!("#cloud-config\n{config}\n");
        parts.push(part("packages", "text/cloud-config", &config));
    }
    let given = group.additional_user_data.iter();
    parts.extend(given.map(|given| part(&given.name, &given.content_type, &given.content)));
    if !team_keys.is_empty() {
        let keys = Vec::from_iter(team_keys.iter().map(|key| &key.public_key));
        // cloud-init merges a part as that part says, so this one comes after the user's own.
        let merging = "dict(no_replace,recurse_list)+list(append)";
        let config = json!({"merge_how": merging, "ssh_authorized_keys": keys});
        parts.push(part("ssh-keys", "text/cloud-config", &format!("#cloud-config\n{config}\n")));
    }
    if parts.is_empty() {
        script.unwrap_or_default().0.to_owned()
    } else {
        parts.extend(script.map(|(_, part)| part));
        let head =
            format!("Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\nMIME-Version: 1.0");
        format!("{head}\n\n{}--{BOUNDARY}--\n", parts.concat())
    }
}

/// A part's headers, up to the name of its encoding.
fn head(name: &str, content_type: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    format!(
        "--{BOUNDARY}\nContent-Type: {content_type}; charset=\"utf-8\"\n\
         Content-Disposition: attachment; filename=\"{name}\"\nContent-Transfer-Encoding: "
    )
}

fn part(name: &str, content_type: &str, content: &str) -> String {
    let encoded = content.as_bytes().chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n");
    format!("{}base64\n\n{}", head(name, content_type), String::from_iter(encoded))
}
