//! Edits every field of a live cluster, and holds the decision against the field's class.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use super::*;
use crate::spec::{Class, Document, Harm, Kind, Proof, Reach, Role, Shape, classes};

const GROUPS: [(&str, Role); 3] =
    [("plane", Role::ControlPlane), ("work", Role::Node), ("jump", Role::Bastion)];

fn fixture(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/edits");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap().replace("FOLDER", folder)
}

fn base() -> Manifests {
    let mut input = Input::default();
    input.read("cluster.yaml", fixture("cluster.yaml").as_bytes());
    input.apply(NAME, None, Mode::Create).unwrap().manifests
}

#[derive(serde::Deserialize)]
struct Samples {
    given: BTreeMap<String, Vec<String>>,
    values: BTreeMap<String, String>,
    guesses: Vec<String>,
}

/// The entries whose key has a word that is a part of the path.
fn matching<'a, T>(entries: &'a BTreeMap<String, T>, path: &str) -> Vec<&'a T> {
    let path = format!("{path}$");
    let fits = |key: &str| key.split_whitespace().any(|part| path.contains(part));
    entries.iter().filter(|(key, _)| fits(key)).map(|(_, value)| value).collect()
}

/// Each edit is a `--set`, or without `=` an `--unset`. It is for `work` if that is of this kind.
fn edited(manifests: &Manifests, kind: Kind, edits: &[String]) -> Result<Manifests> {
    let mut documents = Vec::from_iter(manifests.documents().cloned());
    for edit in edits {
        let kind = if edit.starts_with("cluster.") { Kind::Cluster } else { kind };
        let is_it = |it: &&mut Document| {
            it.kind() == kind && (kind != Kind::InstanceGroup || it.name() == "work")
        };
        let document = documents.iter_mut().find(is_it).unwrap();
        if edit.contains('=') { document.set(edit)? } else { document.unset(edit)? }
    }
    Ok(Input::from(documents).apply(NAME, None, Mode::Create)?.manifests)
}

fn is_of_table(line: &str) -> bool {
    static TEXTS: LazyLock<BTreeSet<&str>> =
        LazyLock::new(|| classes().map(|(.., class)| class.text).collect());
    TEXTS.contains(line)
}

/// A cluster whose servers and add-ons were made from revision 1.
struct Built {
    snapshot: Snapshot,
    manifests: Manifests,
    /// The snapshot lacks the network and the credentials, so this is not empty.
    before: Plan,
}

impl Built {
    fn new(manifests: Manifests) -> Self {
        let mut built = Self { snapshot: draft(&[]), manifests, before: Plan::default() };
        let secret = json!({"kind": "EncryptionConfiguration"});
        built.snapshot.secrets.given.insert(crate::bootstrap::SecretKind::EncryptionConfig, secret);
        let offerings = &mut built.snapshot.update.as_mut().unwrap().offerings;
        let flavor = |name| json!({"id": name, "name": name, "vcpus": 2, "ram": 4096, "disk": 40});
        offerings.flavors = parse(json!(["medium", "large"].map(flavor)));
        let network = |name| json!({"id": name, "name": name, "admin_state_up": true, "router:external": true, "subnets": ["s0"]});
        offerings.networks = parse(json!(["external", "other", "third"].map(network)));
        let subnet = |(id, network, cidr)| json!({"id": id, "name": id, "network_id": network, "cidr": cidr, "enable_dhcp": true});
        let subnets = [
            ("s1", "other", "10.91.0.0/24"),
            ("s2", "third", "10.92.0.0/24"),
            ("s3", "third", "10.93.0.0/24"),
        ];
        offerings.subnets = parse(json!(subnets.map(subnet)));

        let first = built.decide(1, built.manifests.clone());
        assert_eq!(Error::all(first.refusals).map_err(|it| it.to_string()), Ok(()));
        let target = first.target.unwrap();
        let mut observed = live(&[]).observed;
        observed.retain(|it| ![Server::KIND, Settings::KIND].contains(&it.key.kind));
        observed.push(published(&target));
        built.snapshot.applied = target.after.unwrap();
        built.snapshot.applied.pins.in_service = true;
        built.snapshot.applied.pins.etcd_members = live(&[]).applied.pins.etcd_members;
        // What a bare server is said to lack is what a real one has.
        let mut plan = Plan::default();
        for _ in 0..2 {
            let servers = GROUPS.map(|(group, role)| built_server(group, role, &plan));
            built.snapshot.observed = [&observed[..], &servers].concat();
            plan = built.decide(1, built.manifests.clone()).plan;
        }
        Self { before: plan, ..built }
    }

    fn decide(&mut self, revision: u64, manifests: Manifests) -> Decision {
        let read = self.snapshot.update.as_mut().unwrap();
        read.spec = Rc::new(manifests.resolve().unwrap());
        let pinned = Versions::pin(&read.spec.cluster, self.snapshot.applied.versions.clone());
        read.versions = pinned.now_or_never().unwrap().unwrap();
        read.revisions = BTreeMap::from_iter((revision > 1).then(|| (1, self.manifests.clone())));
        let stored = self.snapshot.stored.as_mut().unwrap();
        (stored.revision, stored.manifests) = (revision, manifests);
        decide(&self.snapshot, &Intent::update(), NOW).unwrap()
    }

    /// What is untrue of the class, if anything.
    fn check(
        &mut self,
        kind: Kind,
        path: &str,
        class: Class,
        manifests: Manifests,
    ) -> Option<String> {
        let Decision { plan, refusals, spec_changes, .. } = self.decide(2, manifests);
        let refusal = Error::all(refusals).err().map(|it| it.to_string());
        match (class.harm, refusal) {
            (Harm::Refused(_), Some(said)) if said.contains(class.text) => return None,
            (Harm::Refused(_), None) => return Some("it is not refused".into()),
            (_, Some(said)) => return Some(said),
            _ => {}
        }
        let earlier = |it: &crate::engine::Change| {
            self.before.changes.iter().find(|old| old.key == it.key && old.action == it.action)
        };
        let new =
            plan.changes.iter().filter(|it| earlier(it).is_none_or(|old| old.fields != it.fields));
        let new = Vec::from_iter(new);
        let outdated = new.iter().filter(|it| it.action == Action::Outdated);
        let outdated = BTreeSet::from_iter(outdated.map(|it| it.key.name.trim_end_matches("-1")));
        let reached = GROUPS.iter().filter(|(group, role)| {
            class.reach.includes(*role) && (kind != Kind::InstanceGroup || *group == "work")
        });
        let disruptions = Vec::from_iter(plan.changes.iter().flat_map(|it| &it.disruptions));
        let disruptions = BTreeSet::from_iter(disruptions.into_iter().filter(|it| is_of_table(it)));
        let shown = spec_changes.settings.iter().find(|it| it.edit.field == path);

        if outdated != reached.map(|(group, _)| *group).collect() {
            Some(format!("it outdates {outdated:?}"))
        } else if class.reach == Reach::Addons
            && !new.iter().any(|it| it.key.kind == Settings::KIND)
        {
            Some("no add-on changes".into())
        } else if class.reach == Reach::Nothing && !new.is_empty() {
            Some(format!("it changes {}", new[0].key))
        } else if shown.is_none_or(|it| it.note.is_some() != (class.reach == Reach::Nothing)) {
            Some(format!("the plan shows it with {:?}", shown.map(|it| it.note)))
        } else if matches!(class.harm, Harm::Disrupts(_))
            != disruptions.iter().any(|it| *it == class.text)
            || matches!(class.harm, Harm::None) && !disruptions.is_empty()
        {
            Some(format!("its disruptions are {disruptions:?}"))
        } else {
            None
        }
    }
}

fn built_server(group: &str, role: Role, plan: &Plan) -> Observed {
    let name = format!("{group}-1");
    let mut metadata =
        json!({"kopstack.group": group, "kopstack.role": role, "kopstack.revision": "1"});
    if role != Role::Bastion {
        metadata["kopstack.input.ntp.managed"] = json!("default");
    }
    if role == Role::ControlPlane {
        metadata["kopstack.managesWorkers"] = json!("true");
    }
    let lacks =
        plan.changes.iter().filter(|it| it.key.name == name && it.action == Action::Outdated);
    for field in lacks.flat_map(|it| &it.fields) {
        if !["machineType", "credentials"].contains(&&*field.field) {
            metadata[format!("kopstack.input.{}", field.field)] = json!(field.added.concat());
        }
    }
    let server = parse(json!({
        "id": name, "name": name, "status": "ACTIVE", "metadata": metadata,
        "flavor": {"original_name": "medium"},
    }));
    found::<Server>(&name, crate::guards::servers::ServerDetails { server, ports: Vec::new() })
}

/// The values to try, in order.
fn guesses(kind: Kind, path: &str, samples: &Samples) -> Vec<String> {
    let mut shape = path.split('.').fold(kind.shape(), |shape, step| {
        match shape.child(step.trim_end_matches("[]")).unwrap() {
            Shape::List(item) => item,
            shape => shape,
        }
    });
    let mut key = "";
    if let Shape::Map(values) = shape {
        (shape, key) = (values, "team=");
    }
    let own = match shape {
        Shape::Flag => vec!["true".into(), "false".into()],
        Shape::Integer { .. } => ["7", "70", "1", "2048", "90"].map(String::from).into(),
        Shape::Text(text) if !text.choices.is_empty() => {
            text.choices.iter().rev().cloned().collect()
        }
        Shape::Block(_) => vec!["{}".into()],
        _ => samples.guesses.clone(),
    };
    let given =
        Vec::from_iter(matching(&samples.values, &format!("{kind}.{path}")).into_iter().cloned());
    if given.is_empty() { own.iter().map(|value| format!("{key}{value}")).collect() } else { given }
}

fn is_judged_in_the_cloud(class: &Class) -> bool {
    class.reach == Reach::Cloud || matches!(class.harm, Harm::Disrupts(Proof::Observed))
}

fn check_fields(is_chosen: impl Fn(Kind, &str) -> bool) {
    let samples: Samples = crate::yaml::from_str(&fixture("samples.yaml")).unwrap();
    let base = base();
    let (mut clusters, mut untrue) = (HashMap::new(), Vec::new());
    let fields = classes().filter(|(kind, path, class)| {
        // Another name is another document, and the provider has one value and must be given.
        let can_be_edited = !["metadata.name", "spec.cloudProvider"].contains(&&**path);
        is_chosen(*kind, path) && !is_judged_in_the_cloud(class) && can_be_edited
    });
    for (kind, path, class) in fields {
        let title = format!("{kind}.{path}");
        let given = Vec::from_iter(matching(&samples.given, &title).into_iter().flatten().cloned());
        let start = match edited(&base, kind, &given) {
            Ok(start) => start,
            Err(error) => {
                untrue.push(format!("{title}: {error}"));
                continue;
            }
        };
        let built = clusters.entry(json!(start).to_string()).or_insert_with(|| Built::new(start));
        let mut problem = Some("it has no other value".into());
        for value in guesses(kind, &path, &samples) {
            let field = path.replace("[]", "[0]");
            let edits = if value.contains('@') {
                value.replace('@', &field)
            } else {
                format!("{field}={value}")
            };
            let edits = Vec::from_iter(edits.split("; ").map(String::from));
            problem = match edited(&built.manifests, kind, &edits) {
                Ok(manifests) if manifests == built.manifests => continue,
                Ok(manifests) => built.check(kind, &path, class, manifests),
                Err(error) => {
                    problem = Some(format!("give it a value in samples.yaml: {error}"));
                    continue;
                }
            };
            // A default that is written out is no edit, so another value gets its turn.
            if problem.is_none() {
                break;
            }
        }
        untrue.extend(problem.map(|it| format!("{title}: {}", crate::text::joined_lines(&it))));
    }
    assert!(untrue.is_empty(), "{}", untrue.join("\n"));
}

fn is_component(path: &str) -> bool {
    path.starts_with("spec.kube") || path.starts_with("spec.masterKubelet")
}

#[test]
fn the_classes_of_the_components_fields_are_true() {
    check_fields(|kind, path| kind == Kind::Cluster && is_component(path));
}

#[test]
fn the_classes_of_the_other_fields_are_true() {
    check_fields(|kind, path| kind != Kind::Cluster || !is_component(path));
}

/// The scenario `edits::classes` makes those edits, on a cloud.
#[test]
fn each_field_that_the_cloud_holds_has_an_edit_of_its_class() {
    let lines = fixture("in-cloud.txt");
    let lines = lines.lines().map(|line| Vec::from_iter(line.split_whitespace().take(3)).join(" "));
    let lines = BTreeSet::from_iter(lines.map(|line| line.replace("[0]", "[]").replace('?', "")));
    let fields = classes().filter(|(.., class)| is_judged_in_the_cloud(class));
    let lacking = fields.filter(|(kind, path, class)| {
        let documents: &[_] = if *kind == Kind::Cluster { &["cluster"] } else { &["work", "jump"] };
        !documents.iter().any(|it| lines.contains(&format!("{} {it} {path}", class.word())))
    });
    assert_eq!(Vec::from_iter(lacking.map(|(_, path, _)| path)), [""; 0]);
}

#[test]
fn a_value_counts_whichever_field_it_comes_from() {
    let mut built = Built::new(base());
    let issuer = format!("https://api.internal.{NAME}");
    let mut harm = |edits: &str| {
        let edits = Vec::from_iter(edits.split(' ').map(|it| format!("spec.{it}")));
        let decision = built.decide(2, edited(&built.manifests, Kind::Cluster, &edits).unwrap());
        let lines = decision.plan.changes.iter().flat_map(|it| it.disruptions.clone());
        let lines = lines.filter(|line| is_of_table(line));
        String::from_iter(decision.refusals.iter().map(ToString::to_string).chain(lines))
    };
    for harmless in [
        "serviceClusterIPRange=100.64.0.0/13".into(),
        "kubeAPIServer.serviceClusterIPRange=100.64.0.0/13".into(),
        "kubeControllerManager.clusterCIDR=100.96.0.0/11".into(),
        "nonMasqueradeCIDR=100.0.0.0/8 serviceClusterIPRange=100.64.0.0/13 podCIDR=100.96.0.0/11"
            .into(),
        "kubelet.clusterDomain=cluster.local".into(),
        "additionalSans=more.example.org".into(),
        "authorization authorization.alwaysAllow={}".into(),
        format!("kubeAPIServer.serviceAccountIssuer={issuer}"),
        format!(
            "kubeAPIServer.serviceAccountIssuer=https://new kubeAPIServer.additionalServiceAccountIssuers={issuer}"
        ),
    ] {
        assert_eq!(harm(&harmless), "", "{harmless}");
    }
    let said = harm("nonMasqueradeCIDR=172.16.0.0/12 podCIDR=100.96.0.0/11");
    assert!(said.contains("spec.serviceClusterIPRange, 100.64.0.0/13 -> 172.16.0.0/15"), "{said}");
}

#[test]
fn a_hibernating_cluster_keeps_its_service_range_and_shows_what_awaits_its_servers() {
    let mut built = Built::new(base());
    built.snapshot = super::hibernation::hibernated(built.snapshot);
    let mut decide = |edit: &str| {
        built.decide(2, edited(&built.manifests, Kind::Cluster, &[edit.into()]).unwrap())
    };
    let refusals = decide("spec.serviceClusterIPRange=100.72.0.0/13").refusals;
    assert!(refusals[0].to_string().contains("a live cluster cannot change"));
    let decision = decide("spec.kubelet.maxPods=70");
    assert!(decision.awaits_wake && decision.spec_changes.settings[0].note.is_none());
    assert!(decision.warnings.iter().all(|it| !it.contains("no effect")));
}

#[test]
fn a_restore_keeps_to_the_range_that_the_backups_services_have() {
    let mut built = Built::new(base());
    let restore = restore("1.35.1", "3.6.1");
    assert!(allowed(&built.snapshot, &restore).is_ok());
    let edit = ["spec.serviceClusterIPRange=100.72.0.0/13".into()];
    built.decide(2, edited(&built.manifests, Kind::Cluster, &edit).unwrap());
    assert_refused(&built.snapshot, &restore, "a live cluster cannot change");
    built.snapshot.observed.retain(|it| it.key.kind != Server::KIND);
    assert_refused(&built.snapshot, &restore, "a live cluster cannot change");
    built.snapshot.applied.pins.in_service = false;
    assert!(allowed(&built.snapshot, &restore).is_ok());
}
