//! Encrypting a cluster's state, and changing who can open it.

use crate::bootstrap::Secrets;
use crate::decide::{Journal, KeyringChange, KeyringStep};
use crate::error::Result;
use crate::model::AppliedState;
use crate::pki::Keys;
use crate::resources::{CredentialRecord, StoredSettings};
use crate::store::{ClusterStore, Home, Lock, Previews};

pub(super) async fn apply(store: &ClusterStore, change: &KeyringChange, lock: &Lock) -> Result<()> {
    let previews = Previews::new::<StoredSettings>().and::<AppliedState>().and::<Home>();
    let previews =
        &previews.and::<Journal>().and::<Keys>().and::<CredentialRecord>().and::<Secrets>();
    match &change.step {
        Some(KeyringStep::Share(recipients)) => {
            return store.set_recipients(lock, recipients).await;
        }
        Some(KeyringStep::Rekey(recipients)) => store.rekey(lock, recipients, previews).await?,
        Some(KeyringStep::Decrypt) => store.decrypt(lock, previews).await?,
        None => {}
    }
    if change.control_planes == 0 { store.reseal_settings(lock, previews).await } else { Ok(()) }
}
