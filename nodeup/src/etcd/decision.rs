//! What a member does next on its way into the cluster. Pure, and worked out anew at every step, so
//! that nodeup can be killed between any two.

use super::client::Member;
use crate::render::InitialCluster;

/// This server's member, on its way in.
pub struct Candidate<'a> {
    pub name: &'a str,
    pub peer_url: &'a str,
    pub may_found: bool,
    pub has_data: bool,
    /// What an earlier step chose.
    pub start: Option<&'a InitialCluster>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Found,
    /// By member id: a predecessor whose data is gone.
    Remove(String),
    AddLearner,
    Start(InitialCluster),
    Promote(String),
    Wait(String),
}

/// For a member that is blank or joining. `live` is the list of a cluster that has a quorum.
pub fn next(own: &Candidate<'_>, live: Option<&[Member]>) -> Step {
    let Some(live) = live else {
        return match own.start {
            None if own.may_found => Step::Found,
            _ => Step::Wait(
                "no other member shows a quorum, and this volume may not start etcd from nothing; \
                 if most volumes are lost, run `kopstack restore cluster`"
                    .into(),
            ),
        };
    };
    let Some(entry) = live.iter().find(|member| own.is(member)) else {
        return match live.iter().find(|member| member.is_learner) {
            _ if own.has_data => Step::Wait(
                "this member was removed from etcd; delete its server and volume, \
                 and run `kopstack update cluster --yes`"
                    .into(),
            ),
            Some(learner) => Step::Wait(format!("{} joins first", learner.peer_urls.join(" "))),
            None => Step::AddLearner,
        };
    };
    let joining = own.joining(live);
    match own.start {
        // A founder that comes late: the others have kept its place.
        None if own.may_found && !entry.has_started() && !entry.is_learner => Step::Start(joining),
        None => Step::Remove(entry.id.clone()),
        // etcd refuses to start from a list that is not the live one.
        Some(start) if !own.has_data && *start != joining => Step::Start(joining),
        Some(_) if !entry.has_started() => Step::Wait("its pod has not started yet".into()),
        Some(_) if entry.is_learner => Step::Promote(entry.id.clone()),
        Some(start) => Step::Start(InitialCluster { is_joining: false, ..start.clone() }),
    }
}

impl Candidate<'_> {
    fn is(&self, member: &Member) -> bool {
        member.peer_urls.iter().any(|url| url == self.peer_url)
    }

    pub fn joining(&self, live: &[Member]) -> InitialCluster {
        let entry = |member: &Member| {
            // etcd matches the list by URL, so the others' names only have to differ.
            let name = if self.is(member) { self.name.into() } else { format!("_{}", member.id) };
            (name, member.peer_urls.first().cloned().unwrap_or_default())
        };
        InitialCluster {
            founds: false,
            members: live.iter().map(entry).collect(),
            is_joining: true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLANK: Candidate<'_> =
        Candidate { name: "c", peer_url: "url-c", may_found: false, has_data: false, start: None };
    const FOUNDER: Candidate<'_> = Candidate { may_found: true, ..BLANK };

    /// A letter for each member; `?` marks one that never started, and `+` a learner.
    fn cluster(members: &str) -> Vec<Member> {
        let member = |word: &str| Member {
            id: word[..1].into(),
            name: word[..1].into(),
            peer_urls: vec![format!("url-{}", &word[..1])],
            client_urls: if word.contains('?') { vec![] } else { vec!["client".into()] },
            is_learner: word.contains('+'),
        };
        members.split(' ').map(member).collect()
    }

    fn step(own: &Candidate<'_>, members: &str) -> Step {
        next(own, Some(&cluster(members)))
    }

    #[test]
    fn only_a_founder_starts_from_nothing_and_never_beside_a_live_cluster() {
        assert_eq!(next(&FOUNDER, None), Step::Found);
        assert!(matches!(next(&BLANK, None), Step::Wait(why) if why.contains("restore")));
        assert_eq!(step(&FOUNDER, "a"), Step::AddLearner);
        assert_eq!(step(&FOUNDER, "a b c"), Step::Remove("c".into()));
        let start = FOUNDER.joining(&cluster("a c+?"));
        assert!(matches!(next(&Candidate { start: Some(&start), ..FOUNDER }, None), Step::Wait(_)));
    }

    #[test]
    fn a_late_founder_takes_its_place_and_any_other_volume_gets_a_new_one() {
        assert_eq!(step(&FOUNDER, "a b c?"), Step::Start(FOUNDER.joining(&cluster("a b c"))));
        for members in ["a b c", "a b c?", "a b c+", "a b c+?"] {
            assert_eq!(step(&BLANK, members), Step::Remove("c".into()), "{members}");
        }
    }

    #[test]
    fn members_join_one_at_a_time() {
        assert_eq!(step(&BLANK, "a b+"), Step::Wait("url-b joins first".into()));
        assert_eq!(step(&BLANK, "a b"), Step::AddLearner);
    }

    #[test]
    fn a_learner_is_promoted_once_it_runs_and_keeps_its_settings() {
        let start = BLANK.joining(&cluster("a b c+?"));
        assert_eq!(start.members["c"], "url-c");
        let (added, running) = (
            Candidate { start: Some(&start), ..BLANK },
            Candidate { start: Some(&start), has_data: true, ..BLANK },
        );
        assert!(matches!(step(&added, "a b c+?"), Step::Wait(_)));
        assert_eq!(step(&running, "a b c+"), Step::Promote("c".into()));
        let settled = InitialCluster { is_joining: false, ..start.clone() };
        assert_eq!(step(&running, "a b c d+?"), Step::Start(settled));
    }

    #[test]
    fn a_joiner_follows_the_cluster_until_it_has_data_which_it_never_drops() {
        let start = BLANK.joining(&cluster("a b c+?"));
        let added = Candidate { start: Some(&start), ..BLANK };
        for members in ["a c+?", "a d c+?"] {
            assert_eq!(step(&added, members), Step::Start(BLANK.joining(&cluster(members))));
        }
        assert_eq!(step(&added, "a b"), Step::AddLearner);
        let removed = step(&Candidate { has_data: true, ..added }, "a b");
        assert!(matches!(removed, Step::Wait(why) if why.contains("was removed")));
    }
}
