//! Flag values in the syntax that kops inherits from Go.

use std::any::TypeId;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command};
use jiff::SignedDuration;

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

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let parsed = text.parse::<SignedDuration>().ok().and_then(|signed| signed.try_into().ok());
    parsed.ok_or("expected a duration such as 90s, 10m or 1h30m")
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
    fn durations_read_as_in_go() {
        for (text, millis) in [("0", 0), ("500ms", 500), ("1h30m", 5_400_000), ("1.5m", 90_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "10", "-1s", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
