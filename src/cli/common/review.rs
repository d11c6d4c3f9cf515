//! The flags of `update cluster` that serve reviews and CI.

use std::path::PathBuf;
use std::process::ExitCode;

use super::files::read_local;
use super::output::{self, Format, note};
use super::proposal::{Proposal, Subject};
use super::session::Session;
use crate::decide::{Decision, Filter};
use crate::error::{Context, Error, Result};
use crate::openstack::Cloud;
use crate::report::PlanReport;
use crate::store::Stored;

const HAS_CHANGES: u8 = 2;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Reviewing")]
pub struct Flags {
    #[command(flatten)]
    proposal: Proposal,
    /// How to print the plan
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: Format,
    /// Exit with 2 if there are changes, and with 0 only if there is nothing to do
    #[arg(long)]
    detailed_exitcode: bool,
    /// Also write the plan to this file, for --plan
    #[arg(long, value_name = "FILE")]
    save_plan: Option<PathBuf>,
    /// Refuse unless the changes are exactly those that --save-plan wrote to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "save_plan", "phase", "instance_group", "instance_group_roles", "cloudonly", "ssh_public_key",
    ])]
    plan: Option<String>,
}

#[derive(Default)]
pub struct Review {
    flags: Flags,
    saved: Option<PlanReport>,
}

impl Review {
    pub fn begin(flags: Flags, yes: bool) -> Result<Self> {
        if yes && !flags.proposal.is_empty() {
            return Err(Error::new("-f only previews, so it does not go with --yes")
                .hint("store the manifests first:  kopstack replace --force -f FILE"));
        }
        if yes && flags.save_plan.is_some() {
            return Err(Error::new("--save-plan only previews, so it does not go with --yes")
                .hint("to apply a saved plan:  kopstack update cluster --plan FILE --yes"));
        }
        let read = |file: &String| {
            let plan = read_local(file).and_then(|bytes| PlanReport::parse(&bytes));
            plan.context(|| format!("could not read the plan {file}"))
        };
        Ok(Self { saved: flags.plan.as_ref().map(read).transpose()?, flags })
    }

    /// A saved plan brings its own.
    pub fn filter(&self) -> Option<Filter> {
        self.saved.as_ref().map(PlanReport::filter)
    }

    pub async fn subject<'a>(
        &self,
        session: &'a Session,
        cluster: Option<&str>,
    ) -> Result<Subject<'a>> {
        let planned = self.saved.as_ref().map(|saved| saved.cluster.as_str());
        if let (Some(planned), Some(named)) = (planned, session.named_cluster(cluster)?)
            && planned != named
        {
            return Err(Error::new(format!(
                "the plan is for cluster {planned:?}, not for {named}"
            )));
        }
        self.flags.proposal.load(session, planned.or(cluster)).await
    }

    /// Comes before anything is shown or changed.
    pub fn examine(
        &self,
        cloud: &Cloud,
        (stored, is_new): (&Stored, bool),
        filter: &Filter,
        decision: &Decision,
    ) -> Result<()> {
        let Flags { save_plan, output, .. } = &self.flags;
        if self.saved.is_none() && save_plan.is_none() && *output == Format::Table {
            return Ok(());
        }
        let mut report = PlanReport::new(cloud, stored, filter, decision);
        report.cluster_id.take_if(|_| is_new);
        if let Some(saved) = &self.saved {
            saved.require_same(&report)?;
            note("The saved plan still holds.");
        }
        if let Some(file) = save_plan {
            let text = nodeup_bundle::without_logins(&serde_json::to_string_pretty(&report)?);
            crate::file::replace(file, text + "\n")
                .context(|| format!("could not write the plan to {}", file.display()))?;
            note(format_args!("Saved the plan to {}", file.display()));
        }
        if *output != Format::Table {
            output.print(&report, String::new)?;
            output::divert_to_stderr();
        }
        Ok(())
    }

    /// How to get from a preview to the changes.
    pub fn next_step(&self) -> &'static str {
        match (self.flags.proposal.is_empty(), &self.flags.save_plan) {
            (false, _) => "Nothing was stored. To store it:  kopstack replace --force -f FILE",
            (true, Some(_)) => "To apply just this:  kopstack update cluster --plan FILE --yes",
            (true, None) => "Must specify --yes to apply changes",
        }
    }

    pub fn exit_code(&self, has_work: bool) -> ExitCode {
        ExitCode::from(if has_work && self.flags.detailed_exitcode { HAS_CHANGES } else { 0 })
    }
}
