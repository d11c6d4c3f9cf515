//! Swift: one account, its containers and their objects.

mod bulk;
mod form;
mod listing;
mod temporary_url;

use std::collections::{BTreeMap, BTreeSet};

use axum::body::Bytes;
use jiff::Timestamp;
use md5::{Digest, Md5};
use serde_json::json;

use super::cloud::Cloud;
use super::http::{Answer, Fault, Reply, Request, Result};
use super::variant::Variant;
use super::{Quirk, keystone};

/// Headers such as `x-object-meta-colour`, by their lower-case names.
type Metadata = BTreeMap<String, String>;

#[derive(Default)]
pub struct Account {
    metadata: Metadata,
    containers: BTreeMap<String, Container>,
}

#[derive(Default)]
struct Container {
    metadata: Metadata,
    objects: BTreeMap<String, Object>,
    /// When which names are to go, with [`Quirk::EXPIRY_BY_NAME`].
    due: BTreeSet<(i64, String)>,
}

struct Object {
    metadata: Metadata,
    content: Bytes,
    content_type: String,
    hash: String,
    modified: Timestamp,
    /// In Unix time.
    delete_at: Option<i64>,
}

const LONGEST_OBJECT_NAME: usize = 1024;
const LONGEST_CONTAINER_NAME: usize = 256;
const LONGEST_METADATA_VALUE: usize = 256;
/// How long an expired object stays listed, until the expirer comes by.
const EXPIRER_LAG_SECONDS: i64 = 30;

/// RGW adds its instance and its zone to Swift's form.
pub fn transaction_id(cloud: &Cloud) -> String {
    let suffix = if cloud.options.variant.has(Quirk::RGW_REPLIES) { "-1008-default" } else { "" };
    let (number, time) = (fastrand::u128(..1 << 84), Timestamp::now().as_second());
    format!("tx{number:021x}-{time:010x}{suffix}")
}

fn info(cloud: &Cloud) -> Reply {
    let methods = ["GET", "HEAD", "PUT", "POST", "DELETE"];
    let (limits, tempurl) = if cloud.options.variant.has(Quirk::RGW_REPLIES) {
        let limits = json!({
            "max_object_name_size": LONGEST_OBJECT_NAME, "version": "18.2.7",
        });
        (limits, json!({"methods": methods}))
    } else {
        let limits = json!({
            "max_object_name_length": LONGEST_OBJECT_NAME,
            "max_container_name_length": LONGEST_CONTAINER_NAME,
            "max_meta_value_length": LONGEST_METADATA_VALUE,
        });
        let digests = temporary_url::DIGESTS.map(|(name, _)| name);
        (limits, json!({"methods": methods, "allowed_digests": digests}))
    };
    Reply::json(200, json!({"swift": limits, "tempurl": tempurl, "formpost": {}}))
}

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    let path = request.path.strip_prefix(cloud.options.variant.swift_prefix());
    if path == Some("/info") {
        return Ok(info(cloud));
    }
    let mut parts =
        path.and_then(|it| it.strip_prefix("/v1/")).ok_or_else(not_found)?.splitn(3, '/');
    let [account, container, object] = [(); 3].map(|()| parts.next().unwrap_or_default());
    if let Some(boundary) = form::boundary(request) {
        return form::post(cloud, request, boundary, [container, object]);
    }
    if request.param("temp_url_sig").is_some() && !object.is_empty() {
        temporary_url::authorize(cloud, container, request)?;
    } else {
        keystone::authorize(cloud, request)?;
    }
    Fault::new(403, "Access was denied to this resource.")
        .when(account.strip_prefix("AUTH_") != Some(&cloud.project_id))?;

    if let Some(container) = cloud.account.containers.get_mut(container) {
        container.run_expirer();
    }
    match (container, object) {
        ("", _) => on_account(cloud, request),
        (name, "") => on_container(cloud, request, name),
        (_, name) => {
            let copy = copy_for(&cloud.account, request)?;
            let container = cloud.account.containers.get_mut(container).ok_or_else(not_found)?;
            on_object(container, request, name, copy, &cloud.options.variant)
        }
    }
}

/// What a PUT asks to have copied. Access rules are not checked against the source.
fn copy_for(account: &Account, request: &Request) -> Result<Option<Bytes>> {
    let Some(source) = request.header("x-copy-from") else { return Ok(None) };
    let (container, name) = source.trim_start_matches('/').split_once('/').ok_or_else(not_found)?;
    let object = account.containers.get(container).and_then(|it| it.objects.get(name));
    Ok(Some(object.ok_or_else(not_found)?.content.clone()))
}

fn not_found() -> Fault {
    Fault::new(404, "The resource could not be found.")
}

fn not_allowed() -> Fault {
    Fault::new(405, "The method is not allowed for this resource.")
}

fn on_account(cloud: &mut Cloud, request: &Request) -> Answer {
    match request.method.as_str() {
        "POST" if request.param("bulk-delete").is_some() => {
            bulk::delete(&mut cloud.account, request)
        }
        "POST" => {
            update_metadata(&mut cloud.account.metadata, request, "account")?;
            Ok(Reply::empty(204))
        }
        "GET" | "HEAD" => {
            let Account { metadata, containers } = &cloud.account;
            let describe = |it: &Container| json!({"count": it.objects.len(), "bytes": it.bytes()});
            let reply = listing::reply(cloud, request, containers, describe)?;
            Ok(with_metadata(reply, metadata).header("x-account-container-count", containers.len()))
        }
        _ => Err(not_allowed()),
    }
}

fn on_container(cloud: &mut Cloud, request: &Request, name: &str) -> Answer {
    let containers = &mut cloud.account.containers;
    match request.method.as_str() {
        "PUT" if request.param("extract-archive").is_some() => {
            let plain = cloud.options.variant.has(Quirk::PLAIN_BULK_UPLOADS);
            bulk::extract(containers.entry(name.into()).or_default(), request, plain)
        }
        "PUT" => {
            Fault::bad("Container name too long").when(name.len() > LONGEST_CONTAINER_NAME)?;
            let status = if containers.contains_key(name) { 202 } else { 201 };
            let container = containers.entry(name.into()).or_default();
            update_metadata(&mut container.metadata, request, "container")?;
            Ok(Reply::empty(status))
        }
        "POST" => {
            let container = containers.get_mut(name).ok_or_else(not_found)?;
            update_metadata(&mut container.metadata, request, "container")?;
            Ok(Reply::empty(204))
        }
        "DELETE" => {
            Fault::conflict("There was a conflict when trying to complete your request.")
                .when(!containers.get(name).ok_or_else(not_found)?.objects.is_empty())?;
            containers.remove(name);
            Ok(Reply::empty(204))
        }
        "GET" | "HEAD" => {
            let container = cloud.account.containers.get(name).ok_or_else(not_found)?;
            let reply = listing::reply(cloud, request, &container.objects, |object| {
                json!({
                    "hash": object.hash, "bytes": object.content.len(),
                    "content_type": object.content_type,
                    "last_modified": object.modified.strftime("%FT%T%.6f").to_string(),
                })
            })?;
            Ok(with_metadata(reply, &container.metadata)
                .header("x-container-object-count", container.objects.len())
                .header("x-container-bytes-used", container.bytes()))
        }
        _ => Err(not_allowed()),
    }
}

fn on_object(
    container: &mut Container,
    request: &Request,
    name: &str,
    copy: Option<Bytes>,
    variant: &Variant,
) -> Answer {
    let live = container.objects.get_mut(name).filter(|object| !object.expired_for(0));
    match request.method.as_str() {
        // `If-Match` is not evaluated: Swift has no compare-and-swap.
        "PUT" => {
            Fault::bad("Object name too long").when(name.len() > LONGEST_OBJECT_NAME)?;
            if let Some(condition) = request.header("if-none-match")
                && !variant.has(Quirk::UNCONDITIONAL_WRITES)
            {
                Fault::bad("If-None-Match only supports *").when(condition != "*")?;
                Fault::new(412, "A precondition for this request was not met.")
                    .when(live.is_some())?;
            }
            let object = Object::new(copy.unwrap_or_else(|| request.body.clone()), request)?;
            let reply = Reply::empty(201).header("etag", &object.hash);
            if variant.has(Quirk::EXPIRY_BY_NAME) {
                container.due.extend(object.delete_at.map(|time| (time, name.into())));
            }
            container.objects.insert(name.into(), object);
            Ok(reply)
        }
        "POST" => {
            live.ok_or_else(not_found)?.describe(request)?;
            Ok(Reply::empty(202))
        }
        "DELETE" => {
            let existed = live.is_some();
            container.objects.remove(name);
            if existed { Ok(Reply::empty(204)) } else { Err(not_found()) }
        }
        "GET" | "HEAD" => {
            let object = live.ok_or_else(not_found)?;
            let mut reply = Reply::bytes(200, &object.content_type, object.content.clone())
                .header("etag", &object.hash)
                .header("last-modified", object.modified.strftime("%a, %d %b %Y %T GMT"))
                .header("x-timestamp", object.modified.strftime("%s%.5f"));
            if let Some(time) = object.delete_at {
                reply = reply.header("x-delete-at", time);
            }
            Ok(with_metadata(reply, &object.metadata))
        }
        _ => Err(not_allowed()),
    }
}

impl Container {
    fn run_expirer(&mut self) {
        self.objects.retain(|_, object| !object.expired_for(EXPIRER_LAG_SECONDS));
        let now = Timestamp::now().as_second();
        for (_, name) in self.due.extract_if(.., |(time, _)| *time <= now) {
            self.objects.remove(&name);
        }
    }

    fn bytes(&self) -> usize {
        self.objects.values().map(|object| object.content.len()).sum()
    }
}

impl Object {
    fn new(content: Bytes, request: &Request) -> Result<Self> {
        let sized = request.header("content-length").or(request.header("transfer-encoding"));
        Fault::new(411, "Missing Content-Length header.").when(sized.is_none())?;
        let hash = hex::encode(Md5::digest(&content));
        Fault::new(422, "Unable to process the contained instructions")
            .when(request.header("etag").is_some_and(|etag| etag.trim_matches('"') != hash))?;
        let content_type = request.header("content-type").unwrap_or("application/octet-stream");
        let mut object = Self {
            metadata: Metadata::new(),
            content,
            content_type: content_type.into(),
            hash,
            modified: Timestamp::now(),
            delete_at: None,
        };
        object.describe(request)?;
        Ok(object)
    }

    /// Replaces the metadata and the time of expiry.
    fn describe(&mut self, request: &Request) -> Result<()> {
        let seconds = |name| {
            let parsed = request.header(name).map(str::parse::<i64>).transpose();
            parsed.map_err(|_| Fault::bad(format!("Non-integer {name}")))
        };
        let now = Timestamp::now().as_second();
        let after = seconds("x-delete-after")?.map(|after| now.saturating_add(after));
        let delete_at = after.or(seconds("x-delete-at")?);
        Fault::bad("X-Delete-At in past").when(delete_at.is_some_and(|time| time <= now))?;
        let mut metadata = Metadata::new();
        update_metadata(&mut metadata, request, "object")?;
        (self.metadata, self.delete_at) = (metadata, delete_at);
        Ok(())
    }

    fn expired_for(&self, seconds: i64) -> bool {
        self.delete_at.is_some_and(|time| time <= Timestamp::now().as_second() - seconds)
    }
}

fn update_metadata(metadata: &mut Metadata, request: &Request, level: &str) -> Result<()> {
    let (set, remove) = (format!("x-{level}-meta-"), format!("x-remove-{level}-meta-"));
    for name in request.headers.keys().map(|name| name.as_str()) {
        let value = request.header(name).unwrap_or_default();
        if let Some(key) = name.strip_prefix(&remove) {
            metadata.remove(&format!("{set}{key}"));
        } else if name.starts_with(&set) {
            Fault::bad("Metadata value too long").when(value.len() > LONGEST_METADATA_VALUE)?;
            metadata.insert(name.into(), value.into());
        }
    }
    metadata.retain(|_, value| !value.is_empty());
    Ok(())
}

fn with_metadata(reply: Reply, metadata: &Metadata) -> Reply {
    metadata.iter().fold(reply, |reply, (name, value)| reply.header(name, value))
}
