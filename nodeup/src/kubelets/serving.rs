//! Approves a kubelet's serving certificate, but only for its server's own name and addresses. The
//! addresses come from the cloud: a kubelet can write anything into its Node.

use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::{Slots, slot_of};
use serde_json::{Value, json};
use x509_parser::oid_registry::OID_PKCS9_EXTENSION_REQUEST;
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509CertificationRequest};

use crate::kube::{self, Api};
use crate::{http, log};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

/// A request that fails the check stays pending: the next published document may know its slot.
/// Those of the nodes that are `left_to_another` are passed over.
pub fn approve(api: &Api, slots: &Slots, left_to_another: impl Fn(&str) -> bool) -> Result<()> {
    let selector = "fieldSelector=spec.signerName%3Dkubernetes.io/kubelet-serving";
    let requests = api.get(&format!("{REQUESTS}?{selector}"))?;
    let mut refused = Vec::new();
    for request in kube::items(&requests).filter(|item| item["status"]["conditions"].is_null()) {
        let name = request["metadata"]["name"].as_str().unwrap_or_default();
        let user = request["spec"]["username"].as_str().unwrap_or_default();
        if user.strip_prefix("system:node:").is_some_and(&left_to_another) {
            continue;
        }
        let node = match check(&request["spec"], slots) {
            Ok(node) => node,
            Err(reason) => {
                refused.push(format!("{name}: {reason:#}"));
                continue;
            }
        };
        let mut approved = request.clone();
        approved["status"] = json!({"conditions": [{"type": "Approved", "status": "True", "reason": "OwnNameAndAddress"}]});
        let sent = api.send("PUT", &format!("{REQUESTS}/{name}/approval"), &approved);
        // A conflict means that another control plane was quicker.
        if http::unless_status(409, sent)?.is_some() {
            log::info(format_args!("approved the serving certificate of {node}"));
        }
    }
    ensure!(refused.is_empty(), "left pending: {}", refused.join("; "));
    Ok(())
}

/// Returns the node that asks. The signer itself checks the usages and the organisation.
fn check<'a>(spec: &'a Value, slots: &Slots) -> Result<&'a str> {
    let user = spec["username"].as_str().unwrap_or_default();
    let node =
        user.strip_prefix("system:node:").with_context(|| format!("{user} is not a node"))?;
    let slot = slot_of(slots, node).with_context(|| format!("{node} is not in the spec"))?;

    let pem = BASE64_STANDARD.decode(spec["request"].as_str().unwrap_or_default())?;
    let (_, pem) = x509_parser::pem::parse_x509_pem(&pem)?;
    let (_, request) = X509CertificationRequest::from_der(&pem.contents)?;
    let info = &request.certification_request_info;
    let subjects: Vec<_> = info.subject.iter_common_name().map(|name| name.as_str().ok()).collect();
    ensure!(subjects == [Some(user)], "{node} asks for another's certificate");

    // The signer reads every attribute, so a second one could carry names past this check.
    ensure!(
        matches!(info.attributes(), [only] if only.oid == OID_PKCS9_EXTENSION_REQUEST),
        "{node} asks for more than names"
    );
    for extension in request.requested_extensions().into_iter().flatten() {
        let ParsedExtension::SubjectAlternativeName(names) = extension else {
            bail!("{node} asks for more than names");
        };
        for name in &names.general_names {
            let is_own = match name {
                GeneralName::DNSName(name) => *name == node,
                GeneralName::IPAddress(bytes) => slot.addresses.iter().any(|own| match own {
                    IpAddr::V4(own) => own.octets() == **bytes,
                    IpAddr::V6(own) => own.octets() == **bytes,
                }),
                _ => false,
            };
            ensure!(is_own, "{node} asks for {name}, which is not its own");
        }
    }
    Ok(node)
}

#[cfg(test)]
mod tests {
    use nodeup_bundle::Slot;

    use super::*;

    /// From `system:node:nodes-1-abc`, for `nodes-1-abc` and 10.0.0.7.
    const OWN: &str = "-----BEGIN CERTIFICATE REQUEST-----
MIIBJDCBygIBADA5MRUwEwYDVQQKDAxzeXN0ZW06bm9kZXMxIDAeBgNVBAMMF3N5
c3RlbTpub2RlOm5vZGVzLTEtYWJjMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE
BPRXyj/2cSiIGEqX8yLrBzi5TjPVWliUk53K7hAjHwgiOWvSLGQUCVSO+iVDWoSZ
G+kkEXaYbtGpgLAD+Dy3rqAvMC0GCSqGSIb3DQEJDjEgMB4wHAYDVR0RBBUwE4IL
bm9kZXMtMS1hYmOHBAoAAAcwCgYIKoZIzj0EAwIDSQAwRgIhAK+MDWQOZHdze+iX
5gpKtHrxF1hRnEfDL3Bi1WUvsR1xAiEAtEOqRXj4cseh/B1eQyKanT79clhn9Cfv
aGu3cbrwKEU=
-----END CERTIFICATE REQUEST-----";
    /// The same, and for `kubernetes.default`.
    const GREEDY: &str = "-----BEGIN CERTIFICATE REQUEST-----
MIIBODCB3gIBADA5MRUwEwYDVQQKDAxzeXN0ZW06bm9kZXMxIDAeBgNVBAMMF3N5
c3RlbTpub2RlOm5vZGVzLTEtYWJjMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE
oZ8wyA/O+EBqZNExphysyIQ5KfCskfsTHk6n4wek+Fi2UXLT/9arKfrF1mhM05SL
t4zLcoXMcxmYuMOFvbXypqBDMEEGCSqGSIb3DQEJDjE0MDIwMAYDVR0RBCkwJ4IL
bm9kZXMtMS1hYmOCEmt1YmVybmV0ZXMuZGVmYXVsdIcECgAABzAKBggqhkjOPQQD
AgNJADBGAiEAzDeweCgzZYnPTl52vHRlsrwYOhmXXt3tor45TcwsEf4CIQC9LGd9
/rNnqXfOalexBDlnBg/sbk7jr7wse9ZnuuQiUg==
-----END CERTIFICATE REQUEST-----";

    fn decision(user: &str, request: &str, slot_address: [u8; 4]) -> String {
        let slot = Slot { addresses: vec![slot_address.into()], labels: Default::default() };
        let spec = json!({"username": user, "request": BASE64_STANDARD.encode(request)});
        let outcome = check(&spec, &[("nodes-1".into(), slot)].into());
        outcome.map_or_else(|error| error.to_string(), |_| "approved".into())
    }

    #[test]
    fn approves_only_a_known_nodes_own_name_and_address() {
        let (me, here) = ("system:node:nodes-1-abc", [10, 0, 0, 7]);
        assert_eq!(decision(me, OWN, here), "approved");
        assert!(decision(me, OWN, [10, 0, 0, 8]).ends_with("not its own"));
        assert!(decision(me, GREEDY, here).ends_with("not its own"));
        assert!(decision("system:node:nodes-1-xyz", OWN, here).ends_with("another's certificate"));
        assert!(decision("system:node:nodes-2-abc", OWN, here).ends_with("not in the spec"));
        assert!(decision("alice", OWN, here).ends_with("not a node"));
    }
}
