//! The examples in `examples.txt`, of which each belongs to the first verb that it calls.

const ALL: &str = include_str!("examples.txt");

/// Those of a verb and its actions, a line each, with their comments in one column.
pub fn of(verb: &str) -> Option<String> {
    let is_its = |line: &&str| call(line).strip_prefix(verb).is_some_and(|it| it.starts_with(' '));
    let lines = Vec::from_iter(ALL.lines().filter(is_its).filter_map(|it| it.rsplit_once(" # ")));
    let width = lines.iter().map(|(command, _)| command.len()).max()?;
    Some(lines.iter().map(|(command, why)| format!("{command:width$}  # {why}\n")).collect())
}

fn call(line: &str) -> &str {
    line.split_once("tabmesh ").map_or("", |(_, call)| call)
}

#[cfg(test)]
mod tests {
    use clap::{Command, CommandFactory, Parser};

    use super::*;
    use crate::Cli;

    #[test]
    fn every_example_parses() {
        for line in ALL.lines().filter(|line| !line.is_empty()) {
            let words = shell_words::split(&format!("tabmesh {}", call(line))).unwrap();
            let words = words.iter().take_while(|word| !matches!(word.as_str(), "|" | ">" | "<"));
            let parsed = Cli::try_parse_from(words).unwrap_or_else(|e| panic!("{line}\n{e}"));
            assert!(parsed.verb.is_some() && line.contains(" # "), "{line}");
        }
    }

    #[test]
    fn every_verb_and_action_has_examples_that_fit_a_line() {
        fn check(command: &Command) {
            for verb in command.get_subcommands().filter(|verb| !verb.is_hide_set()) {
                let name = call(verb.get_bin_name().unwrap());
                let examples = of(name).unwrap_or_else(|| panic!("no example of `{name}`"));
                assert!(examples.lines().all(|line| line.len() <= 98), "too wide:\n{examples}");
                check(verb);
            }
        }
        let mut top = Cli::command().disable_help_subcommand(true);
        top.build();
        check(&top);
    }
}
