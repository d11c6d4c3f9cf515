//! The version documents that clients such as `openstack` read before they call a service.

use serde_json::json;

use super::Service;
use super::cloud::Cloud;
use super::http::{Reply, Request};

/// The document at the request's path, if there is one. It needs no token.
pub fn document(cloud: &Cloud, request: &Request) -> Option<Reply> {
    let (root, id, oldest, newest) = match request.service {
        Service::Keystone => ("/v3", "v3.14", "", ""),
        Service::Glance => ("/v2", "v2.9", "", ""),
        Service::Nova => ("/v2.1", "v2.1", "2.1", "2.100"),
        Service::Neutron => ("/v2.0", "v2.0", "", ""),
        Service::Cinder => ("/v3", "v3.0", "3.0", "3.0"),
        Service::Octavia => ("/v2", "v2.26", "", ""),
        Service::Designate => ("/v2", "v2", "", ""),
        Service::Swift => return None,
    };
    let path = request.path.trim_end_matches('/');
    if request.method != "GET" || !(path.is_empty() || path == root) {
        return None;
    }
    let link = json!({"rel": "self", "href": format!("{}{root}/", cloud.origin(request.service))});
    let version = json!({"id": id, "status": "CURRENT", "min_version": oldest, "version": newest, "links": [link]});
    Some(Reply::json(
        200,
        if path == root { json!({"version": version}) } else { json!({"versions": [version]}) },
    ))
}
