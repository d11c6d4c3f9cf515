//! No text makes a parser panic, and what one accepts it also reads back from its own print.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use super::*;
use crate::fuzz;

fn survives_printing<T: FromStr<Err = String> + Display + PartialEq + Debug>(samples: &[&str]) {
    fuzz::parser(500, samples, |text| {
        if let Ok(value) = text.parse::<T>() {
            assert_eq!(value.to_string().parse(), Ok(value));
        }
    });
}

#[test]
fn values_with_a_grammar() {
    survives_printing::<GoDuration>(&["1h30m", "1.5s", "250µs", "0"]);
    survives_printing::<Quantity>(&["100m", "1.5Gi", "2"]);
    survives_printing::<KubernetesVersion>(&["v1.34", "1.34.3-rc.1+b"]);
    survives_printing::<Taint>(&["example.org/gpu=a100:NoSchedule", "a:NoExecute"]);
    survives_printing::<Amount>(&["25%", "3"]);
    fuzz::parser(500, &["10.0.0.0/8", "2001:db8::/32"], |text| {
        assert!(text.parse::<Ipv4Cidr>().is_err() || text.parse::<AccessCidr>().is_ok());
    });
}

#[test]
fn yaml_of_every_style() {
    let samples = [
        "a: &a {b: [1, 0x1f, 0o7, 1_0, .5, ~, no], 'c': \"d\\n\"}\ne:\n  <<: [*a, {f: !!str 1}]\n",
        "%YAML 1.2\n---\n- |+2\n    text\n\n- >-\n  folded\n  line\n- ? k\n  : v # note\n...\n---\nx\n",
    ];
    fuzz::parser(1500, &samples, |text| {
        if let Ok(documents) = yaml::documents(text) {
            let printed = yaml::join(&documents).unwrap();
            let kept = documents.into_iter().filter(|document| !document.is_null());
            assert_eq!(yaml::documents(&printed).unwrap(), Vec::from_iter(kept));
        }
        drop((yaml::text_tree(text), yaml::from_str::<serde_json::Value>(text)));
    });
}

#[test]
fn whole_manifests() {
    fuzz::parser(150, &[FILE], |text| match create(text) {
        Ok(change) => drop((change.manifests.resolve(), change.manifests.full_cluster().unwrap())),
        Err(error) => assert!(!error.to_string().contains('\u{1b}'), "{error}"),
    });
}

#[test]
fn assignments() {
    let samples = [
        "spec.subnets[*].zone=a",
        "cluster.spec.cloudLabels=k=v",
        "spec.hooks[0]={name: a, roles: [Node]}",
    ];
    let stored = stored();
    fuzz::parser(500, &samples, |text| {
        let mut cluster = stored.cluster().clone();
        if cluster.set(text).is_err() {
            assert_eq!(&cluster, stored.cluster());
        }
        drop(cluster.unset(text.split('=').next().unwrap()));
    });
}

#[test]
fn ssh_keys() {
    assert!(SshKey::parse_all("ssh-ed25519\u{feff} AAAA").is_err());
    fuzz::parser(1000, &[include_str!("../../../tests/fixtures/id.pub")], |text| {
        for key in SshKey::parse_all(text).unwrap_or_default() {
            assert_eq!(SshKey::parse_all(&key.public_key).unwrap()[0].fingerprint, key.fingerprint);
        }
    });
}
