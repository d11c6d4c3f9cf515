//! The add-ons without the secret of the cloud credential.

use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::{AddonContent, Addons, Bundled};
use serde_json::Value;

use crate::crypto::WITHHELD;

const SECRET_KEY: &str = "application-credential-secret=";

/// They come out as if they had been built with [`WITHHELD`] for a secret, so a preview can compare.
pub fn without_secret(mut addons: Addons) -> Addons {
    for addon in &mut addons.list {
        if let AddonContent::Bundled(bundled) = &mut addon.content {
            withhold(bundled);
        }
    }
    addons
}

fn withhold(bundled: &mut Bundled) {
    for conf in bundled.objects.iter_mut().filter_map(|it| it.pointer_mut("/data/cloud.conf")) {
        let text = conf.as_str().and_then(|it| BASE64_STANDARD.decode(it).ok()).unwrap_or_default();
        let line = |line: &str| match line.starts_with(SECRET_KEY) {
            true => format!("{SECRET_KEY}\"{WITHHELD}\""),
            false => line.into(),
        };
        let lines = Vec::from_iter(String::from_utf8_lossy(&text).split('\n').map(line));
        *conf = Value::from(BASE64_STANDARD.encode(lines.join("\n")));
    }
    if let Some(grown) = bundled.growth.as_mut().and_then(|it| it.beyond_one_worker.as_mut()) {
        withhold(grown);
    }
}
