//! `toolbox dump`. It is wanted when things are broken, so a part that fails stops no other.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ArgGroup;
use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::cli::common::{ApiAccess, Format, Session, USES_SSH, flags, note, warn};
use crate::decide::{Filter, Intent};
use crate::error::{Context, Error, Result};
use crate::interrupt::shielded;
use crate::kubernetes::objects::{NODES, SYSTEM_PODS};
use crate::model::ApplyStatus;
use crate::openstack::{Cloud, Service, nova};
use crate::ops::ClusterHandle;
use crate::ops::api::ApiRoute;
use crate::report::{PlanReport, Resource, Versioned, redact};
use crate::resources::{Instance, KINDS};
use crate::spec::{Group, Role};
use crate::store::Stored;
use crate::text::redact_urls;
use crate::yaml;

const CONSOLE_LINES: u32 = 2000;
/// sshd starts to drop connections when more than ten are logging in.
const PARALLEL_LOGINS: usize = 8;

#[derive(clap::Args)]
#[command(group(ArgGroup::new(USES_SSH).multiple(true)))]
pub struct Args {
    cluster: Option<String>,
    /// How to print
    #[arg(short, long, default_value = "yaml", value_parser = ["yaml", "json"], value_name = "FORMAT")]
    output: String,
    /// Also write the dump, and each server's console log, into this folder
    #[arg(long, value_name = "DIR", group = USES_SSH)]
    dir: Option<PathBuf>,
    /// Also write each server's journal there, read with ssh
    #[arg(long, requires = "dir")]
    journals: bool,
    /// Read the journals of at most this many servers, control planes first
    #[arg(long, default_value_t = 500, value_name = "N")]
    max_nodes: usize,
    /// How long one server's journal may take
    #[arg(long, default_value = "1m", value_parser = flags::duration, value_name = "DURATION")]
    node_dump_timeout: Duration,
    /// Ask the cloud for the cluster's resources, servers and pending changes
    #[arg(long, default_value_t = true)]
    cloud_resources: bool,
    /// Ask Kubernetes for the status of the nodes and of the pods in kube-system
    #[arg(long)]
    k8s_resources: bool,
    #[command(flatten)]
    api: ApiAccess,
}

#[derive(Default)]
struct Dump {
    parts: Map<String, Value>,
    problems: Vec<String>,
}

impl Dump {
    fn attempt<T>(&mut self, what: &str, outcome: Result<T>) -> Option<T> {
        let error = match outcome {
            Ok(value) => return Some(value),
            Err(error) => error.context(format!("the dump lacks {what}")),
        };
        warn(redact_urls(&error.to_string()));
        self.problems.push(error.to_string());
        None
    }

    fn add(&mut self, key: &str, outcome: Result<Value>) {
        let value = self.attempt(key, outcome);
        self.parts.extend(value.map(|value| (key.into(), value)));
    }

    async fn add_cloud(&mut self, cloud: &Cloud, cluster: &ClusterHandle<'_>) -> Vec<Instance> {
        let site = json!({
            "authUrl": cloud.auth_url(), "region": cloud.region(),
            "swiftRegion": cloud.region_of(Service::ObjectStore), "project": cloud.project_name(),
        });
        self.add("cloud", Ok(site));
        let observed = match self.attempt("plan", cluster.plan(&Intent::update()).await) {
            Some(update) => {
                let mut plan =
                    json!(PlanReport::new(cloud, &cluster.stored, &Filter::default(), &update));
                // The first is a part of its own; the second stands for secrets too.
                plan.as_object_mut().map(|plan| (plan.remove("resources"), plan.remove("digests")));
                // A dump goes to strangers, and hides more of the manifests than a plan does.
                plan.as_object_mut().map(|plan| plan.remove("settings"));
                self.add("plan", Ok(plan));
                Ok(update.observed)
            }
            None => async { cluster.whole_survey().await?.all(KINDS).await }.await,
        };
        let Some(observed) = self.attempt("resources", observed) else { return Vec::new() };
        let instances = Instance::all(&observed);
        self.add("resources", Ok(json!(Vec::from_iter(observed.iter().map(Resource::from)))));
        self.add("instances", Ok(instances.iter().map(instance).collect()));
        instances
    }

    /// Returns the names and contents of the files.
    async fn read_journals(
        &mut self,
        args: &Args,
        cluster @ (_, instances): (&[Group], &[Instance]),
    ) -> Vec<(String, String)> {
        let (login, mut chosen) = (&args.api.route().ssh, Vec::from_iter(instances));
        chosen.sort_by_key(|it| it.role != Role::ControlPlane);
        let read = stream::iter(chosen.into_iter().take(args.max_nodes))
            .map(async |it| (&it.name, login.journal(cluster, it, args.node_dump_timeout).await));
        let read: Vec<_> = read.buffered(PARALLEL_LOGINS).collect().await;
        let file = |(name, journal)| {
            let journal: String = self.attempt(&format!("the journal of {name}"), journal)?;
            Some((format!("{name}.journal"), redact_urls(&journal)))
        };
        read.into_iter().filter_map(file).collect()
    }
}

impl Args {
    /// kops reads them whenever it has a folder, and its users name the login for that.
    fn wants_journals(&self) -> bool {
        let ApiRoute { via_bastion, ssh, .. } = self.api.route();
        self.journals || !via_bastion && (ssh.user.is_some() || ssh.private_key.is_some())
    }
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let mut dump = Dump::default();
    let Stored { id, revision, author, time, manifests } = &cluster.stored;
    let about = json!({
        "name": cluster.name(), "id": id, "revision": revision, "author": author, "time": time,
    });
    dump.add("kopstackVersion", Ok(env!("CARGO_PKG_VERSION").into()));
    dump.add("time", Ok(json!(Timestamp::now())));
    dump.add("cluster", Ok(about));
    dump.add("manifests", Ok(manifests.documents().map(redact::document).collect()));
    dump.add("applied", last_applied(cluster).await);

    let mut instances = Vec::new();
    let mut logs = Vec::new();
    if args.cloud_resources
        && let Some(cloud) = dump.attempt("cloud", cluster.cloud().await)
    {
        instances = dump.add_cloud(cloud, cluster).await;
        let wanted = instances.iter().filter(|_| args.dir.is_some());
        let consoles = wanted.map(|it| nova::console_tail(cloud, &it.id, CONSOLE_LINES));
        for (Instance { name, .. }, log) in instances.iter().zip(join_all(consoles).await) {
            let log = dump.attempt(&format!("the console of {name}"), log.map_err(Error::from));
            logs.extend(log.map(|log| (format!("{name}.log"), redact_urls(&log))));
        }
    }
    if args.wants_journals() {
        if instances.is_empty() {
            instances = dump.attempt("the journals", cluster.instances().await).unwrap_or_default();
        }
        let groups = &manifests.view()?.groups;
        logs.extend(shielded(dump.read_journals(&args, (groups, &instances))).await?);
    }
    if args.k8s_resources {
        let ask = async {
            let client = args.api.route().connect(cluster, &instances).await?;
            let (nodes, pods) = tokio::try_join!(client.list(NODES), client.list(SYSTEM_PODS))?;
            Ok(json!({"nodes": statuses(nodes), "pods": statuses(pods)}))
        };
        dump.add("kubernetes", shielded(ask).await?);
    }

    let mut content = Value::Object(dump.parts);
    content["problems"] = json!(dump.problems);
    redact::urls_within(&mut content);
    let document = Versioned { kind: "Dump", format: 1, content };
    let format = if args.output == "json" { Format::Json } else { Format::Yaml };
    format.print(&document, String::new)?;
    let Some(folder) = &args.dir else { return Ok(()) };
    logs.push(("dump.yaml".into(), yaml::to_string(&document)?));
    write(folder, &logs).context(|| format!("could not write to {}", folder.display()))?;
    note("Logs hold whatever the servers printed. Read them before you pass them on.");
    Ok(())
}

/// Without the channel's long list of checksums. Null for a draft.
async fn last_applied(cluster: &ClusterHandle<'_>) -> Result<Value> {
    let mut applied =
        json!(Some(cluster.applied().await?).filter(|it| it.status != ApplyStatus::Draft));
    let parts = applied.as_object_mut().into_iter().flat_map(|applied| applied.values_mut());
    for part in parts.filter_map(|part| part.as_object_mut()) {
        part.remove("sha256");
    }
    Ok(applied)
}

fn instance(it: &Instance) -> Value {
    json!({
        "name": it.name, "id": it.id, "instanceGroup": it.group, "roles": [it.role.word()],
        "machineType": it.flavor, "state": it.state,
        "privateAddresses": Vec::from_iter(it.internal_ip),
        "publicAddresses": Vec::from_iter(it.external_ip),
    })
}

/// Not a pod's spec or anyone's annotations: they may hold secrets.
fn statuses(objects: Vec<Value>) -> Value {
    let status = |it: Value| {
        let (metadata, spec) = (&it["metadata"], &it["spec"]);
        json!({
            "name": metadata["name"], "labels": metadata["labels"], "status": it["status"],
            "nodeName": spec["nodeName"], "taints": spec["taints"],
        })
    };
    objects.into_iter().map(status).collect()
}

fn write(folder: &Path, files: &[(String, String)]) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Anyone in the project can rename a server.
    let plain = |name: &str| name.replace(|c: char| !c.is_alphanumeric() && !"-.".contains(c), "_");
    files.iter().try_for_each(|(name, text)| crate::file::replace(&folder.join(plain(name)), text))
}
