//! Checking that a cluster works, and waiting until it does.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use nodeup_bundle::{AddonStatus, Report};

use super::ClusterHandle;
use super::api::ApiRoute;
use super::console::Console;
use crate::error::{Context, ErrorKind, Result};
use crate::health::{self, ClusterStatus, Validation};
use crate::kubernetes::Client;
use crate::kubernetes::objects::{Lease, NODES, PODS};
use crate::resources::Instance;
use crate::spec::Role;
use crate::wait::Wait;

/// When many servers fail, they mostly fail alike.
const MAX_CONSOLES: usize = 3;

/// The last look at the cluster.
pub struct LastLook {
    pub validation: Validation,
    pub instances: Vec<Instance>,
    /// What the consoles of some of the failing servers say.
    pub consoles: Vec<String>,
}

/// Ends after `count` passes in a row, or with a failure once the time is up.
pub async fn validate(
    cluster: &ClusterHandle<'_>,
    route: &ApiRoute,
    timeout: Duration,
    interval: Duration,
    count: u32,
) -> Result<LastLook> {
    let mut last = look(cluster, route, (timeout, interval), count).await?;
    let (cloud, validation) = (cluster.cloud().await?, &mut last.validation);
    let suspects = last.instances.iter().filter(|instance| validation.suspects(instance));
    let consoles = join_all(suspects.take(MAX_CONSOLES).map(|it| Console::read(cloud, it))).await;
    // What an image lacks joins the failure of its server, so that JSON has it too.
    for failure in &mut validation.failures {
        let console = consoles.iter().find(|console| console.id == failure.name);
        if let Some(lack) = console.and_then(|console| console.lack.as_ref()) {
            failure.message += &format!(": {lack}");
        }
    }
    Ok(LastLook { consoles: consoles.into_iter().map(|console| console.report).collect(), ..last })
}

/// The same without the consoles.
pub(super) async fn look(
    cluster: &ClusterHandle<'_>,
    route: &ApiRoute,
    (timeout, interval): (Duration, Duration),
    count: u32,
) -> Result<LastLook> {
    let (groups, mut client) = (cluster.stored.manifests.view()?.groups, None);
    let look = async || {
        let (instances, in_flux) = cluster.instances_and_flux().await?;
        // A store that is away is reported by the look that follows.
        let alarm = cluster.store.backups().alarm_report(&cluster.owner.id).await;
        let mut reports = Vec::from_iter(alarm.ok().flatten());
        let ask = async {
            // After a failure the client is not put back, so a broken tunnel is opened anew.
            let open = match client.take() {
                Some(open) => open,
                None => route.connect(cluster, &instances).await?,
            };
            let status = read_status(&open, cluster.settings_revision().await?).await?;
            reports.extend(read_reports(&open, &instances).await?);
            client = Some(open);
            Result::<_>::Ok(status)
        };
        let status = ask.await;
        // Waiting does not cure this, but it is reported like any other failure of the API.
        let is_denied = status.as_ref().is_err_and(|error| error.kind() == ErrorKind::Denied);
        let status = match status {
            Err(error) if !error.is_transient() && !is_denied => return Err(error),
            status => status,
        };
        let mut validation = health::judge(&groups, (&instances, &in_flux), status.as_ref());
        validation.judge_etcd(&instances, &reports);
        let is_ready = validation.failures.is_empty();
        let last = LastLook { validation, instances, consoles: Vec::new() };
        Ok(if is_ready || is_denied { Ok(last) } else { Err(last) })
    };
    let tell = cluster.operator.status_on_change();
    let is_steady = |last: &LastLook, passes| {
        let goes_on = passes < count && last.validation.failures.is_empty();
        if goes_on {
            tell(format!("Passed {passes} of {count} times."));
        }
        !goes_on
    };
    let waiting = |last: &LastLook, _| match &last.validation.failures[..] {
        [] => {}
        [only] => tell(format!("Waiting: {}", only.message)),
        [first, rest @ ..] => tell(format!("Waiting: {}, and {} more", first.message, rest.len())),
    };
    let wait = Wait { timeout, pauses: (interval, interval) };
    let (Ok(last) | Err(last)) = wait.until_steady(interval, is_steady, look, waiting).await?;
    Ok(last)
}

/// `revision` is that of the settings which the control planes were last given.
pub(super) async fn read_status(client: &Client, revision: Option<u64>) -> Result<ClusterStatus> {
    let (nodes, pods, config_map) =
        tokio::try_join!(client.list(NODES), client.list(PODS), client.get(AddonStatus::PATH))?;
    let status = AddonStatus::from_config_map(&config_map.unwrap_or_default())
        .context(|| "could not read the add-ons' status")?;
    let addon_failures = health::addon_failures(&status, revision.unwrap_or(1));
    Ok(ClusterStatus { nodes, pods, addon_failures })
}

/// Those in the control planes' Leases.
async fn read_reports(client: &Client, instances: &[Instance]) -> Result<Vec<Report>> {
    let planes = instances.iter().filter(|instance| instance.role == Role::ControlPlane);
    let read = planes.map(|plane| read_report(client, &plane.node));
    Ok(try_join_all(read).await?.into_iter().flatten().collect())
}

pub(super) async fn read_report(client: &Client, node: &str) -> Result<Option<Report>> {
    let lease = client.get::<Lease>(&Report::path(node)).await?.unwrap_or_default();
    let text = lease.metadata.annotations.get(Report::ANNOTATION);
    Ok(text.and_then(|text| serde_json::from_str(text).ok()))
}
