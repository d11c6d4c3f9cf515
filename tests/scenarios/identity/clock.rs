//! A machine whose clock is hours from the cloud's.

use jiff::fmt::rfc2822::DateTimePrinter;
use jiff::{SignedDuration, Timestamp};
use x509_parser::pem::Pem;

use super::*;
use crate::kubeconfig::{entry, pem, view};

/// Longer than certificates are backdated.
const LEAD: SignedDuration = SignedDuration::from_hours(72);

fn with_lead(world: &World, run: Run, lead: SignedDuration) -> Outcome {
    let outcome = run_behind(world, run, |request, cloud| {
        let mut reply = cloud.send(&request);
        if request.service == "identity" {
            let date =
                DateTimePrinter::new().timestamp_to_rfc9110_string(&(Timestamp::now() + lead));
            reply.headers.retain(|header| !header.starts_with("date:"));
            reply.headers.push(format!("date: {}", date.unwrap()));
        }
        Some(reply)
    });
    assert_eq!(outcome.code, 0, "{outcome}");
    outcome
}

fn certificate(text: &Value) -> Pem {
    x509_parser::pem::parse_x509_pem(crate::support::text(text).as_bytes()).unwrap().1
}

#[test]
fn certificates_are_valid_by_the_clouds_clock_and_the_skew_is_named() {
    for (lead, words) in [(LEAD, "72h behind the cloud's"), (-LEAD, "72h ahead of the cloud's")] {
        let world = World::sandbox("");
        let cluster = Cluster::small(&world, NAME);
        let run = |args| with_lead(&world, cluster.kopstack(args), lead);
        run("update cluster --yes --admin").says(words);
        run("create keypair kubernetes-ca");
        let plugin =
            with_lead(&world, cluster.kopstack("helpers kubectl-auth --cluster").arg(NAME), lead);
        let status = &plugin.json()["status"];

        let keys = world.api.get(SWIFT, &object("documents/keys.json"));
        let authorities = &keys["data"]["keysets"]["kubernetes-ca"]["keys"];
        let now = (Timestamp::now() + lead).as_second();
        for issued in [
            certificate(&world.bundle("workers-1")["kubelet"]["identity"]),
            certificate(&authorities[0]["certPem"]),
            certificate(&authorities[1]["certPem"]),
            certificate(&status["clientCertificateData"]),
            pem(&entry(&view(&world), "user", NAME)["client-certificate-data"]),
        ] {
            let issued = issued.parse_x509().unwrap();
            let (start, end) = (issued.validity().not_before, issued.validity().not_after);
            assert!((start.timestamp()..end.timestamp()).contains(&now), "{}", issued.subject());
        }
        // kubectl judges this one, by this machine's clock.
        let end: Timestamp = text(&status["expirationTimestamp"]).parse().unwrap();
        assert!(end.duration_since(Timestamp::now()).abs() < SignedDuration::from_hours(1));
    }
}
