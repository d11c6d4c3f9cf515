//! Looks inside an add-on's chart or manifest, as a control plane will.

use std::fs;

use nodeup_bundle::{Checksum, Download, Upstream, sha256};
use serde_json::Value;
use tokio::process::Command;

use crate::download;
use crate::error::{Error, Result};
use crate::text::redact_urls;
use crate::yaml;

pub async fn objects(name: &str, upstream: &Upstream, kubernetes: &str) -> Result<Vec<Value>> {
    let text = match upstream {
        Upstream::Manifest(file) => verified(file).await?,
        Upstream::Chart { download, values } => {
            let home = tempfile::tempdir()?;
            fs::write(home.path().join("chart.tgz"), verified(download).await?)?;
            fs::write(home.path().join("values.json"), values.to_string())?;
            let mut helm = Command::new("helm");
            helm.args(["template", name, "./chart.tgz", "--values", "values.json", "--no-hooks"]);
            helm.args(["--namespace", "kube-system", "--kube-version", kubernetes]);
            let output = helm.current_dir(&home).output().await.map_err(|error| {
                Error::new(format!("could not run helm: {error}")).hint("put Helm on your PATH")
            })?;
            if !output.status.success() {
                let said = String::from_utf8_lossy(&output.stderr);
                return Err(Error::new(format!("helm said: {}", said.trim())));
            }
            output.stdout
        }
    };
    Ok(yaml::objects(&text)?)
}

async fn verified(file: &Download) -> Result<Vec<u8>> {
    let Download { url, checksum } = file;
    let fetch = async |url: &str| {
        let failed = || format!("could not download {}", redact_urls(url));
        download::get(url).await.map_err(|error| error.context(failed()))
    };
    let bytes = fetch(url).await?;
    let expected = match checksum {
        Checksum::Sha256(sum) => Some(sum.clone()),
        Checksum::File(sums) => file.hash_in(&fetch(sums).await?),
    };
    if !expected.is_some_and(|it| it.eq_ignore_ascii_case(&sha256(&bytes))) {
        return Err(Error::new(format!("{} has the wrong checksum", redact_urls(url))));
    }
    Ok(bytes)
}

/// Those of all containers within.
pub fn images(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(images).collect(),
        Value::Object(map) => {
            let lists = ["containers", "initContainers"].map(|list| value[list].as_array());
            let containers = lists.into_iter().flatten().flatten();
            let own = containers.filter_map(|container| container["image"].as_str());
            own.chain(map.values().flat_map(images)).collect()
        }
        _ => Vec::new(),
    }
}
