//! The fields of each kind of resource: who may set them, to what, and what they default to.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::cloud::{Json, new_id};
use super::http::{Fault, Result};

pub struct Kind {
    /// As messages name it.
    pub title: &'static str,
    /// The wrapper of one resource.
    pub one: &'static str,
    /// The fields that it has in common with its service's other kinds.
    common: &'static [Field],
    own: &'static [Field],
}

#[derive(Clone, Copy)]
pub enum Type {
    Any,
    Bool,
    Id,
    Ip,
    /// A bare address will do.
    Cidr,
    Text(usize),
    Number(i64, i64),
    OneOf(&'static [&'static str]),
    List(&'static Type),
    Object(&'static [Field]),
    /// Strings under keys of the user's choice.
    Metadata,
}

pub const NAME: Type = Type::Text(255);
pub const PORT_NUMBER: Type = Type::Number(1, 65535);
pub const COUNT: Type = Type::Number(0, i32::MAX as i64);

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Always,
    AtCreation,
    /// A member may only state the default.
    Admin,
    Never,
}

#[derive(Clone, Copy)]
pub struct Field {
    name: &'static str,
    of: Type,
    /// As JSON.
    default: &'static str,
    access: Access,
    required: bool,
    nullable: bool,
}

/// May be left out, but not be null.
pub const fn field(name: &'static str, of: Type) -> Field {
    Field { name, of, default: "null", access: Access::Always, required: false, nullable: false }
}

pub const fn nullable(name: &'static str, of: Type) -> Field {
    field(name, of).or_null()
}

pub const fn required(name: &'static str, of: Type) -> Field {
    Field { required: true, ..field(name, of) }
}

pub const fn text(name: &'static str) -> Field {
    field(name, NAME).default("\"\"")
}

pub const fn flag(name: &'static str, default: bool) -> Field {
    field(name, Type::Bool).default(if default { "true" } else { "false" })
}

pub const fn list(name: &'static str, of: &'static Type) -> Field {
    field(name, Type::List(of)).default("[]")
}

/// Set by the service alone.
pub const fn shown(name: &'static str, default: &'static str) -> Field {
    Field { access: Access::Never, default, ..field(name, Type::Any) }
}

pub const fn admin_only(name: &'static str, default: &'static str) -> Field {
    Field { access: Access::Admin, ..shown(name, default) }
}

impl Field {
    pub const fn default(self, default: &'static str) -> Self {
        Self { default, ..self }
    }

    pub const fn or_null(self) -> Self {
        Self { nullable: true, ..self }
    }

    /// Cannot be updated.
    pub const fn fixed(self) -> Self {
        Self { access: Access::AtCreation, ..self }
    }

    fn default_value(&self) -> Value {
        serde_json::from_str(self.default).unwrap_or_default()
    }
}

impl Kind {
    pub const fn new(title: &'static str, one: &'static str) -> Self {
        Self { title, one, common: &[], own: &[] }
    }

    pub const fn common(self, common: &'static [Field]) -> Self {
        Self { common, ..self }
    }

    pub const fn own(self, own: &'static [Field]) -> Self {
        Self { own, ..self }
    }

    /// The wrapper of a list.
    pub fn many(&self) -> String {
        format!("{}s", self.one)
    }

    fn fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.common.iter().chain(self.own)
    }

    pub fn has(&self, name: &str) -> bool {
        name == "id" || self.fields().any(|field| field.name == name)
    }

    /// A resource with a new id and every default.
    pub fn blank(&self) -> Value {
        let defaults = self.fields().map(|field| (field.name, field.default_value()));
        defaults.chain([("id", json!(new_id()))]).collect()
    }

    pub fn create(&self, given: &Value) -> Result<Value> {
        check(self.fields(), given, true)?;
        Ok(self.blank().with(given.clone()))
    }

    pub fn update(&self, old: &Value, given: &Value) -> Result<Value> {
        check(self.fields(), given, false)?;
        Ok(old.with(given.clone()))
    }

    pub fn wrap(&self, item: impl serde::Serialize) -> Value {
        json!({self.one: item})
    }

    pub fn not_found(&self, id: &str) -> Fault {
        let title = self.title;
        let kind = match title {
            "Zone" | "RecordSet" => format!("{}_not_found", self.one),
            _ => format!("{title}NotFound"),
        };
        Fault::typed(404, &kind, format!("{title} {id} could not be found."))
    }
}

/// Checks a body that is no resource, such as an action's.
pub fn check_body(fields: &[Field], given: &Value) -> Result<()> {
    check(fields.iter(), given, true)
}

fn check<'a>(
    fields: impl Iterator<Item = &'a Field> + Clone,
    given: &Value,
    creating: bool,
) -> Result<()> {
    let given = given.as_object().ok_or_else(|| Fault::bad(format!("{given} is not an object")))?;
    for (name, value) in given {
        let field = fields.clone().find(|field| field.name == name);
        let field =
            field.ok_or_else(|| Fault::bad(format!("Unrecognized attribute(s) '{name}'")))?;
        match field.access {
            Access::Admin if *value == field.default_value() => {}
            Access::Admin => {
                let message = format!("Setting {name} is disallowed by policy");
                return Err(Fault::typed(403, "PolicyNotAuthorized", message));
            }
            Access::Never => return Err(Fault::bad(format!("Attribute '{name}' is read-only"))),
            Access::AtCreation if !creating => {
                return Err(Fault::bad(format!("Cannot update read-only attribute {name}")));
            }
            _ if value.is_null() && field.nullable => {}
            _ => field.of.check(name, value)?,
        }
    }
    let mut missing = fields.filter(|field| field.required && !given.contains_key(field.name));
    match missing.next() {
        Some(Field { name, .. }) if creating => {
            Err(Fault::bad(format!("Required attribute '{name}' not specified")))
        }
        _ => Ok(()),
    }
}

impl Type {
    pub fn check(self, name: &str, value: &Value) -> Result<()> {
        let is_ip = || value.text().parse::<IpAddr>().is_ok();
        let (valid, expected) = match (self, value) {
            (Self::Any, _) => return Ok(()),
            (Self::Object(fields), _) => return check_body(fields, value),
            (Self::List(of), Value::Array(items)) => {
                return items.iter().try_for_each(|item| of.check(name, item));
            }
            (Self::Metadata, Value::Object(entries)) => {
                return entries.iter().try_for_each(|(key, value)| {
                    let message =
                        format!("Invalid input for {name}: a key has 1 to 255 characters");
                    Fault::bad(message).when(!(1..=255).contains(&key.chars().count()))?;
                    NAME.check(name, value)
                });
            }
            (Self::List(_), _) => (false, "a list".into()),
            (Self::Metadata, _) => (false, "an object".into()),
            (Self::Bool, _) => (value.is_boolean(), "a boolean".into()),
            (Self::Id, _) => {
                let digits = value.text().replace('-', "");
                (digits.len() == 32 && hex::decode(digits).is_ok(), "a UUID".into())
            }
            (Self::Ip, _) => (is_ip(), "an IP address".into()),
            (Self::Cidr, _) => (is_ip() || value.text().parse::<IpNet>().is_ok(), "a CIDR".into()),
            (Self::Text(most), _) => (
                value.as_str().is_some_and(|text| text.chars().count() <= most),
                format!("a string of at most {most} characters"),
            ),
            (Self::Number(least, most), _) => (
                value.as_i64().is_some_and(|number| (least..=most).contains(&number)),
                format!("an integer from {least} to {most}"),
            ),
            (Self::OneOf(choices), _) => {
                (choices.contains(&value.text()), format!("one of {}", choices.join(", ")))
            }
        };
        Fault::bad(format!("Invalid input for {name}. Reason: {value} is not {expected}."))
            .when(!valid)
    }
}
