//! What a cloud offers to a new cluster, what each lack means, and a cluster that fits. Pure.

mod access;
mod machines;
mod network;
mod shape;

use std::fmt;

use console::style;
use serde::Serialize;

use self::shape::Shape;
use super::report::{Check, Problem, Status, fault, write_line};
use crate::error::{Error, Result};
use crate::ops::overview::{Login, Overview};
use crate::report::Versioned;
use crate::text::{abridged, distinct, one_line};

/// Goes up when a key of `-o json` changes its meaning or leaves.
const FORMAT: u32 = 1;
/// A line of text names no more than this; `-o json` has them all.
const MOST_NAMED: usize = 6;

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cure: Option<String>,
    /// All that the cloud listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<String>,
}

impl Finding {
    fn new(check: &'static str, outcome: Check) -> Self {
        let (status, detail, cure) = match outcome {
            Ok(detail) => (Status::Ok, detail, None),
            Err(Problem { status, detail, cure }) => (status, detail, Some(cure)),
        };
        Self { check, status, detail, cure, items: Vec::new() }
    }

    fn listing(self, items: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { items: items.into_iter().map(|item| item.to_string()).collect(), ..self }
    }
}

fn named(items: impl IntoIterator<Item = impl ToString>) -> String {
    abridged(items.into_iter().map(|item| item.to_string()).collect(), MOST_NAMED).join(", ")
}

/// For a service that no cluster can do without.
fn needed(error: &Error, what_for: &str) -> Problem {
    fault(error.cause(), with_hints(&format!("every cluster needs it, for {what_for}"), error))
}

fn with_hints(cure: &str, error: &Error) -> String {
    Vec::from_iter([cure].into_iter().chain(error.hints().iter().map(String::as_str))).join("; ")
}

/// What the user has said of the cluster already.
pub struct Wishes {
    pub name: Option<String>,
    /// The flags that select the login.
    pub login_flags: Vec<String>,
}

#[derive(Serialize)]
pub struct CloudReport {
    version: &'static str,
    pub status: Status,
    login: Option<Login>,
    findings: Vec<Finding>,
    /// What `command` builds.
    cluster: Option<String>,
    /// Quoted for a shell. Absent after a fault.
    command: Option<String>,
}

/// `overview` is an error if the login failed.
pub fn examine(overview: Result<Overview>, wishes: &Wishes) -> Versioned<CloudReport> {
    let (findings, suggestion) = match &overview {
        Ok(overview) => judge(overview, wishes),
        Err(error) => {
            let problem = fault(error.cause(), with_hints("nothing else can be checked", error));
            (vec![Finding::new("login", Err(problem))], None)
        }
    };
    let status = findings.iter().map(|finding| finding.status).max().unwrap_or_default();
    let (cluster, command) = suggestion.filter(|_| status != Status::Fault).unzip();
    let (version, login) = (env!("CARGO_PKG_VERSION"), overview.ok().map(|it| it.login));
    let content = CloudReport { version, status, login, findings, cluster, command };
    Versioned { kind: "CloudCheck", format: FORMAT, content }
}

/// The findings; and a cluster that fits, in words and as a command.
fn judge(overview: &Overview, wishes: &Wishes) -> (Vec<Finding>, Option<(String, String)>) {
    let store = access::choose_store(overview);
    let zones = machines::choose_zones(overview);
    let image = machines::choose_image(overview);
    let machine = machines::choose_machine(overview, image);
    let network = network::choose_external(overview);
    let shape = machine.as_ref().map(|machine| Shape::choose(overview, machine));

    let mut findings = access::findings(overview, store);
    findings.extend(machines::findings(overview, &zones, image, machine.as_ref()));
    findings.extend(network::findings(overview));
    findings.extend(shape::findings(overview, shape.as_ref()));

    let (Some(store), Some(image), Some(machine), Some(shape)) = (store, image, &machine, shape)
    else {
        return (findings, None);
    };
    let name = wishes.name.clone().unwrap_or_else(|| access::free_name(store));
    let mut flags = vec![("name", name), ("state", store.url.clone())];
    flags.extend(zones.flags(shape.zones));
    flags.push(("image", image.value.clone()));
    flags.extend(machine.flags());
    flags.push(("os-ext-net", network.map(|it| it.value.clone()).unwrap_or_default()));
    flags.extend(shape.flags(overview));

    let start = ["kopstack", "create", "cluster"].map(String::from);
    let start = shell_words::join(start.iter().chain(&wishes.login_flags));
    let flags =
        flags.iter().map(|(flag, value)| format!(" --{flag}={}", shell_words::quote(value)));
    (findings, Some((shape.to_string(), start + &String::from_iter(flags))))
}

impl fmt::Display for CloudReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { check, status, detail, cure, .. } in &self.findings {
            write_line(out, *status, check, detail, cure.as_deref())?;
        }
        writeln!(out)?;
        let (Some(cluster), Some(command)) = (&self.cluster, &self.command) else {
            let faults = self.findings.iter().filter(|it| it.status == Status::Fault);
            let faults = distinct(faults.map(|it| it.check)).join(", ");
            return writeln!(out, "No cluster can be built until this is mended: {faults}.");
        };
        writeln!(out, "{} {cluster}.", style("This cloud fits").bold())?;
        writeln!(
            out,
            "The command stores its spec and previews it. It takes your SSH key from ~/.ssh, and \
             opens the API\nand SSH to everyone unless you add --admin-access. Later commands \
             need the same --name and --state.\n"
        )?;
        writeln!(out, "{}", one_line(command))
    }
}
