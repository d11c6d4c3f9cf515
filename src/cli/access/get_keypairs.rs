//! `get keypairs`

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::common::{Format, Session, Table};
use crate::error::{Error, Result};
use crate::pki::{CertificateInfo, ETCD_SECRETS, Keys};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "KEYSET")]
    keysets: Vec<String>,
    /// Include the distrusted ones
    #[arg(long)]
    distrusted: bool,
}

/// Has the keys of `kops get keypairs -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    name: &'a str,
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    distrust_timestamp: Option<Timestamp>,
    is_primary: bool,
    has_private_key: bool,
    #[serde(flatten)]
    certificate: Option<CertificateInfo>,
}

pub async fn run(session: &Session, args: Args, format: Format) -> Result<()> {
    let store = session.load(None).await?.store;
    let mut keys: Option<Keys> = store.read().await?;
    // It has no certificates, so it stays out of the list that scripts read until it is rotated.
    if args.keysets.iter().any(|name| name == ETCD_SECRETS) {
        keys = keys.map(Keys::with_encryption_keyset).transpose()?;
    }
    let mut items = Vec::new();
    let is_wanted = |name| args.keysets.is_empty() || args.keysets.contains(name);
    for (name, keyset) in keys.iter().flat_map(Keys::keysets).filter(|(name, _)| is_wanted(name)) {
        let primary = keyset.primary()?.id;
        for key in keyset.all().iter().filter(|key| args.distrusted || key.distrusted_at.is_none())
        {
            items.push(Item {
                name,
                id: key.id.to_string(),
                distrust_timestamp: key.distrusted_at,
                is_primary: key.id == primary,
                has_private_key: key.private_key().is_ok(),
                certificate: (name != ETCD_SECRETS)
                    .then(|| CertificateInfo::of(&key.cert_pem))
                    .transpose()?,
            });
        }
    }
    if items.is_empty() {
        return Err(Error::new("no keypairs found").hint(match keys {
            Some(_) => "`kopstack get keypairs` lists all keysets",
            None => "`kopstack update cluster --yes` creates them",
        }));
    }
    format.print(&items, || table(&items, args.distrusted))
}

fn table(items: &[Item<'_>], with_distrusted: bool) -> Table {
    let day = |time: Timestamp| time.strftime("%F").to_string();
    let star = |is: bool| if is { "*" } else { "" }.to_owned();
    let rows = items.iter().map(|item| {
        [
            item.name.into(),
            item.id.clone(),
            item.certificate.as_ref().map_or("-".into(), |it| day(it.not_before)),
            item.certificate.as_ref().map_or("-".into(), |it| day(it.not_after)),
            item.distrust_timestamp.map(day).unwrap_or_default(),
            star(item.is_primary),
            star(item.has_private_key),
        ]
    });
    let header = ["NAME", "ID", "ISSUED", "EXPIRES", "DISTRUSTED", "PRIMARY", "HASPRIVATE"];
    Table::new(header, rows).optional("DISTRUSTED", with_distrusted)
}
