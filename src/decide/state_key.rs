//! Who can open a cluster's state: encrypting it, changing its recipients or its key, and decrypting it.

use super::{Decision, Snapshot};
use crate::error::{Error, Result};
use crate::guards::servers::control_planes;
use crate::store::{Identities, Recipient, Sealing};

#[derive(Clone)]
pub enum StateKeyChange {
    Encrypt(Vec<Recipient>),
    Add(Vec<Recipient>),
    Remove(Vec<Recipient>),
    Rotate,
    Decrypt,
}

#[derive(Debug, PartialEq)]
pub enum KeyringStep {
    /// The same key, for these.
    Share(Vec<Recipient>),
    /// A new key, for these.
    Rekey(Vec<Recipient>),
    Decrypt,
}

pub struct KeyringChange {
    /// `None` if an earlier run has done it.
    pub step: Option<KeyringStep>,
    /// How many control planes run. The settings keep their key until those are replaced.
    pub control_planes: usize,
}

impl StateKeyChange {
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Encrypt(_) => "encrypt cluster",
            Self::Add(_) => "create recipient",
            Self::Remove(_) => "delete recipient",
            Self::Rotate => "rotate state-key",
            Self::Decrypt => "decrypt cluster",
        }
    }
}

pub fn change(snapshot: &Snapshot, change: &StateKeyChange) -> Result<Decision> {
    let Snapshot { owner, sealing, own_recipients: own, observed, .. } = snapshot;
    let (name, is_unfinished) = (&owner.cluster, !sealing.leaving.is_empty());
    let step = match (change, &sealing.key) {
        (StateKeyChange::Decrypt, None) if !is_unfinished => None,
        (StateKeyChange::Decrypt, _) => Some(KeyringStep::Decrypt),
        (StateKeyChange::Encrypt(wanted), key)
            if key.is_none() || sealing.leaving.contains(&None) =>
        {
            Some(KeyringStep::Rekey(with(&[], wanted)?))
        }
        (StateKeyChange::Encrypt(wanted), _) => {
            if let Some(new) = wanted.iter().find(|it| !sealing.recipients.contains(it)) {
                return Err(Error::new(format!("cluster {name} is encrypted already")).hint(
                    format!(
                        "to add a recipient:  kopstack create recipient {} --name {name}",
                        new.key
                    ),
                ));
            }
            None
        }
        (_, None) => return Err(not_encrypted(name)),
        (StateKeyChange::Add(more), _) => {
            let all = with(&sealing.recipients, more)?;
            (all != sealing.recipients).then_some(KeyringStep::Share(all))
        }
        (StateKeyChange::Remove(going), _) => {
            let rest = without(name, sealing, going)?;
            (rest != sealing.recipients || is_unfinished).then_some(KeyringStep::Rekey(rest))
        }
        (StateKeyChange::Rotate, _) => Some(KeyringStep::Rekey(sealing.recipients.clone())),
    };
    let mut warnings = Vec::new();
    if let Some(KeyringStep::Rekey(recipients)) = &step {
        require_own(recipients, own)?;
        warnings.extend(lone_recipient(name, recipients));
    }
    let keyring = Some(KeyringChange { step, control_planes: control_planes(observed).count() });
    Ok(Decision { keyring, warnings, ..Decision::default() })
}

pub fn not_encrypted(name: &str) -> Error {
    Error::new(format!("cluster {name} is not encrypted"))
        .hint(format!("to encrypt it:  kopstack encrypt cluster {name} --recipient AGE_KEY"))
}

/// The recipients with those that are not among them yet.
pub fn with(recipients: &[Recipient], more: &[Recipient]) -> Result<Vec<Recipient>> {
    let mut all = recipients.to_vec();
    for new in more {
        match all.iter_mut().find(|it| it.key == new.key) {
            Some(known) if new.preview_only && !known.preview_only => {
                return Err(Error::new(format!("{} has the whole key already", new.key))
                    .hint("delete that recipient first, so that the key changes"));
            }
            Some(known) => known.preview_only = new.preview_only,
            None => all.push(new.clone()),
        }
    }
    Ok(all)
}

fn without(name: &str, sealing: &Sealing, going: &[Recipient]) -> Result<Vec<Recipient>> {
    let Sealing { recipients, removed, .. } = sealing;
    let was_one =
        |key: &String| removed.contains(key) || recipients.iter().any(|it| it.key == *key);
    if let Some(stranger) = going.iter().find(|it| !was_one(&it.key)) {
        return Err(Error::new(format!("{} is not a recipient of cluster {name}", stranger.key))
            .hint(format!("to list them:  kopstack get recipients {name}")));
    }
    let stays = |it: &&Recipient| going.iter().all(|gone| gone.key != it.key);
    Ok(recipients.iter().filter(stays).cloned().collect())
}

/// Whoever seals must be able to open, or one typing error would lose the cluster.
pub fn require_own(recipients: &[Recipient], own: &[String]) -> Result<()> {
    if own.is_empty() {
        let error =
            Error::new("no state key was given").detail("whoever encrypts must be a recipient");
        return Err(Identities::ask_for_one(error));
    }
    if recipients.iter().any(|it| !it.preview_only && own.contains(&it.key)) {
        return Ok(());
    }
    Err(Error::new("your own state key would not open the cluster")
        .detail(format!("it is {}; nothing was changed", own.join(", ")))
        .hint("keep it among the recipients, or let one of the others run this"))
}

pub fn lone_recipient(name: &str, recipients: &[Recipient]) -> Option<String> {
    (recipients.iter().filter(|it| !it.preview_only).count() == 1).then(|| {
        format!(
            "if the only key of {name} is lost, so are its state and its backups; add one that is \
             kept elsewhere:  kopstack create recipient AGE_KEY --name {name}"
        )
    })
}
