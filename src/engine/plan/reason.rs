//! Says why each change is needed: because the spec moved, or because the cloud did.

use std::collections::HashMap;

use super::compare::{self, Comparison};
use crate::engine::{Action, Blueprint, Change, Effect, FieldChange, Observed};

/// What the cloud was last brought in line with.
#[derive(Clone, Copy)]
pub enum History<'a> {
    /// Nothing was applied yet, or the last run did not finish.
    Unsettled,
    Applied(&'a Blueprint),
    /// By another release of kopstack, which may have made something else of the same spec.
    AppliedByAnother(&'a Blueprint),
}

pub fn explain(
    comparisons: &[Comparison],
    observed: &[Observed],
    history: History<'_>,
) -> Vec<Change> {
    let earlier = match history {
        History::Applied(blueprint) | History::AppliedByAnother(blueprint) => {
            Some(compare::all(blueprint, observed).0)
        }
        History::Unsettled => None,
    };
    let knows_drift = matches!(history, History::Applied(_));
    let earlier: Option<HashMap<_, _>> = earlier
        .as_ref()
        .map(|all| all.iter().map(|comparison| (&comparison.key, comparison)).collect());

    let mut changes = Vec::new();
    for comparison in comparisons {
        let mut add = |action, reason, fields, disruptions| {
            changes.push(Change {
                action,
                key: comparison.key.clone(),
                reason,
                fields,
                disruptions,
            });
        };
        let action = comparison.action();
        let (outdated, now): (Vec<_>, Vec<_>) =
            comparison.fields.iter().cloned().partition(|field| {
                field.effect == Effect::Outdated && action != Some(Action::Replace)
            });
        if let Some(action) = action {
            let before = earlier.as_ref().map(|all| all.get(&comparison.key).copied());
            let reason = match action {
                Action::Create => why_create(comparison, before),
                _ => why_change(&now, before, knows_drift).to_owned(),
            };
            add(action, reason, now, comparison.disruptions.clone());
        }
        if !outdated.is_empty() {
            add(Action::Outdated, "stays as it is until it is replaced".into(), outdated, vec![]);
        }
    }
    changes
}

/// `before` is `None` without a history, and `Some(None)` if the applied spec lacked the resource.
fn why_create(comparison: &Comparison, before: Option<Option<&Comparison>>) -> String {
    let cause = match before {
        _ if comparison.desired.kind().on_demand => "",
        Some(Some(_)) => "deleted outside kopstack",
        Some(None) => "new in the spec",
        None => "",
    };
    let summary = comparison.desired.summary();
    let parts = [cause, summary.as_str()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

fn why_change(
    fields: &[FieldChange],
    before: Option<Option<&Comparison>>,
    knows_drift: bool,
) -> &'static str {
    if fields.iter().all(|field| field.effect == Effect::Wait) {
        return "the cloud is still working on it; waiting";
    }
    let Some(Some(before)) = before else { return "differs from the spec" };
    if let Some(cause) = before.cause {
        return cause;
    }
    let drifted = |field: &FieldChange| {
        knows_drift && before.fields.iter().any(|earlier| earlier.field == field.field)
    };
    let is_spec_unchanged = fields.iter().all(|field| before.fields.contains(field));
    match (is_spec_unchanged, fields.iter().any(drifted)) {
        (true, true) => "changed outside kopstack; restoring the spec",
        (true, false) => "differs from what this kopstack makes of the spec",
        (false, true) => "changed in the spec, and outside kopstack too",
        (false, false) => "changed in the spec",
    }
}
