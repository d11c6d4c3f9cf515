//! Keystone: tokens, the catalog and application credentials.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use smart_default::SmartDefault;

use super::cloud::{Cloud, Json, Row, new_token, now};
use super::fixtures::{DOMAIN, PROJECT, ROLES, USER};
use super::http::{Answer, Fault, Reply, Request, Result};
use super::schema::Type::{Any, Bool, List, Object, Text};
use super::schema::{Kind, NAME, field, nullable, required};
use super::{Quirk, Service};

const CREDENTIAL: Kind = Kind::new("Application Credential", "application_credential").own(&[
    required("name", NAME),
    nullable("description", Text(65535)),
    nullable("secret", NAME),
    nullable("expires_at", NAME),
    field("unrestricted", Bool),
    field("roles", List(&Any)),
    field(
        "access_rules",
        List(&Object(&[
            required("service", NAME),
            required("method", NAME),
            required("path", NAME),
        ])),
    ),
]);

#[derive(SmartDefault)]
pub struct Identity {
    #[default(new_token())]
    pub user_id: String,
    #[default(new_token())]
    pub password: String,
    tokens: HashMap<String, Grant>,
}

#[derive(Clone)]
pub struct Grant {
    expires: Timestamp,
    credential: Option<Row>,
}

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    match (request.method.as_str(), request.below("/v3/")?.as_slice()) {
        ("POST", ["auth", "tokens"]) => issue_token(cloud, &request.wrapped("auth")?),
        ("GET", ["auth", "tokens"]) => {
            authorize(cloud, request)?;
            let token = request.header("x-subject-token").unwrap_or_default();
            Ok(describe(cloud, 200, token, &subject_grant(cloud, token)?))
        }
        (method, ["users", user, "application_credentials", rest @ ..]) => {
            let grant = authorize(cloud, request)?;
            Fault::new(403, "You are not authorized to perform the requested action.")
                .when(*user != cloud.identity.user_id)?;
            let restricted = grant.credential.is_some_and(|used| used["unrestricted"] != true);
            let message = "Using method 'application_credential' is not allowed for managing \
                           additional application credentials.";
            Fault::new(403, message).when(restricted && method != "GET")?;
            credentials(cloud, request, rest)
        }
        _ => Err(Fault::no_route()),
    }
}

fn unauthorized() -> Fault {
    Fault::new(401, "The request you have made requires authentication.")
}

/// Lets a request in if its token is alive and no access rules exclude it.
pub fn authorize(cloud: &Cloud, request: &Request) -> Result<Grant> {
    let grant = live_grant(cloud, request.header("x-auth-token").unwrap_or_default())?;
    let rules = grant.credential.as_ref().map_or(&[][..], |used| used["access_rules"].items());
    let allows = |rule: &Value| {
        rule["service"] == request.service.catalog_type()
            && rule["method"] == request.method
            && path_matches(rule["path"].text().as_bytes(), request.path.as_bytes())
    };
    // Keystone validates a token with rules only for a service that says that it enforces them.
    let enforced = request.service != Service::Swift
        || !cloud.options.variant.has(Quirk::SWIFT_LACKS_ACCESS_RULES);
    let allowed = rules.is_empty() || enforced && rules.iter().any(allows);
    unauthorized().when(!allowed)?;
    Ok(grant)
}

/// As keystonemiddleware has it: `**` stands for anything, and `*` for a part of one segment.
fn path_matches(pattern: &[u8], path: &[u8]) -> bool {
    match (pattern, path) {
        ([b'*', b'*', rest @ ..], _) => (0..=path.len()).any(|at| path_matches(rest, &path[at..])),
        ([b'*', rest @ ..], _) => {
            let segment = path.iter().take_while(|byte| **byte != b'/').count();
            (1..=segment).any(|at| path_matches(rest, &path[at..]))
        }
        ([b'{', ..], _) if let Some(end) = pattern.iter().position(|byte| *byte == b'}') => {
            path_matches(&[b"*", &pattern[end + 1..]].concat(), path)
        }
        ([wanted, rest @ ..], [byte, tail @ ..]) => wanted == byte && path_matches(rest, tail),
        _ => pattern.is_empty() && path.is_empty(),
    }
}

fn live_grant(cloud: &Cloud, token: &str) -> Result<Grant> {
    let grant = cloud.identity.tokens.get(token).filter(|grant| {
        let revoked = |used: &Row| cloud.find(&CREDENTIAL, used.id()).is_none();
        grant.expires > Timestamp::now() && !grant.credential.as_ref().is_some_and(revoked)
    });
    grant.cloned().ok_or_else(unauthorized)
}

/// A token that is asked about, rather than presented, is "not found" once it is dead.
fn subject_grant(cloud: &Cloud, token: &str) -> Result<Grant> {
    live_grant(cloud, token).map_err(|_| Fault::new(404, "Failed to validate token"))
}

fn issue_token(cloud: &mut Cloud, auth: &Value) -> Answer {
    let (token, grant) = (new_token(), authenticate(cloud, auth)?);
    let reply = describe(cloud, 201, &token, &grant);
    cloud.identity.tokens.insert(token, grant);
    Ok(reply)
}

fn describe(cloud: &Cloud, status: u16, token: &str, grant: &Grant) -> Reply {
    let domain = json!({"id": "default", "name": DOMAIN});
    let mut body = json!({
        "methods": [if grant.credential.is_some() { CREDENTIAL.one } else { "password" }],
        "user": {"id": cloud.identity.user_id, "name": USER, "domain": domain},
        "issued_at": now(Service::Keystone),
        "expires_at": format!("{:.6}", grant.expires),
        "project": {"id": cloud.project_id, "name": PROJECT, "domain": domain},
        "roles": ROLES.map(role),
        "catalog": catalog(cloud),
    });
    if let Some(used) = &grant.credential {
        let restricted = used["unrestricted"] != true;
        body[CREDENTIAL.one] =
            json!({"id": used.id(), "name": used["name"], "restricted": restricted});
    }
    Reply::json(status, json!({"token": body})).header("x-subject-token", token)
}

fn authenticate(cloud: &Cloud, auth: &Value) -> Result<Grant> {
    let method = auth["identity"]["methods"][0].text();
    let (proof, scope) = (&auth["identity"][method], &auth["scope"]);
    Fault::bad(format!("Expecting to find {method} in identity.")).when(!proof.is_object())?;
    let expires = Timestamp::now().checked_add(cloud.options.token_lifetime());
    let (expires, scoped) = (expires.unwrap_or(Timestamp::MAX), !scope.is_null());
    // Without a scope, the user's default project applies.
    if scoped {
        identify(&scope["project"], "project", &cloud.project_id, PROJECT)?;
    }
    let user = || identify(&proof["user"], "user", &cloud.identity.user_id, USER);
    match method {
        "password" => {
            user()?;
            unauthorized().when(proof["user"]["password"] != cloud.identity.password)?;
            Ok(Grant { expires, credential: None })
        }
        "token" => {
            let grant = subject_grant(cloud, proof.id())?;
            Fault::new(403, "Using an application credential's token for another is not allowed.")
                .when(grant.credential.is_some())?;
            Ok(grant)
        }
        "application_credential" => {
            let found = if proof["id"].is_string() {
                cloud.get(&CREDENTIAL, proof.id())?
            } else {
                user()?;
                cloud.having(&CREDENTIAL, "name", &proof["name"]).pop().ok_or_else(unauthorized)?
            };
            Fault::new(401, "Application credentials cannot request a scope.").when(scoped)?;
            let expires = expiry(&found)?.map_or(expires, |end| end.min(expires));
            unauthorized()
                .when(found["_secret"] != proof["secret"] || expires < Timestamp::now())?;
            Ok(Grant { expires, credential: Some(found) })
        }
        _ => Err(Fault::new(401, "Attempted to authenticate with an unsupported method.")),
    }
}

/// Checks a reference to the user or the project. A name beats an id, and needs its domain.
fn identify(given: &Value, what: &str, id: &str, name: &str) -> Result<()> {
    if given["name"].is_null() {
        return unauthorized().when(given["id"] != id);
    }
    let domain = &given["domain"];
    Fault::bad(format!("Expecting to find domain in {what}.")).when(!domain.is_object())?;
    let known = domain["id"] == "default" || domain["name"].text().eq_ignore_ascii_case(DOMAIN);
    unauthorized().when(given["name"] != name || !known)
}

fn role(name: &str) -> Value {
    json!({"id": hex::encode(name), "name": name})
}

fn catalog(cloud: &Cloud) -> Vec<Value> {
    let variant = &cloud.options.variant;
    let entry = |(service, origin): &(Service, String)| {
        let url = match service {
            Service::Keystone => format!("{origin}/v3"),
            Service::Nova => format!("{origin}/v2.1"),
            Service::Cinder => format!("{origin}/v3/{}", cloud.project_id),
            Service::Swift => {
                format!("{origin}{}/v1/AUTH_{}", variant.swift_prefix(), cloud.project_id)
            }
            _ => origin.clone(),
        };
        let region = variant.region(*service);
        let endpoints = ["public", "internal"].map(|interface| {
            json!({"interface": interface, "region": region, "region_id": region, "url": url})
        });
        let name = format!("{service:?}").to_lowercase();
        json!({"type": service.catalog_type(), "name": name, "endpoints": endpoints})
    };
    cloud.origins.iter().map(entry).collect()
}

/// A time without a zone is in UTC.
fn expiry(credential: &Value) -> Result<Option<Timestamp>> {
    let parse = |text: &str| text.parse().or_else(|_| format!("{text}Z").parse());
    let parsed = credential["expires_at"].as_str().map(parse).transpose();
    parsed.map_err(|_| Fault::bad("Timestamp not in expected format."))
}

fn credentials(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Answer {
    match (request.method.as_str(), path) {
        ("POST", []) => create_credential(cloud, &request.wrapped(CREDENTIAL.one)?),
        ("GET", []) => {
            let wanted =
                |item: &&Row| request.param("name").is_none_or(|name| item["name"] == name);
            let items: Vec<_> = cloud.all(&CREDENTIAL).filter(wanted).collect();
            Ok(Reply::json(200, json!({CREDENTIAL.many(): items, "links": {"next": null}})))
        }
        ("GET", [id]) => Ok(Reply::json(200, CREDENTIAL.wrap(cloud.get(&CREDENTIAL, id)?))),
        ("DELETE", [id]) => {
            cloud.get(&CREDENTIAL, id)?;
            cloud.remove(&CREDENTIAL, id);
            Ok(Reply::empty(204))
        }
        _ => Err(Fault::no_route()),
    }
}

fn create_credential(cloud: &mut Cloud, given: &Value) -> Answer {
    let mut item = CREDENTIAL.create(given)?;
    let message = "Conflict occurred attempting to store application_credential - Duplicate entry.";
    Fault::conflict(message).when(cloud.has(&CREDENTIAL, "name", &item["name"]))?;
    let expires = expiry(&item)?;
    Fault::bad("The 'expires_at' must not be before now.")
        .when(expires.is_some_and(|end| end < Timestamp::now()))?;
    let (mut roles, asked) = (ROLES.map(role).to_vec(), item["roles"].items());
    if !asked.is_empty() {
        roles.retain(|role| {
            asked.iter().any(|one| one["id"] == role["id"] || one["name"] == role["name"])
        });
        Fault::bad("The user lacks a role that was asked for.").when(roles.len() < asked.len())?;
    }
    let secret = item["secret"].as_str().map_or_else(new_token, String::from);
    item.merge(json!({
        "id": new_token(), "project_id": cloud.project_id, "user_id": cloud.identity.user_id,
        "roles": roles, "_secret": secret,
        "expires_at": expires.map(|end| end.strftime("%FT%T%.6f").to_string()),
    }));
    if let Value::Object(entries) = &mut item {
        entries.retain(|key, value| key != "secret" && !(key == "access_rules" && value.is_null()));
    }
    let item = cloud.put(&CREDENTIAL, item);
    Ok(Reply::json(201, CREDENTIAL.wrap(item.with(json!({"secret": secret})))))
}
