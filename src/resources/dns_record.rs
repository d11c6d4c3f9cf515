//! An A record set in Designate.

use serde_json::{Value, json};

use super::Address;
use crate::engine::{
    Context, Demand, Diff, Differences, Effect, Found, Key, Outputs, Readiness, Resource, Survey,
    Within,
};
use crate::error::{Error, Result};
use crate::openstack::Service;
use crate::openstack::designate::{self, AddressRecord};

const ADDRESSES: &str = "addresses";

pub struct DnsRecord {
    /// Without the final dot.
    pub name: String,
    pub zone: designate::Zone,
    pub addresses: Vec<Address>,
    /// Someone else's record has this name.
    pub taken: bool,
    /// What has to answer at the addresses first, since clients use the name already.
    pub after: Option<Key>,
}

impl DnsRecord {
    fn records(&self, context: &Context<'_>) -> Result<Value> {
        self.addresses.iter().map(|address| Ok(address.value(context)?.to_string())).collect()
    }
}

async fn published(id: &str, context: &Context<'_>) -> Result<()> {
    let judge = |record: Option<&AddressRecord>| match record.map(|it| it.status.as_str()) {
        Some("ACTIVE") => Ok(Readiness::Done),
        Some("ERROR") => Err(Error::new("Designate could not publish it on its name servers")),
        status => Ok(Readiness::still(status)),
    };
    context.wait(id, "published", &judge).await.map(drop)
}

impl Resource for DnsRecord {
    const KIND: &str = "dns-record";
    type Details = AddressRecord;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<AddressRecord>>> {
        let mut all = survey.marked(|it: &AddressRecord| Some((&it.id, &it.description))).await?;
        for found in &mut all {
            found.name = found.details.name.trim_end_matches('.').into();
            found.loss = Some(format!("the name {} no longer resolves", found.name));
        }
        Ok(all)
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn needs(&self) -> Vec<Key> {
        self.addresses.iter().filter_map(Address::key).chain(self.after.clone()).collect()
    }

    fn summary(&self) -> String {
        let targets = self.addresses.iter().filter_map(Address::key).map(|key| key.to_string());
        format!("in zone {}, for {}", self.zone.name, targets.collect::<Vec<_>>().join(", "))
    }

    fn objections(&self) -> Vec<Error> {
        let error = Error::new(format!(
            "the DNS record {} exists, and is not this cluster's",
            self.name
        ))
        .hint("delete it if it is stale, or give the cluster or its masterPublicName another name");
        self.taken.then_some(error).into_iter().collect()
    }

    fn compare(&self, found: &AddressRecord, diff: &mut Diff<'_>) {
        diff.value(Effect::Replace, "zone", &found.zone_id, &self.zone.id);
        let effect = match (found.action.as_str(), found.status.as_str()) {
            ("DELETE", _) => Effect::Replace,
            (_, "ERROR") => Effect::InPlace,
            _ => Effect::Wait,
        };
        diff.value(effect, "status", found.status.as_str(), "ACTIVE");
        let wanted: Vec<String> = self.addresses.iter().map(|it| it.shown(diff.known)).collect();
        diff.set(Effect::InPlace, ADDRESSES, &found.records, wanted);
    }

    fn demands(&self) -> Vec<Demand> {
        let zone = Within::DnsZone { id: self.zone.id.clone(), name: self.zone.name.clone() };
        vec![Demand::one(Service::Dns, "zone_recordsets").within(zone)]
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        // No TTL: the zone's own is sure to be above the operator's floor.
        let fields = json!({
            "name": format!("{}.", self.name),
            "type": "A",
            "records": self.records(context)?,
            // Designate keeps 160 characters, and the record has a name of its own.
            "description": context.owner.mark(""),
        });
        let record = designate::create(context.cloud, &self.zone.id, &fields).await?;
        context.note_accepted(self);
        published(&record.id, context).await?;
        Ok(Outputs::id(record.id))
    }

    async fn update(
        &self,
        found: &AddressRecord,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        if differs.at(ADDRESSES) || found.status == "ERROR" {
            found.update(context.cloud, &json!({ "records": self.records(context)? })).await?;
        }
        published(&found.id, context).await
    }

    async fn delete(found: &AddressRecord, context: &Context<'_>) -> Result<()> {
        if found.action != "DELETE" {
            found.delete(context.cloud).await?;
        }
        context.wait_until_gone(&found.id, |record: &AddressRecord| Ok(record.status.clone())).await
    }
}
