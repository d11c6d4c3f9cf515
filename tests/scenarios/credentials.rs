//! Logging in: each source and kind of credential, TLS, and tokens that end mid-run.

use std::net::TcpListener;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::manifests::{NAME, manifest, stored};
use crate::support::{Cluster, Outcome, Run, World, text};

fn get(world: &World) -> Run {
    world.kopstack("get cluster").arg(NAME)
}

/// With these `OS_*` variables, the address, and no others.
fn get_with(world: &World, variables: &[(&str, &str)]) -> Run {
    let bare = get(world).without_env("OS_").env("OS_AUTH_URL", world.var("OS_AUTH_URL"));
    variables.iter().fold(bare, |run, (name, value)| run.env(name, *value))
}

fn logins(outcome: &Outcome) -> usize {
    outcome.requests().iter().filter(|call| call.path.contains("/auth/tokens")).count()
}

#[test]
fn clouds_yaml_and_secure_yaml_are_read_together() {
    let world = stored(World::new());
    // As a dashboard writes it: the project's id and name, but not its domain.
    let auth = json!({
        "auth_url": world.var("OS_AUTH_URL").trim_end_matches("v3"),
        "username": world.var("OS_USERNAME"),
        "user_domain_name": world.var("OS_USER_DOMAIN_NAME"),
        "project_id": world.api.project_id(),
        "project_name": world.var("OS_PROJECT_NAME"),
    });
    let clouds = format!("clouds:\n  bare: &bare\n    auth: {auth}\n  prod:\n    <<: *bare\n");
    world.write(".config/openstack/clouds.yaml", clouds);
    let secure = json!({"clouds": {"prod": {"auth": {"password": world.var("OS_PASSWORD")}}}});
    world.write("secure.yaml", secure.to_string());

    let stray = [("OS_CLOUD", "prod"), ("OS_USERNAME", "other"), ("OS_PASSWORD", "other")];
    get_with(&world, &stray).succeeds().prints(NAME);
    let bare = || get(&world).without_env("OS_");
    bare().env("OS_CLOUD", "bare").arg("--os-cloud=prod").succeeds().prints(NAME);
    bare().arg("--os-cloud=bare").fails().says("cloud `bare` in").says("`password` is not set");
    bare().fails().says("one of: bare, prod");
}

#[test]
fn kops_spellings_work() {
    let world = stored(World::new());
    let variables = [
        ("OS_USERID", world.api.user_id()),
        ("OS_PASSWORD", world.var("OS_PASSWORD")),
        ("OS_TENANT_NAME", world.var("OS_PROJECT_NAME")),
        ("OS_DOMAIN_NAME", world.var("OS_USER_DOMAIN_NAME")),
    ];
    get_with(&world, &variables).succeeds().prints(NAME);
}

#[test]
fn an_application_credential_works_by_id_and_by_name() {
    let world = stored(World::new());
    let path = format!("/users/{}/application_credentials", world.api.user_id());
    let wanted = json!({"application_credential": {"name": "ci", "roles": [{"name": "member"}]}});
    let made = world.api.post("identity", &path, wanted);
    let secret = ("OS_APPLICATION_CREDENTIAL_SECRET", text(&made["secret"]));
    let id = ("OS_APPLICATION_CREDENTIAL_ID", text(&made["id"]));
    get_with(&world, &[id, secret, ("OS_PROJECT_NAME", "leftover")]).succeeds().prints(NAME);
    let name = ("OS_APPLICATION_CREDENTIAL_NAME", "ci");
    get_with(&world, &[name, secret, ("OS_USER_ID", world.api.user_id())]).succeeds().prints(NAME);

    world.api.delete("identity", &format!("{path}/{}", id.1));
    get_with(&world, &[id, secret]).fails().says("as application credential").omits(secret.1);
}

#[test]
fn a_token_works_with_and_without_a_project() {
    let world = stored(World::new());
    let token = ("OS_TOKEN", world.api.token());
    get_with(&world, &[token]).arg("-v8").succeeds().prints(NAME).omits(token.1);
    let project = ("OS_PROJECT_ID", world.api.project_id());
    get_with(&world, &[token, project, ("OS_AUTH_TYPE", "v3token")]).succeeds().prints(NAME);
}

#[test]
fn a_wrong_password_is_sent_once_and_never_shown() {
    let world = World::new();
    let refused = get(&world).env("OS_PASSWORD", "not-it").arg("-v8").metered().fails();
    refused.says(&format!("could not log in to OpenStack as user {}", world.var("OS_USERNAME")));
    refused.says("came from the OS_* variables").says("HTTP 401, request req-").omits("not-it");
    assert_eq!(refused.requests().len(), 1);
}

#[test]
fn a_missing_region_or_service_is_named() {
    let world = World::sandbox("--without swift");
    get(&world).fails().says("this cloud offers no Swift");
    get(&world).env("OS_REGION_NAME", "Mars").fails().says("no region `Mars`").says("RegionOne");
}

#[test]
fn a_rejected_token_is_replaced_mid_run() {
    let world = World::new();
    let create = world.kopstack("create -f -").stdin(&manifest());
    assert_eq!(logins(&create.fault("401:1:PUT .*/manifests.json").succeeds()), 2);
    get(&world).succeeds().prints(NAME);
}

#[test]
fn a_run_outlives_its_token() {
    let world = World::sandbox("--token-lifetime 4s --latency 400ms");
    assert!(logins(&world.kopstack("create -f -").stdin(&manifest()).metered().succeeds()) > 1);
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut authority = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "private CA");
    CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap()
}

#[derive(PartialEq)]
enum Front {
    Plain,
    WantsClientCertificate,
    SelfSigned,
}

fn keystone_behind_tls(world: &World, front: Front) -> String {
    behind_tls(world, world.var("OS_AUTH_URL"), front)
}

/// Serves `url` over TLS and returns the address. Writes `ca.pem`, `client.pem`, `client.key`.
fn behind_tls(world: &World, url: &str, front: Front) -> String {
    let authority = authority();
    let issue = |name: &str| {
        let (params, key) = (CertificateParams::new([name.into()]), KeyPair::generate().unwrap());
        (params.unwrap().signed_by(&key, &authority).unwrap(), key)
    };
    let ((server, server_key), (client, client_key)) = (issue("127.0.0.1"), issue("client"));
    let (server, server_key) = match front {
        Front::SelfSigned => (authority.der().clone(), authority.key().serialize_der()),
        _ => (server.into(), server_key.serialize_der()),
    };
    world.write("ca.pem", authority.pem());
    world.write("client.pem", client.pem());
    world.write("client.key", client_key.serialize_pem());

    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let provider = Arc::new(default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let clients = match front == Front::WantsClientCertificate {
        true => verifier.build().unwrap(),
        false => WebPkiClientVerifier::no_client_auth(),
    };
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_client_cert_verifier(clients);
    let config = config.with_single_cert(vec![server], server_key.try_into().unwrap()).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));

    let mut url = url::Url::parse(url).unwrap();
    let service = url.authority().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    url.set_scheme("https").unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            stream.set_nonblocking(true).unwrap();
            let (acceptor, service) = (acceptor.clone(), service.clone());
            let relay = async move {
                let mut outer = acceptor.accept(TcpStream::from_std(stream)?).await?;
                let mut inner = TcpStream::connect(&service).await?;
                tokio::io::copy_bidirectional(&mut outer, &mut inner).await
            };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
            std::thread::spawn(move || runtime.unwrap().block_on(relay));
        }
    });
    url.into()
}

#[test]
fn a_private_ca_must_be_given_or_checks_turned_off() {
    let world = stored(World::new());
    let address = keystone_behind_tls(&world, Front::Plain);
    let get = || get(&world).env("OS_AUTH_URL", &address);
    get().fails().says("cannot trust Keystone").says("OS_CACERT");
    get().env("OS_CACERT", "~/ca.pem").succeeds().prints(NAME);
    get().env("OS_CACERT", "client.key").fails().says("holds no PEM certificate");
    get().env("OS_CACERT", "absent.pem").env("OS_INSECURE", "true").succeeds();
    get().env("KOPS_OS_TLS_INSECURE_SKIP_VERIFY", "true").succeeds();
}

#[test]
fn a_client_certificate_is_presented() {
    let world = stored(World::new());
    let address = keystone_behind_tls(&world, Front::WantsClientCertificate);
    let get = || get(&world).env("OS_AUTH_URL", &address).env("OS_CACERT", "ca.pem");
    get().fails().says("could not log in");
    get().env("OS_CERT", "client.pem").fails().says("`cert` and `key` must be");
    get().env("OS_CERT", "client.pem").env("OS_KEY", "client.key").succeeds().prints(NAME);
}

#[test]
fn a_self_signed_endpoint_is_trusted_by_its_own_certificate_and_name() {
    let world = stored(World::sandbox(""));
    let address = keystone_behind_tls(&world, Front::SelfSigned);
    let get = |address: &str, ca| get(&world).env("OS_AUTH_URL", address).env("OS_CACERT", ca);
    get(&address, "ca.pem").succeeds().prints(NAME);
    get(&address.replace("127.0.0.1", "localhost"), "ca.pem").fails().says("alternative names");
    world.write("other.pem", authority().pem());
    get(&address, "other.pem").fails().says("cannot trust Keystone").says("OS_CACERT");

    // Keystone's 404 reads as an empty bucket.
    let s3 = |ca| {
        let run = get(&address, ca).without_env("OS_AUTH").env("KOPS_STATE_STORE", "s3://b");
        let run = run.env("S3_ACCESS_KEY_ID", "a").env("S3_SECRET_ACCESS_KEY", "b");
        run.env("S3_ENDPOINT", &address).fails()
    };
    s3("other.pem").says("cannot trust S3");
    s3("ca.pem").says("not found");
}

#[test]
fn verify_may_be_a_path_and_hints_name_the_file() {
    let world = stored(World::sandbox(""));
    let auth = json!({
        "auth_url": keystone_behind_tls(&world, Front::Plain),
        "username": world.var("OS_USERNAME"),
        "password": world.var("OS_PASSWORD"),
    });
    let with = |mut cloud: serde_json::Value| {
        cloud["auth"] = auth.clone();
        world.write("clouds.yaml", json!({"clouds": {"c": cloud}}).to_string());
        get(&world).without_env("OS_")
    };
    with(json!({"verify": "~/ca.pem"})).succeeds().prints(NAME);
    with(json!({"verify": "absent.pem", "cacert": "ca.pem"})).succeeds();
    world.write("certs/0a1b2c3d.0", world.read("ca.pem"));
    with(json!({"verify": "certs"})).succeeds();
    for (cloud, key) in [
        (json!({}), "cacert"),
        (json!({"verify": "absent.pem"}), "verify"),
        (json!({"verify": false, "region_name": "Mars"}), "region_name"),
        (json!({"verify": false, "object_store_region_name": "Mars"}), "object_store_region_name"),
        (json!({"verify": false, "interface": "side"}), "interface"),
        (json!({"auth_type": "v3kerberos"}), "auth_type"),
    ] {
        with(cloud).fails().says(&format!("`{key}` of cloud `c` in ./clouds.yaml")).omits("OS_");
    }
}

#[test]
fn of_a_bundle_only_the_roots_of_the_clouds_endpoints_are_passed_on() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "bundle.k8s.local");
    let keystone = keystone_behind_tls(&world, Front::Plain);
    let first = world.read("ca.pem");
    let swift = behind_tls(&world, &world.api.url("object-store"), Front::SelfSigned);
    let second = world.read("ca.pem");
    let others = String::from_iter((0..60).map(|_| authority().pem()));
    world.write("bundle.pem", format!("{first}{others}{second}"));
    let run = |line: &str, ca: &str| {
        let run = cluster.kopstack(line).env("OS_AUTH_URL", &keystone).env("OS_CACERT", ca);
        run.env("OS_OBJECT_STORE_ENDPOINT_OVERRIDE", &swift).succeeds()
    };
    run("update cluster --yes", "bundle.pem");
    let path = "/kops/bundle.k8s.local/blobs/published.json";
    let published = world.api.call("GET", "object-store", path, json!(null)).body;
    assert_eq!(published["content"]["site"]["trust"]["cloud_ca"], format!("{first}{second}"));
    world.write("both.pem", format!("{second}{first}"));
    run("update cluster", "both.pem").prints("No changes need to be applied");
}

#[test]
fn a_terminal_is_asked_for_a_missing_password_and_does_not_show_it() {
    let world = stored(World::new());
    let bare = || get(&world).env("OS_PASSWORD", "");
    bare().fails().says("set OS_PASSWORD, or run the command on a terminal");
    let mut terminal = rexpect::session::spawn_command(bare().command(), Some(300_000)).unwrap();
    terminal.exp_string("Password of user").unwrap();
    terminal.send_line(world.var("OS_PASSWORD")).unwrap();
    let rest = terminal.exp_eof().unwrap();
    assert!(rest.contains(NAME) && !rest.contains(world.var("OS_PASSWORD")), "{rest}");
}
