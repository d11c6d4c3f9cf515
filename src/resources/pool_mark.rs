//! How a floating IP's description ties it to a pool. Like the mark, this is a stored format.

use crate::engine::Owner;
use crate::spec::ReclaimPolicy;

/// One word after the mark, such as `Retain:edge`. It lets a delete work without the spec.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{policy}:{pool}")]
pub struct PoolMark {
    pub pool: String,
    pub policy: ReclaimPolicy,
}

impl PoolMark {
    pub fn read(description: &str) -> Option<Self> {
        let (policy, pool) = description.split_whitespace().nth(4)?.split_once(':')?;
        let policies = [ReclaimPolicy::Delete, ReclaimPolicy::Retain];
        let policy = policies.into_iter().find(|known| known.to_string() == policy)?;
        Some(Self { pool: pool.into(), policy })
    }
}

impl Owner {
    /// For an address that waits to be used again. Without the cluster's id it is not a mark, so
    /// it outlives the cluster, and the next one of this name finds it.
    pub fn retained(&self, pool: &str) -> String {
        format!("kopstack/v1-retained {} {pool}", self.cluster)
    }

    /// The pool that an address is retained for.
    pub fn read_retained<'a>(&self, description: &'a str) -> Option<&'a str> {
        description.strip_prefix(&self.retained(""))?.split_whitespace().next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::mark::Whose;

    #[test]
    fn the_stored_forms_are_fixed() {
        let owner = Owner { cluster: "a.example.org".into(), id: "0123456789ab".into() };
        let member = PoolMark::read("kopstack/v1 a.example.org 0123456789ab web-1 Retain:edge");
        assert_eq!(member, Some(PoolMark { pool: "edge".into(), policy: ReclaimPolicy::Retain }));
        assert_eq!(PoolMark::read("kopstack/v1 a.example.org 0123456789ab web-1 see:wiki"), None);

        assert_eq!(owner.retained("edge"), "kopstack/v1-retained a.example.org edge");
        assert_eq!(owner.read_retained(&owner.retained("edge")), Some("edge"));
        assert_eq!(owner.read_retained("kopstack/v1-retained a.example.org.uk edge"), None);
        assert_eq!(owner.read(&owner.retained("edge")), Whose::Foreign);
    }

    #[test]
    fn fuzz_pool_marks() {
        let mark = "kopstack/v1 a.example.org 0123456789ab api Retain:edge";
        assert!(super::PoolMark::read(mark).is_some());
        crate::fuzz::parser(1000, &[mark], |mark| drop(super::PoolMark::read(mark)));
    }
}
