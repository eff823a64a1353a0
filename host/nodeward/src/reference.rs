//! Makes docs/reference/commands.md from the definitions that `--help` prints.

use clap::builder::StyledStr;
use clap::{Arg, Command, CommandFactory};
use nodeward_lab::generated;

use crate::Cli;

/// A help heading, and the Markdown table of the flags under that heading.
type Group = (String, String);

#[test]
fn generated_reference_of_commands_is_current() {
    let root = Cli::command();
    let mut page = format!("# Commands and flags\n\n{}\n\n{}", generated::NOTE, help(&root));
    let mut shared = groups(&root);
    page += "\nEvery command takes the flags for the [cluster](#cluster-flags).\n";
    for (name, command) in commands("nodeward", &root) {
        let about = command.get_long_about().or(command.get_about());
        page += &format!("\n## {name}\n\n{}\n\n{}", prose(about), help(command));
        let mut links = Vec::new();
        for group @ (heading, table) in &groups(command) {
            let namesake = shared.iter().find(|(other, _)| other == heading);
            if heading.is_empty() || namesake.is_some_and(|it| it != group) {
                page += &format!("\n{table}");
            } else {
                links.push(format!(
                    "[{heading}](#{}-flags)",
                    heading.to_lowercase().replace(' ', "-")
                ));
                shared.extend(namesake.is_none().then(|| group.clone()));
            }
        }
        if !links.is_empty() {
            page += &format!("\nIt also takes the flags for: {}.\n", links.join(", "));
        }
    }
    page.extend(shared.iter().map(|(heading, table)| format!("\n## {heading} flags\n\n{table}")));
    generated::check("docs/reference/commands.md", &page);
}

#[test]
fn every_command_has_an_example_that_parses() {
    for (name, command) in commands("nodeward", &Cli::command()) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let parts = help.split(['\n', '>', '|', '&', '(', ')']).map(str::trim);
        let examples: Vec<_> = parts.filter(|part| part.starts_with(&name)).collect();
        assert!(!examples.is_empty(), "{name} has no example");
        for example in examples {
            let parsed = Cli::command().try_get_matches_from(shlex::split(example).unwrap());
            parsed.unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}

fn commands<'a>(name: &str, parent: &'a Command) -> Vec<(String, &'a Command)> {
    let shown = parent.get_subcommands().filter(|command| !command.is_hide_set());
    let with_own = |command: &'a Command| {
        let name = format!("{name} {}", command.get_name());
        [vec![(name.clone(), command)], commands(&name, command)].concat()
    };
    shown.flat_map(with_own).collect()
}

fn help(command: &Command) -> String {
    format!("```text\n{}\n```\n", command.get_after_help().unwrap_or(&StyledStr::new()))
}

fn prose(text: Option<&StyledStr>) -> String {
    let paragraphs = text.map(ToString::to_string).unwrap_or_default();
    let sentences = paragraphs.split("\n\n").map(|it| format!("{}.", it.trim_end_matches('.')));
    sentences.collect::<Vec<_>>().join(" ")
}

fn groups(command: &Command) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
        let heading = arg.get_help_heading().unwrap_or_default();
        if groups.iter().all(|(other, _)| other != heading) {
            groups
                .push((heading.into(), "| Argument | Default | Meaning |\n|---|---|---|\n".into()));
        }
        groups.iter_mut().find(|(other, _)| other == heading).unwrap().1 += &row(arg);
    }
    groups
}

fn row(arg: &Arg) -> String {
    let takes_value = arg.get_action().takes_values();
    let choices: Vec<_> =
        arg.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
    let value = match arg.get_value_names() {
        _ if !choices.is_empty() => choices.join("\\|"),
        Some([name, ..]) => name.to_string(),
        _ => arg.get_id().as_str().to_uppercase(),
    };
    let form = match (
        arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default(),
        arg.get_long(),
    ) {
        (_, None) => value,
        (short, Some(long)) if takes_value => format!("{short}--{long}={value}"),
        (short, Some(long)) => format!("{short}--{long}"),
    };

    let meaning = prose(arg.get_long_help().or(arg.get_help()));
    let (meaning, told) = meaning.split_once(" [default: ").unwrap_or((&meaning, ""));
    let variable = arg.get_env().map(|name| format!("`${}`", name.display()));
    let values = arg.get_default_values().iter().map(|value| format!("`{}`", value.display()));
    let told = told.strip_suffix("].").map(str::to_owned);
    let defaults: Vec<_> = variable.into_iter().chain(values).chain(told).collect();
    format!(
        "| `{form}` | {} | {} |\n",
        defaults.join(", or "),
        generated::cell(meaning.trim_end_matches('.'))
    )
}
