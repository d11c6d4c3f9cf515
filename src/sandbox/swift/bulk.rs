//! The bulk middleware: many objects in one request. It answers 200 whatever becomes of them.

use std::io::{self, Read};

use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{Account, Container, Object};
use crate::sandbox::http::{Answer, Fault, Reply, Request};

/// What a tar header holds of a name. The rest is in an entry of its own.
const NAME_IN_HEADER: usize = 100;

/// A `plain` upload reads no long names, and sets no expiry.
pub fn extract(container: &mut Container, request: &Request, plain: bool) -> Answer {
    Fault::bad("Unsupported archive format")
        .when(request.param("extract-archive") != Some("tar"))?;
    let files = files_in(&request.body).unwrap_or_default();
    let status = if files.is_empty() { "400 Bad Request" } else { "201 Created" };
    let report =
        json!({"Response Status": status, "Number Files Created": files.len(), "Errors": []});
    for (mut name, content) in files {
        let mut object = Object::new(content.into(), request)?;
        if plain {
            name.truncate(NAME_IN_HEADER);
            object.delete_at = None;
        }
        container.objects.insert(String::from_utf8_lossy(&name).into(), object);
    }
    Ok(Reply::json(200, report))
}

fn files_in(archive: &[u8]) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in tar::Archive::new(archive).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        if entry.header().entry_type().is_file() {
            entry.read_to_end(&mut content)?;
            files.push((entry.path_bytes().into(), content));
        }
    }
    Ok(files)
}

pub fn delete(account: &mut Account, request: &Request) -> Answer {
    let (mut deleted, mut not_found) = (0, 0);
    for line in String::from_utf8_lossy(&request.body).lines() {
        let path = percent_decode_str(line.trim()).decode_utf8_lossy();
        let (container, name) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
        let gone = account.containers.get_mut(container).and_then(|it| it.objects.remove(name));
        match gone.filter(|object| !object.expired_for(0)) {
            Some(_) => deleted += 1,
            None => not_found += 1,
        }
    }
    let report = json!({
        "Response Status": "200 OK", "Number Deleted": deleted, "Number Not Found": not_found,
        "Errors": [],
    });
    Ok(Reply::json(200, report))
}
