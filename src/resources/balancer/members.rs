//! The part of the balancer that a roll changes: its own members. All else stays as it is found.

use serde_json::{Value, json};

use super::compare::{self, MEMBERS, STATUS};
use super::repair::Repairer;
use super::tree::Backend;
use super::{Balancer, Tree};
use crate::engine::{Context, Diff, Differences, Effect};
use crate::error::Result;
use crate::openstack::octavia::Member;

fn backends<'a>(wanted: &'a Balancer, found: &'a Tree) -> impl Iterator<Item = (u16, &'a Backend)> {
    wanted
        .ports
        .iter()
        .filter_map(|port| Some((*port, found.services.get(port)?.backend.as_ref()?)))
}

pub fn compare(wanted: &Balancer, found: &Tree, diff: &mut Diff<'_>) {
    let status = found.balancer.provisioning_status.as_str();
    // Such a balancer takes no changes, and only an update replaces it.
    if matches!(status, "ERROR" | "PENDING_DELETE") {
        return;
    }
    diff.value(Effect::Wait, STATUS, status, "ACTIVE");
    let own = Vec::from_iter(wanted.members.iter().filter_map(|it| diff.known.address(it)));
    for (port, backend) in backends(wanted, found) {
        let members = backend.members.iter().filter(|it| own.contains(&it.address));
        compare::members(wanted, port, members, diff);
    }
}

pub async fn update(
    wanted: &Balancer,
    found: &Tree,
    differs: &Differences,
    context: &Context<'_>,
) -> Result<()> {
    let repairer = Repairer::new(found.api, &found.balancer.id, context);
    if differs.at(STATUS) {
        repairer.settle().await?;
    }
    for (port, Backend { pool, members, .. }) in backends(wanted, found) {
        if differs.at(&compare::field(port, MEMBERS)) {
            let own = wanted.member_list(port, context)?;
            let is_other = |it: &&Member| own.iter().all(|own| own["address"] != json!(it.address));
            let others = Vec::from_iter(members.iter().filter(is_other).map(as_found));
            repairer.set_members(&pool.id, members, [own, others].concat()).await?;
        }
    }
    Ok(())
}

/// A member that the list lacks would be deleted.
fn as_found(member: &Member) -> Value {
    let mut fields = json!({
        "address": member.address,
        "protocol_port": member.protocol_port,
        "admin_state_up": member.admin_state_up,
        "weight": member.weight,
    });
    if let Some(subnet) = &member.subnet_id {
        fields["subnet_id"] = json!(subnet);
    }
    fields
}
