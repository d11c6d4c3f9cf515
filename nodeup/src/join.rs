//! Tells the console whether the kubelet has joined, and what is in its way if not.

use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, bail};
use nodeup_bundle::{API_PORT, Bundle};
use x509_parser::pem::Pem;
use x509_parser::time::ASN1Time;

use crate::log::{self, Permanent, RetryLog};
use crate::{command, paths};

/// A new control plane pulls its images and waits for its peers within this time.
pub const USUAL_WAIT: Duration = Duration::from_mins(6);
pub const REPLACE: &str = "delete this server and run `kopstack update cluster --yes`";

pub fn wait(bundle: &Bundle) {
    let mut kubelet = RetryLog::new("start the kubelet");
    let mut cluster = RetryLog::new("join the cluster").expecting(USUAL_WAIT);
    while kubelet.report(check_kubelet()).and_then(|()| cluster.report(check(bundle))).is_none() {
        thread::sleep(Duration::from_secs(5));
    }
    log::info(format_args!("{} has joined the cluster", bundle.name));
}

pub fn is_renewed() -> Result<bool> {
    Ok(fs::read_link(paths::KUBELET_IDENTITY)? != Path::new(paths::KUBELET_FIRST_IDENTITY))
}

fn check_kubelet() -> Result<()> {
    check_expiry(&fs::read(paths::KUBELET_IDENTITY)?, is_renewed()?, ASN1Time::now())?;
    // A kubelet that keeps ending is active for a moment each time.
    for _ in 0..3 {
        if command::run("systemctl", ["is-active", "kubelet"]).is_err() {
            let said =
                command::run("journalctl", ["--identifier=kubelet", "-qn1", "--output=cat"])?;
            bail!("the kubelet is not running. {}", said.trim());
        }
        thread::sleep(Duration::from_millis(700));
    }
    Ok(())
}

/// The kubelet renews with its current certificate, and has no other way in.
fn check_expiry(identity: &[u8], is_renewed: bool, now: ASN1Time) -> Result<()> {
    let pem = Pem::iter_from_buffer(identity).flatten().find(|pem| pem.label == "CERTIFICATE");
    let pem = pem.context("the kubelet has no certificate")?;
    let end = pem.parse_x509()?.validity().not_after;
    let problem = match is_renewed {
        _ if now < end => return Ok(()),
        true => format!("the kubelet's certificate expired on {end} and cannot be renewed"),
        false => "the kubelet's first certificate has expired".into(),
    };
    Err(anyhow!(Permanent(format!("{problem}; {REPLACE}"))))
}

/// A renewed certificate proves that the control plane accepts the kubelet.
fn check(bundle: &Bundle) -> Result<()> {
    let addresses = || bundle.api_addresses.iter().map(|ip| SocketAddr::new(*ip, API_PORT));
    let connect = |address| TcpStream::connect_timeout(&address, Duration::from_secs(5)).ok();
    addresses().find_map(connect).with_context(|| {
        format!("no answer from the API at {:?}", addresses().collect::<Vec<_>>())
    })?;
    if !is_renewed()? {
        bail!("the control plane has not renewed the kubelet's certificate yet")
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_that_ended_while_the_server_was_off_names_the_cure() {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut request = rcgen::CertificateParams::default();
        request.not_after = rcgen::date_time_ymd(2030, 1, 1);
        let identity = key.serialize_pem() + &request.self_signed(&key).unwrap().pem();
        let check = |year, is_renewed| {
            check_expiry(identity.as_bytes(), is_renewed, rcgen::date_time_ymd(year, 6, 1).into())
        };
        check(2029, true).unwrap();
        let said = check(2030, true).unwrap_err().downcast::<Permanent>().unwrap().0;
        assert!(said.contains("expired on Jan  1") && said.ends_with(REPLACE), "{said}");
        assert!(check(2030, false).unwrap_err().to_string().contains("first certificate"));
    }
}
