//! A recipient who may only preview.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::markers::{marked_manifest, marked_secrets, secrets_of_control_plane, shows};
use super::{NAME, Person, path, sealed, take_backup, world_of};
use crate::support::{Cluster, text};

const REFUSAL: &str = "only for previews";

#[test]
fn it_plans_what_an_operator_would_and_opens_no_secret() {
    let (ann, job) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let cluster = Cluster::named(&world, NAME);
    cluster
        .kopstack("create -f - --recipient")
        .arg(&ann.public)
        .stdin(&marked_manifest())
        .succeeds();
    for (command, content) in marked_secrets(&world) {
        cluster.kopstack(command).stdin(&content.to_string()).succeeds();
    }
    cluster.apply();
    let snapshot = take_backup(&world, "20260102-030405", "etcd");
    cluster.kopstack("create recipient --preview-only").arg(&job.public).succeeds();
    let secrets = secrets_of_control_plane(&world);

    job.runs(&cluster, "update cluster")
        .succeeds()
        .prints("No changes need to be applied")
        .omits("warning");
    for noun in [
        "all",
        "keypairs",
        "secrets",
        "backups",
        "revisions",
        "recipients",
        "instances --cloudonly",
    ] {
        let [theirs, ours] =
            [&job, &ann].map(|who| who.runs(&cluster, &format!("get {noun}")).succeeds().stdout);
        assert_eq!(theirs, ours);
    }
    let [theirs, ours] =
        [&job, &ann].map(|who| who.runs(&cluster, "doctor --cloudonly").run().to_string());
    assert_eq!(theirs, ours);

    let edited = marked_manifest().replace("Size: 1", "Size: 2").replacen(
        "spec:\n",
        "spec:\n  metricsServer: {enabled: true}\n",
        1,
    );
    // Another user has no key pair in Nova.
    let pair = world.api.list("compute", "/os-keypairs").remove(0)["keypair"].take();
    world.api.delete("compute", &format!("/os-keypairs/{}", text(&pair["name"])));
    let planned = job
        .runs(&cluster, "update cluster -f - --save-plan plan")
        .stdin(&edited)
        .metered()
        .succeeds();
    assert_eq!(planned.prints("metrics-server").prints("key-pair").omits("outdated").writes(), 0);
    let pair = json!({"keypair": {"name": pair["name"], "public_key": pair["public_key"]}});
    world.api.post("compute", "/os-keypairs", pair);
    cluster.kopstack("replace -f -").stdin(&edited).succeeds();
    cluster.kopstack("update cluster --plan plan --yes").succeeds().says("still holds");

    for command in [
        "update cluster --yes",
        "edit ig workers --set spec.minSize=3",
        "export kubeconfig --admin",
        "get secrets -o plaintext",
        "restore cluster --backup latest",
        "rotate state-key --yes",
        "delete cluster --yes",
    ] {
        assert_eq!(job.runs(&cluster, command).metered().fails().says(REFUSAL).writes(), 0);
    }

    world.write("keyring.json", world.api.download(&path("keyring.json")));
    let unseal = |who: &Person, object: &str| {
        world.write("object", world.api.download(object));
        who.runs(&cluster, "toolbox unseal object --keyring keyring.json").run()
    };
    unseal(&job, &snapshot).says(REFUSAL);
    assert_eq!(unseal(&ann, &snapshot).stdout, "etcd");
    // The add-ons hold the credential in base64, at any offset.
    let everything = |who: &Person| -> String {
        let objects = world.api.list("object-store", "/kops");
        let sealed = objects.iter().map(|it| text(&it["name"])).filter(|it| it.ends_with(".json"));
        sealed.map(|name| unseal(who, &format!("/kops/{name}")).stdout).collect()
    };
    let (theirs, ours) = (everything(&job), everything(&ann));
    assert!(
        theirs.contains("BEGIN CERTIFICATE")
            && ours.contains(&BASE64_STANDARD.encode("marker-of-encryption-key-32bytes"))
    );
    for secret in &secrets {
        assert!(!shows(&theirs, secret), "{secret}");
    }
    assert_eq!(
        secrets.iter().filter(|it| !shows(&ours, it)).count(),
        1,
        "all but the derived key are stored"
    );
}

#[test]
fn the_forms_for_backups_are_secrets_too() {
    let (ann, job) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let cluster = sealed(&world, &ann);
    cluster.edit("cluster --set spec.etcdClusters[0].backups.backupStore=swift://elsewhere");
    let mut seen = cluster.kopstack("update cluster --yes -v9").succeeds().to_string();
    cluster.kopstack("create recipient --preview-only").arg(&job.public).succeeds();
    world.write("keyring.json", world.api.download(&path("keyring.json")));
    let unseal = |who: &Person| {
        who.runs(&cluster, "toolbox unseal object --keyring keyring.json").succeeds().stdout
    };
    for object in ["documents/credentials.json", "blobs/published.json"] {
        world.write("object", world.api.download(&path(object)));
        seen += &(world.read("object") + &unseal(&job));
    }
    let published: Value = serde_json::from_str(&unseal(&ann)).unwrap();
    for holder in [&published["content"], &published["content"]["backup_store"]] {
        let form = &holder["upload_form"];
        assert!(seen.contains(text(&form["folder"])) && !shows(&seen, text(&form["signature"])));
    }
}
