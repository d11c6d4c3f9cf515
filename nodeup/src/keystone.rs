//! Signing in with an application credential.

use anyhow::{Context, Result};
use nodeup_bundle::Credential;
use serde_json::json;
use ureq::Body;
use ureq::http::{Request, Response};

use crate::http::Client;

/// Returns the token, and the reply that describes it.
pub fn sign_in(
    client: &Client,
    url: &str,
    Credential { id, secret }: &Credential,
) -> Result<(String, Response<Body>)> {
    let body = json!({"auth": {"identity": {
        "methods": ["application_credential"],
        "application_credential": {"id": id, "secret": secret},
    }}});
    let request = Request::post(url).header("Content-Type", "application/json");
    let reply = client.call(request.body(body.to_string())?);
    let reply = reply.context("cannot use the cluster's credential")?;
    let token = reply.headers().get("X-Subject-Token").context("Keystone sent no token")?;
    Ok((token.to_str()?.to_owned(), reply))
}
