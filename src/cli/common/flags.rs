//! Flag values in the syntax that kops inherits from Go.

use std::any::TypeId;
use std::ffi::OsString;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command};

use crate::spec::GoDuration;

/// Lets every `bool` flag be given bare (`--yes`) or with a value (`--yes=false`).
pub fn with_go_booleans(command: Command) -> Command {
    command.mut_args(go_boolean).mut_subcommands(with_go_booleans)
}

fn go_boolean(arg: Arg) -> Arg {
    if arg.get_value_parser().type_id() != TypeId::of::<bool>() {
        return arg;
    }
    let off_by_default =
        matches!(arg.get_action(), ArgAction::SetTrue) && arg.get_default_values().is_empty();
    let arg =
        if off_by_default { arg.default_value("false").hide_default_value(true) } else { arg };
    arg.action(ArgAction::Set)
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
}

/// Describes the arguments that mean the same in every command.
pub fn with_name_help(command: Command) -> Command {
    let describe = |arg: Arg| match arg.get_id().as_str() {
        _ if arg.get_help().is_some() => arg,
        "cluster" => arg.help("Name of the cluster, in place of --name"),
        "group" => arg.help("Name of the instance group"),
        "names" => arg.help("Only those with these names"),
        "keyset" | "keysets" => arg.help("A keyset that `get keypairs` lists"),
        "id" => arg.help("An id that `get keypairs` lists"),
        _ => arg,
    };
    command.mut_args(describe).mut_subcommands(with_name_help)
}

/// Gives a bare `-v` its level. Left to clap, it would take the verb after it for one.
pub fn with_log_level(mut words: Vec<OsString>) -> Vec<OsString> {
    let is_level = |word: &OsString| word.to_str().is_some_and(|word| word.parse::<u32>().is_ok());
    for at in 0..words.iter().take_while(|word| *word != "--").count() {
        if words[at] == "-v" && !words.get(at + 1).is_some_and(is_level) {
            words[at] = "-v=2".into();
        }
    }
    words
}

pub fn duration(text: &str) -> Result<Duration, String> {
    text.parse().map(|GoDuration(duration)| duration)
}

/// A bare `HOST[:PORT]` is taken as https.
pub fn api_server(text: &str) -> Result<String, &'static str> {
    let url = if text.contains("://") { text.into() } else { format!("https://{text}") };
    if has_scheme(&url, &["https"]) { Ok(url) } else { Err("expected https://HOST[:PORT]") }
}

/// The proxies that kubectl can use, or nothing.
pub fn proxy_url(text: &str) -> Result<String, &'static str> {
    let valid = text.is_empty() || has_scheme(text, &["http", "https", "socks5"]);
    if valid { Ok(text.into()) } else { Err("expected an http://, https:// or socks5:// URL") }
}

fn has_scheme(url: &str, schemes: &[&str]) -> bool {
    url::Url::parse(url).is_ok_and(|url| url.has_host() && schemes.contains(&url.scheme()))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, FromArgMatches, Parser};

    use super::*;

    #[derive(Parser)]
    struct Sample {
        #[arg(short, long)]
        yes: bool,
        #[arg(long, default_value_t = true)]
        edit: bool,
        #[arg(long)]
        public: Option<bool>,
        name: Option<String>,
    }

    fn parse(line: &str) -> (bool, bool, Option<bool>, Option<String>) {
        let found = with_go_booleans(Sample::command()).get_matches_from(line.split(' '));
        let Sample { yes, edit, public, name } = Sample::from_arg_matches(&found).unwrap();
        (yes, edit, public, name)
    }

    #[test]
    fn booleans_take_a_value_only_after_an_equals_sign() {
        assert_eq!(parse("x"), (false, true, None, None));
        assert_eq!(parse("x -y --public"), (true, true, Some(true), None));
        assert_eq!(parse("x --yes=false --edit=0 --public=F"), (false, false, Some(false), None));
        assert_eq!(parse("x --yes false"), (true, true, None, Some("false".into())));
    }

    #[test]
    fn urls_are_checked() {
        assert_eq!(api_server("192.0.2.1:6443").unwrap(), "https://192.0.2.1:6443");
        assert!(api_server("http://a.example").is_err() && api_server("").is_err());
        assert!(proxy_url("socks5://localhost:1080").is_ok());
        assert!(proxy_url("localhost:1080").is_err());
    }
}
