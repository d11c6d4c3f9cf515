//! One etcd member's volume. It belongs to the member, and outlives every server it is attached to.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::json;

use super::{Labels, labels, release};
use crate::engine::{
    Context, Demand, Diff, Differences, Effect, Found, Observed, Outputs, Owner, Readiness,
    Removal, Resource, Sharing, Survey, Within, mark,
};
use crate::error::{Error, Result};
use crate::openstack::{Cloud, Service, cinder};
use crate::spec::SlotId;

const STATUS: &str = "status";
const NAME: &str = "name";
const GROUP_KEY: &str = "kopstack.group";
/// The number of the slot. It is left out for a group's first.
const NUMBER_KEY: &str = "kopstack.slotNumber";
const FIXED: Effect =
    Effect::Refuse("the volume holds etcd's data, and replacing it would lose that");

const NO_SHRINKING: Effect = Effect::Refuse("a volume can grow, but not shrink");
const SIZE: &str = "volumeSize";

pub struct Volume {
    pub name: String,
    pub label: String,
    /// That of the control plane which holds it.
    pub slot: SlotId,
    /// GiB.
    pub size: u32,
    pub volume_type: Option<String>,
    pub zone: Option<String>,
    /// Whether Cinder may lack that zone. It then chooses one itself.
    pub is_zone_guessed: bool,
    pub edits: VolumeEdits,
    pub labels: Labels,
    /// Whether etcd may have written to it.
    pub in_service: bool,
}

/// What the spec has changed since it was last applied. Any other difference is the cloud's doing:
/// it may round a size up, fall back to another zone, or move a volume to another type.
pub struct VolumeEdits {
    pub is_smaller: bool,
    pub has_other_type: bool,
    pub has_other_zone: bool,
}

fn is_busy(status: &str) -> bool {
    matches!(status, "creating" | "detaching" | "extending")
}

async fn settled(id: &str, context: &Context<'_>) -> Result<()> {
    let judge = |volume: Option<&cinder::Volume>| match volume.map(|it| it.status.as_str()) {
        Some("error") => Err(Error::new(format!("Cinder could not provide it (volume {id})"))
            .hint("check that its volumeType is offered in its zone: openstack volume message list")
            .broken(None)),
        Some(status) if !is_busy(status) => Ok(Readiness::Done),
        status => Ok(Readiness::still(status)),
    };
    context.wait(id, "available", &judge).await.map(drop)
}

impl Volume {
    pub fn group_of(found: &cinder::Volume) -> Option<&str> {
        found.metadata.get(GROUP_KEY).map(String::as_str)
    }

    /// Those of these that exist. A listing could still show one that is gone.
    pub async fn by_id(
        cloud: &Cloud,
        owner: &Owner,
        ids: &BTreeSet<String>,
    ) -> Result<Vec<Observed>> {
        let shown = try_join_all(ids.iter().map(|id| cinder::show_volume(cloud, id))).await?;
        let ours = |it: &cinder::Volume| {
            let name = owner.name_in(it.metadata.get(mark::METADATA_KEY)?)?;
            Some(Observed::new::<Self>(Found::new(name, &it.id, it.clone())))
        };
        Ok(shown.iter().flatten().filter_map(ours).collect())
    }

    /// Reads the volume first, since a run that was killed may have sent the same request.
    async fn grow(&self, id: &str, context: &Context<'_>) -> Result<()> {
        let look = async || {
            let volume = cinder::show_volume(context.cloud, id).await?;
            volume.ok_or_else(|| Error::new(format!("volume {id} is gone")))
        };
        let is_on_its_way = |it: &cinder::Volume| it.size >= self.size || it.status == "extending";
        let before = look().await?;
        if !is_on_its_way(&before)
            && let Err(error) = cinder::extend_volume(context.cloud, &before, self.size).await
            && !is_on_its_way(&look().await?)
        {
            return Err(match error.status() {
                Some(400 | 403 | 406) => self.not_grown(&before, error.into()),
                _ => error.into(),
            });
        }
        let judge = |volume: Option<&cinder::Volume>| match volume {
            Some(volume) if volume.status == "extending" => Ok(Readiness::still(Some("extending"))),
            Some(_) => Ok(Readiness::Done),
            None => Ok(Readiness::still(None)),
        };
        loop {
            context.wait(id, "extended", &judge).await?;
            // The listing may lag.
            match look().await? {
                after if after.status == "extending" => {}
                after if after.size >= self.size => return Ok(()),
                after => {
                    let error =
                        Error::new(format!("Cinder left volume {id} at {} GiB", after.size));
                    return Err(self.not_grown(&after, error));
                }
            }
        }
    }

    fn not_grown(
        &self,
        cinder::Volume { id, size, status, .. }: &cinder::Volume,
        why: Error,
    ) -> Error {
        let cure = match status.as_str() {
            "in-use" => format!(
                "not every cloud extends an attached volume. In a quiet hour, delete the server \
                 in slot {} and update again: it is extended before the new one boots",
                self.slot
            ),
            "available" => "`openstack volume message list` may tell why".into(),
            _ => {
                format!("the cloud's operator may have to reset its status, {status} (volume {id})")
            }
        };
        why.hint(cure).hint(format!("or put its {SIZE} back to {size}"))
    }
}

impl Resource for Volume {
    const KIND: &str = "volume";
    const SHARING: Sharing = Sharing::Server;
    const REMOVAL: Removal = Removal::OnlyWithCluster("it may hold etcd's data");
    type Details = cinder::Volume;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<cinder::Volume>>> {
        survey
            .marked(|it: &cinder::Volume| Some((&it.id, it.metadata.get(mark::METADATA_KEY)?)))
            .await
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn summary(&self) -> String {
        let kind = self.volume_type.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
        let zone = self.zone.as_ref().map(|zone| format!(", zone {zone}")).unwrap_or_default();
        format!("{} GiB{kind}{zone}", self.size)
    }

    fn compare(&self, found: &cinder::Volume, diff: &mut Diff<'_>) {
        let status = found.status.as_str();
        if status == "deleting" || (status == "error" && !self.in_service) {
            diff.value(Effect::Replace, STATUS, status, "available");
            return;
        }
        if is_busy(status) {
            let goal = if status == "extending" { "extended" } else { "available" };
            diff.value(Effect::Wait, STATUS, status, goal);
        }
        let VolumeEdits { is_smaller, has_other_type, has_other_zone } = self.edits;
        if self.size > found.size {
            diff.value(Effect::InPlace, SIZE, found.size, self.size);
            diff.disrupts("etcd's members restart, one at a time, to raise their quota");
        } else if is_smaller {
            diff.value(NO_SHRINKING, SIZE, found.size, self.size);
        }
        // Cinder reports a type by its name, even one that was chosen by id.
        let is_id = |text: &String| text.len() == 36 && text.matches('-').count() == 4;
        if let Some(wanted) = self.volume_type.as_ref().filter(|it| has_other_type && !is_id(it)) {
            diff.value(FIXED, "volumeType", &found.volume_type, wanted);
        }
        if let Some(wanted) = self.zone.as_ref().filter(|_| has_other_zone) {
            diff.value(FIXED, "zone", &found.availability_zone, wanted);
        }
        if let Some(group) = Self::group_of(found) {
            diff.value(FIXED, "instanceGroup", group, &*self.slot.group);
        }
        let number = found.metadata.get(NUMBER_KEY).map_or("1", String::as_str);
        diff.value(FIXED, "place among its group's members", number, &self.slot.number.to_string());
        diff.value(Effect::InPlace, NAME, &found.name, &self.label);
        self.labels.compare(&found.metadata, diff);
    }

    fn demands(&self) -> Vec<Demand> {
        Demand::volume(&self.name, self.size, self.volume_type.as_deref())
    }

    fn further_demands(&self, found: &cinder::Volume) -> Vec<Demand> {
        // Cinder has reserved the quota for one that it is extending.
        if self.size <= found.size || found.status == "extending" {
            return Vec::new();
        }
        let quota = |name: &str, size: u32| Demand::quota(Service::BlockStorage, name, size.into());
        vec![
            quota("gigabytes", self.size - found.size),
            quota(&format!("gigabytes_{}", found.volume_type), self.size - found.size),
            quota("per_volume_gigabytes", self.size).within(Within::Each(self.name.clone())),
        ]
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let mut metadata = self.labels.metadata();
        metadata.insert(mark::METADATA_KEY.into(), context.owner.mark(&self.name));
        metadata.insert(GROUP_KEY.into(), self.slot.group.to_string());
        if self.slot.number > 1 {
            metadata.insert(NUMBER_KEY.into(), self.slot.number.to_string());
        }
        let create = |zone: Option<&String>| {
            let fields = json!({
                "name": self.label,
                "size": self.size,
                "volume_type": self.volume_type,
                "availability_zone": zone,
                "metadata": metadata,
            });
            cinder::create_volume(context.cloud, fields)
        };
        let volume = match create(self.zone.as_ref()).await {
            Err(error) if self.is_zone_guessed && error.status() == Some(400) => create(None).await,
            outcome => outcome,
        }?;
        context.note_accepted(self);
        settled(&volume.id, context).await?;
        Ok(Outputs::id(volume.id))
    }

    async fn update(
        &self,
        found: &cinder::Volume,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        if differs.at(STATUS) {
            settled(&found.id, context).await?;
        }
        if differs.at(SIZE) {
            self.grow(&found.id, context).await?;
        }
        if differs.at(NAME) {
            cinder::rename_volume(context.cloud, &found.id, &self.label).await?;
        }
        if differs.at(labels::FIELD) {
            let path = format!("/volumes/{}", found.id);
            self.labels.update(&found.metadata, Service::BlockStorage, &path, context).await?;
        }
        Ok(())
    }

    async fn delete(found: &cinder::Volume, context: &Context<'_>) -> Result<()> {
        if is_busy(&found.status) {
            let busy = |it: &cinder::Volume| is_busy(&it.status).then(|| it.status.clone());
            context.wait_until_idle(&found.id, busy).await?;
        }
        if let Err(error) = cinder::delete_volume(context.cloud, &found.id).await {
            // Cinder answers 400 while the volume is still detaching, or already being deleted.
            let Some(400) = error.status() else { return Err(error.into()) };
            match cinder::show_volume(context.cloud, &found.id).await? {
                Some(volume) if volume.status != "deleting" => {
                    release::wait_for_volume(&volume.id, context.cloud).await?;
                    return Err(Error::from(error).transient());
                }
                _ => {}
            }
        }
        let state = |volume: &cinder::Volume| match volume.status.as_str() {
            "error_deleting" => Err(Error::new(format!("Cinder failed to (volume {})", volume.id))
                .hint("the cloud's operator has to reset its state")),
            status => Ok(status.to_owned()),
        };
        context.wait_until_gone(&found.id, state).await
    }
}
