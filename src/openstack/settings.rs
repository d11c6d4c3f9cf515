//! Finds one cloud's settings where the standard client looks: clouds.yaml or `OS_*` variables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::source::{Elsewhere, Source};
use crate::error::{Context, Error, Result};
use crate::file::expand_home;
use crate::yaml;

/// Older names and kops's names of settings, each with the current name, which wins over it.
const OLD_SPELLINGS: [(&str, &str); 8] = [
    ("tenant_id", "project_id"),
    ("tenant_name", "project_name"),
    ("userid", "user_id"),
    ("user_name", "username"),
    ("endpoint_type", "interface"),
    ("auth_plugin", "auth_type"),
    ("auth_token", "token"),
    ("cloud", "profile"),
];

/// Any of these among the variables shows that they are meant to describe a cloud.
const SIGNS_OF_A_CLOUD: [&str; 6] =
    ["auth_url", "username", "user_id", "project_id", "project_name", "application_credential_id"];

type Values = BTreeMap<String, String>;

/// What the search depends on, apart from the files themselves.
pub struct Environment {
    variables: Values,
    directories: Vec<PathBuf>,
}

impl Environment {
    pub fn current() -> Self {
        let variables: Values = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let site = variables.get("XDG_CONFIG_DIRS").and_then(|list| list.split(':').next());
        let configuration = [
            variables.get("XDG_CONFIG_HOME").map(PathBuf::from),
            std::env::home_dir().map(|home| home.join(".config")),
            Some(site.unwrap_or("/etc/xdg").into()),
            Some("/etc".into()),
        ];
        let mut directories = vec![PathBuf::from(".")];
        directories.extend(configuration.into_iter().flatten().map(|path| path.join("openstack")));
        Self { variables, directories }
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned()
    }

    fn os_variables(&self) -> Values {
        let named = self.variables.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix("OS_")?.to_lowercase(), value.clone()))
        });
        respell(named.collect())
    }

    /// The first readable `<stem>.{yaml,yml,json}`; files of one kind are never merged.
    fn file(&self, stem: &str, variable: &str) -> Result<Option<(PathBuf, Value)>> {
        let usual = self.directories.iter().flat_map(|directory| {
            ["yaml", "yml", "json"].map(|extension| directory.join(format!("{stem}.{extension}")))
        });
        let chosen = self.variables.get(variable).map(|path| expand_home(path.as_ref()));
        let mut candidates = chosen.into_iter().chain(usual);
        candidates
            .find_map(|path| Some((std::fs::read(&path).ok()?, path)))
            .map(|(bytes, path)| {
                let unreadable = || format!("cannot read {}", path.display());
                let text = crate::text::decode(&bytes).context(unreadable)?;
                let tree = yaml::text_tree(&text).context(unreadable)?;
                Ok((path, tree))
            })
            .transpose()
    }
}

/// One cloud's settings under their current names. Not `Debug`: the password is among them.
pub struct Settings {
    pub source: Arc<Source>,
    values: Values,
}

impl Settings {
    pub fn find(os_cloud: Option<&str>, environment: &Environment) -> Result<Self> {
        let variables = environment.os_variables();
        let name = os_cloud.filter(|name| !name.is_empty());
        let name = name.or(environment.variables.get("OS_CLOUD").map(String::as_str));
        let described = SIGNS_OF_A_CLOUD.iter().any(|key| variables.contains_key(*key));
        if described && matches!(name, None | Some("envvars")) {
            return Ok(Self::from_variables(environment));
        }
        Self::from_files(name, &variables, environment)
    }

    pub fn from_variables(environment: &Environment) -> Self {
        Self { source: Arc::default(), values: environment.os_variables() }
    }

    fn from_files(name: Option<&str>, variables: &Values, files: &Environment) -> Result<Self> {
        let public = files.file("clouds", "OS_CLIENT_CONFIG_FILE")?;
        let secure = files.file("secure", "OS_CLIENT_SECURE_FILE")?;
        let (mut clouds, mut paths) = (Value::Null, Vec::new());
        for (path, tree) in public.iter().chain(&secure) {
            merge(&mut clouds, &tree["clouds"]);
            paths.push(path.display().to_string());
        }
        if paths.is_empty() {
            return Err(no_credentials(name, files));
        }
        let (name, cloud) = choose(&clouds, name, &paths.join(" and "))?;
        let secured = secure.iter().flat_map(|(_, tree)| flatten(&tree["clouds"][name]));
        let mut elsewhere = BTreeMap::from_iter(secured.map(|(key, _)| (key, Elsewhere::LastFile)));

        let mut values = flatten(cloud);
        let mut regions = &cloud["regions"];
        let profiles;
        if let Some(profile) = values.get("profile") {
            profiles = files.file("clouds-public", "OS_CLIENT_VENDOR_FILE")?.unwrap_or_default().1;
            let defaults = &profiles["public-clouds"][profile];
            values = flatten(defaults).into_iter().chain(values).collect();
            if regions.is_null() {
                regions = &defaults["regions"];
            }
        }

        // Variables never override a named cloud, but they may supply what files commonly leave
        // open: a dashboard's file has no secret, a provider's has many regions.
        let has_secret = ["application_credential_secret", "token"].map(|k| values.contains_key(k));
        let auth_type = values.get("auth_type").map(|it| it.to_lowercase()).unwrap_or_default();
        let has_passcode = ["v3totp", "v3multifactor"].contains(&&*auth_type);
        let gaps = [
            ("region_name", true),
            ("password", !has_secret.contains(&true)),
            ("passcode", has_passcode || values.contains_key("idp_otp_key")),
            ("client_secret", auth_type.starts_with("v3oidc")),
            ("access_token", auth_type == "v3oidcaccesstoken"),
        ];
        for (key, wanted) in gaps {
            if let (true, None, Some(value)) = (wanted, values.get(key), variables.get(key)) {
                values.insert(key.into(), value.clone());
                elsewhere.insert(key.into(), Elsewhere::Variable);
            }
        }
        apply_region(&mut values, regions);
        let source = Source::Files { cloud: name.into(), paths, elsewhere };
        Ok(Self { source: source.into(), values })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub fn require(&self, key: &str) -> Result<&str> {
        self.get(key).ok_or_else(|| self.missing(key))
    }

    pub fn missing(&self, key: &str) -> Error {
        Error::new(format!("`{key}` is not set")).hint(format!("set {}", self.source.place(key)))
    }

    /// Adds to an error about a setting's value where that value is.
    pub fn blame(&self, key: &str) -> impl Fn(Error) -> Error + use<> {
        let place = self.source.place(key);
        move |error| error.hint(format!("correct {place}"))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        match self.get(key).map(str::to_lowercase).as_deref() {
            None => Ok(None),
            Some("true" | "yes" | "on" | "1") => Ok(Some(true)),
            Some("false" | "no" | "off" | "0") => Ok(Some(false)),
            Some(other) => Err(Error::new(format!("`{key}` must be true or false, not `{other}`"))),
        }
        .map_err(self.blame(key))
    }

    /// The text of the file that `key` names.
    pub fn file(&self, key: &str) -> Result<Option<String>> {
        let read = |path: &str| {
            let bytes = std::fs::read(expand_home(path.as_ref()))
                .context(|| format!("cannot read `{key}` file {path}"))?;
            Ok(crate::text::decode_pem(&bytes))
        };
        self.get(key).map(read).transpose().map_err(self.blame(key))
    }

    #[cfg(test)]
    pub fn of(pairs: &[(&str, &str)]) -> Self {
        let values = pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Self { source: Arc::default(), values }
    }
}

fn no_credentials(name: Option<&str>, environment: &Environment) -> Error {
    let places: Vec<_> = environment.directories.iter().map(|d| d.to_string_lossy()).collect();
    let error = match name {
        Some(name) => Error::new(format!("cloud `{name}` is unknown: there is no clouds.yaml")),
        None => Error::new("no OpenStack credentials: neither OS_AUTH_URL nor a clouds.yaml"),
    };
    let chosen = environment.variables.get("OS_CLIENT_CONFIG_FILE");
    let chosen = chosen.map(|path| format!("{path} (OS_CLIENT_CONFIG_FILE), ")).unwrap_or_default();
    error
        .detail(format!("looked in {chosen}{}", places.join(", ")))
        .hint("source your project's openrc file, or put its clouds.yaml in ~/.config/openstack")
        .hint("to try kopstack without a cloud:  kopstack sandbox")
}

fn choose<'a>(clouds: &'a Value, name: Option<&str>, paths: &str) -> Result<(&'a str, &'a Value)> {
    let entries: Vec<(&str, &Value)> =
        clouds.as_object().into_iter().flatten().map(|(name, cloud)| (&**name, cloud)).collect();
    let problem = match (name, entries.as_slice()) {
        (_, []) => return Err(Error::new(format!("there is nothing under `clouds:` in {paths}"))),
        (None, [only]) => return Ok(*only),
        (None, _) => format!("there are several clouds in {paths}, and none is chosen"),
        (Some(name), _) => match entries.iter().find(|entry| entry.0 == name) {
            Some(entry) => return Ok(*entry),
            None => format!("there is no cloud `{name}` in {paths}"),
        },
    };
    let names: Vec<&str> = entries.iter().map(|entry| entry.0).collect();
    Err(Error::new(problem)
        .hint(format!("set --os-cloud or OS_CLOUD to one of: {}", names.join(", "))))
}

/// Takes the first of `regions` when none is named, and lays that region's own values on top.
fn apply_region(values: &mut Values, regions: &Value) {
    let regions = regions.as_array().into_iter().flatten();
    let mut named = regions.filter_map(|region| {
        Some((region.as_str().or(region["name"].as_str())?, &region["values"]))
    });
    let wanted = values.get("region_name");
    if let Some((name, own)) = named.find(|(name, _)| wanted.is_none_or(|wanted| wanted == name)) {
        values.extend(flatten(own));
        values.insert("region_name".into(), name.into());
    }
    let region = values.get("region_name").cloned();
    if let (Some(url), Some(region)) = (values.get_mut("auth_url"), region) {
        *url = url.replace("{region_name}", &region);
    }
}

fn merge(base: &mut Value, top: &Value) {
    match (base, top) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top.clone(),
    }
}

/// A cloud's scalars and those of its `auth` section, as one map.
fn flatten(cloud: &Value) -> Values {
    let sections = [cloud, &cloud["auth"]].into_iter().filter_map(Value::as_object);
    let scalars = sections.flat_map(Map::iter).filter_map(|(key, value)| {
        let key = key.replace('-', "_");
        let value = match value.as_array() {
            // As in its variable.
            Some(list) if key == "auth_methods" => {
                Vec::from_iter(list.iter().filter_map(Value::as_str)).join(",")
            }
            _ => value.as_str()?.to_owned(),
        };
        (!value.is_empty()).then_some((key, value))
    });
    respell(scalars.collect())
}

fn respell(mut values: Values) -> Values {
    for (old, new) in OLD_SPELLINGS {
        if let Some(value) = values.remove(old) {
            values.entry(new.into()).or_insert(value);
        }
    }
    values
}

#[cfg(test)]
mod tests;
