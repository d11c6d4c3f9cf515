//! Checks of `containerd`: what would stop it is refused, and what it would ignore is a warning.

use std::collections::BTreeMap;

use nodeup_bundle::containerd::{self as file, CRI, DROP_INS, IMAGES, Key, RUNTIME, Release};
use serde_json::{Value, json};

use self::BadSetting::{Fatal, Ignored, Unknown};
use super::containerd_keys::{self as keys, FILE_VERSIONS, PLUGINS, TESTED, ValueType};
use super::host;
use crate::spec::findings::{Findings, printable};
use crate::spec::{Cluster, Containerd, GoDuration, Group, Role, names};

const SOCKET: &str = "/run/containerd/containerd.sock";
/// The first release with the version of CRI that the kubelet speaks.
const OLDEST: Release = Release(1, 6);

/// Each with its field below `containerd`.
#[derive(Default)]
struct Problems {
    errors: Vec<(String, String)>,
    warnings: Vec<(String, String)>,
}

/// One document's own fields. The channel's version is not known here.
pub fn check(given: &Containerd, cluster: &Cluster, found: &mut Findings) {
    let mut problems = Problems::default();
    let version = given.version.as_ref().or(cluster.containerd.version.as_ref());
    problems.check_settings(given, version.and_then(|it| Release::parse(it)));
    problems.check_fields(given);
    if found.is_sound("spec.kubernetesVersion") {
        problems.check_version(given, cluster.kubernetes_version.minor);
    }
    problems.report(found);
}

/// Checks what shows only after the group's fields are merged over the cluster's.
pub fn check_merged(group: &Group, cluster: &Cluster, found: &mut Findings) {
    if group.role == Role::Bastion {
        return;
    }
    let Ok(merged) = cluster.containerd.overlaid(&group.containerd) else { return };
    let mut paths = cluster.file_assets.iter().chain(&group.file_assets).flat_map(|it| &it.path);
    let has_drop_in = paths.any(|path| path.starts_with(DROP_INS));
    let mut problems = Problems::default();
    if merged.config_override.is_none() && merged.skip_install != Some(true) {
        problems.check_together(&merged, has_drop_in);
    }
    problems.check_overruled(&merged);
    problems.report(found);
}

/// The settings that containerd `version` refuses. The version may come from the channel.
pub fn refusals(given: &Containerd, version: &str) -> Vec<String> {
    let mut problems = Problems::default();
    problems.check_settings(given, Release::parse(version));
    let line = |(field, note)| printable(&format!("containerd.{field}")) + &format!(": {note}");
    problems.errors.into_iter().map(line).collect()
}

impl Problems {
    fn report(self, found: &mut Findings) {
        for (field, note) in self.errors {
            found.error(&format!("spec.containerd.{field}"), note);
        }
        for (field, note) in self.warnings {
            found.warn(format!("spec.containerd.{}: {note}", printable(&field)));
        }
    }

    fn error(&mut self, field: &str, note: impl Into<String>) {
        self.errors.push((field.into(), note.into()));
    }

    fn warn(&mut self, field: &str, note: impl Into<String>) {
        self.warnings.push((field.into(), note.into()));
    }

    fn check_version(&mut self, given: &Containerd, minor: u64) {
        let parse = |text: &str| semver::Version::parse(text.trim_start_matches('v')).ok();
        if given.runc.version.as_deref().and_then(parse).is_some_and(|runc| runc.major != 1) {
            self.error("runc.version", "runc has only versions that start with 1, such as 1.4.3");
        }
        let Some(version) = given.version.as_deref().and_then(parse) else { return };
        let Some((_, tested)) = TESTED.iter().rfind(|(from, _)| *from <= minor) else { return };
        let release = Release(version.major, version.minor);
        let tested = Vec::from_iter(tested.iter().copied().filter_map(parse));
        let is_met = |first: &semver::Version| {
            (first.major, first.minor) == (release.0, release.1) && *first <= version
        };
        let next =
            tested.iter().find(|first| **first > version).filter(|_| !tested.iter().any(is_met));
        let is_dropped = release < OLDEST || tested.iter().all(|first| first.major > release.0);
        match next {
            _ if release.0 > 2 || release.0 == 1 && release.1 > 7 => {
                self.error("version", format!("there is no containerd {release}; 2.0 follows 1.7"));
            }
            Some(next) if is_dropped => self.error(
                "version",
                format!("Kubernetes 1.{minor} does not support it; the nearest that it does is {next}"),
            ),
            Some(next) => self.warn(
                "version",
                format!("{version} is not tested with Kubernetes 1.{minor}; the nearest that is, is {next}"),
            ),
            None => {}
        }
    }

    fn check_fields(&mut self, given: &Containerd) {
        let is_image = |image: &String| {
            let name = image.split('@').next().unwrap_or_default().rsplit('/').next();
            let name = name.and_then(|name| name.split(':').next()).unwrap_or_default();
            host::made_of(image, "._-/:@")
                && !image.contains("://")
                && !name.is_empty()
                && !name.contains(char::is_uppercase)
        };
        if !given.sandbox_image.iter().all(is_image) {
            self.error("sandboxImage", "expected an image such as registry.k8s.io/pause:3.10");
        }
        for (registry, mirrors) in &given.registry_mirrors {
            for (index, mirror) in mirrors.iter().enumerate() {
                let field = format!("registryMirrors.{registry}[{index}]");
                if mirrors[..index].contains(mirror) {
                    self.error(&field, "it is listed twice");
                } else if mirror.contains(['?', '#']) {
                    self.error(&field, "expected a URL without a query or a fragment");
                }
            }
        }
    }

    fn check_settings(&mut self, given: &Containerd, release: Option<Release>) {
        if given.skip_install == Some(true) {
            return;
        }
        if let Some(text) = &given.config_override {
            return self.check_override(text, release);
        }
        for (name, value) in &given.config_additions {
            let (field, written) = (format!("configAdditions.{name}"), Key::parse(name));
            let (key, value) = file::newest(written.clone(), Containerd::value_of(value));
            let is_empty = |part: &String| part.is_empty() || part.contains(['"', '\'']);
            if written.0.iter().any(is_empty) || name.matches(['"', '\'']).count() % 2 == 1 {
                self.error(&field, "expected a dotted TOML key, with its quotes in pairs");
            } else if let Some(why) = keys::refusal(&key) {
                self.error(&field, why);
            } else if value.as_array().is_some_and(|items| !items.iter().all(is_scalar)) {
                self.error(&field, "a list can hold only text, numbers and booleans");
            } else {
                match check_setting(&key, &value, release) {
                    Ok(()) => {}
                    Err(Unknown(note)) => self.warn(&field, note),
                    Err(Fatal(note) | Ignored(note)) => self.error(&field, note),
                }
            }
        }
    }

    /// A whole file is often a dump of another release's, so what is only ignored may stay.
    fn check_override(&mut self, text: &str, release: Option<Release>) {
        const FIELD: &str = "configOverride";
        let document = match toml::from_str::<Value>(text) {
            Ok(document) => document,
            Err(error) => {
                let before =
                    error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
                let line = before.matches('\n').count() + 1;
                return self.error(FIELD, format!("not TOML in line {line}: {}", error.message()));
            }
        };
        let version = document["version"].as_i64().unwrap_or(1);
        let reads = FILE_VERSIONS.iter().find(|(from, _)| release.is_none_or(|it| it >= *from));
        if let Some((_, newest)) = reads.filter(|(_, newest)| version > *newest) {
            let note = format!("this containerd reads files up to version {newest}, not {version}");
            return self.error(FIELD, note);
        }
        // Its plugins have other names.
        if version < 2 {
            return self.warn(FIELD, "without `version = 2` or later it is not checked");
        }
        let mut written = BTreeMap::new();
        flatten(Vec::new(), document, &mut written);
        let mut settings = BTreeMap::new();
        for (name, value) in written {
            // A dump writes out every default, and the empty ones mean nothing.
            if value == ""
                || value == false
                    && keys::refusal(&file::newest(name.clone(), Value::Null).0).is_some()
            {
                continue;
            }
            let (key, value) = file::newest(name.clone(), value);
            if let Err(Fatal(note)) = check_setting(&key, &value, release) {
                self.error(FIELD, format!("{}: {note}", printable(&name.to_string())));
            }
            settings.insert(key, value);
        }
        let has = |name| settings.keys().any(|key| key.is_within(&Key::of(IMAGES, name)));
        if has("registry.mirrors") && has("registry.config_path") {
            let note = "`registry.mirrors` cannot go with `registry.config_path`; remove one";
            self.error(FIELD, note);
        }
        let systemd = Key::of(RUNTIME, "containerd.runtimes.*.options.SystemdCgroup");
        if !settings.iter().any(|(key, value)| key.is_within(&systemd) && *value == true) {
            self.warn(FIELD, "no runtime has `SystemdCgroup = true`, which the kubelet expects");
        }
    }

    fn check_together(&mut self, merged: &Containerd, has_drop_in: bool) {
        let mut settings: BTreeMap<Key, (String, Value)> = BTreeMap::new();
        for (name, value) in &merged.config_additions {
            let (key, value) = file::newest(Key::parse(name), Containerd::value_of(value));
            let field = format!("configAdditions.{name}");
            let clash = settings.iter().find(|(other, (_, earlier))| match **other == key {
                true => *earlier != value,
                false => key.0.starts_with(&other.0) || other.0.starts_with(&key.0),
            });
            if let Some((_, (other, _))) = clash {
                self.error(&field, format!("it contradicts {}; keep one", printable(other)));
            }
            settings.insert(key, (field, value));
        }
        let of = |runtime: &str, name: &str| {
            let mut key = Key::of(RUNTIME, "containerd.runtimes");
            key.0.extend([runtime, name].map(String::from));
            settings.get(&key).map(|(_, value)| value)
        };
        let exists = |runtime: &str| {
            runtime == "runc" || has_drop_in || of(runtime, "runtime_type").is_some()
        };
        for (key, (field, value)) in &settings {
            if *key == Key::of(RUNTIME, "containerd.default_runtime_name")
                && !value.as_str().is_none_or(exists)
            {
                let note = "no such runtime is set up; add its `runtime_type`, or say `runc`";
                self.error(field, note);
            }
            let all = "containerd.runtimes.*.privileged_without_host_devices_all_devices_allowed";
            if key.is_within(&Key::of(RUNTIME, all))
                && *value == true
                && of(&key.0[4], "privileged_without_host_devices") != Some(&json!(true))
            {
                self.error(field, "it needs `privileged_without_host_devices` too");
            }
        }
        let root = merged.root.as_deref().unwrap_or("/var/lib/containerd");
        let state = merged.state.as_deref().unwrap_or("/run/containerd");
        if root.trim_end_matches('/') == state.trim_end_matches('/') {
            self.error("state", "it must differ from `root`");
        }
    }

    fn check_overruled(&mut self, merged: &Containerd) {
        let (by, own) = match merged {
            Containerd { skip_install: Some(true), .. } => ("skipInstall", "installCriCtl"),
            Containerd { config_override: Some(_), .. } => (
                "configOverride",
                "installCriCtl skipInstall version packages runc registryMirrors",
            ),
            _ => return,
        };
        let unset = json!(Containerd::default());
        let all = json!(merged);
        let given = all.as_object().into_iter().flatten().filter(|(name, value)| {
            unset[name] != **value && *name != by && !own.split(' ').any(|own| own == *name)
        });
        let given = Vec::from_iter(given.map(|(name, _)| name.as_str()));
        if !given.is_empty() {
            self.warn(by, format!("it leaves {} without effect", given.join(", ")));
        }
    }
}

fn is_scalar(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_boolean()
}

fn flatten(path: Vec<String>, value: Value, into: &mut BTreeMap<Key, Value>) {
    match value {
        Value::Object(table) => {
            for (name, value) in table {
                flatten([&path[..], &[name]].concat(), value, into);
            }
        }
        value => drop(into.insert(Key(path), value)),
    }
}

enum BadSetting {
    Fatal(String),
    /// Surely not what was meant, though containerd would pass over it.
    Ignored(String),
    /// A later release may know it.
    Unknown(String),
}

fn check_setting(key: &Key, value: &Value, release: Option<Release>) -> Result<(), BadSetting> {
    let plugin = key.0.get(1).filter(|_| key.0[0] == "plugins");
    if plugin.is_some_and(|plugin| plugin.split('.').count() < 4) {
        let note =
            format!("expected a plugin's whole name in quotes, as in plugins.\"{CRI}\".NAME");
        return Err(Fatal(note));
    }
    if let Some(plugin) = plugin.filter(|plugin| !PLUGINS.contains(&plugin.as_str())) {
        let meant = PLUGINS.iter().find(|known| strsim::damerau_levenshtein(known, plugin) <= 2);
        return meant.map_or(Ok(()), |it| Err(Ignored(format!("did you mean the plugin `{it}`?"))));
    }
    let fits = |(known, kind, _): &(Key, ValueType, _)| {
        key.is_within(known) && (key.0.len() == known.0.len() || matches!(kind, ValueType::Free))
    };
    let Some((known, kind, (from, until))) = keys::known().find(fits) else {
        return Err(unknown(key));
    };
    if let Some(release) = release {
        if release < from {
            return Err(Ignored(format!("containerd {release} lacks it; it came in {from}")));
        } else if release >= until {
            return Err(Ignored(format!("containerd {until} dropped it; remove it")));
        } else if release < Release(2, 1)
            && *key == Key::of(RUNTIME, "cni.bin_dirs")
            && value.as_array().is_some_and(|folders| folders.len() != 1)
        {
            return Err(Ignored(format!("containerd {release} takes exactly one folder")));
        }
    }
    if matches!(kind, ValueType::Free) && key.0.len() == known.0.len() {
        return Err(Fatal("this is a table; name a setting in it".into()));
    }
    check_type(kind, value).and_then(|()| check_meaning(key, value)).map_err(Fatal)
}

fn unknown(key: &Key) -> BadSetting {
    let known = Vec::from_iter(keys::known().map(|(known, ..)| known));
    let shared = |known: &Key| {
        let pairs = key.0.iter().zip(&known.0);
        pairs.take_while(|(part, wanted)| part == wanted || *wanted == "*").count()
    };
    let depth = known.iter().map(shared).max().unwrap_or_default();
    let Some(part) = key.0.get(depth) else {
        return Fatal("this is a table; name a setting in it".into());
    };
    let beside = Vec::from_iter(known.iter().filter(|known| shared(known) == depth));
    if beside.iter().any(|known| known.0.len() == depth) {
        return Fatal(
            "what it lies in is a setting, not a table; put a name that has dots in quotes".into(),
        );
    }
    match names::nearest(part, beside.iter().map(|known| known.0[depth].as_str())) {
        Some(meant) => Ignored(format!("containerd has no such setting; did you mean `{meant}`?")),
        None => Unknown("containerd up to 2.3 has no such setting, and ignores it".into()),
    }
}

fn check_type(kind: ValueType, value: &Value) -> Result<(), String> {
    let is_texts = || value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
    let expected = match (kind, value.as_str()) {
        (ValueType::Duration, text) => {
            return text.unwrap_or_default().parse::<GoDuration>().map(drop);
        }
        (ValueType::Choice(choices), text) if !choices.contains(&text.unwrap_or_default()) => {
            return Err(names::choose(text.unwrap_or_default(), choices.iter().copied()));
        }
        (ValueType::Flag, _) if !value.is_boolean() => "`true` or `false`",
        (ValueType::Number, _) if !value.is_i64() => "a whole number, without quotes",
        (ValueType::Text, None) => "text; put it in quotes",
        (ValueType::List, _) if !is_texts() => "a list of texts, such as '[\"a\", \"b\"]'",
        _ => return Ok(()),
    };
    Err(format!("expected {expected}"))
}

fn check_meaning(key: &Key, value: &Value) -> Result<(), String> {
    let mut plugins = value.as_array().into_iter().flatten().filter_map(Value::as_str);
    match &*key.to_string() {
        "grpc.address" if value != SOCKET => Err(format!("the kubelet looks for it at {SOCKET}")),
        "disabled_plugins"
            if plugins.clone().any(|it| ["cri", CRI, RUNTIME, IMAGES].contains(&it)) =>
        {
            Err("the kubelet needs the CRI plugins; take them out of the list".into())
        }
        "disabled_plugins" | "required_plugins" if plugins.any(|it| !it.contains('.')) => {
            Err("expected whole names, such as io.containerd.snapshotter.v1.zfs".into())
        }
        _ => Ok(()),
    }
}
