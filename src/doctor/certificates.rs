//! Certificates that have expired, or soon will.

use jiff::Timestamp;
use x509_parser::pem::Pem;

use super::report::{Check, Path, fault, warning};
use crate::pki::{EXPIRY_NOTICE, Keys};

const NEW_AUTHORITY: &str = "rotate it, beginning with `kopstack create keypair`";
const NEW_SERVER: &str = "a control plane gets its certificates when it is made: `kopstack reconcile cluster --yes` replaces it";

/// `served` is the API server's own, in DER.
pub fn path(keys: Option<&Keys>, served: Option<&[u8]>, now: Timestamp) -> Path {
    Path::walk("certificates", "Certificates", |path| {
        let lost = || fault("the store has lost the cluster's keys", "restore them from a backup");
        let keys = path.need("authority", keys.ok_or_else(lost))?;
        let mut authorities = Vec::new();
        for (name, keyset) in keys.authorities() {
            let bundle = keyset.certificates();
            let pems = Pem::iter_from_buffer(bundle.as_bytes()).map_while(Result::ok);
            authorities.extend(pems.map(|pem| (name, pem.contents)));
        }
        path.each("authority", authorities, |(name, der)| expiry(name, der, now, NEW_AUTHORITY));
        path.hop("api-server", expiry("its certificate", served?, now, NEW_SERVER))
    })
}

fn expiry(name: &str, der: &[u8], now: Timestamp, cure: &str) -> Check {
    let end = x509_parser::parse_x509_certificate(der).ok().and_then(|(_, certificate)| {
        Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()
    });
    let end = end.ok_or_else(|| fault(format!("{name} cannot be read"), cure))?;
    let day = end.strftime("%F");
    match end.duration_since(now) {
        left if left.is_negative() => Err(fault(format!("{name} expired on {day}"), cure)),
        left if left < EXPIRY_NOTICE => Err(warning(format!("{name} expires on {day}"), cure)),
        _ => Ok(format!("valid until {day}")),
    }
}
