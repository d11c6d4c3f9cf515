use serde_json::{Value, json};

use super::{NONE, Probe, at};
use crate::support::Reply;

fn log_in(probe: &Probe, method: &str, proof: Value, project: Value) -> Reply {
    let mut auth = json!({"identity": {"methods": [method], method: proof}});
    if !project.is_null() {
        auth["scope"] = json!({"project": project});
    }
    probe.send(
        "POST",
        &format!("{}/auth/tokens", probe.url("identity")),
        &[],
        json!({"auth": auth}),
    )
}

#[test]
fn passwords_tokens_and_scopes() {
    let probe = Probe::of("identity");
    let user = |password: &str| json!({"user": {"id": probe.user_id(), "password": password}});
    let scoped =
        |project| log_in(&probe, "password", user(probe.world.var("OS_PASSWORD")), project);
    let by_id = json!({"id": probe.project_id()});

    probe.check(log_in(&probe, "password", user("wrong"), by_id.clone()), "401");
    let name = probe.world.var("OS_PROJECT_NAME");
    probe.check(scoped(json!({"id": probe.project_id(), "name": name})), "400");
    probe.check(scoped(json!({"name": "another", "domain": {"id": "default"}})), "401");
    let unscoped = probe.check(scoped(NONE), "201");
    probe.shows(&unscoped.body["token"]["project"], by_id.clone());
    let token = json!({"id": unscoped.header("x-subject-token")});
    probe.check(log_in(&probe, "token", token, by_id), "201");

    let ports = format!("{}/ports", probe.url("network"));
    probe.check(probe.send("GET", &ports, &[("X-Auth-Token", "forged")], NONE), "401");
}

#[test]
fn services_name_their_versions_without_a_token() {
    let probe = Probe::of("identity");
    let version = |service| probe.send("GET", &probe.url(service), &[], NONE).ok();
    probe.shows(&version("identity"), json!({"id": "v3.14"}));
    probe.shows(&version("compute"), json!({"min_version": "2.1", "version": "2.100"}));
}

#[test]
fn application_credentials() {
    let probe = Probe::of("identity");
    let path = format!("/users/{}/application_credentials", probe.user_id());
    let post = format!("POST {path}");
    let body = json!({"application_credential": {"name": "a", "secret": "chosen"}});
    let made = probe.answers(&post, body.clone(), "201").ok();
    probe.shows(&made, json!({"secret": "chosen", "unrestricted": null, "expires_at": null}));
    probe.equal(probe.reread("identity", &path, &made).get("secret"), None);
    probe.answers(&post, body, "409");
    let expired = json!({"name": "b", "expires_at": "2020-01-01T00:00:00Z"});
    probe.answers(&post, json!({"application_credential": expired}), "400");

    let present = |secret, project| {
        log_in(
            &probe,
            "application_credential",
            json!({"id": made["id"], "secret": secret}),
            project,
        )
    };
    probe.check(present("wrong", NONE), "401");
    probe.check(present("chosen", json!({"id": probe.project_id()})), "401");
    let login = probe.check(present("chosen", NONE), "201");
    probe.shows(&login.body["token"]["application_credential"], json!({"restricted": true}));
    let token = [("X-Auth-Token", login.header("x-subject-token"))];
    let another = json!({"application_credential": {"name": "c"}});
    probe.check(probe.send("POST", &(probe.url("identity") + &path), &token, another), "403");

    probe.answers(&at(&format!("DELETE {path}"), &made), NONE, "204");
    probe.check(present("chosen", NONE), "404");
}
