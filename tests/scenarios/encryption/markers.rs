//! A marker in every kind of secret, and a search of all that is stored, sent or printed.

use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::sha256;
use serde_json::{Value, json};

use super::{NAME, Person, RECONCILE, manifest, path, take_backup, world_of};
use crate::faults::proxy::run_behind;
use crate::support::{Cluster, World, text};

/// Those that a preview must be able to compare, and so can see.
pub const IN_SPEC: [&str; 4] =
    ["marker-of-file", "marker-of-hook", "marker-of-object", "marker-of-mirror"];
const IN_SECRETS: [&str; 3] =
    ["marker-of-docker", "marker-of-encryption-key-32bytes", "marker-of-credential"];

/// The text itself, and its base64 at each of the three offsets.
fn forms(secret: &str) -> Vec<String> {
    let encoded =
        |skip: usize| BASE64_STANDARD.encode(&secret[skip..][..(secret.len() - skip) / 3 * 3]);
    (0..3).map(encoded).chain([secret.into()]).collect()
}

pub fn shows(text: &str, secret: &str) -> bool {
    forms(secret).iter().any(|form| text.contains(form))
}

pub fn marked_manifest() -> String {
    let additions = format!(
        "spec:\n  encryptionConfig: true\n  autoRepair: {{enabled: true}}\n  \
         fileAssets: [{{name: f, path: /etc/f, content: {}}}]\n  \
         hooks: [{{name: h, manifest: ExecStart=/bin/echo {}}}]\n  \
         assets: {{fileRepository: 'https://me:{}@mirror.example'}}\n",
        IN_SPEC[0], IN_SPEC[1], IN_SPEC[3]
    );
    let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": IN_SPEC[2]}});
    format!("{}---\n{object}\n", manifest().replacen("spec:\n", &additions, 1))
}

/// Each with the command that stores it.
pub fn marked_secrets(world: &World) -> [(&'static str, Value); 3] {
    let place = format!("/users/{}/application_credentials", world.api.user_id());
    let mine = json!({"application_credential": {"name": "mine", "secret": IN_SECRETS[2]}});
    let id = world.api.post("identity", &place, mine)["id"].take();
    let key = json!({"name": "k", "secret": BASE64_STANDARD.encode(IN_SECRETS[1])});
    let entry = json!({"resources": ["secrets"], "providers": [{"aescbc": {"keys": [key]}}]});
    [
        ("create secret dockerconfig -f -", json!({"auths": {"r": {"password": IN_SECRETS[0]}}})),
        (
            "create secret encryptionconfig -f -",
            json!({"kind": "EncryptionConfiguration", "resources": [entry]}),
        ),
        (
            "create secret cloudcredential -f -",
            json!({"application_credential_id": id, "application_credential_secret": IN_SECRETS[2]}),
        ),
    ]
}

/// All that the present control plane was given and nobody else may have.
pub fn secrets_of_control_plane(world: &World) -> Vec<String> {
    let plane = world.bundle("control-1")["control_plane"].take();
    let config: Value = serde_json::from_str(text(&plane["encryption_config"])).unwrap();
    let own_key = &config["resources"][0]["providers"][1]["secretbox"]["keys"][0]["secret"];
    let found =
        [own_key, &plane["store"]["credential_secret"], &plane["store"]["keys"]["own"]["secret"]];
    let ca_key = text(&plane["keys"]["signing_key"]).lines().nth(2).unwrap();
    found
        .map(text)
        .into_iter()
        .chain([ca_key, "PRIVATE KEY"])
        .chain(IN_SECRETS)
        .map(String::from)
        .collect()
}

#[test]
fn no_secret_is_stored_sent_or_printed_in_a_whole_life() {
    let (ann, bob) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let (cluster, seen) = (Cluster::named(&world, NAME), Mutex::new(Vec::new()));
    let nodeup = Mutex::new(Vec::new());
    // Keystone is told the credentials' secrets. Everything else is searched.
    let run = |args: &str, input: &str| {
        let outcome =
            run_behind(&world, cluster.kopstack(args).arg("-v9").stdin(input), |request, cloud| {
                let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
                let user_data = body["server"]["user_data"]
                    .as_str()
                    .map(|it| BASE64_STANDARD.decode(it).unwrap());
                if request.path.ends_with(&format!("nodeup-{}", sha256(&request.body))) {
                    nodeup.lock().unwrap().push(request.path.clone());
                } else if request.service != "identity" {
                    let parts = [request.body.clone(), user_data.unwrap_or_default()];
                    let sent = String::from_utf8_lossy(&parts.concat()).into_owned();
                    seen.lock().unwrap().push((format!("{args}: {}", request.path), sent));
                }
                Some(cloud.send(&request))
            });
        assert_eq!(outcome.code, 0, "{outcome}");
        seen.lock().unwrap().push((args.into(), outcome.to_string()));
    };
    let [docker, encryption, credential] = marked_secrets(&world);
    let mut secrets =
        Vec::from_iter(IN_SPEC.map(String::from).into_iter().chain([ann.identity.clone()]));

    run(&format!("create -f - --recipient {}", ann.public), &marked_manifest());
    for (command, content) in [docker, encryption] {
        run(command, &content.to_string());
    }
    run("update cluster --yes", "");
    secrets.extend(secrets_of_control_plane(&world));
    let snapshot = take_backup(&world, "20260102-030405", "marker-of-etcd");
    run(credential.0, &credential.1.to_string());
    run(&format!("create recipient --preview-only {}", bob.public), "");
    run("edit cluster --set spec.etcdClusters[0].backups.backupStore=swift://elsewhere", "");
    for command in [
        "create keypair etcd-secrets",
        "rotate state-key --yes",
        "update cluster --save-plan plan",
        RECONCILE,
    ] {
        run(command, "");
    }
    secrets.extend(secrets_of_control_plane(&world));
    for command in [
        "restore cluster --backup latest --yes",
        "toolbox dump",
        "get revisions",
        "delete cluster --yes",
    ] {
        run(command, "");
    }
    assert!(
        world.api.call("HEAD", "object-store", &path("keyring.json"), Value::Null).status == 404
    );

    let mut seen = seen.into_inner().unwrap();
    seen.push(("the saved plan".into(), world.read("plan")));
    seen.push((
        "the snapshot".into(),
        String::from_utf8_lossy(&world.api.download(&snapshot)).into(),
    ));
    for place in ["documents/keys.json", "published.json", "/passing-", "/servers", "state.json"] {
        assert!(
            seen.iter().any(|(what, sent)| what.contains(place) && !sent.is_empty()),
            "nothing of {place}"
        );
    }
    assert_eq!(nodeup.into_inner().unwrap().len(), 1);
    assert!(shows(&BASE64_STANDARD.encode(format!("a{}", IN_SPEC[0])), IN_SPEC[0]));
    for secret in secrets.iter().map(String::as_str).chain(["marker-of-etcd"]) {
        let found = seen.iter().find(|(_, sent)| shows(sent, secret));
        assert_eq!(found, None, "{secret}");
    }
}
