//! Feature gates. Every component knows all of its minor's, whether it uses them or not.

use super::known::{self, FEATURE_GATES, GATE_DEPENDENCIES};
use super::relation::Fields;
use super::rule::{Checked, Rule, require};
use crate::spec::{flag_text, go_bool};

/// The control plane's components take a gate with the name of their family too.
const FAMILY: &str = "kube:";

pub fn entry(gate: &str, value: &str, minor: u64) -> Checked {
    let is_on = go_bool(value).ok_or("expected `true` or `false`")?;
    let locked = match FEATURE_GATES.look_up(gate, minor)? {
        'T' => true,
        'F' => false,
        _ => return Ok(()),
    };
    require(is_on == locked, format!("this version of Kubernetes locks it to {locked}; remove it"))
}

pub fn entry_with_family(gate: &str, value: &str, minor: u64) -> Checked {
    entry(gate.strip_prefix(FAMILY).filter(|_| minor != 30).unwrap_or(gate), value, minor)
}

fn given(view: Fields, gate: &str) -> Option<bool> {
    let gates = view.get("featureGates")?;
    go_bool(&flag_text(gates.get(gate).or_else(|| gates.get(format!("{FAMILY}{gate}")))?))
}

/// `None` where the tables cannot tell.
fn is_on(view: Fields, gate: &str) -> Option<bool> {
    given(view, gate).or_else(|| {
        let is_wholesale = ["AllAlpha", "AllBeta"].iter().any(|all| given(view, all).is_some());
        let mark = FEATURE_GATES.look_up(gate, view.minor).ok();
        let mark = mark.filter(|_| known::covers(view.minor) && !is_wholesale)?;
        Some(mark.eq_ignore_ascii_case(&'t'))
    })
}

pub fn require_on(view: Fields, gate: &str) -> Checked {
    // A gate that has been dropped is on for good; one that is yet to come is off.
    let mut having =
        (known::OLDEST..=known::NEWEST).filter(|it| FEATURE_GATES.look_up(gate, *it).is_ok());
    Rule::Since(having.next().unwrap_or(0)).check("", view.minor)?;
    require(is_on(view, gate) != Some(false), format!("it needs the feature gate `{gate}`"))
}

pub fn dependencies(view: Fields) -> Checked {
    if !view.has("featureGates") {
        return Ok(());
    }
    let mut pairs = GATE_DEPENDENCIES.names(view.minor).filter_map(|pair| pair.split_once(' '));
    pairs.try_for_each(|(gate, needed)| {
        require(
            is_on(view, gate) != Some(true) || is_on(view, needed) != Some(false),
            format!("`{gate}` is on and needs `{needed}`, which is off; switch both alike"),
        )
    })
}
