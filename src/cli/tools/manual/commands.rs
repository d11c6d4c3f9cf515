//! The page of all commands and flags.

use std::any::TypeId;
use std::collections::BTreeMap;

use clap::{Arg, Command};

use super::{listed, table};
use crate::text::distinct;

const HEADER: [&str; 3] = ["Argument", "Meaning", "Default"];

type Rows = Vec<Vec<String>>;

pub fn page(root: Command) -> String {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let mut commands = Vec::new();
    gather(&root, "", &mut commands);

    // A group of flags that several commands share is listed once.
    let mut groups: BTreeMap<&str, Vec<(&str, Rows)>> = BTreeMap::new();
    for (path, command) in [("", &root)].into_iter().chain(commands.iter().map(|(p, c)| (&**p, *c)))
    {
        for heading in headings(command) {
            let rows = rows(command, Some(heading));
            let uses = groups.entry(heading).or_default();
            if uses.first().is_none_or(|(_, first)| *first == rows) {
                uses.push((path, rows));
            }
        }
    }
    let is_shared = |heading: &str, path: &str| {
        groups.get(heading).is_some_and(|uses| uses.len() > 1 && uses.iter().any(|it| it.0 == path))
    };

    let mut page = String::from(
        "# Commands and flags\n\nA flag without a value is a switch, and `--flag=false` turns it off. \
         [The command line](cli.md) says how the verbs behave.\n",
    );
    let index = commands.iter().map(|(path, command)| vec![link(path), about(command)]);
    page += &table(&["Command", "What it does"], index);
    for (path, command) in &commands {
        let usage = (*command).clone().render_usage().to_string();
        let usage = usage.trim_start_matches("Usage: ").replace("\n       ", "\n    ");
        page += &format!("\n## {path}\n\n{}.\n\n    {usage}\n", about(command));
        if command.get_visible_aliases().next().is_some() {
            page += &format!("\nAlso written {}.\n", listed(command.get_visible_aliases()));
        }
        page += &table(&HEADER, rows(command, None));
        for heading in headings(command).into_iter().filter(|it| !headings(&root).contains(it)) {
            page += &match is_shared(heading, path) {
                true => format!("\nIt also takes the flags under {}.\n", link(heading)),
                false => format!("\n{heading}:\n{}", table(&HEADER, rows(command, Some(heading)))),
            };
        }
    }
    for (heading, uses) in groups.into_iter().filter(|(_, uses)| uses.len() > 1) {
        page += &format!("\n## {heading}\n{}", table(&HEADER, uses[0].1.clone()));
    }
    page
}

/// Every command that can be run, with the words that lead to it.
fn gather<'a>(parent: &'a Command, path: &str, all: &mut Vec<(String, &'a Command)>) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let path = format!("{path} {}", command.get_name()).trim_start().to_owned();
        if !command.is_subcommand_required_set() {
            all.push((path.clone(), command));
        }
        gather(command, &path, all);
    }
}

fn link(heading: &str) -> String {
    let anchor = heading.to_lowercase().replace(' ', "-");
    format!("[{heading}](#{})", anchor.replace(|c: char| !c.is_alphanumeric() && c != '-', ""))
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn shown(command: &Command) -> impl Iterator<Item = &Arg> {
    let is_built_in = |arg: &Arg| ["help", "version"].contains(&arg.get_id().as_str());
    command.get_arguments().filter(move |arg| !arg.is_hide_set() && !is_built_in(arg))
}

fn headings(command: &Command) -> Vec<&str> {
    distinct(shown(command).filter_map(Arg::get_help_heading))
}

fn rows(command: &Command, heading: Option<&str>) -> Rows {
    shown(command).filter(|arg| arg.get_help_heading() == heading).map(row).collect()
}

fn row(arg: &Arg) -> Vec<String> {
    let is_switch = arg.get_value_parser().type_id() == TypeId::of::<bool>();
    let value = arg.get_value_names().and_then(|names| names.first()).map_or("", |name| name);
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let name = match arg.get_long() {
        None => value.to_owned(),
        Some(long) if is_switch => format!("{short}--{long}"),
        Some(long) if arg.is_require_equals_set() => format!("{short}--{long}[={value}]"),
        Some(long) => format!("{short}--{long} {value}"),
    };

    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let (help, described) = help.split_once(" [default: ").unwrap_or((&help, ""));
    let mut meaning = help.replace('<', "&lt;");
    let choices = arg.get_possible_values();
    if !is_switch && !choices.is_empty() {
        let choices = choices.iter().filter(|choice| !choice.is_hide_set());
        meaning += &format!(": {}", listed(choices.map(|choice| choice.get_name())));
    }
    let values = arg.get_default_values().iter().filter_map(|value| value.to_str());
    let default = match arg.get_env() {
        Some(variable) => format!("`${}`", variable.display()),
        None if !described.is_empty() => described.trim_end_matches(']').replace('<', "&lt;"),
        None => listed(values.filter(|_| !arg.is_hide_default_value_set())),
    };
    vec![format!("`{name}`"), meaning, default]
}
