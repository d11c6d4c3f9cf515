//! One etcd member's volume. It belongs to the member, and outlives every server it is attached to.

use serde_json::json;

use super::{Demand, Found, Labels, Removal, Resource, Survey, labels, mark};
use crate::apply::{Context, Seen};
use crate::error::{Error, Result};
use crate::openstack::{Service, cinder};
use crate::plan::{Diff, Differences, Effect, Facts};

const GROUP_KEY: &str = "kopstack.group";
const FIXED: Effect =
    Effect::Refuse("the volume holds etcd's data, and replacing it would lose that");

pub struct Volume {
    pub name: String,
    pub label: String,
    /// The control-plane group whose server holds it.
    pub group: String,
    /// GiB.
    pub size: u32,
    pub volume_type: Option<String>,
    pub zone: Option<String>,
    pub labels: Labels,
    /// Whether etcd may have written to it.
    pub in_service: bool,
}

fn is_busy(status: &str) -> bool {
    matches!(status, "creating" | "detaching")
}

async fn settled(id: &str, context: &Context<'_>) -> Result<()> {
    let judge = |volume: Option<&cinder::Volume>| match volume.map(|it| it.status.as_str()) {
        Some("error") => Err(Error::new(format!("Cinder could not provide it (volume {id})"))
            .hint("check that its volumeType is offered in its zone: openstack volume message list")
            .broken(None)),
        Some(status) if !is_busy(status) => Ok(Seen::Done),
        status => Ok(Seen::still(status)),
    };
    context.wait(id, "available", judge).await
}

impl Resource for Volume {
    const KIND: &str = "volume";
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
            diff.value(Effect::Replace, "status", status, "available");
            return;
        }
        if is_busy(status) {
            diff.value(Effect::Wait, "status", status, "available");
        }
        diff.value(FIXED, "volumeSize", found.size, self.size);
        // Cinder reports a type by its name, even one that was chosen by id.
        let is_id = |text: &&String| text.len() == 36 && text.matches('-').count() == 4;
        if let Some(wanted) = self.volume_type.as_ref().filter(|text| !is_id(text)) {
            diff.value(FIXED, "volumeType", &found.volume_type, wanted);
        }
        if let Some(wanted) = &self.zone {
            diff.value(FIXED, "zone", &found.availability_zone, wanted);
        }
        if let Some(group) = found.metadata.get(GROUP_KEY) {
            diff.value(FIXED, "instanceGroup", group, &self.group);
        }
        diff.value(Effect::InPlace, "name", &found.name, &self.label);
        self.labels.compare(&found.metadata, diff);
    }

    fn demands(&self) -> Vec<Demand> {
        Demand::volume(&self.name, self.size, self.volume_type.as_deref())
    }

    async fn create(&self, context: &Context<'_>) -> Result<Facts> {
        let mut metadata = self.labels.metadata();
        metadata.insert(mark::METADATA_KEY.into(), context.owner.mark(&self.name));
        metadata.insert(GROUP_KEY.into(), self.group.clone());
        let fields = json!({
            "name": self.label,
            "size": self.size,
            "volume_type": self.volume_type,
            "availability_zone": self.zone,
            "metadata": metadata,
        });
        let volume = cinder::create_volume(context.cloud, fields).await?;
        settled(&volume.id, context).await?;
        Ok(Facts::id(volume.id))
    }

    async fn update(
        &self,
        found: &cinder::Volume,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        if differs.at("status") {
            settled(&found.id, context).await?;
        }
        if differs.at("name") {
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
            let idle = |volume: Option<&cinder::Volume>| match volume {
                Some(volume) if is_busy(&volume.status) => Ok(Seen::Still(volume.status.clone())),
                _ => Ok(Seen::Done),
            };
            context.wait(&found.id, "idle", idle).await?;
        }
        if let Err(error) = cinder::delete_volume(context.cloud, &found.id).await {
            // Cinder answers 400 while the volume is still detaching, or already being deleted.
            let Some(400) = error.status() else { return Err(error.into()) };
            match cinder::show_volume(context.cloud, &found.id).await? {
                Some(volume) if volume.status != "deleting" => {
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
