//! Tells the console whether the kubelet has joined, and what is in its way if not.

use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use nodeup_bundle::{API_PORT, Bundle};
use x509_parser::pem::parse_x509_pem;
use x509_parser::time::ASN1Time;

use crate::{command, log, paths};

pub fn wait(bundle: &Bundle) {
    let mut progress = log::Repeated::new("join the cluster");
    while progress.report(check(bundle)).is_none() {
        thread::sleep(Duration::from_secs(5));
    }
    log::info(format_args!("{} has joined the cluster", bundle.name));
}

/// A renewed certificate proves that the kubelet runs and that the control plane accepts it.
fn check(bundle: &Bundle) -> Result<()> {
    if fs::read_link(paths::KUBELET_IDENTITY)? != Path::new(paths::KUBELET_FIRST_IDENTITY) {
        return Ok(());
    }
    let (_, pem) = parse_x509_pem(bundle.kubelet.identity.as_bytes())?;
    ensure!(
        ASN1Time::now() < pem.parse_x509()?.validity().not_after,
        "the kubelet's first certificate has expired; \
         delete this server and run `kopstack update cluster --yes`"
    );
    if command::run("systemctl", ["is-active", "kubelet"]).is_err() {
        let said = command::run("journalctl", ["--identifier=kubelet", "-qn1", "--output=cat"])?;
        bail!("the kubelet is not running. {}", said.trim());
    }
    let addresses = || bundle.api_addresses.iter().map(|ip| SocketAddr::new(*ip, API_PORT));
    let connect = |address| TcpStream::connect_timeout(&address, Duration::from_secs(5)).ok();
    addresses().find_map(connect).with_context(|| {
        format!("no answer from the API at {:?}", addresses().collect::<Vec<_>>())
    })?;
    bail!("the control plane has not renewed the kubelet's certificate yet")
}
