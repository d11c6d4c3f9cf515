//! Which keypairs of a keyset one server trusts and uses. It is kept in the server's metadata.

use std::collections::BTreeSet;
use std::fmt;

use smart_default::SmartDefault;

use super::KeypairId;

/// The default is that of a keyset that was never rotated, which has only keypair 1.
#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct TrustState {
    /// The keypairs whose signatures the server accepts. Empty if it verifies none.
    #[default([1].into())]
    pub trusts: BTreeSet<KeypairId>,
    /// The keypairs that may have signed the server's own certificates and tokens.
    #[default([1].into())]
    pub uses: BTreeSet<KeypairId>,
}

impl TrustState {
    pub fn parse(text: &str) -> Self {
        let ids = |verb: &str| {
            let list = text.split(", ").find_map(|part| part.strip_prefix(verb));
            list.unwrap_or_default().split(' ').filter_map(|id| id.parse().ok()).collect()
        };
        Self { trusts: ids("trusts"), uses: ids("uses") }
    }
}

impl fmt::Display for TrustState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.trusts.is_empty() {
            out.write_str("trusts")?;
            self.trusts.iter().try_for_each(|id| write!(out, " {id}"))?;
            out.write_str(", ")?;
        }
        out.write_str("uses")?;
        self.uses.iter().try_for_each(|id| write!(out, " {id}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_a_stored_format() {
        for (text, trusts, uses) in [
            ("trusts 1, uses 1", &[1][..], &[1][..]),
            ("trusts 2 10, uses 10", &[2, 10], &[10]),
            ("uses 1 2", &[], &[1, 2]),
        ] {
            let set = |ids: &[KeypairId]| ids.iter().copied().collect();
            let state = TrustState { trusts: set(trusts), uses: set(uses) };
            assert_eq!(state.to_string(), text);
            assert_eq!(TrustState::parse(text), state);
        }
    }
}
