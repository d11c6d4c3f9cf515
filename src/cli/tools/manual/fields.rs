//! The page of all manifest fields.

use super::{listed, table};
use crate::spec::{Block, Class, Field, Harm, Kind, Reach, Shape};

pub fn page() -> String {
    let mut page = String::from(
        "# Manifest fields\n\nA field that is not listed is an error, unless you pass \
         `--validate=warn`. One that is *not used* gives a warning, and a *refused* one an error \
         unless it is switched off. [Manifests](manifests.md) has the rules that span several \
         fields.\n\n\
         The last column says what an edit does to a live cluster. \
         [Changes](changes.md#what-an-edit-does) explains its words.\n",
    );
    let kinds = [
        ("Cluster", Kind::Cluster),
        ("InstanceGroup", Kind::InstanceGroup),
        ("SSHCredential", Kind::SshCredential),
    ];
    let mut seen = Vec::new();
    for (name, kind) in kinds {
        page += &format!("\n## {name}\n");
        for part in ["metadata", "spec"] {
            if let Some(Shape::Block(block)) = kind.shape().child(part) {
                sections((name, kind), part, block, &mut seen, &mut page);
            }
        }
    }
    page
}

/// The block's own section and those of the blocks within. `seen` has each text so far and its title.
fn sections(
    (name, kind): (&str, Kind),
    path: &str,
    block: &Block,
    seen: &mut Vec<(String, String)>,
    page: &mut String,
) {
    let text = section(kind, path, block);
    if text.is_empty() {
        return;
    }
    *page += &format!("\n### {name} `{path}`\n");
    if let Some((_, title)) = seen.iter().find(|(earlier, _)| *earlier == text) {
        *page += &format!("\nThe same as {title}.\n");
        return;
    }
    *page += &text;
    seen.push((text, format!("{name} `{path}`")));
    let kind = (name, kind);
    for (name, field) in &block.fields {
        match field.shape() {
            Shape::Block(inner) => sections(kind, &format!("{path}.{name}"), inner, seen, page),
            Shape::List(items) if let Shape::Block(inner) = &**items => {
                sections(kind, &format!("{path}.{name}[]"), inner, seen, page);
            }
            _ => {}
        }
    }
}

/// Fields without a description are a component's own settings, and share a row by type.
fn section(document: Kind, path: &str, block: &Block) -> String {
    let mut rows: Vec<(Vec<&str>, [String; 3])> = Vec::new();
    for name in block.used_names() {
        let kind = kind_of(block.fields[name].shape());
        let meaning = block.descriptions.get(name).cloned().unwrap_or_default();
        let class = Class::of(document, &format!("{path}.{name}")).map(edit).unwrap_or_default();
        let (is_plain, cells) = (meaning.is_empty(), [kind, meaning, class]);
        match rows.iter_mut().find(|row| is_plain && row.1 == cells) {
            Some((names, _)) => names.push(name),
            None => rows.push((vec![name], cells)),
        }
    }
    let row =
        |(names, [kind, meaning, class]): (_, [_; 3])| vec![listed(names), kind, meaning, class];
    let mut text = String::from(if block.exclusive { "\nGive exactly one.\n" } else { "" });
    text += &table(&["Field", "Type", "Meaning", "An edit"], rows.into_iter().map(row));
    let others = |title: &str, is_one: fn(&Field) -> bool| {
        let names = listed(block.names().filter(|name| is_one(&block.fields[*name])));
        if names.is_empty() { names } else { format!("\n{title}: {names}.\n") }
    };
    text += &others("Only for other clouds", |field| matches!(field, Field::Foreign));
    text += &others("Not used by kopstack", |field| matches!(field, Field::Ignored));
    text + &others("Refused", |field| matches!(field, Field::Refused))
}

fn edit(class: Class) -> String {
    let word = match (class.harm, class.reach) {
        (Harm::Refused(_), _) => "**Is refused**",
        (Harm::Disrupts(_), _) => "**Disrupts**",
        (_, Reach::Nothing) => "Changes nothing",
        (_, Reach::Cloud | Reach::Addons) => "Changes in place",
        (_, Reach::ControlPlanes) => "Outdates control planes",
        (_, Reach::Workers) => "Outdates workers",
        (_, Reach::Nodes) => "Outdates nodes",
        (_, Reach::Servers) => "Outdates servers",
    };
    let text = if class.text.is_empty() { String::new() } else { format!(": {}", class.text) };
    let kept = if class.is_kept { " If it is removed, the cloud keeps its value." } else { "" };
    format!("{word}{text}.{kept}")
}

fn kind_of(shape: &Shape) -> String {
    match shape {
        Shape::Any => "anything".into(),
        Shape::Flag => "boolean".into(),
        Shape::Integer { min, max } if *max < i32::MAX.into() => format!("{min} to {max}"),
        Shape::Integer { min: min @ 1.., .. } => format!("{min} or more"),
        Shape::Integer { .. } => "number".into(),
        Shape::Text(text) if !text.choices.is_empty() => {
            listed(text.choices.iter().map(String::as_str))
        }
        Shape::Text(text) => match text.format.as_str() {
            "" if text.or_integer => "text or number",
            "" => "text",
            "go-duration" => "duration",
            "kubernetes-version" => "version",
            "amount" => "number or percentage",
            "ipv4" => "IPv4 address",
            "ipv4-cidr" => "IPv4 CIDR",
            "access-cidr" => "CIDR",
            other => other,
        }
        .into(),
        Shape::List(items) => format!("list of {}", kind_of(items)),
        Shape::Map(values) => format!("map of {}", kind_of(values)),
        Shape::Block(_) => "block".into(),
    }
}
