//! Installs containerd, runc, the CNI plugins and the Kubernetes programs, all at once.

use std::path::Path;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow};
use nodeup_bundle::{Bundle, Program, ProgramKind};

use crate::http::Client;
use crate::{command, download, files, log, paths};

pub fn install(bundle: &Bundle) -> Result<()> {
    let client = &Client::public(&bundle.egress)?;
    thread::scope(|scope| {
        let start = |program| scope.spawn(move || install_one(client, program));
        let needed = bundle.programs.iter().filter(|it| it.kind != ProgramKind::Crictl);
        let jobs: Vec<_> = needed.map(start).collect();
        jobs.into_iter()
            .try_for_each(|job| job.join().map_err(|_| anyhow!("a download crashed"))?)
    })
}

/// No node waits or fails for this tool, which a mirror may well lack. Each boot tries again.
pub fn install_crictl(bundle: &Bundle) {
    for program in bundle.programs.iter().filter(|it| it.kind == ProgramKind::Crictl) {
        let attempt = || install_one(&Client::public(&bundle.egress)?, program);
        if let Err(error) = attempt().or_else(|_| attempt()) {
            log::warn(error.context("going on without crictl"));
        }
    }
}

fn install_one(client: &Client, Program { kind, download }: &Program) -> Result<()> {
    // An archive's destination, and how many leading directories to drop.
    let (name, archive) = match kind {
        ProgramKind::Containerd => ("containerd", Some((paths::BIN, 1))),
        ProgramKind::CniPlugins => ("cni-plugins", Some((paths::CNI_BIN, 0))),
        ProgramKind::Crictl => ("crictl", Some((paths::BIN, 0))),
        ProgramKind::Runc => ("runc", None),
        ProgramKind::Kubelet => ("kubelet", None),
        ProgramKind::Kubectl => ("kubectl", None),
    };
    let marker = format!("{}/installed/{name}", paths::STATE);
    if files::is_current(&marker, download.url.as_bytes(), 0o600) {
        return Ok(());
    }
    log::once(format_args!("installing {name}"));
    let attempt = || -> Result<()> {
        let Some((directory, strip)) = archive else {
            return download::to_file(client, download, &Path::new(paths::BIN).join(name), 0o755);
        };
        let file = format!("{}/{name}.tar.gz", paths::STATE);
        download::to_file(client, download, file.as_ref(), 0o600)?;
        fs::create_dir_all(directory)?;
        let strip = format!("--strip-components={strip}");
        command::run("tar", ["-xzf", &file, "--no-same-owner", &strip, "-C", directory])?;
        fs::remove_file(&file)?;
        // The marker says that the files are installed, so they must reach the disk first.
        command::run("sync", ["--file-system", directory]).map(drop)
    };
    attempt().with_context(|| format!("cannot install {name}"))?;
    files::write(&marker, download.url.as_bytes(), 0o600)
}
