use axum::response::Response;
use futures::FutureExt;
use serde_json::{Value, json};

use crate::openstack::Service::Compute;
use crate::openstack::mock::{Mock, Received, grant, reply, with_header};
use crate::openstack::{Ask, Cloud};

const TYPIST: Ask = |question| {
    let answer = if question.starts_with("Password of user ann") { "hunter2" } else { "654321" };
    async move { Ok(answer.into()) }.boxed()
};

fn auth(seen: &Received) -> Value {
    serde_json::from_slice::<Value>(&seen.body).unwrap_or_default()["auth"].take()
}

/// Wants a password and a passcode, together or one after the other.
fn strict_keystone(login: &Received) -> Response {
    let methods = auth(login)["identity"]["methods"].take();
    if methods.as_array().unwrap().len() == 2 || login.header("openstack-auth-receipt") == "r1" {
        return grant(login, "13:00:00");
    }
    let body =
        json!({"receipt": {"methods": methods}, "required_auth_methods": [["password", "totp"]]});
    with_header(reply(401, body), "openstack-auth-receipt", "r1")
}

/// Refuses the first token at `/ended`.
fn nova(seen: &Received) -> Response {
    let has_ended = seen.head.uri.path().ends_with("/ended") && seen.header("x-auth-token") == "t0";
    reply(if has_ended { 401 } else { 200 }, json!({}))
}

async fn call(cloud: &Cloud, path: &str) -> Result<(), String> {
    cloud.get(Compute, path).send().await.map(drop).map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_receipt_is_answered_with_what_is_at_hand_or_else_explained() {
    let mock = Mock::with_keystone(strict_keystone, nova).await;
    let ann = [("username", "ann"), ("password", "hunter2")];
    let error = mock.log_in(&ann, None).await.err().unwrap().to_string();
    assert!(error.contains("password and totp") && error.contains("OS_PASSCODE"), "{error}");

    let totp = [ann[0], ann[1], ("auth_type", "v3totp"), ("passcode", "123456")];
    mock.log_in(&totp, None).await.unwrap();
    mock.log_in(&ann[..1], Some(TYPIST)).await.unwrap();
    let secret = |seen: &Received| {
        let identity = &auth(seen)["identity"];
        let (password, totp) = (&identity["password"]["user"], &identity["totp"]["user"]);
        password["password"].as_str().xor(totp["passcode"].as_str()).unwrap().to_owned()
    };
    let sent = Vec::from_iter(mock.received().iter().map(secret));
    assert_eq!(sent, ["hunter2", "123456", "hunter2", "hunter2", "654321"]);
}

#[tokio::test]
async fn a_passcode_is_sent_once_and_a_renewal_asks_for_another() {
    let given = [("username", "ann"), ("password", "hunter2"), ("passcode", "123456")];
    let mock = Mock::with_keystone(strict_keystone, nova).await;
    let cloud = mock.log_in(&given, None).await.unwrap();
    assert!(call(&cloud, "/ended").await.unwrap_err().contains("the passcode is spent"));
    call(&cloud, "/other").await.unwrap();
    assert_eq!(mock.logins(), 1);

    let mock = Mock::with_keystone(strict_keystone, nova).await;
    call(&mock.log_in(&given, Some(TYPIST)).await.unwrap(), "/ended").await.unwrap();
    assert_eq!(auth(&mock.received()[2])["identity"]["totp"]["user"]["passcode"], "654321");
}

const FEDERATION: &str = "/v3/OS-FEDERATION/identity_providers/uni/protocols/openid/auth";

/// An identity provider, and Keystone's door for its tokens. It repeats what it refuses.
fn provider(seen: &Received) -> Response {
    let body = String::from_utf8_lossy(&seen.body);
    let bearer = seen.header("authorization");
    match seen.head.uri.path() {
        "/discovery" => {
            let endpoint = format!("http://{}/token", seen.header("host"));
            reply(200, json!({"token_endpoint": endpoint, "grant_types_supported": ["password"]}))
        }
        "/token" if body.contains("wrong") => reply(
            401,
            json!({"error": "invalid_grant", "error_description": format!("{body} {bearer}")}),
        ),
        "/token" => {
            reply(200, json!({"access_token": format!("a{}", seen.number), "id_token": "i"}))
        }
        FEDERATION if bearer.contains("wrong") => reply(401, json!({"message": bearer})),
        FEDERATION => with_header(reply(201, json!({})), "x-subject-token", "unscoped"),
        _ => nova(seen),
    }
}

async fn federated(settings: &[(&str, &str)]) -> (Result<Cloud, String>, Mock) {
    let mock = Mock::start(provider).await;
    let common = [("identity_provider", "uni"), ("protocol", "openid"), ("project_id", "p1")];
    let whole = settings.iter().chain(&common).map(|(key, value)| {
        (
            *key,
            if key.ends_with("endpoint") { mock.origin.clone() + value } else { (*value).into() },
        )
    });
    let whole = Vec::from_iter(whole);
    let settings = Vec::from_iter(whole.iter().map(|(key, value)| (*key, value.as_str())));
    (mock.log_in(&settings, None).await.map_err(|error| error.to_string()), mock)
}

fn posts(mock: &Mock) -> Vec<String> {
    let posted = mock.received().into_iter().filter(|seen| seen.head.method == "POST");
    let line = |seen: Received| match auth(&seen) {
        Value::Null => {
            format!("{} {}", seen.header("authorization"), String::from_utf8_lossy(&seen.body))
        }
        auth => {
            format!("{} for {}", auth["identity"]["token"]["id"], auth["scope"]["project"]["id"])
        }
    };
    posted.map(line).collect()
}

const BY_PASSWORD: [(&str, &str); 5] = [
    ("auth_type", "v3oidcpassword"),
    ("discovery_endpoint", "/discovery"),
    ("client_id", "cli"),
    ("client_secret", "hush"),
    ("username", "ann"),
];
const SCOPING: &str = r#""unscoped" for "p1""#;

#[tokio::test]
async fn a_password_buys_an_access_token_at_each_login() {
    let (cloud, mock) = federated(&[&BY_PASSWORD[..], &[("password", "p&w")]].concat()).await;
    call(&cloud.unwrap(), "/ended").await.unwrap();
    let form = "Basic Y2xpOmh1c2g= \
        grant_type=password&scope=openid+profile&username=ann&password=p%26w&client_id=cli";
    assert_eq!(posts(&mock), [form, "Bearer a1 ", SCOPING, form, "Bearer a5 ", SCOPING]);
}

#[tokio::test]
async fn a_client_logs_in_as_itself_and_an_access_token_is_used_as_it_is() {
    let (cloud, mock) = federated(&[
        ("auth_type", "v3oidcclientcredentials"),
        ("access_token_endpoint", "/token"),
        ("client_id", "cli"),
        ("openid_scope", "openid"),
        ("access_token_type", "id_token"),
    ])
    .await;
    assert_eq!(cloud.unwrap().project_id(), "p1");
    let form = " grant_type=client_credentials&scope=openid&client_id=cli";
    assert_eq!(posts(&mock), [form, "Bearer i ", SCOPING]);
    let (_, mock) =
        federated(&[("auth_type", "v3oidcaccesstoken"), ("access_token", "mine")]).await;
    assert_eq!(posts(&mock), ["Bearer mine ", SCOPING]);
}

#[tokio::test]
async fn a_refusal_names_the_setting_and_no_secret() {
    let password = |more: &[_]| [&BY_PASSWORD[..], &[("password", "pw")], more].concat();
    for (settings, cure) in [
        (password(&[("password", "wrong é")]), "OS_PASSWORD"),
        (password(&[("access_token_type", "other")]), "OS_ACCESS_TOKEN_TYPE"),
        (password(&[("discovery_endpoint", "/elsewhere")]), "OS_DISCOVERY_ENDPOINT"),
        (password(&[("auth_type", "v3oidcclientcredentials")]), "OS_AUTH_TYPE"),
        (password(&[("idp_otp_key", "totp")]), "OS_PASSCODE"),
        (vec![("auth_type", "v3oidcaccesstoken"), ("access_token", "wrong")], "OS_ACCESS_TOKEN"),
    ] {
        let error = federated(&settings).await.0.err().unwrap();
        assert!(error.contains(cure), "{error}");
        assert!(!["wrong", "hush", "Y2xp"].iter().any(|secret| error.contains(secret)), "{error}");
    }
}
