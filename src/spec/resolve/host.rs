//! Checks of what goes onto the servers, so that a mistake shows now and not at boot.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{check_unique, indexed};
use crate::spec::findings::Findings;
use crate::spec::{Cluster, Containerd, FileAsset, Hook, names};

type Checked = Result<(), String>;

pub const HTTP: &[&str] = &["https", "http"];

/// With no `schemes`, any will do.
pub fn url(text: &str, schemes: &[&str]) -> Checked {
    match url::Url::parse(text) {
        Ok(_) if text.contains(|c: char| c.is_whitespace() || c.is_control()) => {
            Err("a URL cannot hold white space".into())
        }
        Ok(url) if schemes.is_empty() || schemes.contains(&url.scheme()) => Ok(()),
        Ok(_) => Err(format!("expected the scheme {}", names::one_of(schemes.iter().copied()))),
        Err(error) => Err(format!("expected a URL ({error})")),
    }
}

pub fn sha256(text: &str) -> Result<(), String> {
    let is_one = hex::decode(text).is_ok_and(|bytes| bytes.len() == 32);
    if is_one { Ok(()) } else { Err("expected a SHA-256 in hex".into()) }
}

pub fn version(text: &str) -> Result<semver::Version, String> {
    let version = semver::Version::parse(text.strip_prefix('v').unwrap_or(text));
    version.map_err(|_| "expected a version of three numbers, such as 2.1.4".into())
}

pub fn variable(name: &str) -> Checked {
    let valid = name.starts_with(|c: char| !c.is_ascii_digit()) && made_of(name, "_");
    if valid { Ok(()) } else { Err("expected a variable name: letters, digits and `_`".into()) }
}

/// Not empty, and only letters, digits and `others`.
pub fn made_of(text: &str, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn absolute_path(path: &str) -> Checked {
    let valid = path.starts_with('/')
        && !path.contains(char::is_control)
        && !path.split('/').any(|part| part == "..");
    if valid { Ok(()) } else { Err("expected an absolute path without `..`".into()) }
}

/// `spec.assets` and `spec.egressProxy`.
pub fn check_sources(cluster: &Cluster, found: &mut Findings) {
    let assets = &cluster.assets;
    if let Some(repository) = &assets.file_repository {
        found.check("spec.assets.fileRepository", url(repository, HTTP));
    }
    let registries = [
        ("spec.assets.containerRegistry", &assets.container_registry),
        ("spec.assets.containerProxy", &assets.container_proxy),
    ];
    for (at, registry) in registries {
        if registry.as_ref().is_some_and(|r| r.contains("://") || !made_of(r, ".-_:/")) {
            found.error(at, "expected host[:port][/path], with no scheme");
        }
    }
    if assets.container_registry.is_some() && assets.container_proxy.is_some() {
        found.error("spec.assets.containerProxy", "it cannot be combined with containerRegistry");
    }
    if let Some(proxy) = &cluster.egress_proxy {
        let (path, host) = ("spec.egressProxy.httpProxy.host", &proxy.http_proxy.host);
        found.require(path, "name the proxy");
        let address = if host.contains("://") { host.clone() } else { format!("http://{host}") };
        found.check(path, url(&address, HTTP));
    }
}

pub fn check_units(hooks: &[Hook], files: &[FileAsset], found: &mut Findings) {
    let is_unit = |name: &str| made_of(name, ":-_.@\\") && !name.starts_with(['.', '-']);
    for (at, hook) in indexed("spec.hooks", hooks) {
        let [requires, before, name] =
            ["requires", "before", "name"].map(|it| format!("{at}.{it}"));
        let others = indexed(&requires, &hook.requires).chain(indexed(&before, &hook.before));
        for (at, unit) in others.chain(hook.name.iter().map(|unit| (name.clone(), unit))) {
            if !is_unit(unit) {
                found.error(&at, "expected the name of a systemd unit");
            }
        }
        if hook.disabled {
            found.require(&name, "name the unit to disable");
        } else if hook.manifest.is_some() == hook.exec_container.is_some() {
            found.error(&at, "expected either `manifest` or `execContainer`");
        }
        if let Some(container) = &hook.exec_container {
            found.require(&format!("{at}.execContainer.image"), "name the image to run");
            for name in container.environment.keys() {
                found.check(&format!("{at}.execContainer.environment.{name}"), variable(name));
            }
        }
    }
    for (at, file) in indexed("spec.fileAssets", files) {
        let field = |name| format!("{at}.{name}");
        found.require(&field("name"), "every file needs a name");
        match &file.path {
            Some(path) => found.check(&field("path"), absolute_path(path)),
            // The name then becomes the file's name.
            None => found.check(&field("name"), names::part(&file.name)),
        }
        let is_mode = |mode: &String| u32::from_str_radix(mode, 8).is_ok_and(|mode| mode <= 0o7777);
        if !file.mode.iter().all(is_mode) {
            found.error(&field("mode"), "expected an octal mode such as 0644");
        }
        if file.is_base64 && BASE64_STANDARD.decode(file.base64()).is_err() {
            found.error(&field("content"), "`isBase64` is set, but this is not base64");
        }
    }
    let paths = files.iter().map(|file| file.path.as_deref().filter(|_| file.roles.is_empty()));
    check_unique("spec.fileAssets", "path", paths.map(Option::unwrap_or_default), found);
}

pub fn check_system(sysctls: &[String], packages: &[String], found: &mut Findings) {
    for (at, line) in indexed("spec.sysctlParameters", sysctls) {
        let valid = line.split_once('=').is_some_and(|(key, value)| {
            made_of(key.trim_matches(' '), "._-/*") && !value.contains(['\n', '\r'])
        });
        if !valid {
            found.error(&at, "expected key=value");
        }
    }
    for (at, package) in indexed("spec.packages", packages) {
        if !made_of(package, ".+-_:=~") || package.starts_with('-') {
            found.error(&at, "expected the name of a package");
        }
    }
}

pub fn check_containerd(containerd: &Containerd, found: &mut Findings) {
    let Containerd { runc, root, state, .. } = containerd;
    let programs = [
        ("spec.containerd", &containerd.version, &containerd.packages),
        ("spec.containerd.runc", &runc.version, &runc.packages),
    ];
    for (at, number, packages) in programs {
        if let Some(number) = number {
            found.check(&format!("{at}.version"), version(number).map(drop));
        }
        let Some(p) = packages else { continue };
        for (arch, link, hash) in
            [("Amd64", &p.url_amd64, &p.hash_amd64), ("Arm64", &p.url_arm64, &p.hash_arm64)]
        {
            let (link_at, hash_at) =
                (format!("{at}.packages.url{arch}"), format!("{at}.packages.hash{arch}"));
            if link.is_none() && hash.is_none() {
                continue;
            }
            found.require(&link_at, "a hash needs its URL");
            found.require(&hash_at, "a URL needs its SHA-256");
            found.check(&link_at, url(link.as_deref().unwrap_or_default(), HTTP));
            found.check(&hash_at, hash.as_deref().map_or(Ok(()), sha256));
        }
    }
    for (field, path) in [("root", root), ("state", state)] {
        if let Some(path) = path {
            found.check(&format!("spec.containerd.{field}"), absolute_path(path));
        }
    }
    for (registry, mirrors) in &containerd.registry_mirrors {
        let at = format!("spec.containerd.registryMirrors.{registry}");
        if registry != "*" && (!made_of(registry, ".-_:") || registry.starts_with('.')) {
            found.error(&at, "expected a registry's host[:port], or `*`");
        }
        for (at, mirror) in indexed(&at, mirrors) {
            found.check(&at, url(mirror, HTTP));
        }
    }
}
