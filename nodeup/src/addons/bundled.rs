//! Turns a bundled add-on into objects: upstream's chart or manifest, patched, and ours.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use nodeup_bundle::{Addons, Bundled, Download, Upstream, sha256, yaml};
use serde_json::Value;

use super::patch;
use crate::http::Client;
use crate::{command, download, files};

pub const NAMESPACE: &str = "kube-system";
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

pub struct Renderer<'a> {
    pub client: &'a Client,
    /// Verified downloads stay here, so that a change of values needs no download site.
    pub cache: PathBuf,
}

impl Renderer<'_> {
    pub fn objects(&self, set: &Addons, name: &str, addon: &Bundled) -> Result<Vec<Value>> {
        let mut objects = match &addon.upstream {
            None => Vec::new(),
            Some(Upstream::Manifest(file)) => yaml::objects(&fs::read(self.fetch(file)?)?)?,
            Some(Upstream::Chart { download, values }) => {
                self.chart(set, name, download, values)?
            }
        };
        for patch in &addon.patches {
            patch::apply(&mut objects, patch)?;
        }
        objects.extend(addon.objects.iter().cloned());
        for object in &mut objects {
            patch::mirror_images(object, &addon.images);
        }
        patch::restart_with_configuration(&mut objects);
        Ok(objects)
    }

    fn chart(
        &self,
        set: &Addons,
        name: &str,
        chart: &Download,
        values: &Value,
    ) -> Result<Vec<Value>> {
        let values_file = self.cache.join(format!("{name}.values.json"));
        files::write(&values_file, values.to_string().as_bytes(), 0o600)?;
        let mut helm = Command::new(self.helm(set)?);
        // With no kubeconfig and a home of its own, its output depends on the arguments alone.
        helm.env_clear().env("HOME", &self.cache);
        helm.args(["template", name]).arg(self.fetch(chart)?).arg("--values").arg(values_file);
        helm.args(["--namespace", NAMESPACE, "--kube-version", &set.kubernetes]);
        helm.args(["--include-crds", "--no-hooks"]);
        Ok(yaml::objects(command::output(&mut helm)?.as_bytes())?)
    }

    fn helm(&self, set: &Addons) -> Result<PathBuf> {
        let download = set.helm.get(ARCHITECTURE).context("there is no helm for this machine")?;
        let archive = self.fetch(download)?;
        let program = archive.with_extension("helm");
        if !program.exists() {
            files::replace(&program, 0o700, |file| {
                let mut tar = Command::new("tar");
                tar.arg("-xzOf").arg(&archive).arg(format!("linux-{ARCHITECTURE}/helm"));
                command::output(tar.stdout(file.try_clone()?)).map(drop)
            })?;
        }
        Ok(program)
    }

    fn fetch(&self, download: &Download) -> Result<PathBuf> {
        let path = self.cache.join(sha256(&serde_json::to_vec(download)?));
        if !path.exists() {
            download::to_file(self.client, download, &path, 0o600)?;
        }
        Ok(path)
    }
}
