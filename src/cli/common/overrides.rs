//! `--set` and `--unset`: changes to a document, given as flags.

use crate::error::{Error, Result};
use crate::spec::Document;

/// `--set` and `--unset`.
#[derive(clap::Args)]
pub struct Overrides {
    /// Set a field; a list is appended to
    #[arg(long, alias = "override", value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Remove a field, before any --set
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    unset: Vec<String>,
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.unset.is_empty()
    }

    pub fn apply(&self, document: &mut Document) -> Result<()> {
        let mut errors =
            Vec::from_iter(self.unset.iter().filter_map(|it| document.unset(it).err()));
        let assignments = self.set.iter().flat_map(|flag| assignments(flag));
        errors.extend(assignments.filter_map(|it| document.set(it).err()));
        Error::all(errors)
    }
}

/// kops splits `--set` at every comma. Here only a comma before another path splits, so that
/// values may hold commas.
fn assignments(flag: &str) -> Vec<&str> {
    const ROOTS: [&str; 4] = ["spec.", "metadata.", "cluster.", "instancegroup."];
    let starts_path = |rest: &str| {
        ROOTS.iter().any(|root| rest.starts_with(root))
            && rest.split(',').next().is_some_and(|next| next.contains('='))
    };
    let mut parts = Vec::new();
    let mut start = 0;
    for (comma, _) in flag.match_indices(',').filter(|(at, _)| starts_path(&flag[at + 1..])) {
        parts.push(&flag[start..comma]);
        start = comma + 1;
    }
    parts.push(&flag[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_splits_only_before_another_path() {
        assert_eq!(assignments("spec.a=1,spec.b=x,y"), ["spec.a=1", "spec.b=x,y"]);
        assert_eq!(assignments("spec.a=k=v,l=w,cluster.local"), ["spec.a=k=v,l=w,cluster.local"]);
    }
}
