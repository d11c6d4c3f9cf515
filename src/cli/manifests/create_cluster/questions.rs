//! Asks on a terminal for what the flags leave open, and offers what the cloud has.

use std::env;

use console::Term;
use dialoguer::{Input, MultiSelect, Select};
use futures::try_join;

use super::{flags, purpose};
use crate::cli::common::files::read_ssh_key;
use crate::cli::common::{Session, note};
use crate::error::{Error, Result};
use crate::interrupt::Shield;
use crate::model::default_flavor;
use crate::openstack::{Service, glance, neutron, nova};
use crate::ops::choices::{self, Choice};
use crate::spec::generate::ClusterOptions;
use crate::spec::{Role, check_cluster_name};
use crate::text::one_line;

const VISIBLE_CHOICES: usize = 12;

/// A command line that is complete is never held up for what has a default.
pub fn are_needed(options: &ClusterOptions) -> bool {
    options.name.is_empty() || options.zones.is_empty() || options.lacks_image()
}

/// Fills in `options`. With `asks_key` it also asks for the file of an SSH key, and returns that.
pub async fn ask(
    session: &Session,
    options: &mut ClusterOptions,
    asks_key: bool,
) -> Result<Option<String>> {
    let mut interview = Interview::prepare(session).await?;
    let mut draft = options.clone();
    // On another thread, so that Ctrl-C returns here, where the cursor is shown again.
    let questions = async {
        let run =
            move || interview.run(&mut draft, asks_key).map(|key| (draft, key, interview.flags));
        tokio::task::spawn_blocking(run).await?
    };
    let (answered, key, flags) = Shield::raise()?.run(questions).await.map_err(|error| {
        drop(Term::stderr().show_cursor());
        error.context("the questions were not answered; nothing was saved")
    })?;
    *options = answered;
    let typed = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words = ["kopstack".into()].into_iter().chain(typed).chain(flags);
    note(format_args!("\n{}", purpose::lasting_choices(options)));
    note(format_args!("\nThe same without questions:\n  {}\n", shell_words::join(words)));
    Ok(key)
}

/// What the cloud offers, and the flags that say what has been answered.
struct Interview {
    zones: Vec<String>,
    images: Vec<Choice<glance::Image>>,
    networks: Vec<Choice<neutron::Network>>,
    flavors: Vec<nova::Flavor>,
    has_octavia: bool,
    flags: Vec<String>,
}

impl Interview {
    async fn prepare(session: &Session) -> Result<Self> {
        let cloud = &session.cloud().await?;
        let (zones, flavors, networks, images) = try_join!(
            choices::zones(cloud),
            choices::flavors(cloud),
            choices::external_networks(cloud),
            choices::images(cloud),
        )?;
        let has_octavia = cloud.has(Service::LoadBalancer);
        Ok(Self { zones, flavors, images, networks, has_octavia, flags: Vec::new() })
    }

    fn run(&mut self, options: &mut ClusterOptions, asks_key: bool) -> Result<Option<String>> {
        if options.name.is_empty() {
            let name = text("Name of the cluster, such as prod.k8s.local", check_cluster_name)?;
            options.name = self.record("name", name);
        }
        let is_for_production = purpose::is_open(options) && self.is_for_production()?;
        if options.zones.is_empty() {
            options.zones = self.zones(if is_for_production { 3 } else { 1 })?;
        }
        if options.lacks_image() {
            let image = choose("Image", "--image", &self.images, 0)?;
            options.image = Some(self.record("image", image));
        }
        if options.control_plane.size.is_none() {
            options.control_plane.size =
                Some(self.flavor(Role::ControlPlane, "control-plane-size")?);
        }
        if options.nodes.size.is_none() {
            options.nodes.size = Some(self.flavor(Role::Node, "node-size")?);
        }
        let makes_router = options.subnets.is_empty() && !self.networks.is_empty();
        if options.external_network.is_none() && makes_router {
            let network = choose("External network", "--os-ext-net", &self.networks, 0)?;
            options.external_network = Some(self.record("os-ext-net", network));
        }
        if is_for_production {
            self.flags.extend(purpose::for_production(options, self.has_octavia));
        }
        if options.admin_access.is_empty() {
            let prompt =
                "Who may reach the API and SSH? Ranges such as 192.0.2.0/24, or `everyone`";
            let answer = text(prompt, |answer| ranges(answer).map(drop))?;
            options.admin_access = ranges(&answer).map_err(Error::new)?;
            self.record("admin-access", options.admin_access.join(","));
        }
        if !asks_key {
            return Ok(None);
        }
        let check = |path: &str| match path {
            "-" => Err("name a file".into()),
            _ => read_ssh_key("", path).map(drop).map_err(|error| error.to_string()),
        };
        Ok(Some(self.record("ssh-public-key", text("File of an SSH public key", check)?)))
    }

    fn record(&mut self, flag: &str, value: String) -> String {
        self.flags.push(format!("--{flag}={value}"));
        value
    }

    fn is_for_production(&self) -> Result<bool> {
        let production = match self.has_octavia {
            true => "Production: three control planes behind a load balancer",
            false => "Production: three control planes (this cloud has no Octavia for a balancer)",
        };
        let choices = [production, "Trying it out: one control plane, and no balancer"];
        Ok(Select::new().with_prompt("What is it for?").items(choices).default(0).interact()? == 0)
    }

    /// The first `suggested` are selected to begin with.
    fn zones(&mut self, suggested: usize) -> Result<Vec<String>> {
        let all = &self.zones;
        if all.is_empty() {
            return Err(nothing_offered("--zones"));
        }
        let question = MultiSelect::new().with_prompt("Zones (Space selects, Enter confirms)");
        let question = question.items(all.iter().map(|zone| one_line(zone)));
        let question = question.defaults(&vec![true; suggested]);
        loop {
            let chosen = question.clone().max_length(VISIBLE_CHOICES).interact()?;
            let zones = Vec::from_iter(chosen.iter().filter_map(|at| all.get(*at).cloned()));
            if !zones.is_empty() {
                self.record("zones", zones.join(","));
                return Ok(zones);
            }
        }
    }

    fn flavor(&mut self, role: Role, flag: &str) -> Result<String> {
        let flavors = &self.flavors;
        let choice = |item @ nova::Flavor { name, vcpus, ram, disk, .. }: &nova::Flavor| {
            let label = format!("{name}: {vcpus} vCPU, {ram} MiB, {disk} GB");
            Choice { value: name.clone(), label, item: item.clone() }
        };
        let choices = Vec::from_iter(flavors.iter().map(choice));
        let usual = default_flavor(flavors, role, true).map(|flavor| &flavor.id);
        let default = flavors.iter().position(|flavor| Some(&flavor.id) == usual).unwrap_or(0);
        let servers = if role == Role::Node { "workers" } else { "control planes" };
        let name =
            choose(&format!("Flavor of the {servers}"), &format!("--{flag}"), &choices, default)?;
        Ok(self.record(flag, name))
    }
}

fn ranges(answer: &str) -> Result<Vec<String>, String> {
    if answer.eq_ignore_ascii_case("everyone") {
        return Ok(vec!["0.0.0.0/0".into(), "::/0".into()]);
    }
    let words = Vec::from_iter(answer.split([',', ' ']).filter(|word| !word.is_empty()));
    if words.is_empty() {
        return Err("name a range, or type `everyone`".into());
    }
    words
        .into_iter()
        .map(|word| flags::range(word).map_err(|why| format!("{word}: {why}")))
        .collect()
}

fn text(prompt: &str, check: impl Fn(&str) -> Result<(), String>) -> Result<String> {
    let input = Input::<String>::new().with_prompt(prompt);
    let answer = input.validate_with(|answer: &String| check(answer.trim())).interact_text();
    Ok(answer?.trim().into())
}

fn choose<T>(prompt: &str, flag: &str, choices: &[Choice<T>], default: usize) -> Result<String> {
    if choices.is_empty() {
        return Err(nothing_offered(flag));
    }
    let question = Select::new().with_prompt(prompt).default(default).max_length(VISIBLE_CHOICES);
    let at = question.items(choices.iter().map(|it| one_line(&it.label))).interact();
    Ok(choices.get(at?).map(|it| it.value.clone()).unwrap_or_default())
}

fn nothing_offered(flag: &str) -> Error {
    Error::new(format!("the cloud lists nothing to choose for {flag}")).hint(format!("pass {flag}"))
}
