//! A cluster and its pending changes as a few boxes. One box for each resource would be a thicket,
//! so a server shares one with its ports, addresses and disks, and like servers are folded.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::fold;
use crate::engine::{Action, Blueprint, Change, Key, Observed, Plan, Ref, Resource};
use crate::resources::{
    Balancer, DnsRecord, FloatingIp, Network, Port, Router, RouterInterface, Server, Subnet, Volume,
};
use crate::spec::SlotId;

/// A folded list of more names than this is counted instead.
const MOST_NAMES: usize = 3;

pub struct Graph {
    pub(super) title: String,
    /// The cluster's network, drawn around what is on it.
    pub(super) frame: Vec<Line>,
    pub(super) nodes: Vec<Node>,
    /// By position, from the outside in.
    pub(super) edges: BTreeSet<(usize, usize)>,
}

pub(super) struct Node {
    pub lines: Vec<Line>,
    pub is_framed: bool,
    pub is_supplied: bool,
}

pub(super) struct Line {
    pub action: Option<Action>,
    pub text: String,
}

/// A resource that is wanted, or exists, or was supplied.
#[derive(Default)]
struct Item<'a> {
    summary: String,
    found: Option<&'a Observed>,
    changes: Vec<&'a Change>,
    /// What it needs, uses or is attached to.
    ties: BTreeSet<Key>,
    is_supplied: bool,
}

/// The box that a resource is drawn in. The order is from the outside in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Area {
    Outside(String),
    Router(String),
    Frame,
    Subnet(String),
    Record(String),
    Balancer,
    Slot(SlotId),
    Shared,
}

type Items<'a> = BTreeMap<Key, Item<'a>>;

impl Graph {
    pub fn new(title: String, blueprint: &Blueprint, observed: &[Observed], plan: &Plan) -> Self {
        let items = items(blueprint, observed, plan);
        let areas = areas(&items, plan);
        let mut boxes: BTreeMap<&Area, Vec<&Key>> = BTreeMap::new();
        for (key, area) in &areas {
            boxes.entry(area).or_default().push(key);
        }
        let frame = boxes.remove(&Area::Frame).map(|keys| lines(&keys, &items));

        let links = links(&items, &areas);
        let mut folded: Vec<(Vec<&Area>, Vec<&Key>)> = Vec::new();
        let mut positions: BTreeMap<&Area, usize> = BTreeMap::new();
        let mut by_look = HashMap::new();
        for (area, keys) in boxes {
            let next = folded.len();
            let at =
                look(area, &keys, &items).map_or(next, |it| *by_look.entry(it).or_insert(next));
            folded.resize_with(next.max(at + 1), Default::default);
            folded[at].0.push(area);
            folded[at].1.extend(keys);
            positions.insert(area, at);
        }
        let node = |(areas, keys): &(Vec<&Area>, Vec<&Key>)| Node {
            lines: heading(areas[0]).into_iter().chain(lines(keys, &items)).collect(),
            is_framed: matches!(areas[0], Area::Subnet(_) | Area::Balancer | Area::Slot(..)),
            is_supplied: keys.iter().any(|key| items[key].is_supplied),
        };
        let edge = |(from, to)| Some((*positions.get(from)?, *positions.get(to)?));
        Self {
            title,
            frame: frame.unwrap_or_default(),
            nodes: folded.iter().map(node).collect(),
            edges: links.into_iter().filter_map(edge).collect(),
        }
    }
}

fn items<'a>(blueprint: &Blueprint, observed: &'a [Observed], plan: &'a Plan) -> Items<'a> {
    let mut items = Items::new();
    for desired in blueprint.resources() {
        let item = items.entry(desired.key()).or_default();
        item.summary = desired.summary().lines().next().unwrap_or_default().into();
        item.ties.extend(desired.needs());
    }
    let supplied = (supplied(blueprint, |port: &Port| Some(&port.subnet)).into_iter())
        .chain(supplied(blueprint, |subnet: &Subnet| Some(&subnet.network)))
        .chain(supplied(blueprint, |interface: &RouterInterface| Some(&interface.router)))
        .chain(supplied(blueprint, |router: &Router| router.external_network.as_ref()));
    for (own, supplied) in supplied {
        items.entry(supplied.clone()).or_default().is_supplied = true;
        items.entry(own).or_default().ties.insert(supplied);
    }
    let keys: HashMap<&String, &Key> = observed.iter().map(|it| (&it.id, &it.key)).collect();
    for found in observed {
        let item = items.entry(found.key.clone()).or_default();
        item.found = Some(found);
        item.ties.extend(found.uses.iter().filter_map(|id| keys.get(id).copied().cloned()));
    }
    for change in &plan.changes {
        items.entry(change.key.clone()).or_default().changes.push(change);
    }
    // Leaves out what is created only on demand, if nothing needs it now.
    items.retain(|_, item| item.is_supplied || item.found.is_some() || !item.changes.is_empty());
    items
}

/// Each resource of one kind whose `link` leads to something of the user's, and that thing.
fn supplied<R: Resource, T: Resource>(
    blueprint: &Blueprint,
    link: fn(&R) -> Option<&Ref<T>>,
) -> Vec<(Key, Key)> {
    let pair = |own: &R| {
        let target = link(own).filter(|target| target.supplied_id().is_some())?;
        Some((Key::of::<R>(own.name()), Key::of::<T>(target.name())))
    };
    blueprint.all().filter_map(pair).collect()
}

fn areas<'a>(items: &'a Items<'_>, plan: &Plan) -> BTreeMap<&'a Key, Area> {
    let slot = |key: &Key| plan.slots.get(key).cloned().map(Area::Slot);
    let tied_to = |kind: &'static str, key: &Key| {
        items.iter().find(|(other, item)| other.kind == kind && item.ties.contains(key))
    };
    let area = |key: &Key| match key.kind {
        Network::KIND if tied_to(Router::KIND, key).is_some() => Area::Outside(key.name.clone()),
        Network::KIND => Area::Frame,
        Router::KIND => Area::Router(key.name.clone()),
        Subnet::KIND | RouterInterface::KIND => Area::Subnet(key.name.clone()),
        DnsRecord::KIND => Area::Record(key.name.clone()),
        Balancer::KIND | Port::KIND | FloatingIp::KIND if key.name == Balancer::NAME => {
            Area::Balancer
        }
        Volume::KIND => {
            tied_to(Server::KIND, key).and_then(|(server, _)| slot(server)).unwrap_or(Area::Shared)
        }
        _ => slot(key).unwrap_or(Area::Shared),
    };
    items.keys().map(|key| (key, area(key))).collect()
}

/// Only the ties along which traffic passes. A server also waits for much that it is not wired to.
fn links<'a>(items: &Items<'_>, areas: &'a BTreeMap<&Key, Area>) -> Vec<(&'a Area, &'a Area)> {
    let ties = items.iter().flat_map(|(key, item)| item.ties.iter().map(move |tie| (key, tie)));
    let wired = ties.filter(|(key, tie)| {
        matches!(
            (key.kind, tie.kind),
            (Router::KIND, Network::KIND)
                | (RouterInterface::KIND, Router::KIND)
                | (Port::KIND, Subnet::KIND)
                | (Balancer::KIND | DnsRecord::KIND, Port::KIND)
                | (DnsRecord::KIND, FloatingIp::KIND)
        )
    });
    let ends = wired.filter_map(|(key, tie)| Some((areas.get(key)?, areas.get(tie)?)));
    ends.filter(|(a, b)| a != b).map(|(a, b)| (a.min(b), a.max(b))).collect()
}

/// Slots that look the same but for their number share a box.
fn look(area: &Area, keys: &[&Key], items: &Items<'_>) -> Option<(String, Vec<String>)> {
    let Area::Slot(slot) = area else { return None };
    let part = |key: &&Key| {
        let item = &items[key];
        let subnets = item.ties.iter().filter(|tie| tie.kind == Subnet::KIND);
        format!("{:?}", (key.kind, state(item), &item.summary, Vec::from_iter(subnets)))
    };
    Some((slot.group.to_string(), keys.iter().map(part).collect()))
}

/// What will happen to it, and to which of its fields.
fn state(item: &Item<'_>) -> (Option<Action>, Vec<String>) {
    let fields = item.changes.iter().flat_map(|change| &change.fields);
    let fields: BTreeSet<String> = fields.map(|change| change.field.clone()).collect();
    (item.changes.iter().map(|change| change.action).min(), Vec::from_iter(fields))
}

/// For the box that has no main resource.
fn heading(area: &Area) -> Option<Line> {
    (*area == Area::Shared).then(|| Line { action: None, text: "shared by all servers".into() })
}

/// The box's main resource, its summary, and then the others, a line for those that are alike.
fn lines(keys: &[&Key], items: &Items<'_>) -> Vec<Line> {
    let main = [Server::KIND, Balancer::KIND, Subnet::KIND, Router::KIND, Network::KIND];
    let is_main = |kind| main.contains(&kind);
    let mut alike: BTreeMap<_, Vec<&Key>> = BTreeMap::new();
    for key in keys {
        alike.entry((!is_main(key.kind), key.kind, state(&items[key]))).or_default().push(key);
    }
    let mut lines = Vec::new();
    let mut titled = false;
    for ((_, kind, (action, fields)), keys) in alike {
        if kind == RouterInterface::KIND && action.is_none() {
            continue;
        }
        let item = &items[keys[0]];
        let names = fold::names(keys.iter().map(|key| key.name.as_str()));
        let what = match item.found.and_then(|found| found.address) {
            Some(address) if keys.len() == 1 => format!("{kind} {address}"),
            _ if item.is_supplied => format!("your {kind} {}", names.join(", ")),
            // Named after the box's main resource.
            _ if titled && kind != Volume::KIND => kind.to_owned(),
            _ if names.len() > MOST_NAMES => format!("{} × {kind}", keys.len()),
            _ => format!("{kind} {}", names.join(", ")),
        };
        let text = if fields.is_empty() { what } else { format!("{what}: {}", fields.join(", ")) };
        lines.push(Line { action, text });
        if is_main(kind) && !item.summary.is_empty() {
            lines.push(Line { action: None, text: item.summary.clone() });
        }
        titled |= is_main(kind);
    }
    lines
}
