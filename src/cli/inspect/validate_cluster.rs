//! `validate cluster`

use std::collections::BTreeSet;
use std::time::Duration;

use crate::cli::common::{ApiAccess, Format, Session, Table, flags, group_row, say};
use crate::error::{Error, Result};
use crate::health::{Failure, FailureKind, Validation};
use crate::interrupt::shielded;
use crate::ops::validate::{LastLook, validate};
use crate::spec::Group;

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
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let (name, groups, route) =
        (cluster.name(), cluster.stored.manifests.view()?.groups, args.api.route());
    cluster.cloud().await?;
    cluster.require_servers().await?;
    if args.output == Format::Table {
        say(format_args!("Validating cluster {name}\n"));
    }
    let LastLook { validation, instances, consoles } =
        shielded(validate(cluster, &route, args.wait, args.interval, args.count)).await??;
    args.output.print(&validation, || tables(name, &groups, &validation))?;
    if validation.failures.is_empty() {
        return Ok(());
    }
    let timed_out =
        (!args.wait.is_zero()).then(|| "wait time exceeded during validation".to_owned());
    let error = Error::new(format!("cluster {name} is not healthy"));
    let error = timed_out.into_iter().chain(consoles).fold(error, Error::detail);
    let kinds = BTreeSet::from_iter(validation.failures.iter().map(|failure| failure.kind));
    Err(kinds
        .into_iter()
        .map(|kind| cure(name, kind, route.advice(&instances)))
        .fold(error, Error::hint))
}

fn tables(name: &str, groups: &[Group], validation: &Validation) -> String {
    let groups = groups.iter().map(|group| group_row(group, group.subnets.join(",")));
    let groups = Table::new(["NAME", "ROLE", "MACHINETYPE", "MIN", "MAX", "SUBNETS"], groups);
    let nodes =
        validation.nodes.iter().map(|it| [it.name.clone(), it.role.into(), it.status.clone()]);
    let nodes = Table::new(["NAME", "ROLE", "READY"], nodes);
    let table = |rows: &[Failure]| {
        let row = |it: &Failure| [format!("{:?}", it.kind), it.name.clone(), it.message.clone()];
        Table::new(["KIND", "NAME", "MESSAGE"], rows.iter().map(row))
    };
    let warnings = match &validation.warnings[..] {
        [] => String::new(),
        rows => format!("VALIDATION WARNINGS\n{}\n", table(rows)),
    };
    let ending = if validation.failures.is_empty() {
        format!("Your cluster {name} is ready")
    } else {
        let failures = table(&validation.failures);
        format!("VALIDATION ERRORS\n{failures}\nValidation Failed")
    };
    format!("INSTANCE GROUPS\n{groups}\nNODE STATUS\n{nodes}\n{warnings}{ending}\n")
}

fn cure(name: &str, kind: FailureKind, for_api: &str) -> String {
    let update = format!("kopstack update cluster {name} --yes");
    match kind {
        FailureKind::Api => for_api.into(),
        FailureKind::InstanceGroup => format!("to create the missing servers:  {update}"),
        FailureKind::Machine => format!(
            "a server takes minutes to join; `openstack console log show ID` has its whole log. \
                 If it is stuck, mend the cause, then:  openstack server delete ID && {update}"
        ),
        FailureKind::Node => "`kubectl describe node NAME` tells more".into(),
        FailureKind::Pod => "`kubectl describe pod -n NAMESPACE NAME` tells more".into(),
        FailureKind::Etcd => format!(
            "for NOSPACE, delete objects or raise volumeSize, and the control planes turn the \
                 alarm off; for CORRUPT:  kopstack restore cluster {name} --backup latest"
        ),
        FailureKind::Backup => "`kopstack create backup` tries one now".into(),
        FailureKind::Addon => "control planes retry add-ons by themselves; \
                            `journalctl -u nodeup` there tells more"
            .into(),
    }
}
