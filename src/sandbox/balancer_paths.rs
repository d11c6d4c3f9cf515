//! The paths that Octavia took over from Neutron LBaaS.

use super::cloud::{Cloud, Row};
use super::http::{Fault, Result};
use super::schema::Kind;

/// The kind that `path` leads to, the pool if that is a member, and the rest of the path.
pub fn route<'a>(
    cloud: &Cloud,
    path: &'a [&'a str],
    [balancer, listener, pool, member, monitor]: [&'static Kind; 5],
) -> Result<(&'static Kind, Option<Row>, &'a [&'a str])> {
    Ok(match path {
        ["pools", id, "members", rest @ ..] => (member, Some(cloud.get(pool, id)?), rest),
        ["loadbalancers", rest @ ..] => (balancer, None, rest),
        ["listeners", rest @ ..] => (listener, None, rest),
        ["pools", rest @ ..] => (pool, None, rest),
        ["healthmonitors", rest @ ..] => (monitor, None, rest),
        _ => return Err(Fault::no_route()),
    })
}
