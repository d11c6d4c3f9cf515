//! Decides which add-ons to apply, and when. An add-on that is applied and unchanged is left alone.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nodeup_bundle::{Addon, AddonStatus, Addons, ObjectRef, sha256};
use serde_json::json;

const FIRST_RETRY: Duration = Duration::from_secs(5);
/// How often a URL is read again. It is also the longest wait before a retry.
const POLL: Duration = Duration::from_secs(60);

/// The digest of all that an add-on's objects are made from, apart from what a URL holds.
pub fn input_digest(set: &Addons, addon: &Addon) -> String {
    sha256(json!([addon, set.kubernetes, set.helm]).to_string().as_bytes())
}

#[derive(Default)]
pub struct Schedule {
    /// By add-on: when it was last tried in this revision, and the pause after that, should it fail.
    attempts: BTreeMap<String, (Instant, Duration)>,
}

impl Schedule {
    /// Moves the status to `revision`, and returns the add-ons to remove. What is left to do gets a
    /// problem, since kopstack takes an add-on without one for applied at the status's revision.
    pub fn begin(&mut self, status: &mut AddonStatus, revision: u64, set: &Addons) -> Vec<String> {
        let is_new = std::mem::replace(&mut status.revision, revision) < revision;
        if is_new {
            self.attempts.clear();
        }
        for addon in &set.list {
            let state = status.addons.entry(addon.name.clone()).or_default();
            if state.digest.is_empty() || (is_new && state.digest != input_digest(set, addon)) {
                state.problem.get_or_insert("not applied yet".into());
            }
        }
        let mut gone = Vec::new();
        for (name, state) in &mut status.addons {
            if set.list.iter().all(|addon| addon.name != *name) {
                // If it comes back when it is half removed, it must be applied again.
                state.digest.clear();
                state.problem.get_or_insert("not removed yet".into());
                gone.push(name.clone());
            }
        }
        gone
    }

    /// A changed add-on is due at once. A failed one is due after a pause, and so is a URL, whose
    /// recorded digest also covers its content and so never equals `input`.
    pub fn is_due(&mut self, status: &AddonStatus, name: &str, input: &str) -> bool {
        let applied = status.addons.get(name).filter(|state| state.problem.is_none());
        let pause = match (applied, self.attempts.get(name)) {
            (Some(state), _) if state.digest == input => return false,
            (Some(_), Some((at, _))) if at.elapsed() < POLL => return false,
            (None, Some((at, pause))) if at.elapsed() < *pause => return false,
            (None, Some((_, pause))) => POLL.min(*pause * 2),
            _ => FIRST_RETRY,
        };
        self.attempts.insert(name.into(), (Instant::now(), pause));
        true
    }

    /// Of two add-ons that hold one object, the later wins, as with a user's own Corefile. So when
    /// `name` writes its `objects`, the later add-ons that share one are due again.
    pub fn reapply_overrides(
        &mut self,
        status: &mut AddonStatus,
        set: &Addons,
        name: &str,
        objects: &[ObjectRef],
    ) {
        for later in set.list.iter().skip_while(|addon| addon.name != name).skip(1) {
            if let Some(state) = status.addons.get_mut(&later.name)
                && state.objects.iter().any(|object| objects.contains(object))
            {
                state.digest.clear();
                self.attempts.remove(&later.name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nodeup_bundle::{AddonContent, AddonState, PodNetwork};

    use super::*;

    const URL: &str = "https://a.test/addon.yaml";
    const NONE: [&str; 0] = [];

    /// A word `name=object` is an add-on with that one object. Any other word is a URL.
    fn set(words: &str) -> Addons {
        let addon = |word: &str| match word.split_once('=') {
            Some((name, object)) => {
                Addon { name: name.into(), content: AddonContent::Objects(vec![object.into()]) }
            }
            None => Addon { name: word.into(), content: AddonContent::Url(word.into()) },
        };
        let pod_network = PodNetwork { name: "cni".into(), settings: BTreeMap::new() };
        let list = words.split(' ').map(addon).collect();
        Addons { kubernetes: "1.34.3".into(), helm: BTreeMap::new(), pod_network, list }
    }

    #[derive(Default)]
    struct Cluster {
        schedule: Schedule,
        status: AddonStatus,
    }

    impl Cluster {
        fn with(set: &Addons) -> Self {
            let mut cluster = Self::default();
            assert_eq!(cluster.apply(1, set).len(), set.list.len());
            cluster
        }

        /// The add-ons that kopstack would wait for.
        fn pending(&mut self, revision: u64, set: &Addons) -> Vec<&str> {
            self.schedule.begin(&mut self.status, revision, set);
            assert_eq!(self.status.revision, revision);
            self.status.failures().map(|(name, _)| name).collect()
        }

        /// Records what is due as applied, and returns its names.
        fn apply(&mut self, revision: u64, set: &Addons) -> Vec<String> {
            let Self { schedule, status } = self;
            schedule.begin(status, revision, set);
            let mut applied = Vec::new();
            for addon @ Addon { name, content } in &set.list {
                let input = input_digest(set, addon);
                if !schedule.is_due(status, name, &input) {
                    continue;
                }
                let (digest, object) = match content {
                    AddonContent::Objects(objects) => (input, objects[0].to_string()),
                    _ => (input + "content", name.clone()),
                };
                let objects = vec![ObjectRef("v1".into(), "Pod".into(), "default".into(), object)];
                schedule.reapply_overrides(status, set, name, &objects);
                status.addons.insert(name.clone(), AddonState { problem: None, digest, objects });
                applied.push(name.clone());
            }
            applied
        }
    }

    #[test]
    fn a_new_revision_applies_only_what_it_changes() {
        let (before, after) = (set("cni=a dns=b"), set("cni=a dns=c"));
        let mut cluster = Cluster::with(&before);
        assert_eq!(cluster.pending(2, &before), NONE);
        assert_eq!(cluster.apply(2, &before), NONE);
        assert_eq!(cluster.pending(3, &after), ["dns"]);
        assert_eq!(cluster.apply(3, &after), ["dns"]);
        let upgraded = Addons { kubernetes: "1.35.0".into(), ..after };
        assert_eq!(cluster.apply(4, &upgraded), ["cni", "dns"]);
    }

    #[test]
    fn a_url_and_a_failure_wait_for_their_pause_or_a_new_revision() {
        let set = set(&format!("cni=a dns=b {URL}"));
        let mut cluster = Cluster::with(&set);
        cluster.status.addons.get_mut("dns").unwrap().problem = Some("refused".into());
        assert_eq!(cluster.apply(1, &set), NONE);
        assert_eq!(cluster.pending(2, &set), ["dns", URL]);
        assert_eq!(cluster.apply(2, &set), ["dns", URL]);
    }

    #[test]
    fn an_override_is_applied_again_after_the_addon_that_it_overrides() {
        let mut cluster = Cluster::with(&set("dns=a cni=b own=c"));
        assert_eq!(cluster.apply(2, &set("dns=c cni=b own=c")), ["dns", "own"]);
    }

    #[test]
    fn an_addon_that_returns_during_its_removal_is_applied_in_full() {
        let mut cluster = Cluster::with(&set("cni=a dns=b"));
        assert_eq!(cluster.pending(2, &set("cni=a")), ["dns"]);
        assert_eq!(cluster.status.addons["dns"].digest, "");
        assert_eq!(cluster.apply(3, &set("cni=a dns=b")), ["dns"]);
    }
}
