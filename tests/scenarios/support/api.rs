//! A raw OpenStack client, independent of the product's, to look at the cloud and meddle with it.
//!
//! A service is named by its catalog type: `identity`, `compute`, `network`, `image`, `volumev3`,
//! `load-balancer`, `dns`, `object-store`. Paths start below the version: `/lbaas/pools`.

use std::sync::OnceLock;

use reqwest::Certificate;
use reqwest::blocking::Client;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::world::Variables;
use super::{PATIENCE, text, wait_until};

pub struct Api {
    credentials: Variables,
    client: OnceLock<Client>,
    login: OnceLock<Reply>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A body that is not JSON becomes a JSON string.
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}"));
        value.to_str().unwrap()
    }

    /// The body of a successful reply, without its wrapper (`{"port": …}`) if it has one.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.status < 300, "{} {}", self.status, self.body);
        match self.body {
            Value::Object(wrapper) if wrapper.len() == 1 => wrapper.into_values().next().unwrap(),
            body => body,
        }
    }
}

impl Api {
    pub(super) fn new(credentials: Variables) -> Self {
        Self { credentials, client: OnceLock::new(), login: OnceLock::new() }
    }

    /// Another client for the same login, as for another thread.
    pub fn twin(&self) -> Self {
        Self::new(self.credentials.clone())
    }

    /// The resource itself; anything but success fails the test, as in `post`, `put` and `delete`.
    #[track_caller]
    pub fn get(&self, service: &str, path: &str) -> Value {
        self.call("GET", service, path, Value::Null).ok()
    }

    #[track_caller]
    pub fn post(&self, service: &str, path: &str, body: Value) -> Value {
        self.call("POST", service, path, body).ok()
    }

    #[track_caller]
    pub fn put(&self, service: &str, path: &str, body: Value) -> Value {
        self.call("PUT", service, path, body).ok()
    }

    #[track_caller]
    pub fn delete(&self, service: &str, path: &str) {
        self.call("DELETE", service, path, Value::Null).ok();
    }

    /// Every item, from all pages, but for the servers that Nova has deleted and still lists.
    #[track_caller]
    pub fn list(&self, service: &str, path: &str) -> Vec<Value> {
        let mut items = self.pages(service, path);
        items.retain(|item| item["status"] != "DELETED" || path.contains("changes-since"));
        items
    }

    #[track_caller]
    fn pages(&self, service: &str, path: &str) -> Vec<Value> {
        let join = if path.contains('?') { '&' } else { '?' };
        let mut items: Vec<Value> = Vec::new();
        let mut next = String::new();
        loop {
            let reply = self.call("GET", service, &format!("{path}{next}"), Value::Null);
            // The marker's item was deleted meanwhile.
            if [400, 404].contains(&reply.status) && !next.is_empty() {
                return self.pages(service, path);
            }
            assert!(reply.status < 300, "{path}: {} {}", reply.status, reply.body);
            let mut entries = reply.body.as_object().into_iter().flatten();
            let wrapped = entries.find(|(key, value)| value.is_array() && !key.ends_with("links"));
            let page = wrapped.map_or(&reply.body, |(_, page)| page).as_array();
            let Some(page @ [.., last]) = page.map(Vec::as_slice) else { return items };
            items.extend_from_slice(page);
            next = match service {
                "object-store" => format!("{join}marker={}", text(&last["name"])),
                _ if path.starts_with("/os-server-groups") => {
                    format!("{join}offset={}", items.len())
                }
                _ if reply.body.to_string().contains("marker=") => {
                    format!("{join}marker={}", text(&last["id"]))
                }
                _ => return items,
            };
        }
    }

    /// The one item whose name contains `part`.
    #[track_caller]
    pub fn find(&self, service: &str, path: &str, part: &str) -> Value {
        let mut items = self.list(service, path);
        items.retain(|item| item["name"].as_str().is_some_and(|name| name.contains(part)));
        assert_eq!(items.len(), 1, "{path} named like {part:?}: {items:#?}");
        items.remove(0)
    }

    /// Waits for a resource's `status` (a balancer's `provisioning_status`) and returns the resource.
    #[track_caller]
    pub fn wait_for(&self, service: &str, path: &str, status: &str) -> Value {
        let mut found = Value::Null;
        wait_until(&format!("{path} is {status}"), || {
            found = self.get(service, path);
            let now = found.get("provisioning_status").unwrap_or(&found["status"]);
            assert!(now == status || !text(now).eq_ignore_ascii_case("error"), "{found}");
            now == status
        });
        found
    }

    #[track_caller]
    pub fn wait_gone(&self, service: &str, path: &str) {
        let gone = || self.call("GET", service, path, Value::Null).status == 404;
        wait_until(&format!("{path} is gone"), gone);
    }

    /// Any request, with any outcome. Nova is asked for microversion 2.47.
    pub fn call(&self, method: &str, service: &str, path: &str, body: Value) -> Reply {
        let version = [("OpenStack-API-Version", "compute 2.47")];
        self.call_with(
            method,
            service,
            path,
            if service == "compute" { &version } else { &[] },
            body,
        )
    }

    pub fn call_with(
        &self,
        method: &str,
        service: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Value,
    ) -> Reply {
        let token = [("X-Auth-Token", self.token())];
        self.send(method, &(self.url(service) + path), &[&token, headers].concat(), body)
    }

    /// The bytes of an object in Swift.
    #[track_caller]
    pub fn download(&self, path: &str) -> Vec<u8> {
        let request =
            self.client().get(self.url("object-store") + path).header("X-Auth-Token", self.token());
        request.send().unwrap().error_for_status().unwrap().bytes().unwrap().into()
    }

    #[track_caller]
    pub fn upload(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        let request =
            self.client().put(self.url("object-store") + path).header("X-Auth-Token", self.token());
        request.body(bytes.into()).send().unwrap().error_for_status().unwrap();
    }

    fn client(&self) -> &Client {
        self.client.get_or_init(|| {
            let read = |path| Certificate::from_pem(&std::fs::read(path).unwrap()).unwrap();
            let root = self.credentials.get("OS_CACERT").map(read);
            let builder = Client::builder().no_proxy().tls_certs_only(root);
            // An idle connection may be closed by the service just as it is used again.
            builder.pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap()
        })
    }

    /// A request without a token. A null body is none, and a string is sent as its bare text.
    pub fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: Value) -> Reply {
        let mut request = self.client().request(method.parse().unwrap(), url);
        for (name, value) in [("Accept", "application/json")].iter().chain(headers) {
            request = request.header(*name, *value);
        }
        let request = match body {
            Value::Null if method == "PUT" => request.header("Content-Length", "0"),
            Value::Null => request,
            Value::String(text) => request.body(text),
            body => request.json(&body),
        };
        let response = request.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().unwrap();
        Reply { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    /// The versioned root of a service.
    #[track_caller]
    pub fn url(&self, service: &str) -> String {
        let endpoint = self.endpoint(service).unwrap_or_else(|| panic!("no service {service}"));
        let version = match service {
            "identity" => return self.credentials["OS_AUTH_URL"].clone(),
            "network" => "/v2.0",
            "image" | "dns" | "load-balancer" => "/v2",
            _ => "",
        };
        format!("{}{version}", endpoint.trim_end_matches('/'))
    }

    pub fn has(&self, service: &str) -> bool {
        self.endpoint(service).is_some()
    }

    pub fn token(&self) -> &str {
        self.login().header("X-Subject-Token")
    }

    pub fn project_id(&self) -> &str {
        text(&self.login().body["token"]["project"]["id"])
    }

    pub fn user_id(&self) -> &str {
        text(&self.login().body["token"]["user"]["id"])
    }

    fn endpoint(&self, service: &str) -> Option<&str> {
        let catalog = self.login().body["token"]["catalog"].as_array()?;
        catalog.iter().find(|entry| entry["type"] == service)?["endpoints"][0]["url"].as_str()
    }

    fn login(&self) -> &Reply {
        self.login.get_or_init(|| {
            let var = |name| self.credentials.get(name).expect("this world has no cloud");
            let domain = json!({"name": var("OS_USER_DOMAIN_NAME")});
            let user =
                json!({"name": var("OS_USERNAME"), "domain": domain, "password": var("OS_PASSWORD")});
            let auth = json!({"auth": {
                "identity": {"methods": ["password"], "password": {"user": user}},
                "scope": {"project": {"name": var("OS_PROJECT_NAME"), "domain": domain}},
            }});
            let reply = self.send("POST", &format!("{}/auth/tokens", var("OS_AUTH_URL")), &[], auth);
            assert_eq!(reply.status, 201, "{}", reply.body);
            reply
        })
    }
}
