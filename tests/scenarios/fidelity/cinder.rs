use serde_json::json;

use super::{NONE, Probe, at};
use crate::support::text;

#[test]
fn volumes() {
    let probe = Probe::of("volumev3");
    let create =
        |fields, expected| probe.answers("POST /volumes", json!({"volume": fields}), expected);
    create(json!({"size": 0}), "400");
    create(json!({"size": 1, "availability_zone": "none"}), "400");
    let unserved = create(json!({"size": 1, "availability_zone": "nova"}), "202").ok();
    probe.wait_for("volumev3", &at("/volumes", &unserved), "error");
    create(json!({"size": 1, "volume_type": "none"}), "404");
    let volume =
        create(json!({"size": 1, "volume_type": "rbd_fast", "metadata": {"a/b": "1"}}), "202").ok();
    probe.shows(&volume, json!({"name": null, "availability_zone": "muc5-a", "bootable": "false"}));
    let path = at("/volumes", &volume);
    probe.wait_for("volumev3", &path, "available");

    probe.answers(
        &format!("POST {path}/metadata"),
        json!({"metadata": {"c": "2", "d": "3"}}),
        "200",
    );
    probe.answers(&format!("DELETE {path}/metadata/d"), NONE, "200");
    probe.answers(&format!("DELETE {path}/metadata/d"), NONE, "404");
    let renamed =
        probe.answers(&format!("PUT {path}"), json!({"volume": {"name": "v"}}), "200").ok();
    probe.shows(
        &renamed,
        json!({"name": "v", "metadata": {"a/b": "1", "c": "2"}, "attachments": []}),
    );
    probe.answers(&format!("PUT {path}"), json!({"volume": {"size": 2}}), "400");
    let extend = |size: u32, expected| {
        probe.answers(
            &format!("POST {path}/action"),
            json!({"os-extend": {"new_size": size}}),
            expected,
        )
    };
    extend(1, "400");
    extend(2, "202");
    probe.shows(&probe.wait_for("volumev3", &path, "available"), json!({"size": 2}));
    for (filter, count) in [(r#"metadata={"c":"2"}"#, 1), ("metadata={'c':'9'}", 0), ("name=w", 0)]
    {
        probe.equal(probe.list("volumev3", &format!("/volumes/detail?{filter}")).len(), count);
    }
    probe.equal(probe.list("volumev3", "/os-availability-zone").len(), 3);

    probe.answers(&format!("DELETE {path}"), NONE, "202");
    probe.wait_gone("volumev3", &path);
    probe.answers(&format!("GET /volumes/detail?marker={}", text(&volume["id"])), NONE, "404");
    let gone = probe.answers(&format!("GET {path}"), NONE, "404");
    probe.shows(&gone.body["itemNotFound"], json!({"code": 404}));
}
