//! Where Ceph's RGW differs from Swift.

use serde_json::json;

use super::swift::{archive, signed};
use super::{NONE, Probe};
use crate::support::World;

const SWIFT: &str = "object-store";

fn with_container() -> Probe {
    let probe = Probe::within(World::like("rgw"), SWIFT);
    probe.put(SWIFT, "/c", NONE);
    probe
}

#[test]
fn a_write_has_no_conditions_and_does_not_cancel_an_expiry() {
    let probe = with_container();
    let put = |header| probe.call_with("PUT", SWIFT, "/c/o", &[header], json!("text"));
    probe.put(SWIFT, "/c/o", json!("text"));
    let second = probe.check(put(("If-None-Match", "*")), "201");
    probe.equal(second.header("x-trans-id").split('-').count(), 4);

    probe.check(put(("X-Delete-After", "5")), "201");
    probe.check(put(("X-Delete-After", "86400")), "201");
    probe.wait_gone(SWIFT, "/c/o");
}

#[test]
fn a_bulk_upload_cuts_names_and_sets_no_expiry() {
    let probe = with_container();
    let (long, lifetime) = ("x".repeat(101), [("X-Delete-After", "600")]);
    let reply = probe.call_with(
        "PUT",
        SWIFT,
        "/c?extract-archive=tar",
        &lifetime,
        archive(&["a b", &long]),
    );
    probe.shows(&probe.check(reply, "200").body, json!({"Number Files Created": 2, "Errors": []}));
    let cut = probe.answers(&format!("GET /c/{}", &long[..100]), NONE, "200");
    probe.equal(cut.headers.contains_key("x-delete-at"), false);

    let (names, plain) =
        (json!(format!("/c/a%20b\n/c/{long}\n")), [("Content-Type", "text/plain")]);
    let reply = probe.call_with("POST", SWIFT, "?bulk-delete=true", &plain, names);
    let report = json!({"Number Deleted": 1, "Number Not Found": 1, "Errors": []});
    probe.shows(&probe.check(reply, "200").body, report);
}

#[test]
fn only_the_accounts_key_signs() {
    let probe = with_container();
    probe.put(SWIFT, "/c/o", json!("text"));
    let object = url::Url::parse(&format!("{}/c/o", probe.url(SWIFT))).unwrap();
    let info = |path| probe.send("GET", object.join(path).unwrap().as_str(), &[], NONE);
    probe.check(info("/info"), "404");
    let methods = ["GET", "HEAD", "PUT", "POST", "DELETE"];
    probe.shows(&info("/swift/info").body, json!({"tempurl": {"methods": methods}}));

    for (path, header, key) in
        [("/c", "X-Container-Meta-Temp-URL-Key", "c"), ("", "X-Account-Meta-Temp-URL-Key", "a")]
    {
        probe.check(probe.call_with("POST", SWIFT, path, &[(header, key)], NONE), "204");
    }
    let (path, later) = (object.path(), jiff::Timestamp::now().as_second() + 3600);
    for (method, query, expected) in [
        ("GET", signed(path, "a", later), "200"),
        ("HEAD", signed(path, "a", later), "200"),
        ("GET", signed(path.trim_start_matches("/swift"), "a", later), "200"),
        ("GET", signed(path, "c", later), "403"),
        ("DELETE", signed(path, "a", later), "403"),
        ("GET", signed(path, "a", 1), "401"),
    ] {
        probe.check(probe.send(method, &format!("{object}?{query}"), &[], NONE), expected);
    }
}
