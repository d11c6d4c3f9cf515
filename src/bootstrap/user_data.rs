//! What Nova is given: a short script that fetches nodeup, after the group's own parts.

use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::{Egress, Ticket};
use serde_json::json;
use shell_words::quote;

use crate::error::{Error, Result};
use crate::spec::{Cluster, Group, Role};

/// Nova takes 65535 bytes of base64.
const LIMIT: usize = 65535 / 4 * 3;
/// No line of base64 starts with a dash, so no part can hold this.
const BOUNDARY: &str = "kopstack";

pub fn script(ticket: &Ticket, nodeup_url: &str, nodeup_sha256: &str) -> Result<String> {
    let egress = &ticket.egress;
    let mut curl = vec!["--globoff".to_owned()];
    if egress.cloud_insecure {
        curl.push("--insecure".into());
    } else if egress.cloud_ca.is_some() {
        curl.extend(["--cacert".into(), "cloud-ca.crt".into()]);
    }
    if let Some(proxy) = &egress.proxy {
        curl.extend([
            "--proxy".into(),
            proxy.url.clone(),
            "--noproxy".into(),
            proxy.excludes.join(","),
        ]);
    }
    curl.push(nodeup_url.into());
    let variables = [
        ("TICKET", nodeup_bundle::encode(ticket)?),
        ("CLOUD_CA", egress.cloud_ca.clone().unwrap_or_default()),
        ("NODEUP_SHA256", nodeup_sha256.into()),
        ("CURL_ARGUMENTS", shell_words::join(curl)),
    ];
    let variables = variables.map(|(name, value)| format!("{name}={}\n", quote(&value)));
    Ok(format!("#!/bin/sh\n{}{}", variables.concat(), include_str!("start.sh")))
}

/// Tries URLs that are longer than any real one.
pub fn checked_size(cluster: &Cluster, group: &Group, egress: &Egress) -> Result<usize> {
    let (url, hash) = ("u".repeat(600), "h".repeat(64));
    let (bundle_url, discard_url) = (url.clone(), url.clone());
    let ticket =
        Ticket { bundle_url, bundle_sha256: hash.clone(), discard_url, egress: egress.clone() };
    let script = script(&ticket, &url, &hash)?;
    assemble(cluster, group, (group.role != Role::Bastion).then_some(&script))
        .map(|text| text.len())
}

pub fn packages<'a>(cluster: &'a Cluster, group: &'a Group) -> Vec<&'a String> {
    let shared = if group.role == Role::Bastion { &[][..] } else { &cluster.packages };
    shared.iter().chain(&group.packages).collect()
}

/// A bastion has no `script`. Alone, it goes as it is, which every image reads.
pub fn assemble(cluster: &Cluster, group: &Group, script: Option<&str>) -> Result<String> {
    let mut parts = Vec::new();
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
    let text = if parts.is_empty() {
        script.unwrap_or_default().to_owned()
    } else {
        // cloud-init runs scripts in the order of their names.
        parts.extend(script.map(|script| part("zz-nodeup.sh", "text/x-shellscript", script)));
        let head =
            format!("Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\nMIME-Version: 1.0");
        format!("{head}\n\n{}--{BOUNDARY}--\n", parts.concat())
    };
    if text.len() > LIMIT {
        let (name, size) = (&group.name, text.len());
        return Err(Error::new(format!(
            "the user data of group {name} has {size} bytes, and Nova takes {LIMIT}"
        ))
        .hint(
            "move large parts of additionalUserData to fileAssets and hooks, which have no limit",
        ));
    }
    Ok(text)
}

fn part(name: &str, content_type: &str, content: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    let encoded = content.as_bytes().chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n");
    format!(
        "--{BOUNDARY}\nContent-Type: {content_type}; charset=\"utf-8\"\n\
         Content-Disposition: attachment; filename=\"{name}\"\n\
         Content-Transfer-Encoding: base64\n\n{}",
        String::from_iter(encoded)
    )
}
