//! How large a member's database may grow. Pure; all sizes are in bytes.

use nodeup_bundle::EtcdMember;

use crate::render::QUOTA_VARIABLE;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
/// What etcd takes when it is told nothing.
const USUAL: u64 = 2 * GIB;
/// etcd warns of more.
const MOST: u64 = 8 * GIB;
/// For the write-ahead log.
const RESERVE: u64 = GIB;

/// The quota that the spec sets, read as etcd reads it.
pub fn given(member: &EtcdMember) -> Option<u64> {
    member.env.get(QUOTA_VARIABLE).map(|text| match text.parse::<i64>() {
        Ok(0) | Err(_) => USUAL,
        Ok(bytes) => bytes.try_into().unwrap_or(u64::MAX),
    })
}

/// A file system must hold the database three times: itself, the copy that defragmenting makes,
/// and a snapshot from the leader.
pub fn fitting(file_system: u64) -> u64 {
    let third = file_system.saturating_sub(RESERVE) / 3;
    (third.max(file_system / 8).min(MOST) / MIB).max(1) * MIB
}

/// A database that has grown under etcd's usual quota must not start with an alarm.
pub fn at_start(file_system: u64, database: u64) -> u64 {
    fitting(file_system).max(database.saturating_mul(2).min(USUAL))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_room_for_two_copies_and_the_log() {
        let quotas = [1, 2, 4, 10, 19, 25, 1000].map(|size| fitting(size * GIB) / MIB);
        assert_eq!(quotas, [128, 341, 1024, 3072, 6144, 8192, 8192]);
    }

    #[test]
    fn a_database_that_fitted_before_still_fits() {
        assert_eq!(at_start(4 * GIB, 0), GIB);
        assert_eq!(at_start(4 * GIB, 900 * MIB), 1800 * MIB);
        assert_eq!(at_start(4 * GIB, 1500 * MIB), USUAL);
        assert_eq!(at_start(19 * GIB, 5 * GIB), 6 * GIB);
    }

    #[test]
    fn the_specs_own_is_read_as_etcd_reads_it() {
        let member = crate::render::sample_control_plane()["etcd"][1].take();
        let mut member: EtcdMember = serde_json::from_value(member).unwrap();
        assert_eq!(given(&member), None);
        for (text, quota) in [("123", 123), ("0", USUAL), ("", USUAL), ("-1", u64::MAX)] {
            member.env.insert(QUOTA_VARIABLE.into(), text.into());
            assert_eq!(given(&member), Some(quota), "{text}");
        }
    }
}
