//! Making a new balancer. Octavia takes all its parts in the same call.

use std::convert::identity;
use std::time::Duration;

use serde_json::{Value, json};

use super::repair::Repairer;
use super::{Balancer, Front, Tree, explained, merged};
use crate::engine::{Context, Observed};
use crate::error::{Error, Result};
use crate::openstack::octavia::{self, Api};
use crate::wait::Wait;

const FOR_PARTS: Wait = Wait {
    timeout: Duration::from_secs(120),
    pauses: (Duration::from_millis(500), Duration::from_secs(5)),
};

/// A listener with all that is behind it.
fn nested(wanted: &Balancer, port: u16, context: &Context<'_>) -> Result<Value> {
    let parts = json!({
        "protocol": "TCP",
        "members": wanted.member_list(port, context)?,
        "healthmonitor": merged(wanted.monitor(port), json!({ "type": "TCP" })),
    });
    let pool = json!({ "default_pool": merged(wanted.pool(port), parts) });
    Ok(merged(wanted.new_listener(port), pool))
}

fn fields(wanted: &Balancer, context: &Context<'_>) -> Result<Value> {
    let (mut fields, address) = match &wanted.front {
        // On a subnet with SLAAC the port has two addresses, and Octavia must be told which.
        Front::Port(port) => {
            (json!({ "vip_port_id": context.id(port)? }), Some(context.address(port)?))
        }
        Front::Subnet(subnet, address) => {
            (json!({ "vip_subnet_id": context.id(subnet)? }), *address)
        }
    };
    let mark = context.owner.mark(Balancer::NAME);
    match wanted.api {
        Api::Octavia => {
            let listeners = wanted.ports.iter().map(|&port| nested(wanted, port, context));
            fields["listeners"] = listeners.collect::<Result<_>>()?;
            fields["description"] = json!(mark);
        }
        Api::Neutron => fields["description"] = json!(mark + octavia::MADE_IN_NEUTRON),
    }
    for (key, value) in [
        ("name", json!(wanted.label)),
        ("vip_address", json!(address)),
        ("provider", json!(wanted.provider)),
        ("flavor_id", json!(wanted.flavor_id)),
        ("availability_zone", json!(wanted.zone)),
    ] {
        if !value.is_null() {
            fields[key] = value;
        }
    }
    Ok(fields)
}

/// Returns its id once it serves.
pub async fn create(wanted: &Balancer, context: &Context<'_>) -> Result<String> {
    let (api, fields) = (wanted.api, fields(wanted, context)?);
    let id = api.create(context.cloud, octavia::BALANCER, &fields).await.map_err(explained)?;
    context.note_accepted(wanted);
    let repairer = Repairer::new(api, &id, context);
    repairer.settle().await?;
    if api == Api::Neutron {
        for &port in &wanted.ports {
            repairer.add_service(wanted, port).await?;
        }
        return Ok(id);
    }
    let listed = with_parts(wanted, &id, context).await?;
    // An earlier request took effect late. The two may share our port, and deleting either one
    // would strip it of its security group, so both go.
    if listed.iter().filter(|found| found.key.name == Balancer::NAME).count() > 1 {
        for found in &listed {
            (found.delete)(found, context).await?;
        }
        return Err(Error::new("Octavia made it twice").transient());
    }
    // Zed's amphora driver leaves the parts that came in the same call pending for good, and the
    // API unserved. An update of each sets it up.
    for found in listed.iter().filter(|found| found.id == id) {
        repairer.repair(wanted, found.require()?, &context.differences(wanted, found)).await?;
    }
    Ok(id)
}

/// The cluster's balancers. The OVN provider calls one active while it still builds the parts.
async fn with_parts(wanted: &Balancer, id: &str, context: &Context<'_>) -> Result<Vec<Observed>> {
    let look = async || {
        let survey = context.survey();
        survey.listings.including::<octavia::Balancer>([id].into()).await?;
        let listed = survey.kind::<Balancer>().await?;
        let is_early = matches!(wanted.front, Front::Subnet(..))
            && listed.iter().filter_map(Observed::details::<Balancer>).any(Tree::is_pending);
        Ok(if is_early { Err(listed) } else { Ok(listed) })
    };
    Ok(FOR_PARTS.until(look, |_, _| {}).await?.unwrap_or_else(identity))
}
