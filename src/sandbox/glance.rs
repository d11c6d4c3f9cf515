//! Glance: the operator's images, to list and to look at.

use serde_json::Value;

use super::cloud::Cloud;
use super::http::{Answer, Fault, Reply, Request};
use super::listing;
use super::schema::{Kind, shown};

pub const IMAGE: Kind = Kind::new("Image", "image").own(&[
    shown("status", r#""active""#),
    shown("visibility", r#""public""#),
    shown("architecture", r#""x86_64""#),
    shown("disk_format", r#""raw""#),
    shown("container_format", r#""bare""#),
    shown("size", "4096"),
    shown("min_disk", "0"),
    shown("min_ram", "0"),
    shown("os_hidden", "false"),
    shown("protected", "false"),
    shown("tags", "[]"),
]);

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    match (request.method.as_str(), request.below("/v2/")?.as_slice()) {
        ("GET", ["images"]) => {
            let wanted = |image: &Value| {
                listing::filters(request).all(|(key, filter)| matches(image, key, filter))
            };
            let images =
                cloud.all(&IMAGE).map(|image| Value::clone(image)).filter(wanted).collect();
            listing::page(cloud, request, &IMAGE, images)
        }
        ("GET", ["images", id]) => Ok(Reply::json(200, Value::clone(&*cloud.get(&IMAGE, id)?))),
        _ => Err(Fault::no_route()),
    }
}

/// A filter on an unknown property matches nothing.
fn matches(image: &Value, key: &str, filter: &str) -> bool {
    let value = &image[if key == "tag" { "tags" } else { key }];
    match filter.strip_prefix("in:") {
        Some(choices) => {
            // Commas separate the choices, except inside double quotes.
            let mut quoted = false;
            let mut choices = choices.split(|letter| {
                quoted ^= letter == '"';
                letter == ',' && !quoted
            });
            choices.any(|choice| listing::equals(value, choice.trim_matches('"')))
        }
        None => (key, filter) == ("visibility", "all") || listing::equals(value, filter),
    }
}
