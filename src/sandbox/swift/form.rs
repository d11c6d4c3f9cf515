//! An upload by a signed form, without a token.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Object, not_found, temporary_url};
use crate::sandbox::cloud::Cloud;
use crate::sandbox::http::{Answer, Fault, Reply, Request};

/// `None` unless the request posts a form.
pub fn boundary(request: &Request) -> Option<&str> {
    let kind = request.header("content-type").filter(|_| request.method == "POST")?;
    kind.strip_prefix("multipart/form-data; boundary=")
}

fn split_once<'a>(bytes: &'a [u8], mark: &str) -> Option<(&'a [u8], &'a [u8])> {
    let at = bytes.windows(mark.len()).position(|it| it == mark.as_bytes())?;
    Some((&bytes[..at], &bytes[at + mark.len()..]))
}

/// The fields, and the name and content of the first file.
fn parse<'a>(
    mut body: &'a [u8],
    boundary: &str,
) -> Option<(BTreeMap<&'a str, &'a str>, &'a str, &'a [u8])> {
    let mut fields = BTreeMap::new();
    loop {
        let (headers, rest) = split_once(body, "\r\n\r\n")?;
        let (content, rest) = split_once(rest, &format!("\r\n--{boundary}"))?;
        let headers = str::from_utf8(headers).ok()?;
        let quoted = |key| headers.split_once(key)?.1.split('"').next();
        match quoted("; filename=\"") {
            Some(name) => return Some((fields, name, content)),
            None => fields.insert(quoted("; name=\"")?, str::from_utf8(content).ok()?),
        };
        body = rest;
    }
}

pub fn post(
    cloud: &mut Cloud,
    request: &Request,
    boundary: &str,
    [container, prefix]: [&str; 2],
) -> Answer {
    let (fields, name, content) = parse(&request.body, boundary)
        .ok_or_else(|| Fault::bad("FormPost: No Files To Process"))?;
    let field = |name| fields.get(name).copied().unwrap_or_default();
    let is_past = field("expires").parse().is_ok_and(|it: i64| it < Timestamp::now().as_second());
    Fault::new(401, "FormPost: Form Expired").when(is_past)?;
    let terms = ["redirect", "max_file_size", "max_file_count", "expires"].map(field).join("\n");
    let text = |path: &str| vec![format!("{path}\n{terms}")];
    let is_signed = temporary_url::is_signed(cloud, container, request, field("signature"), text);
    Fault::new(401, "FormPost: Invalid Signature").when(!is_signed)?;
    let object = Object::new(request.body.slice_ref(content), request)?;
    let object = Object { content_type: "application/octet-stream".into(), ..object };
    let container = cloud.account.containers.get_mut(container).ok_or_else(not_found)?;
    container.objects.insert(format!("{prefix}{name}"), object);
    Ok(Reply::empty(201))
}
