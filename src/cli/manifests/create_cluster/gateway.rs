//! The router's external network, where no flag names one.

use crate::cli::common::{Session, note, warn};
use crate::ops::choices;
use crate::spec::Document;
use crate::text::one_line;

/// Whether the cluster makes a router, and `--set` has given it no external network either.
pub fn is_open(cluster: &Document) -> bool {
    let spec = &cluster.value()["spec"];
    let router = &spec["cloudConfig"]["openstack"]["router"];
    let mut subnets = spec["subnets"].as_array().into_iter().flatten();
    router.is_object()
        && ["id", "externalNetwork"].iter().all(|key| router[key].is_null())
        && subnets.any(|subnet| subnet["id"].is_null())
}

/// The cloud's only one. A spec can be stored without the cloud, so a failure is only a warning.
pub async fn choose(session: &Session) -> Option<String> {
    if !session.cloud.is_configured() {
        return None;
    }
    let listed = async { choices::external_networks(&session.cloud().await?).await }.await;
    match listed.as_deref() {
        Ok([]) => {}
        Ok([only]) => {
            note(format_args!(
                "Using a gateway on {}, the cloud's only external network; --os-ext-net \"\" makes none",
                one_line(&only.label)
            ));
            return Some(only.value.clone());
        }
        Ok(several) => {
            let labels = Vec::from_iter(several.iter().map(|it| one_line(&it.label))).join(", ");
            warn(format_args!(
                "the cloud has several external networks, and --os-ext-net names none of them: {labels}"
            ));
        }
        Err(error) => {
            warn(format_args!("could not look for an external network: {}", error.cause()));
        }
    }
    None
}
