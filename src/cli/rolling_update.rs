//! `rolling-update cluster`

use std::cell::Cell;
use std::process::ExitCode;

use dialoguer::Select;
use futures::FutureExt;

use super::Session;
use super::api_access::ApiAccess;
use super::interrupt::shielded;
use super::output::{is_interactive, print, say, warn};
use super::roll_flags::Rolling;
use super::table::Table;
use crate::cluster::Update;
use crate::error::{Error, Result};
use crate::plan::Rendered;
use crate::rollout::{Agenda, Ending, Journal, Kubernetes, Roll, Selection, Share, Site};
use crate::spec::Role;

/// kops's exit code for a roll that the user stopped.
const DECLINED: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Replace the servers; without it they are only listed
    #[arg(short, long)]
    yes: bool,
    /// Also replace servers that are up to date
    #[arg(long)]
    force: bool,
    /// Ask after each server whether to go on
    #[arg(short, long)]
    interactive: bool,
    /// Only these groups
    #[arg(long, aliases = ["ig", "instance-groups"], value_name = "NAME", value_delimiter = ',')]
    instance_group: Vec<String>,
    /// Only groups with these roles: control-plane, node, bastion
    #[arg(long, aliases = ["role", "roles", "instance-group-role"], value_name = "ROLE", value_delimiter = ',')]
    instance_group_roles: Vec<Role>,
    /// The login is made anew whenever it is needed.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    admin: Option<Option<String>>,
    #[command(flatten)]
    how: How,
}

#[derive(clap::Args)]
pub struct How {
    #[command(flatten)]
    pub rolling: Rolling,
    #[command(flatten)]
    pub api: ApiAccess,
}

impl How {
    pub fn kubernetes<'a>(&'a self, site: Site<'a>) -> Option<Kubernetes<'a>> {
        (!self.rolling.draining.cloudonly).then(|| Kubernetes::new(site, &self.api))
    }
}

pub async fn run(session: &Session, args: Args) -> Result<ExitCode> {
    let Args { cluster, yes, force, interactive, how, .. } = &args;
    if *interactive && *yes && !is_interactive() {
        return Err(Error::new("--interactive needs a terminal"));
    }
    let (groups, roles) = (args.instance_group.clone(), args.instance_group_roles.clone());
    let selection = Selection { groups, roles, force: *force, ..Selection::default() };
    let name = session.cluster_name(cluster.as_deref())?;
    if !yes {
        say(match preview(session, &name, &selection, how).await? {
            true => "Must specify --yes to rolling-update.",
            false => "No rolling-update required.",
        });
        return Ok(ExitCode::SUCCESS);
    }
    match roll(session, &name, &selection, how, *interactive).await? {
        Ending::NothingToDo => say("No rolling-update required."),
        Ending::Finished => say(format_args!("Rolling update completed for cluster {name:?}!")),
        Ending::Declined => return Ok(DECLINED.into()),
    }
    Ok(ExitCode::SUCCESS)
}

/// Says whether there is anything to do.
pub async fn preview(
    session: &Session,
    name: &str,
    selection: &Selection,
    how: &How,
) -> Result<bool> {
    let (store, stored) = session.load_named(name).await?;
    let site = Site { cloud: &session.cloud_for(&stored).await?, store: &store, stored: &stored };
    let journal = Journal::load(&store).await?;
    let update = site.plan(&journal.scope()).await?;
    update.require_applied()?;
    preview_after(site, &update, journal, selection, how).await
}

/// What a roll would do once this update has been applied.
pub async fn preview_after(
    site: Site<'_>,
    update: &Update,
    mut journal: Journal,
    selection: &Selection,
    how: &How,
) -> Result<bool> {
    let is_unfinished = journal != Journal::default();
    let instances = update.instances();
    selection.condemn(&site.stored.manifests, &instances, &mut journal)?;
    let mut nodes = None;
    if let Some(api) = how.kubernetes(site).filter(|_| !instances.is_empty()) {
        nodes = shielded(api.reach()).await?.map_err(warn).ok();
    }
    let groups = site.stored.manifests.view()?.groups;
    let agenda = Agenda::new(&groups, update, nodes.as_deref(), &journal, selection)?;
    show(&agenda, nodes.is_some());
    if is_unfinished {
        say("An earlier roll was cut short, and will be finished.");
    }
    Ok(is_unfinished || agenda.due().next().is_some())
}

pub async fn roll(
    session: &Session,
    name: &str,
    selection: &Selection,
    how: &How,
    asks: bool,
) -> Result<Ending> {
    let (store, _) = session.load_named(name).await?;
    let work = async |lock: &_| {
        let stored = &session.reload(&store).await?;
        let site = Site { cloud: &session.cloud_for(stored).await?, store: &store, stored };
        let (api, journal) = (how.kubernetes(site), Journal::load(&store).await?);
        let asks = &Cell::new(asks);
        let confirm = |server| ask(server, asks).boxed_local();
        let roll = Roll::new(site, lock, api.as_ref(), how.rolling.options(), journal)?;
        let show = |agenda: &Agenda| show(agenda, api.is_some());
        roll.run(selection, show, asks.get().then_some(&confirm)).await
    };
    session.locked(&store, "rolling-update cluster", work).await
}

async fn ask(server: String, asks: &Cell<bool>) -> Result<bool> {
    if !asks.get() {
        return Ok(true);
    }
    let question = move || {
        let question = Select::new().with_prompt(format!("{server} has been replaced. Continue?"));
        question.items(["yes", "no", "always"]).default(0).interact()
    };
    // On another thread, so that the lock is kept alive meanwhile.
    let answer = tokio::task::spawn_blocking(question).await??;
    asks.set(answer != 2);
    Ok(answer != 1)
}

pub fn show(agenda: &Agenda, with_nodes: bool) {
    let row = |Share { group, servers, nodes, due }: &Share| {
        let status = if due.is_empty() { "Ready" } else { "NeedsUpdate" };
        let (min, max) = (group.min_size as usize, group.max_size as usize);
        let [due, ready, min, target, max, nodes] =
            [due.len(), servers - due.len(), min, min, max, *nodes].map(|count| count.to_string());
        [group.name.clone(), status.into(), due, ready, min, target, max, nodes]
    };
    let header = ["NAME", "STATUS", "NEEDUPDATE", "READY", "MIN", "TARGET", "MAX", "NODES"];
    let rows = agenda.shares.iter().map(row);
    if with_nodes {
        say(Table::new(header, rows));
    } else {
        let [header @ .., _] = header;
        say(Table::new(header, rows.map(|[row @ .., _]| row)));
    }
    print(Rendered(&agenda.as_plan()));
}
