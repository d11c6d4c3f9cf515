//! The global flags, turned into an operator and the name of the cluster that is meant.

use std::path::PathBuf;
use std::{env, fs};

use serde::Deserialize;

use super::events;
use super::output::{is_interactive, note};
use super::progress::TaskPrinter;
use crate::cli::Globals;
use crate::error::{Context, Error, Result};
use crate::kubernetes::kubeconfig::Kubeconfig;
use crate::openstack::{Ask, LazyCloud};
use crate::ops::{ClusterHandle, Operator};
use crate::store::Keychain;
use crate::yaml;

#[derive(derive_more::Deref)]
pub struct Session {
    globals: Globals,
    #[deref]
    operator: Operator,
}

impl Session {
    pub fn new(globals: Globals) -> Self {
        Self::with(globals, is_interactive().then_some(super::prompt::secret as Ask))
    }

    /// Asks for no password, even on a terminal.
    pub fn silent(globals: Globals) -> Self {
        Self::with(globals, None)
    }

    fn with(globals: Globals, ask: Option<Ask>) -> Self {
        let tasks = TaskPrinter::default();
        let operator = Operator {
            cloud: LazyCloud::new(globals.os_cloud.clone()).asking(ask),
            store_url: store_url(&globals),
            keychain: Keychain::from_environment().into(),
            lock_timeout: globals.lock_timeout,
            skips_preflight: globals.skip_preflight,
            report: Box::new(move |event| events::show(event, &tasks)),
        };
        Self { globals, operator }
    }

    /// The flags that lead a later run, from any folder, to this store.
    pub fn store_flags(&self) -> Result<Vec<String>> {
        let state = format!("--state={}", self.store()?.url());
        Ok([state].into_iter().chain(self.login_flag()).collect())
    }

    /// The flag that leads a later run to this entry of clouds.yaml.
    pub fn login_flag(&self) -> Option<String> {
        let cloud = self.globals.os_cloud.clone().or_else(|| env::var("OS_CLOUD").ok());
        given(&cloud).map(|name| format!("--os-cloud={name}"))
    }

    /// The cluster that the user named, if any: by argument, --name or KOPS_CLUSTER_NAME.
    pub fn named_cluster(&self, positional: Option<&str>) -> Result<Option<String>> {
        match (positional, given(&self.globals.name)) {
            (Some(argument), Some(flag)) if argument != flag => Err(Error::new(format!(
                "two clusters were named: {argument} as an argument, and {flag} by --name or KOPS_CLUSTER_NAME"
            ))
            .hint("drop one of them; --name overrides the variable")),
            (argument, flag) => Ok(argument.or(flag).map(String::from)),
        }
    }

    /// For verbs that must not guess, because they create or delete the cluster.
    pub fn explicit_cluster_name(&self, positional: Option<&str>) -> Result<String> {
        self.named_cluster(positional)?.ok_or_else(no_name)
    }

    /// The cluster that the user named, else that of kubectl's current context.
    pub fn cluster_name(&self, positional: Option<&str>) -> Result<String> {
        if let Some(name) = self.named_cluster(positional)? {
            return Ok(name);
        }
        let name = Kubeconfig::load(None)?.current_cluster().ok_or_else(no_name)?.to_owned();
        note(format_args!("Using cluster from kubectl context: {name}\n"));
        Ok(name)
    }

    pub async fn load(&self, positional: Option<&str>) -> Result<ClusterHandle<'_>> {
        self.open(&self.cluster_name(positional)?).await
    }
}

fn store_url(globals: &Globals) -> Result<String> {
    let url = match given(&globals.state) {
        Some(url) => Some(url.to_owned()),
        None => configured_store(globals)?,
    };
    let tidy = |url: String| match url.strip_suffix('/') {
        Some(shorter) if !shorter.ends_with('/') => shorter.to_owned(),
        _ => url,
    };
    url.map(tidy).ok_or_else(|| {
        Error::new("no state store was named")
            .hint("pass --state, or:  export KOPS_STATE_STORE=swift://kops-PROJECT_ID")
            .hint("the name should be unique: on some clouds all projects share container names")
    })
}

fn configured_store(globals: &Globals) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Config {
        #[serde(alias = "KOPS_STATE_STORE")]
        kops_state_store: Option<String>,
    }
    let in_home = |name| Some(env::home_dir()?.join(name)).filter(|path: &PathBuf| path.exists());
    let usual = || [".kops.yaml", ".kops/config"].into_iter().find_map(in_home);
    let Some(path) = globals.config.clone().or_else(usual) else { return Ok(None) };
    let read = || yaml::from_str::<Option<Config>>(&crate::text::decode(&fs::read(&path)?)?);
    let config = read().context(|| format!("could not read {}", path.display()))?;
    Ok(config.and_then(|config| config.kops_state_store))
}

/// A variable that is set but empty counts as unset.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

fn no_name() -> Error {
    Error::new("no cluster was named").hint("pass --name, or set KOPS_CLUSTER_NAME")
}
