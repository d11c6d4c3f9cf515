//! The command line before it is parsed: it is taken apart, so that each flag can be seen by itself.

use std::ffi::OsString;
use std::ops::Range;

use clap::error::ErrorKind;
use clap::{Arg, Command};

use super::files::is_manifest;

/// kops takes `--flag ""` as if the flag were not there. Scripts pass unset variables so.
const EMPTY_IS_UNSET: &str = "api-server channel instance-group instance-group-roles \
    kubernetes-version phase ssh-public-key subnet target user zone";
/// That is so for all of `create cluster`'s own flags but these.
const EMPTY_IS_A_VALUE: &str = "api-loadbalancer-type os-ext-net recipient";

pub struct Line<'a> {
    words: &'a [OsString],
    /// From `kopstack` to the last subcommand.
    commands: Vec<&'a Command>,
    flags: Vec<Flag<'a>>,
}

struct Flag<'a> {
    /// With its value, if that is a word of its own.
    words: Range<usize>,
    /// How many subcommands come before it.
    depth: usize,
    arg: Option<&'a Arg>,
}

fn is_called(arg: &Arg, word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(long) => {
            let long = long.split('=').next();
            arg.get_long() == long
                || arg.get_all_aliases().iter().flatten().any(|it| Some(*it) == long)
        }
        None => arg.get_short() == word.chars().nth(1),
    }
}

impl<'a> Line<'a> {
    pub fn new(root: &'a Command, words: &'a [OsString]) -> Self {
        let (mut commands, mut flags, mut at) = (vec![root], Vec::new(), 1);
        while let Some(word) = words.get(at).map(|it| it.to_string_lossy()).filter(|it| it != "--")
        {
            if word.len() < 2 || !word.starts_with('-') {
                let inner = commands.last().and_then(|it| it.find_subcommand(&*word));
                commands.extend(inner);
                at += 1;
                continue;
            }
            let mut known = commands.iter().rev().flat_map(|it| it.get_arguments());
            let arg = known.find(|arg| is_called(arg, &word));
            let is_bare =
                if word.starts_with("--") { !word.contains('=') } else { word.len() == 2 };
            let wants_value =
                arg.is_some_and(|it| it.get_action().takes_values() && !it.is_require_equals_set());
            let end = (at + 1 + usize::from(is_bare && wants_value)).min(words.len());
            flags.push(Flag { words: at..end, depth: commands.len() - 1, arg });
            at = end;
        }
        Self { words, commands, flags }
    }

    fn names(&self) -> impl Iterator<Item = &'a str> {
        self.commands.iter().map(|it| it.get_name())
    }

    /// Such as `create cluster`.
    pub fn verb(&self) -> String {
        Vec::from_iter(self.names().skip(1)).join(" ")
    }

    fn is_unset(&self, Flag { words, arg, .. }: &Flag<'_>) -> bool {
        let Some(name) = arg.filter(|it| !it.is_global_set()).and_then(Arg::get_long) else {
            return false;
        };
        let is_in = |names: &str| names.split_whitespace().any(|it| it == name);
        let is_empty = match &self.words[words.clone()] {
            [joined] => joined.to_string_lossy().split_once('=').is_some_and(|it| it.1.is_empty()),
            both => both.last().is_some_and(|value| value.is_empty()),
        };
        is_empty
            && (is_in(EMPTY_IS_UNSET)
                || self.verb() == "create cluster" && !is_in(EMPTY_IS_A_VALUE))
    }

    /// Without the flags that are as good as unset, and with a `-f` for each file of `-f *.yaml`.
    pub fn tidied(&self) -> Vec<OsString> {
        let (mut tidied, mut follows_file) = (Vec::new(), false);
        for (at, word) in self.words.iter().enumerate() {
            match self.flags.iter().find(|flag| flag.words.contains(&at)) {
                Some(flag) if self.is_unset(flag) => continue,
                Some(flag) => follows_file = flag.arg.is_some_and(|it| it.get_id() == "filenames"),
                None if follows_file && is_manifest(word.as_ref()) => tidied.push("-f".into()),
                None => follows_file = false,
            }
            tidied.push(word.clone());
        }
        tidied
    }

    /// What is wrong with each flag by itself. The parser stops at the first.
    pub fn mistakes(&self) -> Vec<clap::Error> {
        use ErrorKind::{InvalidValue, UnknownArgument, ValueValidation};
        let mistake = |Flag { words, depth, .. }: &Flag<'_>| {
            let verb = self.names().take(depth + 1).map(OsString::from);
            let alone = verb.chain(self.words[words.clone()].iter().cloned());
            let error = (*self.commands.first()?).clone().try_get_matches_from(alone).err()?;
            matches!(error.kind(), InvalidValue | UnknownArgument | ValueValidation)
                .then_some(error)
        };
        self.flags.iter().filter_map(mistake).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(line: &str, look: impl Fn(&Line<'_>) -> T) -> T {
        let words = shell_words::split(&format!("kopstack {line}")).unwrap();
        look(&Line::new(&crate::cli::command(), &Vec::from_iter(words.into_iter().map(Into::into))))
    }

    #[test]
    fn empty_flags_go_where_kops_takes_them_so_and_each_file_gets_its_flag() {
        for (given, tidied) in [
            ("create cluster a --dns '' --topology= --master-zones= -y", "create cluster a -y"),
            ("create cluster --os-ext-net '' --recipient= --set a= --name=", ""),
            ("update cluster --phase '' --plan= --api-server=", "update cluster --plan="),
            (
                "replace -f a.yaml b.YML c.json --force",
                "replace -f a.yaml -f b.YML -f c.json --force",
            ),
            (
                "update cluster --filename=a.yaml b.yaml c.k8s.local d.yaml",
                "update cluster --filename=a.yaml -f b.yaml c.k8s.local d.yaml",
            ),
            ("ssh n -- ls -f a.yaml b.yaml --user=", ""),
            ("create secret dockerconfig -f a.json b.json", ""),
        ] {
            let expected =
                shell_words::split(if tidied.is_empty() { given } else { tidied }).unwrap();
            assert_eq!(
                with(given, |line| line.tidied())[1..],
                Vec::from_iter(expected.iter().map(OsString::from))
            );
        }
    }

    #[test]
    fn every_wrong_flag_is_found() {
        let line = "--lock-timeout soon create cluster a --topology privat --nodes 3 --node-count x \
                    --zones a --networking weave --admin-access nope --kubernetes-feature-gates -A";
        assert_eq!(with(line, |line| line.mistakes().len()), 6);
        assert_eq!(with("update cluster -y --plan p -o json", |line| line.mistakes().len()), 0);
    }
}
