//! The functions of Go templates: Go's own, Sprig's and kops's. Each file has a table of them.

mod builtin;
mod call;
mod dates;
mod encodings;
pub mod kops;
mod lists;
mod maps;
mod numbers;
mod paths;
mod patterns;
mod printf;
mod strings;
#[cfg(test)]
mod tests;
mod versions;
mod words;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use self::call::Call;
use super::value::Value;
use super::{Outside, suggest};
use crate::error::{Context, Error, Result};

/// The names of a function, how many arguments it takes, and what it does.
type Function = (&'static str, RangeInclusive<usize>, fn(&Call) -> Result<Value>);
const MANY: usize = usize::MAX;

const TABLES: [&[Function]; 12] = [
    builtin::FUNCTIONS,
    kops::FUNCTIONS,
    strings::FUNCTIONS,
    lists::FUNCTIONS,
    maps::FUNCTIONS,
    numbers::FUNCTIONS,
    encodings::FUNCTIONS,
    words::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    versions::FUNCTIONS,
    dates::FUNCTIONS,
];

/// Manifests are stored and printed, so they are no place for keys. Nor does rendering use DNS.
const LEFT_OUT: &str = "bcrypt htpasswd derivePassword encryptAES decryptAES genPrivateKey \
    buildCustomCert genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert \
    genSignedCertWithKey getHostByName";

fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let functions = TABLES.into_iter().flatten();
    functions.flat_map(|function| function.0.split(' ').map(move |name| (name, function)))
}

pub fn call(name: &str, values: &[Value], outside: &Outside) -> Result<Value> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| all().collect());
    let (_, counts, function) = BY_NAME.get(name).ok_or_else(|| unknown(name))?;
    if !counts.contains(&values.len()) {
        let wanted = match (*counts.start(), *counts.end()) {
            (1, 1) => "1 argument".into(),
            (least, MANY) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        return Err(Error::new(format!("`{name}` takes {wanted}, and got {}", values.len()))
            .hint("a piped value is the last argument, and a call within a call needs brackets"));
    }
    function(&Call { name, values, outside }).context(|| format!("`{name}`"))
}

fn unknown(name: &str) -> Error {
    if LEFT_OUT.split(' ').any(|it| it == name) {
        return Error::new(format!("kopstack does not have Sprig's function `{name}`"))
            .hint("make the value beforehand, and pass it with --values or --set-string");
    }
    let error = Error::new(format!("there is no function `{name}`"));
    suggest(error, name, all().map(|(name, _)| name).chain(["include"]))
        .hint(format!("a value is written with a dot, as `.{name}`"))
}

/// What `.name` finds in a value.
pub fn field(value: &Value, name: &str) -> Option<Value> {
    match value {
        Value::Map(map) => map.borrow().get(name).cloned(),
        Value::Version(version) => versions::field(version, name),
        Value::Time(time) => dates::field(*time, name),
        _ => None,
    }
}
