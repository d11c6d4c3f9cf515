//! Access that is handed out: certificates for RBAC to limit, OIDC, and a team's SSH keys.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::kubeconfig::{entry, pem, view};
use crate::support::{Cluster, Run, World, fixture, text};

const NAME: &str = "shared.k8s.local";

fn built(world: &World) -> Cluster<'_> {
    let cluster = Cluster::small(world, NAME);
    cluster.apply();
    cluster
}

fn export(cluster: &Cluster, flags: &str) -> Run {
    cluster.kopstack(&format!("export kubeconfig {flags}")).env("USER", "me")
}

fn user(world: &World) -> Value {
    entry(&view(world), "user", NAME)
}

#[test]
fn a_certificate_names_its_user_and_groups_and_ends_when_asked() {
    let world = World::sandbox("");
    let cluster = built(&world);
    for (flags, subject, minutes) in [
        ("--as jo", "CN=jo", 18 * 60),
        ("--as jo --group dev --group 'on call' --lifetime 30m", "O=dev, O=on call, CN=jo", 30),
        ("--viewer", "O=kopstack:viewers, CN=viewer-me", 18 * 60),
        ("--viewer --as jo --group dev --lifetime 2h", "O=dev, O=kopstack:viewers, CN=jo", 120),
    ] {
        export(&cluster, flags).succeeds().omits("warning");
        let ca = pem(&entry(&view(&world), "cluster", NAME)["certificate-authority-data"]);
        let own = pem(&user(&world)["client-certificate-data"]);
        let (ca, own) = (ca.parse_x509().unwrap(), own.parse_x509().unwrap());
        own.verify_signature(Some(ca.public_key())).unwrap();
        assert_eq!(own.subject().to_string(), subject);
        let left = own.validity().time_to_expiration().unwrap().whole_minutes();
        assert!((minutes - 5..=minutes).contains(&left), "{flags}: {left} minutes");
    }
    export(&cluster, "--as jo --group system:masters").succeeds().says("RBAC cannot limit");

    let before = user(&world);
    for (flags, words) in [
        ("--group dev", "--as"),
        ("--lifetime 1h", "--viewer"),
        ("--oidc-scope groups", "--oidc"),
        ("--as ' '", "expected a name"),
        ("--viewer --lifetime 0", "longer than 0"),
        ("--as jo --admin", "cannot be used with"),
        ("--admin --group dev", "cannot be used with"),
        ("--admin --lifetime 1h", "cannot be used with"),
        ("--viewer --auth-plugin", "cannot be used with"),
        ("--viewer --oidc", "cannot be used with"),
    ] {
        export(&cluster, flags).fails().says(words);
    }
    assert_eq!(user(&world), before);
}

#[test]
fn viewers_of_a_released_cluster_are_told_how_to_get_their_rights() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let id = cluster.server("control-1")["id"].clone();
    world
        .api
        .delete("compute", &format!("/servers/{}/metadata/kopstack.managesWorkers", text(&id)));
    let warned = export(&cluster, "--viewer").succeeds();
    let cure = warned.stderr.lines().find_map(|line| line.split_once(":  kopstack ")).unwrap().1;
    cluster.kopstack(&format!("{cure} --cloudonly --control-plane-interval 0")).succeeds();
    export(&cluster, "--viewer").succeeds().omits("warning");
}

#[test]
fn an_oidc_login_comes_from_the_spec_and_holds_no_secret() {
    let world = World::sandbox("");
    let cluster = built(&world);
    export(&cluster, "--admin").succeeds();
    export(&cluster, "--oidc").fails().says("has no OIDC issuer").says("oidcIssuerURL");
    let configure = |api: Value, file: &str| {
        let mut manifest = cluster.kopstack("get cluster -o json").succeeds().json();
        manifest["spec"]["kubeAPIServer"] = api;
        manifest["spec"]["fileAssets"] = json!([{"name": "f", "path": "/etc/f", "content": file}]);
        cluster.kopstack("replace -f -").stdin(&manifest.to_string()).succeeds();
    };
    let arguments = |flags: &str| {
        export(&cluster, flags).succeeds().omits("warning");
        let user = user(&world);
        assert_eq!(Vec::from_iter(user.as_object().unwrap().keys()), ["exec"]);
        assert_eq!(user["exec"]["command"], "kubectl");
        Vec::from_iter(user["exec"]["args"].as_array().unwrap().iter().map(text)).join(" ")
    };
    let ca = BASE64_STANDARD.encode("a CA");

    let api = json!({"oidcIssuerURL": "https://a.test", "oidcClientID": "k8s",
        "oidcUsernameClaim": "email", "oidcCAFile": "/etc/f"});
    configure(api, "a CA");
    assert_eq!(
        arguments("--oidc --oidc-scope groups"),
        format!(
            "oidc-login get-token --oidc-issuer-url=https://a.test --oidc-client-id=k8s \
             --oidc-extra-scope=email --oidc-extra-scope=groups --certificate-authority-data={ca}"
        )
    );

    let file = "\u{feff}kind: AuthenticationConfiguration\r\njwt:\r\n\
        - issuer: {url: 'https://a.test', audiences: [one]}\r\n\
        - issuer: {url: 'https://b.test', audiences: [two], certificateAuthority: a CA}\r\n  \
          claimMappings: {username: {claim: preferred_username}}\r\n";
    configure(json!({"authenticationConfigFile": "/etc/f"}), file);
    export(&cluster, "--oidc")
        .fails()
        .says("several issuers")
        .says("https://a.test, https://b.test");
    export(&cluster, "--oidc=https://c.test").fails().says("no issuer https://c.test");
    assert_eq!(
        arguments("--oidc=https://b.test"),
        format!(
            "oidc-login get-token --oidc-issuer-url=https://b.test --oidc-client-id=two \
             --oidc-extra-scope=profile --certificate-authority-data={ca}"
        )
    );
}

#[test]
fn a_teams_keys_are_stored_whole_and_a_change_to_them_outdates_the_servers() {
    let world = World::new();
    let cluster = built(&world);
    let store = |keys: &str| cluster.kopstack("create sshpublickey -i -").stdin(keys);
    let listed = || cluster.kopstack("get sshpublickeys -o json").succeeds().json();
    let team = fixture("team.pub");

    store(&team).succeeds().omits("Removed");
    let all = listed();
    assert_eq!(all.as_array().unwrap().len(), 3);
    assert!(text(&all[2]["publicKey"]).ends_with(" build server"));
    cluster.preview().prints("sshKeys").prints("outdated").omits("key-pair");

    let joined = team.lines().map(|line| format!("\u{feff}{}\r\n", line.replace(' ', " \t")));
    store(&(String::from_iter(joined) + &fixture("id.pub"))).succeeds();
    assert_eq!(listed(), all);
    store(&format!("{team}ssh-rsa cut\n")).fails().says("line 6: expected an OpenSSH public key");
    assert_eq!(listed(), all);

    let removal = format!("Removed SSH public key {}", text(&all[2]["id"]));
    store(&fixture("id.pub")).succeeds().prints(&removal);
    cluster.preview().omits("outdated");
}
