//! `validate cluster`

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use nodeup_bundle::Report;

use super::api_access::ApiAccess;
use super::interrupt::shielded;
use super::output::{Format, note, say};
use super::server_console::Console;
use super::table::Table;
use super::{Session, flags, get};
use crate::cluster::{self, Instance};
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::health::{self, Failure, Kind, Seen, Verdict};
use crate::rollout::{Dialer, Site};
use crate::spec::Resolved;
use crate::text::one_line;

/// When many servers fail, they mostly fail alike.
const MAX_CONSOLES: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Keep trying for this long
    #[arg(long, default_value = "0", value_parser = flags::duration, value_name = "DURATION")]
    wait: Duration,
    /// Require this many passes in a row
    #[arg(long, default_value_t = 1)]
    count: u32,
    /// Pause between attempts
    #[arg(long, default_value = "10s", value_parser = flags::duration, value_name = "DURATION")]
    interval: Duration,
    /// How to print
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    api: ApiAccess,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let (store, stored) = session.load(args.cluster.as_deref()).await?;
    let spec = stored.manifests.view()?;
    let cloud = session.cloud_for(&stored).await?;
    if args.output == Format::Table {
        say(format_args!("Validating cluster {}\n", store.name()));
    }
    let site = Site { cloud: &cloud, store: &store, stored: &stored };
    let mut validation = Validation { site, args, spec, client: None };
    shielded(validation.run()).await?
}

struct Validation<'a> {
    site: Site<'a>,
    args: Args,
    spec: Resolved,
    client: Option<Client>,
}

impl Validation<'_> {
    /// Prints one verdict, the last. Until then, stderr tells what is being waited for.
    async fn run(&mut self) -> Result<()> {
        let Args { wait, count, interval, output, .. } = self.args;
        let start = Instant::now();
        let mut passes = 0;
        let mut reported = String::new();
        loop {
            let instances = cluster::instances(self.site.cloud, self.site.stored).await?;
            // A store that is away is reported by the look that follows.
            let alarm = self.site.store.backups().alarm_report(&self.site.stored.id).await;
            let mut reports = Vec::from_iter(alarm.ok().flatten());
            let seen = match self.look(&instances, &mut reports).await {
                Err(error) if !error.is_transient() => return Err(error),
                seen => seen,
            };
            let mut verdict = health::judge(&self.spec.groups, &instances, seen.as_ref());
            verdict.judge_etcd(&instances, &reports);
            let left = wait.saturating_sub(start.elapsed());
            let ready = verdict.failures.is_empty();
            passes = if ready { passes + 1 } else { 0 };
            if (ready && passes >= count) || (!ready && left.is_zero()) {
                let consoles = self.read_consoles(&mut verdict, &instances).await;
                output.print(&verdict, || self.tables(&verdict))?;
                return if ready {
                    Ok(())
                } else {
                    Err(self.diagnose(&verdict, &instances, consoles))
                };
            }
            let progress = progress(&verdict, passes, count);
            if progress != reported {
                note(&progress);
                reported = progress;
            }
            tokio::time::sleep(if ready { interval } else { interval.min(left) }).await;
        }
    }

    async fn look(&mut self, instances: &[Instance], reports: &mut Vec<Report>) -> Result<Seen> {
        // After a failure the client is not put back, so a broken tunnel is opened anew.
        let client = match self.client.take() {
            Some(client) => client,
            None => self.args.api.connect(self.site, instances).await?,
        };
        let Site { cloud, store, stored } = self.site;
        let revision = cluster::published_revision(cloud, store, stored).await?;
        let seen = Seen::read(&client, revision).await?;
        reports.extend(health::etcd::reports(&client, instances).await?);
        self.client = Some(client);
        Ok(seen)
    }

    fn tables(&self, verdict: &Verdict) -> String {
        let groups =
            self.spec.groups.iter().map(|group| get::group_row(group, group.subnets.join(",")));
        let groups = Table::new(["NAME", "ROLE", "MACHINETYPE", "MIN", "MAX", "SUBNETS"], groups);
        let nodes =
            verdict.nodes.iter().map(|it| [it.name.clone(), it.role.into(), it.status.clone()]);
        let nodes = Table::new(["NAME", "ROLE", "READY"], nodes);
        let table = |rows: &[Failure]| {
            let row =
                |it: &Failure| [format!("{:?}", it.kind), it.name.clone(), it.message.clone()];
            Table::new(["KIND", "NAME", "MESSAGE"], rows.iter().map(row))
        };
        let warnings = match &verdict.warnings[..] {
            [] => String::new(),
            rows => format!("VALIDATION WARNINGS\n{}\n", table(rows)),
        };
        let ending = if verdict.failures.is_empty() {
            format!("Your cluster {} is ready", self.site.store.name())
        } else {
            let failures = table(&verdict.failures);
            format!("VALIDATION ERRORS\n{failures}\nValidation Failed")
        };
        format!("INSTANCE GROUPS\n{groups}\nNODE STATUS\n{nodes}\n{warnings}{ending}\n")
    }

    /// What an image lacks joins the failure of its server, so that JSON has it too.
    async fn read_consoles(&self, verdict: &mut Verdict, instances: &[Instance]) -> Vec<Console> {
        let suspects = instances.iter().filter(|instance| verdict.suspects(instance));
        let read = |instance| Console::read(self.site.cloud, instance);
        let consoles = join_all(suspects.take(MAX_CONSOLES).map(read)).await;
        for failure in &mut verdict.failures {
            let console = consoles.iter().find(|console| console.id == failure.name);
            if let Some(lack) = console.and_then(|console| console.lack.as_ref()) {
                failure.message += &format!(": {lack}");
            }
        }
        consoles
    }

    fn diagnose(&self, verdict: &Verdict, instances: &[Instance], consoles: Vec<Console>) -> Error {
        let name = self.site.store.name();
        let mut error = Error::new(format!("cluster {name} is not healthy"));
        if !self.args.wait.is_zero() {
            error = error.detail("wait time exceeded during validation");
        }
        error = consoles.into_iter().map(|console| console.report).fold(error, Error::detail);

        let kinds: BTreeSet<_> = verdict.failures.iter().map(|failure| failure.kind).collect();
        kinds.into_iter().map(|kind| self.cure(kind, instances)).fold(error, Error::hint)
    }

    fn cure(&self, kind: Kind, instances: &[Instance]) -> String {
        let update = format!("kopstack update cluster {} --yes", self.site.store.name());
        match kind {
            Kind::Api => self.args.api.advice(instances).into(),
            Kind::InstanceGroup => format!("to create the missing servers:  {update}"),
            Kind::Machine => format!(
                "a server takes minutes to join; `openstack console log show ID` has its whole log. \
                 If it is stuck, mend the cause, then:  openstack server delete ID && {update}"
            ),
            Kind::Node => "`kubectl describe node NAME` tells more".into(),
            Kind::Pod => "`kubectl describe pod -n NAMESPACE NAME` tells more".into(),
            Kind::Etcd => format!(
                "for NOSPACE, delete objects or raise volumeSize, and the control planes turn the \
                 alarm off; for CORRUPT:  kopstack restore cluster {} --backup latest",
                self.site.store.name()
            ),
            Kind::Backup => "`kopstack create backup` tries one now".into(),
            Kind::Addon => "control planes retry add-ons by themselves; \
                            `journalctl -u nodeup` there tells more"
                .into(),
        }
    }
}

fn progress(verdict: &Verdict, passes: u32, count: u32) -> String {
    one_line(&match &verdict.failures[..] {
        [] => format!("Passed {passes} of {count} times."),
        [only] => format!("Waiting: {}", only.message),
        [first, rest @ ..] => format!("Waiting: {}, and {} more", first.message, rest.len()),
    })
}
