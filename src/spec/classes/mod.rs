//! What an edit of each field does to a live cluster. Guards, plans and the reference read it here.

mod effective;
mod table;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{Cluster, Group, Kind, Role};

#[derive(Clone, Copy)]
pub struct Class {
    pub reach: Reach,
    pub harm: Harm,
    /// How it disrupts, why it is refused, why it reaches nothing, or else what is special.
    pub text: &'static str,
    /// When the field is removed, the cloud keeps the value that it has.
    pub is_kept: bool,
}

/// What holds the value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Nothing,
    Cloud,
    Addons,
    ControlPlanes,
    Workers,
    /// Control planes and workers.
    Nodes,
    /// Bastions too.
    Servers,
}

#[derive(Clone, Copy)]
pub enum Harm {
    None,
    Disrupts(Proof),
    Refused(Proof),
}

/// What shows that an edit does the harm.
#[derive(Clone, Copy)]
pub enum Proof {
    /// Every edit does.
    Edit,
    /// One of these effective values is lost. Defaults and other fields have their say in them.
    Loss(fn(&Cluster, &Group) -> Vec<String>),
    /// The cloud or the store tells what runs, so the resource's comparison or a guard does.
    Observed,
}

impl Reach {
    pub fn includes(self, role: Role) -> bool {
        match self {
            Self::Nothing | Self::Cloud | Self::Addons => false,
            Self::ControlPlanes => role == Role::ControlPlane,
            Self::Workers => role == Role::Node,
            Self::Nodes => role != Role::Bastion,
            Self::Servers => true,
        }
    }
}

/// By kind and path, in which `[]` stands for any item of a list.
static CLASSES: LazyLock<BTreeMap<(Kind, String), Class>> =
    LazyLock::new(|| entries().map(|(kind, path, class)| ((kind, path), class)).collect());

pub fn entries() -> impl Iterator<Item = (Kind, String, Class)> {
    let blocks = table::TABLE.iter().flat_map(|(blocks, rows)| {
        blocks.iter().flat_map(|block| rows.iter().map(move |row| (block, row)))
    });
    blocks.flat_map(|(&(kind, block), &(class, fields))| {
        fields.split_whitespace().map(move |field| {
            // The kubelets' blocks share their lines, but each is for one role.
            let reach = match (kind, block) {
                (Kind::Cluster, "spec.kubelet") if field != "taints" => Reach::Workers,
                (Kind::Cluster, "spec.masterKubelet") => Reach::ControlPlanes,
                _ => class.reach,
            };
            (kind, format!("{block}.{field}"), Class { reach, ..class })
        })
    })
}

impl Class {
    /// A block has none of its own, unless it is empty.
    pub fn of(kind: Kind, path: &str) -> Option<Self> {
        CLASSES.get(&(kind, path.into())).copied()
    }

    /// What a document has as a whole: an object, or a group that comes or goes.
    pub(super) const fn of_document(reach: Reach) -> Self {
        Self::new(reach, Harm::None, "")
    }

    const fn new(reach: Reach, harm: Harm, text: &'static str) -> Self {
        Self { reach, harm, text, is_kept: false }
    }

    const fn but(self, text: &'static str) -> Self {
        Self { text, ..self }
    }

    const fn kept(self) -> Self {
        Self { is_kept: true, ..self }
    }

    /// In the reference, and in a plan's JSON, where it is part of the format.
    pub fn word(&self) -> &'static str {
        match (self.harm, self.reach) {
            (Harm::Refused(_), _) => "refused",
            (Harm::Disrupts(_), _) => "disrupts",
            (Harm::None, Reach::Nothing) => "none",
            (Harm::None, Reach::Cloud | Reach::Addons) => "in-place",
            (Harm::None, _) => "outdates",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Shape;
    use crate::spec::document::KINDS;

    fn fields(shape: &Shape, path: String) -> Vec<String> {
        match shape {
            Shape::List(item) if matches!(**item, Shape::Block(_)) => fields(item, path + "[]"),
            Shape::Block(block) if !block.used_names().is_empty() => {
                let below = |name| fields(block.fields[name].shape(), format!("{path}.{name}"));
                block.used_names().into_iter().flat_map(below).collect()
            }
            _ => vec![path],
        }
    }

    #[test]
    fn every_field_of_the_schema_has_exactly_one_class() {
        let mut classed = Vec::from_iter(entries().map(|(kind, path, _)| (kind, path)));
        for (_, kind) in KINDS {
            let part = |name: &str| fields(kind.shape().child(name).unwrap(), name.into());
            for path in [part("metadata"), part("spec")].concat() {
                let at = classed.iter().position(|it| *it == (kind, path.clone()));
                classed.remove(at.unwrap_or_else(|| panic!("add {kind} {path} to table.rs")));
            }
        }
        assert_eq!(classed, [], "these are no fields, or are in the table twice");
    }
}
