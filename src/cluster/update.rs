//! Planning an update, and applying that very plan.

use std::rc::Rc;

use futures::try_join;

use super::record::Record;
use super::{Scope, guards, offerings};
use crate::apply::{self, Context};
use crate::error::{Error, Result};
use crate::model::{Inputs, Model};
use crate::openstack::Cloud;
use crate::plan::{History, Plan};
use crate::resources::{Observed, Owner, Survey};
use crate::store::{ClusterStore, Lock, Stored};

pub struct Update {
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub observed: Vec<Observed>,
    /// The revision being applied.
    pub revision: u64,
    owner: Owner,
    model: Model,
    record: Record,
    whole: bool,
}

impl Update {
    /// Reads the cloud and the store, and writes to neither.
    pub async fn plan(
        cloud: &Cloud,
        store: &ClusterStore,
        stored: &Stored,
        scope: &Scope,
    ) -> Result<Self> {
        let spec = Rc::new(stored.manifests.resolve()?);
        scope.check(&stored.manifests)?;
        let owner = super::owner(stored);
        let survey = Survey::new(cloud, &owner, Some(store));
        let remembered = async {
            let record: Record = store.read().await?.unwrap_or_default();
            let earlier = async {
                match record.revision.filter(|applied| *applied != stored.revision) {
                    // It only sharpens the reasons, so a damaged one must not stop an update.
                    Some(applied) => Ok(store.load_revision(applied).await.ok().flatten()),
                    None => Ok(None),
                }
            };
            let offered = offerings::fetch(&survey.listings, &spec, &record.pins);
            let (earlier, offerings) = try_join!(earlier, offered)?;
            Ok::<_, Error>((record, earlier, offerings))
        };
        let (observed, (record, earlier, offerings)) = try_join!(survey.everything(), remembered)?;
        guards::check_identity(&survey, stored, &observed).await?;

        let (revision, pins) = (stored.revision, &record.pins);
        let inputs = Inputs { spec: &spec, revision, owner: &owner, offerings: &offerings, pins };
        let model = Model::build(&inputs)?;
        let earlier = earlier.and_then(|earlier| {
            Model::build(&Inputs { spec: &Rc::new(earlier.manifests.resolve().ok()?), ..inputs })
                .ok()
        });
        let history =
            match earlier.as_ref().or((record.revision == Some(revision)).then_some(&model)) {
                Some(applied) => History::Applied(&applied.blueprint),
                None => History::Unsettled,
            };
        let mut plan = Plan::update(&model.blueprint, &observed, history, scope.cloud_only)?;
        guards::check_etcd(&spec, pins, &plan)?;
        guards::check_api_address(pins, &plan)?;
        if !scope.is_whole() {
            plan.restrict(|key| scope.includes(&spec, key));
        }

        let warnings = [&spec.warnings[..], &model.warnings].concat();
        Ok(Self {
            plan,
            warnings,
            observed,
            revision,
            owner,
            model,
            record,
            whole: scope.is_whole(),
        })
    }

    /// The revision that the cloud was last brought in line with.
    pub fn applied_revision(&self) -> Option<u64> {
        self.record.revision
    }

    pub async fn apply(&self, cloud: &Cloud, store: &ClusterStore, lock: &Lock) -> Result<()> {
        let mut stored = self.record.clone();
        let mut remember = async |record: Record| {
            if record != stored {
                store.write(lock, &record).await?;
                stored = record;
            }
            Ok::<_, Error>(())
        };
        let mut pins = self.model.pins.clone();
        let context =
            Context::new(cloud, &self.owner, Some((store, lock)), self.plan.known.clone());
        if !self.plan.tasks.is_empty() {
            remember(Record { revision: None, pins: pins.clone() }).await?;
            apply::run(&self.plan.tasks, &context).await?;
        }
        if !self.whole {
            return Ok(());
        }
        for port in &self.model.stable_ports {
            pins.addresses.insert(port.name().into(), context.address(port)?);
        }
        pins.in_service = true;
        remember(Record { revision: Some(self.revision), pins }).await
    }
}
