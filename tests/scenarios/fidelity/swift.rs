use aws_lc_rs::hmac;
use serde_json::{Value, json};

use super::{NONE, Probe};
use crate::support::{World, wait_until};

const SWIFT: &str = "object-store";

pub(super) fn archive(names: &[&str]) -> Value {
    let mut archive = tar::Builder::new(Vec::new());
    for name in names {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(4);
        archive.append_data(&mut header, name, &b"text"[..]).unwrap();
    }
    json!(String::from_utf8(archive.into_inner().unwrap()).unwrap())
}

/// The query of a temporary URL.
pub(super) fn signed(path: &str, key: &str, expires: i64) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    let signature = hmac::sign(&key, format!("GET\n{expires}\n{path}").as_bytes());
    format!("temp_url_sig={}&temp_url_expires={expires}", hex::encode(signature))
}

#[test]
fn writes_and_their_conditions() {
    let probe = Probe::within(World::unlike("rgw"), SWIFT);
    let put = |header| probe.call_with("PUT", SWIFT, "/c/o", &[header], json!("text"));
    probe.answers("PUT /c/o", json!("text"), "404");
    probe.answers("PUT /c", NONE, "201");
    probe.answers("PUT /c", NONE, "202");
    let first = probe.check(put(("If-None-Match", "*")), "201");
    probe.equal(first.header("etag"), "1cb251ec0d568de6a929b520c4aed8d1");
    probe.equal(first.header("x-trans-id").split('-').count(), 2);
    probe.check(put(("If-None-Match", "*")), "412");
    probe.check(put(("If-None-Match", "abc")), "400");
    probe.check(put(("If-Match", "abc")), "201");
    probe.check(put(("ETag", "abc")), "422");
    probe.answers("DELETE /c", NONE, "409");

    probe.check(put(("X-Delete-After", "0")), "400");
    probe.check(put(("X-Delete-After", "3")), "201");
    probe.wait_gone(SWIFT, "/c/o");
    probe.check(put(("If-None-Match", "*")), "201");
    probe.answers("DELETE /c/o", NONE, "204");
    probe.answers("DELETE /c/o", NONE, "404");
    probe.answers("DELETE /c", NONE, "204");
}

#[test]
fn listings() {
    let probe = Probe::of(SWIFT);
    probe.answers("GET /c", NONE, "404");
    for path in ["/c", "/c/p/a/1", "/c/p/a/2", "/c/p/b", "/c/p/c/1", "/c/q"] {
        probe.put(SWIFT, path, NONE);
    }
    let names = |query: &str| -> Value {
        let page = probe.get(SWIFT, &format!("/c?{query}"));
        let entries = page.as_array().unwrap().iter();
        entries.map(|entry| entry.get("subdir").unwrap_or(&entry["name"]).clone()).collect()
    };
    probe.equal(names("prefix=p/&delimiter=/"), json!(["p/a/", "p/b", "p/c/"]));
    probe.equal(names("prefix=p/&delimiter=/&marker=p/a/&limit=1"), json!(["p/b"]));
    probe.equal(names("marker=q"), json!([]));
}

#[test]
fn many_objects_in_one_request() {
    let probe = Probe::within(World::unlike("rgw"), SWIFT);
    probe.put(SWIFT, "/c", NONE);
    let long = format!("p/{}", "x".repeat(200));
    let archive = archive(&["p/a b", &long]);
    let lifetime = [("X-Delete-After", "600")];
    let reply = probe.call_with("PUT", SWIFT, "/c?extract-archive=tar", &lifetime, archive);
    probe.shows(&probe.check(reply, "200").body, json!({"Number Files Created": 2, "Errors": []}));
    let object = probe.answers(&format!("GET /c/{long}"), NONE, "200");
    probe.equal((object.headers.contains_key("x-delete-at"), object.body), (true, json!("text")));

    let names = json!(format!("/c/p/a%20b\n/c/{long}\n/c/absent\n"));
    let plain = [("Content-Type", "text/plain")];
    let reply = probe.call_with("POST", SWIFT, "?bulk-delete=true", &plain, names);
    let report = json!({"Number Deleted": 2, "Number Not Found": 1, "Errors": []});
    probe.shows(&probe.check(reply, "200").body, report);
    probe.answers("GET /c/p/a%20b", NONE, "404");
}

#[test]
fn temporary_urls() {
    let probe = Probe::within(World::unlike("rgw"), SWIFT);
    probe.put(SWIFT, "/c", NONE);
    probe.put(SWIFT, "/c/a%20b", json!("text"));
    let object = url::Url::parse(&format!("{}/c/a%20b", probe.url(SWIFT))).unwrap();
    let info = probe.send("GET", object.join("/info").unwrap().as_str(), &[], NONE).body;
    probe.shows(&info["tempurl"], json!({"allowed_digests": ["sha1", "sha256", "sha512"]}));

    let fetch = |method, key: &str, expires: i64| {
        let query = signed(&object.path().replace("%20", " "), key, expires);
        probe.send(method, &format!("{object}?{query}"), &[], NONE)
    };
    let later = jiff::Timestamp::now().as_second() + 3600;
    for (path, header) in
        [("/c", "X-Container-Meta-Temp-URL-Key"), ("", "X-Account-Meta-Temp-URL-Key-2")]
    {
        probe.check(probe.call_with("POST", SWIFT, path, &[(header, header)], NONE), "204");
        probe.equal(probe.call("HEAD", SWIFT, path, NONE).header(header), header);
        wait_until("the key works", || fetch("GET", header, later).body == "text");
        probe.check(fetch("HEAD", header, later), "200");
        probe.check(fetch("DELETE", header, later), "401");
        probe.check(fetch("GET", header, 1), "401");
    }
    probe.check(fetch("GET", "another key", later), "401");
}
