//! A digest of what shapes new resources besides the spec, and shows in no line of the plan.

use serde_json::{Value, json};

use crate::bootstrap::Secrets;
use crate::channel::Versions;
use crate::crypto::sha256;
use crate::model::Pins;

/// The pins that the first release had.
const FIRST_PINS: &str = "images flavors flavorNames addresses inService entrance balancerProvider \
                          borrowed tags founders etcdMembers restore";
/// What came into the built-in channel after it.
const LATER_COMPONENTS: [&str; 4] =
    ["cluster-autoscaler", "crictl", "node-problem-detector", "snapshot-"];
const LATER_DOWNLOADS: [&str; 2] = ["/cri-tools/", "/external-snapshotter/"];

pub struct Choices {
    pub digest: String,
    /// What the first release made of the same choices, and so what the plans that it saved hold.
    pub first_release: String,
}

impl Choices {
    pub(super) fn new(
        pins: &Pins,
        versions: &Versions,
        interim: Option<&Versions>,
        secrets: &Secrets,
    ) -> Self {
        let mut all = [json!(pins), json!(versions), json!(interim), json!(secrets)];
        let digest = |all: &[Value]| sha256(json!(all).to_string().as_bytes());
        let now = digest(&all);
        let [pins, versions, interim, _] = &mut all;
        remove(Some(pins), |key| FIRST_PINS.split(' ').all(|it| it != key));
        for copy in [versions, interim] {
            remove(Some(copy), |key| key == "etcd_patches");
            for table in ["versions", "sources"] {
                remove(copy.get_mut(table), |key| {
                    LATER_COMPONENTS.iter().any(|it| key.starts_with(it))
                });
            }
            remove(copy.get_mut("sha256"), |url| LATER_DOWNLOADS.iter().any(|it| url.contains(it)));
        }
        Self { digest: now, first_release: digest(&all) }
    }
}

fn remove(map: Option<&mut Value>, goes: impl Fn(&str) -> bool) {
    if let Some(Value::Object(map)) = map {
        map.retain(|key, _| !goes(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::AppliedState;

    #[test]
    fn what_was_added_since_does_not_move_the_first_releases_digest() {
        let stored = include_str!("../../tests/fixtures/format-1/applied.json");
        let stored = &serde_json::from_str::<Value>(stored).unwrap()["data"];
        let AppliedState { mut pins, versions, .. } =
            serde_json::from_value(stored.clone()).unwrap();
        let (versions, secrets) = (versions.unwrap(), Secrets::default());
        let released = Choices::new(&pins, &versions, None, &secrets).digest;

        pins.service_provider = Some("ovn".into());
        let mut newer = json!(versions);
        (newer["etcd_patches"], newer["versions"]["crictl"]) = (json!(["3.6.1"]), json!("1.33.0"));
        let newer = serde_json::from_value(newer).unwrap();
        let choices = Choices::new(&pins, &newer, None, &secrets);
        assert!(choices.first_release == released && choices.digest != released);
        pins.images.insert("another".into(), "id".into());
        assert_ne!(Choices::new(&pins, &newer, None, &secrets).first_release, released);
    }
}
