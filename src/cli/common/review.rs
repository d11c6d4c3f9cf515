//! The flags of `update cluster` and `reconcile cluster` that serve reviews and CI.

use std::path::PathBuf;
use std::process::ExitCode;

use super::files::read_local;
use super::output::{self, Format, note};
use super::proposal::{Proposal, Subject};
use super::session::Session;
use crate::decide::{Decision, Filter, Outline};
use crate::error::{Context, Error, Result};
use crate::openstack::Cloud;
use crate::report::{PlanReport, Verb};
use crate::store::Stored;

const HAS_CHANGES: u8 = 2;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Reviewing")]
pub struct Flags {
    #[command(flatten)]
    proposal: Proposal,
    /// How to print the plan
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: PlanFormat,
    /// Exit with 2 if there are changes, and with 0 only if there is nothing to do
    #[arg(long)]
    detailed_exitcode: bool,
    /// Also write the plan to this file, for --plan
    #[arg(long, value_name = "FILE")]
    save_plan: Option<PathBuf>,
    /// Refuse unless the changes are exactly those that --save-plan wrote to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["save_plan", "cloudonly"])]
    plan: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum PlanFormat {
    #[default]
    Table,
    Yaml,
    Json,
    Markdown,
}

#[derive(Default)]
pub struct Review {
    verb: Verb,
    flags: Flags,
    saved: Option<PlanReport>,
}

impl Review {
    pub fn begin(verb: Verb, flags: Flags, yes: bool) -> Result<Self> {
        if yes && !flags.proposal.is_empty() {
            return Err(Error::new("-f only previews, so it does not go with --yes")
                .hint(format!("store the manifests first:  {}", flags.proposal.store_command())));
        }
        if yes && flags.save_plan.is_some() {
            return Err(Error::new("--save-plan only previews, so it does not go with --yes")
                .hint(format!("to apply a saved plan:  {} --plan FILE --yes", verb.command())));
        }
        let read = |file: &String| {
            let plan = read_local(file).and_then(|bytes| PlanReport::parse(&bytes));
            plan.context(|| format!("could not read the plan {file}"))
        };
        let saved = flags.plan.as_ref().map(read).transpose()?;
        if let Some(other) = saved.as_ref().map(PlanReport::verb).filter(|it| *it != verb) {
            let (other, this) = (other.command(), verb.command());
            return Err(Error::new(format!("the plan shows what `{other}` does, not `{this}`"))
                .hint(format!("apply it with:  {other} --plan FILE --yes"))
                .hint(format!("or save another:  {this} --save-plan FILE")));
        }
        Ok(Self { verb, saved, flags })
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
        (stored, subject): (&Stored, &Subject<'_>),
        filter: &Filter,
        (decision, roll): (&Decision, Option<&Outline>),
    ) -> Result<()> {
        let Flags { save_plan, output, .. } = &self.flags;
        if self.saved.is_none() && save_plan.is_none() && *output == PlanFormat::Table {
            return Ok(());
        }
        let mut report = PlanReport::new(cloud, stored, filter, decision);
        roll.into_iter().for_each(|outline| report.add_roll(outline));
        report.cluster_id.take_if(|_| subject.is_new);
        report.warnings.extend(subject.warning.clone());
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
        match output {
            PlanFormat::Table => return Ok(()),
            PlanFormat::Yaml => Format::Yaml.print(&report, String::new)?,
            PlanFormat::Json => Format::Json.print(&report, String::new)?,
            PlanFormat::Markdown => {
                output::print(report.markdown(&decision.plan, roll.map(|it| &it.plan)));
            }
        }
        output::divert_to_stderr();
        Ok(())
    }

    /// How to get from a preview to the changes.
    pub fn next_step(&self) -> String {
        match (self.flags.proposal.is_empty(), &self.flags.save_plan, self.verb) {
            (false, ..) => {
                format!("Nothing was stored. To store it:  {}", self.flags.proposal.store_command())
            }
            (_, Some(_), verb) => {
                format!("To apply just this:  {} --plan FILE --yes", verb.command())
            }
            (_, None, Verb::Update) => "Must specify --yes to apply changes".into(),
            (_, None, Verb::Reconcile) => "Must specify --yes to reconcile.".into(),
        }
    }

    pub fn exit_code(&self, has_work: bool) -> ExitCode {
        ExitCode::from(if has_work && self.flags.detailed_exitcode { HAS_CHANGES } else { 0 })
    }
}
