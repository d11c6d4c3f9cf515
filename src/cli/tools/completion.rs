//! `completion`, and the answers that its scripts ask for at each Tab.

use std::env;
use std::ffi::OsString;
use std::time::Duration;

use clap::{Arg, Command, CommandFactory, FromArgMatches, ValueHint};
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate};

use crate::cli::common::{Session, print};
use crate::cli::{Cli, Globals};
use crate::error::{Error, Result};
use crate::kubernetes::kubeconfig::Kubeconfig;

/// Names the shell when a script is the caller.
const VARIABLE: &str = "KOPSTACK_COMPLETE";
/// A store that does not answer must not hang the prompt.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print it for
    #[arg(value_parser = ["bash", "zsh", "fish", "powershell", "elvish"])]
    shell: String,
}

pub fn run(Args { shell }: &Args) -> Result<()> {
    let shells = Shells::builtins();
    let completer = shells.completer(shell).ok_or_else(|| Error::new("unknown shell"))?;
    let mut script = Vec::new();
    completer.write_registration(VARIABLE, "kopstack", "kopstack", "kopstack", &mut script)?;
    print(String::from_utf8_lossy(&script));
    Ok(())
}

/// Says whether this run was a script's question. Whatever goes wrong, the answer is only empty.
pub fn answer() -> bool {
    if env::var_os(VARIABLE).is_none() {
        return false;
    }
    let words = typed_words();
    let command =
        || with_candidates(crate::cli::common::flags::with_name_help(Cli::command()), &words);
    let args = ["kopstack".into(), "--".into()].into_iter().chain(words.iter().map(OsString::from));
    let folder = env::current_dir().ok();
    let completer = CompleteEnv::with_factory(command).var(VARIABLE);
    completer.try_complete(args, folder.as_deref()).unwrap_or(true)
}

/// Bash splits words at `=` and `:`. Those before the cursor are joined again, and a flag without
/// effect takes the place of each word lost, so that the cursor keeps its position.
fn typed_words() -> Vec<String> {
    let all = env::args_os().skip_while(|word| word != "--").skip(1);
    let all: Vec<String> = all.map(|word| word.to_string_lossy().into()).collect();
    let is_bash = env::var(VARIABLE).is_ok_and(|shell| shell == "bash");
    let cursor = env::var("_CLAP_COMPLETE_INDEX").ok().and_then(|index| index.parse().ok());
    let Some((before, rest)) = all.split_at_checked(cursor.filter(|_| is_bash).unwrap_or(0)) else {
        return all;
    };
    let mut words: Vec<String> = Vec::new();
    for (at, word) in before.iter().enumerate() {
        let is_break = |word: &String| word == "=" || word == ":";
        match words.last_mut() {
            // The value under the cursor stays a word of its own.
            Some(_) if word == "=" && at + 1 == before.len() => {}
            Some(last) if is_break(word) || is_break(&before[at - 1]) => last.push_str(word),
            _ => words.push(word.clone()),
        }
    }
    for _ in words.len()..before.len() {
        words.insert(1, "--v=0".into());
    }
    [&words, rest].concat()
}

#[derive(Clone, Copy)]
enum Names {
    Clusters,
    Groups,
}

fn with_candidates(command: Command, words: &[String]) -> Command {
    let noun = command.get_name().to_owned();
    let decorate = |arg: Arg| {
        let names = match (arg.get_id().as_str(), noun.as_str()) {
            ("cluster" | "name", _) | ("names", "clusters") => Names::Clusters,
            ("group" | "groups" | "instance_group", _) | ("names", "instancegroups") => {
                Names::Groups
            }
            _ => {
                return match arg.get_value_names() {
                    Some([name]) if name == "FILE" => arg.value_hint(ValueHint::FilePath),
                    Some([name]) if name == "DIR" => arg.value_hint(ValueHint::DirPath),
                    _ => arg,
                };
            }
        };
        let words = words.to_vec();
        arg.add(ArgValueCandidates::new(move || {
            let found = look_up(names, &words).unwrap_or_default();
            found.into_iter().map(CompletionCandidate::new).collect::<Vec<_>>()
        }))
    };
    command.mut_args(decorate).mut_subcommands(|verb| with_candidates(verb, words))
}

/// In the store and the cluster that the line so far would use.
fn look_up(names: Names, words: &[String]) -> Result<Vec<String>> {
    let given = words.iter().filter(|word| !word.is_empty());
    let found = crate::cli::command().ignore_errors(true).try_get_matches_from(given)?;
    let session = Session::silent(Globals::from_arg_matches(&found)?);
    let innermost = std::iter::successors(Some(&found), |it| Some(it.subcommand()?.1)).last();
    let positional = innermost.and_then(|it| it.try_get_one::<String>("cluster").ok().flatten());
    let ask = async {
        if let Names::Clusters = names {
            return session.all_cluster_names().await;
        }
        let cluster = match session.named_cluster(positional.map(String::as_str))? {
            Some(name) => name,
            None => Kubeconfig::load(None)?.current_cluster().unwrap_or_default().into(),
        };
        let stored = session.open(&cluster).await?.stored;
        Ok(stored.manifests.groups().iter().map(|group| group.name().into()).collect())
    };
    crate::cli::block_on(async { tokio::time::timeout(PATIENCE, ask).await? })
}
