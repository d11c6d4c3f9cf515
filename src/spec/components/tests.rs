use serde_json::Value;

use crate::error::Result;
use crate::spec::{Change, Input, Mode};
use crate::yaml;

const FILE: &str = include_str!("../tests/cluster.yaml");

/// The example cluster, with more fields. `workers` and `plane` hold those of its groups.
fn with(fields: &str) -> Result<Change> {
    let mut documents = yaml::documents(FILE)?;
    let fields: Value = yaml::from_str(&format!("{{{fields}}}"))?;
    for (key, value) in fields.as_object().unwrap() {
        match documents.iter_mut().find(|document| document["metadata"]["name"] == **key) {
            Some(group) => {
                group["spec"].as_object_mut().unwrap().extend(value.as_object().unwrap().clone());
            }
            None => documents[0]["spec"][key] = value.clone(),
        }
    }
    create(&yaml::join(documents)?)
}

fn create(text: &str) -> Result<Change> {
    let mut input = Input::default();
    input.read("shop.yaml", text.as_bytes());
    input.apply("shop.example.org", None, Mode::Create)
}

fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.rsplit_once(" => ").unwrap_or((line, "")))
}

fn assert_all(table: &str, is_right: impl Fn(&Result<Change>, &str) -> bool) {
    let wrong = rows(table).filter_map(|(fields, part)| {
        let outcome = with(fields);
        let said = outcome.as_ref().map_or_else(ToString::to_string, |it| it.warnings.join("\n"));
        (!is_right(&outcome, part)).then(|| format!("{fields}\n    gave: {said}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn what_would_stop_a_component_is_refused_once() {
    assert_all(include_str!("cases/refused.txt"), |outcome, cause| {
        let report = outcome.as_ref().err().map(ToString::to_string);
        report.is_some_and(|report| report.contains(cause) && !report.contains("\nerror: "))
    });
}

#[test]
fn what_kubernetes_takes_is_accepted_in_silence() {
    assert_all(include_str!("cases/accepted.txt"), |outcome, _| {
        outcome.as_ref().is_ok_and(|change| change.warnings.is_empty())
    });
}

#[test]
fn what_may_work_gives_one_warning() {
    assert_all(include_str!("cases/warned.txt"), |outcome, part| {
        outcome.as_ref().is_ok_and(|it| matches!(&*it.warnings, [only] if only.contains(part)))
    });
}

#[test]
fn every_rule_names_a_field_of_its_component() {
    use crate::spec::{Cluster, Shape};
    let shape = Shape::of::<Cluster>();
    for (block, component) in [
        ("kubeAPIServer", super::API_SERVER),
        ("kubeControllerManager", super::CONTROLLER_MANAGER),
        ("kubeScheduler", super::SCHEDULER),
        ("kubeProxy", super::PROXY),
        ("kubelet", super::KUBELET),
    ] {
        for (key, _) in super::rules(component) {
            let field = key.split('.').try_fold(shape.child(block).unwrap(), Shape::child);
            assert!(field.is_some(), "{block}.{key}");
        }
    }
}

#[test]
fn the_example_of_the_hardening_page_loads() {
    let page = include_str!("../../../docs/reference/hardening.md");
    let example = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let example: Value = yaml::from_str(example).unwrap();
    let mut documents = yaml::documents(FILE).unwrap();
    documents[0]["spec"]
        .as_object_mut()
        .unwrap()
        .extend(example["spec"].as_object().unwrap().clone());
    let change = create(&yaml::join(documents).unwrap()).unwrap();
    assert_eq!(change.warnings, [""; 0]);
    let cluster = change.manifests.resolve().unwrap().cluster;
    assert!(cluster.kube_api_server.contains_key("admissionControlConfigFile"));
}
