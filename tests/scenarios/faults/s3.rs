//! An S3 that checks no signature, and keeps its objects in the sandbox's Swift, where the census
//! and the other helpers find them.

use std::collections::HashMap;

use serde_json::Value;

use super::proxy::{Reply, Request, Upstream};
use crate::support::{Api, Run, text};

pub const SERVICE: &str = "s3";

/// The command with its state store behind the proxy at this address.
pub fn as_store(run: Run, proxy: std::net::SocketAddr) -> Run {
    run.env("KOPS_STATE_STORE", "s3://kops")
        .env("S3_ENDPOINT", format!("http://{proxy}/{SERVICE}/"))
        .env("S3_ACCESS_KEY_ID", "key")
        .env("S3_SECRET_ACCESS_KEY", "secret")
}

pub fn answer(request: &Request, api: &Api, cloud: &Upstream) -> Reply {
    let url = url::Url::parse(&format!("{}{}", api.url("object-store"), request.path)).unwrap();
    let mut swift =
        Request { service: "object-store".into(), path: url.path().into(), ..request.clone() };
    swift.headers.push(format!("x-auth-token: {}", api.token()));
    if !request.is("GET", "/") {
        return cloud.send(&swift);
    }
    let query: HashMap<_, _> = url.query_pairs().collect();
    swift.path = format!(
        "{}?format=json&delimiter=/&prefix={}",
        url.path().trim_end_matches('/'),
        query["prefix"]
    );
    let listed = cloud.send(&swift);
    if listed.status == 404 {
        return listed;
    }
    let rows: Vec<Value> = serde_json::from_slice(&listed.body).unwrap_or_default();
    let row = |row: &Value| match row["subdir"].as_str() {
        Some(folder) => format!("<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>\n"),
        None => format!(
            "<Contents><Key>{}</Key><LastModified>2026-01-01T00:00:00.000Z</LastModified>\
             <ETag>-</ETag><Size>{}</Size></Contents>\n",
            text(&row["name"]),
            row["bytes"]
        ),
    };
    let rows: String = rows.iter().map(row).collect();
    let root = "ListBucketResult";
    let space = "http://s3.amazonaws.com/doc/2006-03-01/";
    Reply::new(200, &format!("<{root} xmlns=\"{space}\"><MaxKeys>1000</MaxKeys>\n{rows}</{root}>"))
}
