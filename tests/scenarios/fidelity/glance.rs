use serde_json::json;

use super::{NONE, Probe, UNKNOWN_ID};
use crate::support::text;

#[test]
fn images_are_found_by_exact_name() {
    let probe = Probe::of("image");
    let count = |filter: &str| probe.list("image", &format!("/images?{filter}")).len();
    probe.equal(count("name=flat"), 0);
    probe.equal(count(r#"name=in:"Debian 12",flatcar,"a,ubuntu-24.04,b"&limit=1"#), 2);
    probe.equal(count("no_such_property=1"), 0);
    probe.shows(
        &probe.find("image", "/images", "flatcar"),
        json!({"status": "active", "min_disk": 0}),
    );
    let page = probe.answers("GET /images?limit=1", NONE, "200").body;
    probe.equal(text(&page["next"]).starts_with("/v2/images?"), true);
    probe.answers(&format!("GET /images/{UNKNOWN_ID}"), NONE, "404");
    probe.answers("GET /images/flatcar", NONE, "404");
}
