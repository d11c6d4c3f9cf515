//! Requests, replies, and the shape that each service gives to an error.

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Service;
use super::cloud::new_id;

pub type Result<T> = std::result::Result<T, Fault>;
pub type Answer = Result<Reply>;

pub struct Request {
    pub service: Service,
    pub id: String,
    pub method: String,
    /// Percent-decoded.
    pub path: String,
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn new(service: Service, head: Parts, body: Bytes) -> Self {
        let query = head.uri.query().unwrap_or_default().as_bytes();
        Self {
            service,
            id: format!("req-{}", new_id()),
            method: head.method.to_string(),
            path: percent_decode_str(head.uri.path()).decode_utf8_lossy().into(),
            query: url::form_urlencoded::parse(query).into_owned().collect(),
            headers: head.headers,
            body,
        }
    }

    /// The path's segments below `root`, to match on.
    pub fn below(&self, root: &str) -> Result<Vec<&str>> {
        let path = self.path.strip_prefix(root).ok_or_else(Fault::no_route)?;
        Ok(path.trim_end_matches(".json").split_terminator('/').collect())
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.param(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_slice(&self.body)
            .map_err(|_| Fault::bad("Malformed JSON in request body."))
    }

    /// What the body holds under `wrapper`.
    pub fn wrapped(&self, wrapper: &str) -> Result<Value> {
        let inner = self.json()?.get_mut(wrapper).map(Value::take);
        inner.ok_or_else(|| Fault::bad(format!("'{wrapper}' is a required property")))
    }
}

pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    body: Bytes,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Bytes::new() }
    }

    pub fn bytes(status: u16, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::empty(status) }.header("content-type", content_type)
    }

    pub fn json(status: u16, mut body: Value) -> Self {
        drop_private(&mut body);
        Self::bytes(status, "application/json", body.to_string())
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub fn into_response(self, request: &Request) -> Response {
        let mut response = Response::builder().status(self.status);
        let own_id = match request.service {
            Service::Swift => Some("x-trans-id"),
            Service::Nova | Service::Cinder => Some("x-compute-request-id"),
            _ => None,
        };
        for name in own_id.into_iter().chain(["x-openstack-request-id"]) {
            response = response.header(name, &request.id);
        }
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        let response = response.body(Body::from(self.body));
        response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}

/// A resource's keys that start with `_` are the sandbox's own notes. Metadata is the user's.
fn drop_private(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_private),
        Value::Object(entries) => {
            entries.retain(|key, _| !key.starts_with('_'));
            let nested = entries.iter_mut().filter(|(key, _)| *key != "metadata");
            nested.for_each(|(_, value)| drop_private(value));
        }
        _ => {}
    }
}

#[derive(Debug)]
pub struct Fault {
    status: u16,
    /// The `type` that Neutron and Designate report.
    kind: String,
    pub message: String,
}

impl Fault {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self::typed(status, "", message)
    }

    pub fn typed(status: u16, kind: &str, message: impl Into<String>) -> Self {
        Self { status, kind: kind.into(), message: message.into() }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(409, message)
    }

    pub fn no_route() -> Self {
        Self::new(404, "The resource could not be found, or the sandbox does not simulate it.")
    }

    pub fn no_metadata_item() -> Self {
        Self::new(404, "Metadata item was not found")
    }

    pub fn into_bad(self) -> Self {
        Self { status: 400, ..self }
    }

    /// Fails with this fault if `condition` holds.
    pub fn when(self, condition: bool) -> Result<()> {
        if condition { Err(self) } else { Ok(()) }
    }

    pub fn reply(self, request: &Request) -> Reply {
        let Self { status, kind, message } = self;
        let title = StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
        let title = title.unwrap_or_default();
        let kind_or = |default: String| if kind.is_empty() { default } else { kind };
        let html = format!("<html><h1>{title}</h1><p>{message}</p></html>");
        let body = match (request.service, status) {
            (Service::Swift, _) => return Reply::bytes(status, "text/html; charset=UTF-8", html),
            (Service::Keystone, _) | (_, 401) => {
                json!({"error": {"code": status, "title": title, "message": message}})
            }
            (Service::Glance, _) => {
                json!({"code": format!("{status} {title}"), "title": title, "message": message})
            }
            (Service::Neutron, _) => {
                let kind = kind_or(format!("HTTP{}", title.replace(' ', "")));
                json!({"NeutronError": {"type": kind, "message": message, "detail": ""}})
            }
            (Service::Octavia, _) => {
                let culprit = if status < 500 { "Client" } else { "Server" };
                json!({"faultcode": culprit, "faultstring": message, "debuginfo": null})
            }
            (Service::Designate, _) => {
                let default = if status == 404 { "not_found" } else { "invalid_object" };
                let kind = kind_or(default.into());
                json!({"code": status, "type": kind, "message": message, "request_id": request.id})
            }
            (Service::Nova | Service::Cinder, _) => {
                let wrapper = match status {
                    400 => "badRequest",
                    403 => "forbidden",
                    404 => "itemNotFound",
                    409 => "conflictingRequest",
                    413 => "overLimit",
                    _ => "computeFault",
                };
                json!({wrapper: {"code": status, "message": message}})
            }
        };
        let reply = Reply::json(status, body);
        let over_limit = request.service == Service::Cinder && status == 413;
        if over_limit { reply.header("retry-after", 0) } else { reply }
    }
}
