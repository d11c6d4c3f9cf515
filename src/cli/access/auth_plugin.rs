//! `helpers kubectl-auth`: short-lived admin certificates through kubectl's exec protocol.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cli::common::{Session, flags, say, warn};
use crate::crypto::sha256;
use crate::error::{Context, Error, Result};
use crate::kubernetes::kubeconfig::EXEC_API_VERSION;
use crate::ops::kubeconfig::{admin_certificate, keys_of};

/// kubectl is told that a certificate ends this share of its life early, in case the API server's
/// clock is ahead.
const MARGIN: f64 = 0.1;

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster
    #[arg(long = "cluster", value_name = "NAME")]
    subject: String,
    /// How long a certificate lasts
    #[arg(long, default_value = "1h", value_parser = flags::duration, value_name = "DURATION")]
    lifetime: Duration,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    client_certificate_data: String,
    client_key_data: String,
    expiration_timestamp: Timestamp,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    if args.lifetime.is_zero() {
        return Err(Error::new("--lifetime must be longer than 0"));
    }
    let request = env::var("KUBERNETES_EXEC_INFO").unwrap_or_default();
    let request: Value = serde_json::from_str(&request).unwrap_or_default();
    // With the CA in it, neither a rotation nor a namesake on another cloud meets an old entry.
    let ca = &request["spec"]["cluster"]["certificate-authority-data"];
    let key = json!([session.store_flags()?, args.subject, args.lifetime, ca]).to_string();
    let file = format!(".kube/cache/kopstack/{}.json", sha256(key.as_bytes()));
    let cache = env::home_dir().map(|home| home.join(file));
    let status = match cache.as_deref().and_then(cached) {
        Some(status) => status,
        None => issue(session, &args, cache).await?,
    };
    let version = request["apiVersion"].as_str().unwrap_or(EXEC_API_VERSION);
    say(json!({"apiVersion": version, "kind": "ExecCredential", "status": status}));
    Ok(())
}

fn cached(path: &Path) -> Option<Status> {
    let status: Status = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (status.expiration_timestamp > Timestamp::now()).then_some(status)
}

async fn issue(session: &Session, args: &Args, cache: Option<PathBuf>) -> Result<Status> {
    let (store, listed) = session.find(&args.subject).await?;
    let keys = keys_of(&store, &listed).await?;
    let issued = admin_certificate(&keys, session.now(), args.lifetime)?;
    // The API server judges the certificate by its clock, and kubectl this time by ours.
    let end = Timestamp::now().checked_add(args.lifetime.mul_f64(1.0 - MARGIN))?;
    let status = Status {
        client_certificate_data: issued.cert_pem,
        client_key_data: issued.key_pem.expose_secret().into(),
        expiration_timestamp: Timestamp::from_second(end.as_second())?,
    };
    if let Some(path) = cache
        && let Err(error) =
            keep(&status, &path).context(|| format!("could not write {}", path.display()))
    {
        warn(error);
    }
    Ok(status)
}

fn keep(status: &Status, path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(crate::file::replace_private(path, serde_json::to_vec(status)?)?)
}
