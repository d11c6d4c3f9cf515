//! Nova: microversions, routes, flavors, key pairs and server groups.

mod actions;
mod attachments;
mod boot;
mod server;

use openssh_keys::PublicKey;
use serde_json::{Value, json};

use super::cloud::{Cloud, Json};
use super::http::{Answer, Fault, Reply, Request, Result};
use super::schema::Type::{List, OneOf, Text};
use super::schema::{Kind, NAME, field, required, shown};
use super::{Service, fixtures, listing, quota};

pub use server::SERVER;

pub const FLAVOR: Kind = Kind::new("Flavor", "flavor").own(&[
    shown("swap", r#""""#),
    shown("OS-FLV-EXT-DATA:ephemeral", "0"),
    shown("OS-FLV-DISABLED:disabled", "false"),
    shown("os-flavor-access:is_public", "true"),
]);

pub const KEY_PAIR: Kind = Kind::new("Keypair", "keypair").own(&[
    required("name", NAME),
    required("public_key", Text(65535)),
    field("type", OneOf(&["ssh"])).default(r#""ssh""#),
]);

const POLICIES: &[&str] = &["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"];

pub const SERVER_GROUP: Kind = Kind::new("Instance group", "server_group").own(&[
    required("name", NAME),
    field("policies", List(&OneOf(POLICIES))),
    field("policy", OneOf(POLICIES)),
]);

const LIMITS: [(&str, &str, &str); 6] = [
    ("instances", "maxTotalInstances", "totalInstancesUsed"),
    ("cores", "maxTotalCores", "totalCoresUsed"),
    ("ram", "maxTotalRAMSize", "totalRAMUsed"),
    ("server_groups", "maxServerGroups", "totalServerGroupsUsed"),
    ("server_group_members", "maxServerGroupMembers", ""),
    ("key_pairs", "maxTotalKeypairs", ""),
];

/// The minor number of a microversion.
#[derive(Clone, Copy)]
struct Version(u32);

impl Version {
    const NEWEST: u32 = 100;

    fn of(request: &Request) -> Result<Self> {
        let asked =
            request.header("openstack-api-version").and_then(|both| both.strip_prefix("compute "));
        let asked = asked.or(request.header("x-openstack-nova-api-version")).unwrap_or("2.1");
        if asked == "latest" {
            return Ok(Self(Self::NEWEST));
        }
        let minor = asked.strip_prefix("2.").and_then(|minor| minor.parse().ok());
        minor.filter(|minor| (1..=Self::NEWEST).contains(minor)).map(Self).ok_or_else(|| {
            let newest = Self::NEWEST;
            Fault::new(406, format!("Version {asked} is not supported by the API. Minimum is 2.1 and maximum is 2.{newest}."))
        })
    }

    /// Refuses a key that only a later version knows.
    fn admits(self, given: &Value, key: &str, since: u32) -> Result<()> {
        Fault::bad(format!("Additional properties are not allowed ('{key}' was unexpected)"))
            .when(self.0 < since && given.get(key).is_some())
    }
}

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    let version = Version::of(request)?;
    let reply = match (request.method.as_str(), request.below("/v2.1/")?.as_slice()) {
        ("GET", ["os-availability-zone"]) => {
            Reply::json(200, fixtures::zone_list(&fixtures::ZONES))
        }
        ("GET", ["limits"]) => Reply::json(200, quota::limits(cloud, Service::Nova, &LIMITS)),
        ("GET", ["flavors"] | ["flavors", "detail"]) => {
            listing::unfiltered(cloud, request, &FLAVOR)?
        }
        ("GET", ["flavors", id]) => Reply::json(200, FLAVOR.wrap(cloud.get(&FLAVOR, id)?)),
        (_, ["os-keypairs", rest @ ..]) => key_pairs(cloud, request, version, rest)?,
        (_, ["os-server-groups", rest @ ..]) => server_groups(cloud, request, version, rest)?,
        (_, ["servers", rest @ ..]) => server::handle(cloud, request, version, rest)?,
        _ => return Err(Fault::no_route()),
    };
    Ok(reply.header("openstack-api-version", format!("compute 2.{}", version.0)))
}

fn key_pairs(cloud: &mut Cloud, request: &Request, version: Version, path: &[&str]) -> Answer {
    let view = |pair: &Value| {
        let mut view = json!({"name": pair["name"], "public_key": pair["public_key"], "fingerprint": pair["fingerprint"]});
        if version.0 >= 2 {
            view["type"] = pair["type"].clone();
        }
        KEY_PAIR.wrap(view)
    };
    match (request.method.as_str(), path) {
        ("GET", []) => {
            let pairs: Vec<_> = cloud.all(&KEY_PAIR).map(|pair| view(pair)).collect();
            Ok(Reply::json(200, json!({KEY_PAIR.many(): pairs})))
        }
        ("GET", [name]) => Ok(Reply::json(200, view(&*cloud.get(&KEY_PAIR, name)?))),
        ("POST", []) => {
            let given = request.wrapped(KEY_PAIR.one)?;
            version.admits(&given, "type", 2)?;
            let (pair, name) = (KEY_PAIR.create(&given)?, given["name"].text());
            let marks = if version.0 >= 92 { "_- .@" } else { "_- " };
            let safe =
                name.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter));
            Fault::bad("Keypair data is invalid: Keypair name contains unsafe characters")
                .when(!safe || name.is_empty())?;
            let key = PublicKey::parse(pair["public_key"].text());
            let key = key.map_err(|_| {
                Fault::bad("Keypair data is invalid: failed to generate fingerprint")
            })?;
            Fault::conflict(format!("Key pair '{name}' already exists."))
                .when(cloud.find(&KEY_PAIR, name).is_some())?;
            let facts = json!({"id": name, "fingerprint": key.fingerprint_md5(), "_project_id": cloud.project_id});
            let pair = cloud.put(&KEY_PAIR, pair.with(facts));
            Ok(Reply::json(if version.0 >= 2 { 201 } else { 200 }, view(&pair)))
        }
        ("DELETE", [name]) => {
            cloud.get(&KEY_PAIR, name)?;
            cloud.remove(&KEY_PAIR, name);
            Ok(Reply::empty(if version.0 >= 2 { 204 } else { 202 }))
        }
        _ => Err(Fault::no_route()),
    }
}

fn server_groups(cloud: &mut Cloud, request: &Request, version: Version, path: &[&str]) -> Answer {
    let view = |cloud: &Cloud, group: &Value| {
        let members = cloud.having(&SERVER, "_group", &group["id"]);
        let members: Vec<_> = members.iter().map(|server| server.id()).collect();
        json!({"id": group["id"], "name": group["name"], "members": members, "project_id": cloud.project_id}).with(
            match version.0 {
                ..64 => json!({"policies": [group["policy"]], "metadata": {}}),
                64.. => json!({"policy": group["policy"], "rules": {}}),
            },
        )
    };
    let body = match (request.method.as_str(), path) {
        // Paged by offset, with no link to say that more follow.
        ("GET", []) => {
            let groups =
                cloud.all(&SERVER_GROUP).skip(listing::count(request, "offset")?.unwrap_or(0));
            let groups =
                groups.take(listing::page_size(cloud, request)?).map(|group| view(cloud, group));
            json!({SERVER_GROUP.many(): groups.collect::<Vec<_>>()})
        }
        ("GET", [id]) => SERVER_GROUP.wrap(view(cloud, &*cloud.get(&SERVER_GROUP, id)?)),
        ("POST", []) => {
            let group = SERVER_GROUP.create(&request.wrapped(SERVER_GROUP.one)?)?;
            let policy = match (version.0, group["policies"].items(), &group["policy"]) {
                (..64, [policy], Value::Null) | (64.., [], policy @ Value::String(_)) => policy,
                _ => {
                    return Err(Fault::bad(
                        "Exactly one policy is required: in 'policies', or from 2.64 in 'policy'",
                    ));
                }
            };
            Fault::bad(format!("{policy} is not one of ['anti-affinity', 'affinity']"))
                .when(version.0 < 15 && policy.text().starts_with("soft-"))?;
            let facts = json!({"policy": policy, "_project_id": cloud.project_id});
            let group = cloud.put(&SERVER_GROUP, group.with(facts));
            SERVER_GROUP.wrap(view(cloud, &group))
        }
        ("DELETE", [id]) => {
            cloud.get(&SERVER_GROUP, id)?;
            cloud.remove(&SERVER_GROUP, id);
            return Ok(Reply::empty(204));
        }
        _ => return Err(Fault::no_route()),
    };
    Ok(Reply::json(200, body))
}
