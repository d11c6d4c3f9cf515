mod editing;
mod fuzz;
mod generating;
mod hosts;
mod limits;
mod meaning;
mod properties;
mod reading;
mod v1alpha3;

use super::*;
use crate::error::Result;
use crate::yaml;

const NAME: &str = "shop.example.org";
const FILE: &str = include_str!("cluster.yaml");

fn input(text: impl AsRef<[u8]>) -> Input {
    let mut input = Input::default();
    input.read("shop.yaml", text.as_ref());
    input
}

fn create(text: impl AsRef<[u8]>) -> Result<Change> {
    input(text).apply(NAME, None, Mode::Create)
}

fn stored() -> Manifests {
    create(FILE).unwrap().manifests
}

/// The example with the first `from` of each pair replaced.
fn edited(pairs: &[(&str, &str)]) -> String {
    pairs.iter().fold(FILE.into(), |text: String, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replacen(from, to, 1)
    })
}

/// The example after `--set`s on its Cluster, or on the group named.
fn with(group: Option<&str>, assignments: &[&str]) -> Result<Change> {
    let mut documents = input(FILE).documents()?;
    let document = documents.iter_mut().find(|d| d.name() == group.unwrap_or(NAME)).unwrap();
    assignments.iter().try_for_each(|assignment| document.set(assignment))?;
    Input::from(documents).apply(NAME, None, Mode::Create)
}

fn failure<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}
