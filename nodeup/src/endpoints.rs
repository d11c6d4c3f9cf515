//! Where the servers of a control plane listen.

use std::net::{IpAddr, SocketAddr};

use nodeup_bundle::API_PORT;

/// On loopback, nodeup answers the API server's readiness probe here.
pub const READINESS_PORT: u16 = 3990;
/// The argument that makes nodeup the API server's liveness probe.
pub const LIVENESS_COMMAND: &str = "probe-api-server";
/// Where a control plane gives a new worker its bundle, for a bearer token.
pub const BUNDLE_URL_PATH: &str = "/bundle";

pub fn local_api() -> String {
    format!("https://127.0.0.1:{API_PORT}")
}

pub fn url(address: IpAddr, port: u16) -> String {
    format!("https://{}", SocketAddr::new(address, port))
}
