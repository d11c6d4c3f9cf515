//! Holds a fresh plan against the one that was reviewed.

use std::collections::{BTreeMap, BTreeSet};

use super::scaling::Scaling;
use super::{Change, PlanReport, Resource};
use crate::error::{Error, Result};
use crate::text::{abridged, one_line};

/// How many differences a refusal lists.
const MOST_DIFFERENCES: usize = 12;

impl PlanReport {
    /// Fails unless `now` starts from the same spec and the same resources, and does the same.
    pub fn require_same(&self, now: &Self) -> Result<()> {
        let mut differences = self.differences(now);
        if differences.is_empty() {
            return Ok(());
        }
        if differences.len() > MOST_DIFFERENCES {
            differences = abridged(differences, MOST_DIFFERENCES - 1);
        }
        let lines = differences.iter().map(|line| one_line(line));
        Err(lines
            .fold(Error::new("the saved plan no longer holds"), Error::detail)
            .detail("nothing was changed")
            .hint("save a new plan and review it; that also finishes an apply that was stopped"))
    }

    /// A cause that would explain all further differences is given alone.
    fn differences(&self, now: &Self) -> Vec<String> {
        let place = |it: &Self| format!("project {}, region {}", it.project_id, it.region);
        let cause = if self.kopstack_version != now.kopstack_version {
            format!("kopstack {} made it; this is {}", self.kopstack_version, now.kopstack_version)
        } else if place(self) != place(now) {
            format!("it is for {}, not {}", place(self), place(now))
        } else if self.cluster_id.is_some() && self.cluster_id != now.cluster_id {
            format!("it is for another cluster named {}", self.cluster)
        } else if self.digests.spec != now.digests.spec && self.revision > now.revision {
            "it is for manifests that are not stored yet:  kopstack replace --force -f FILE".into()
        } else if self.digests.spec != now.digests.spec {
            format!("the spec has moved: revision {} is not what was planned", now.revision)
        } else {
            return self.differences_in_cloud(now);
        };
        vec![cause]
    }

    fn differences_in_cloud(&self, now: &Self) -> Vec<String> {
        let resource = |it: &&Resource| format!("{} {} ({})", it.kind, it.name, it.id);
        let change = |it: &Change| format!("{} {} {}", it.action, it.kind, it.name);
        let mut lines = Vec::new();
        let scaling = Scaling(&now.autoscaled);
        let [then, fresh] = [self, now].map(|it| scaling.steady_resources(it));
        let fates = ["is gone", "has appeared", "has another address"];
        for (what, fate) in compare(&then, &fresh, resource, fates) {
            lines.push(format!("the cloud has moved: {what} {fate}"));
        }
        // Disruptions follow from the rest, and an earlier kopstack named fewer of them.
        let bare = |it: Change| Change { disruptions: Vec::new(), ..it };
        let [then, fresh] =
            [self, now].map(|it| Vec::from_iter(scaling.steady_changes(it).into_iter().map(bare)));
        let fates = ["no longer needed", "not in it", "not as it was reviewed"];
        for (what, fate) in compare(&then, &fresh, change, fates) {
            lines.push(format!("{fate}: {what}"));
        }
        let unshown = scaling.unshown(self, now).into_iter();
        lines.extend(unshown.map(|it| format!("not in it: {}", change(it))));
        let is_as_released =
            self.verb.is_none() && self.digests.choices == now.digests.first_release;
        if lines.is_empty() && self.digests.choices != now.digests.choices && !is_as_released {
            lines.push(
                "an image, a default flavor, the channel or a stored secret is not what it was"
                    .into(),
            );
        }
        lines
    }
}

/// The word for what became of each item that is not the same in both lists, by its title.
fn compare<T: Ord>(
    then: &[T],
    now: &[T],
    title: impl Fn(&T) -> String,
    [gone, new, changed]: [&'static str; 3],
) -> BTreeMap<String, &'static str> {
    let (then, now) = (BTreeSet::from_iter(then), BTreeSet::from_iter(now));
    let mut fates = BTreeMap::from_iter(then.difference(&now).map(|item| (title(item), gone)));
    for item in now.difference(&then) {
        fates.entry(title(item)).and_modify(|fate| *fate = changed).or_insert(new);
    }
    fates
}
