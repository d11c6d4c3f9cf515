//! The autoscaler's calls, in the leader's terms.

use nodeup_bundle::SlotState;
use prost::Message;
use tonic::Status;

use super::messages::{
    self, Deletion, Group, GroupOfNode, GroupQuery, Groups, Instance, InstanceError,
    InstanceStatus, Instances, NodeName, NodeQuery, Resize, TargetSize, TemplateNode,
};
use super::node;
use crate::workers::scaling::{self, NodeGroup};
use crate::workers::{Leader, Refusal, Slot};

type Answer<T> = Result<T, Status>;

pub fn node_groups(leader: &Leader, (): ()) -> Answer<Groups> {
    Ok(Groups { groups: scaling::node_groups(&leader.view()).into_iter().map(group).collect() })
}

pub fn group_for_node(leader: &Leader, query: NodeQuery) -> Answer<GroupOfNode> {
    Ok(GroupOfNode { group: query.node.and_then(|node| leader.group_of(&name(node))).map(group) })
}

pub fn target_size(leader: &Leader, query: GroupQuery) -> Answer<TargetSize> {
    Ok(TargetSize { size: signed(find(leader, &query.id)?.target) })
}

pub fn instances(leader: &Leader, query: GroupQuery) -> Answer<Instances> {
    let view = leader.view();
    let group = scaling::node_group(&view, &query.id).map_err(status)?;
    Ok(Instances { instances: group.slots(&view).map(instance).collect() })
}

pub fn template(leader: &Leader, query: GroupQuery) -> Answer<TemplateNode> {
    let (NodeGroup { group, zone, .. }, workers) = (find(leader, &query.id)?, leader.workers());
    let published = workers.groups.get(&group);
    // On any other error an older autoscaler gives up its whole round, for every group.
    let (labels, template) = published
        .and_then(|it| Some((&it.labels, it.template.as_ref()?)))
        .ok_or_else(|| Status::unimplemented(format!("{group} has no flavor or image to use")))?;
    let kubelet = &template.bundle["kubelet"]["config"];
    let encoded = node::template(&group, &zone, labels, &template.node, kubelet).encode_to_vec();
    Ok(TemplateNode { node_info: encoded.clone(), node_bytes: encoded })
}

pub fn increase(leader: &Leader, Resize { delta, id }: Resize) -> Answer<()> {
    if delta <= 0 {
        return Err(Status::invalid_argument(format!("{id} cannot grow by {delta}")));
    }
    leader.increase(&id, delta.unsigned_abs()).map_err(status)
}

/// The autoscaler gives a decrease as a negative number.
pub fn decrease_target(leader: &Leader, Resize { delta, id }: Resize) -> Answer<()> {
    if delta >= 0 {
        return Err(Status::invalid_argument(format!("{delta} is no decrease of {id}")));
    }
    leader.decrease_target(&id, delta.unsigned_abs()).map_err(status)
}

pub fn delete_nodes(leader: &Leader, Deletion { nodes, id }: Deletion) -> Answer<()> {
    leader.delete_nodes(&id, &Vec::from_iter(nodes.into_iter().map(name))).map_err(status)
}

fn find(leader: &Leader, id: &str) -> Answer<NodeGroup> {
    let found = scaling::node_groups(&leader.view()).into_iter().find(|group| group.id == id);
    found.ok_or_else(|| Status::not_found(format!("{id} is no group that is autoscaled")))
}

fn name(node: NodeName) -> String {
    if node.provider_id.is_empty() { node.name } else { node.provider_id }
}

fn group(NodeGroup { id, min, max, .. }: NodeGroup) -> Group {
    Group { debug: format!("{id} ({min}:{max})"), id, min_size: signed(min), max_size: signed(max) }
}

fn instance(slot: &Slot) -> Instance {
    let state = match slot.state {
        Some(SlotState::Leaving) => messages::DELETING,
        Some(SlotState::Building | SlotState::Failed) => messages::CREATING,
        _ if slot.server.is_none() => messages::CREATING,
        _ => messages::RUNNING,
    };
    let error = (slot.state == Some(SlotState::Failed)).then(|| {
        let Refusal { is_out_of_resources, words } = Refusal::new(&*slot.reason);
        let (code, class) = match is_out_of_resources {
            true => ("OutOfResources", messages::OUT_OF_RESOURCES),
            false => ("CreateFailed", messages::OTHER_ERROR),
        };
        InstanceError { code: code.into(), message: words, class }
    });
    Instance { id: slot.instance_id(), status: Some(InstanceStatus { state, error }) }
}

fn signed(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

/// The autoscaler puts the words into its Events.
fn status(error: anyhow::Error) -> Status {
    let words = nodeup_bundle::without_logins(&format!("{error:#}"));
    match error.downcast_ref::<Refusal>() {
        Some(refusal) if refusal.is_out_of_resources => Status::resource_exhausted(words),
        _ => Status::failed_precondition(words),
    }
}
