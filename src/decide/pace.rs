//! How many of a group's servers are replaced at once.

use crate::spec::{Amount, Group, Role};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// Extra servers, which are ready before the first old one goes.
    pub surge: u32,
    pub unavailable: u32,
}

impl Pace {
    pub const ONE_BY_ONE: Self = Self { surge: 0, unavailable: 1 };

    /// kops's rules. Only workers surge: a control plane's etcd volumes exist once.
    pub fn of(group: &Group, size: u32, due: usize, may_surge: bool) -> Self {
        if group.role == Role::ControlPlane {
            return Self::ONE_BY_ONE;
        }
        let hundredths = |percent: u32| percent.saturating_mul(size);
        let surge = match group.rolling_update.max_surge {
            Some(_) if group.role != Role::Node || !may_surge => 0,
            Some(Amount::Count(count)) => count,
            Some(Amount::Percent(percent)) => hundredths(percent).div_ceil(100),
            None => 0,
        };
        let surge = surge.min(due.try_into().unwrap_or(u32::MAX));
        let unavailable = match group.rolling_update.max_unavailable {
            Some(Amount::Count(count)) => count,
            Some(Amount::Percent(percent)) => hundredths(percent) / 100,
            None => 0,
        };
        Self { surge, unavailable: unavailable.max(u32::from(surge == 0)) }
    }

    pub fn at_once(self) -> usize {
        self.surge.saturating_add(self.unavailable) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(role: Role, surge: &str, unavailable: &str, due: usize) -> (u32, u32) {
        let mut group = Group { role, ..Group::default() };
        group.rolling_update.max_surge = surge.parse().ok();
        group.rolling_update.max_unavailable = unavailable.parse().ok();
        let Pace { surge, unavailable } = Pace::of(&group, 10, due, true);
        (surge, unavailable)
    }

    #[test]
    fn shares_round_towards_more_capacity_and_something_always_moves() {
        assert_eq!(pace(Role::Node, "", "", 10), (0, 1));
        assert_eq!(pace(Role::Node, "0", "0", 10), (0, 1));
        assert_eq!(pace(Role::Node, "2", "", 10), (2, 0));
        assert_eq!(pace(Role::Node, "25%", "25%", 10), (3, 2));
        assert_eq!(pace(Role::Node, "", "5%", 10), (0, 1));
        assert_eq!(pace(Role::Node, "100%", "", 3), (3, 0));
        assert_eq!(pace(Role::ControlPlane, "2", "2", 1), (0, 1));
        assert_eq!(pace(Role::Bastion, "2", "0", 2), (0, 1));
    }
}
