//! The program's own help: the verbs of a first day, and then the names of the rest by topic.

use std::fmt::Write;

use clap::Command;

/// In the order in which they are needed.
const FIRST_DAY: [&str; 10] =
    ["demo", "add", "run", "agents", "attach", "ask", "diff", "land", "stop", "doctor"];

/// Each topic with the verb at which it begins in the catalog. It runs up to the next one.
const TOPICS: [(&str, &str); 11] = [
    ("This node", "up"),
    ("Members", "add"),
    ("Its data", "backup"),
    ("Agents", "run"),
    ("Unattended", "pause"),
    ("Their work", "diff"),
    ("Panes", "open"),
    ("Mail", "send"),
    ("Channels", "post"),
    ("Teamwork", "claim"),
    ("Tools", "web"),
];

const WIDTH: usize = 80;
const INDENT: usize = 14;

pub fn arrange(top: Command) -> Command {
    let heading = top.get_styles().get_header();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n\
         {heading}Start here:{heading:#}\n{{subcommands}}\n\n\
         {heading}More commands:{heading:#}\n{}\n\n\
         {heading}Options:{heading:#}\n{{options}}{{after-help}}",
        by_topic(&top).trim_start_matches('\n')
    );
    top.help_template(template).mut_subcommands(|verb| {
        match FIRST_DAY.iter().position(|name| *name == verb.get_name()) {
            Some(place) => verb.display_order(place),
            None => verb.hide(true),
        }
    })
}

fn by_topic(top: &Command) -> String {
    let (mut text, mut column) = (String::new(), 0);
    for name in top.get_subcommands().filter(|verb| !verb.is_hide_set()).map(Command::get_name) {
        let mut start_line = |topic: &str| {
            let _ = write!(text, "\n  {topic:0$}", INDENT - 3);
            INDENT - 1
        };
        if let Some((topic, _)) = TOPICS.iter().find(|(_, first)| *first == name) {
            column = start_line(topic);
        }
        if FIRST_DAY.contains(&name) || name == "help" {
            continue;
        }
        if column + 1 + name.len() > WIDTH {
            column = start_line("");
        }
        column += 1 + name.len();
        text.extend([" ", name]);
    }
    text
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::{Cli, manual};

    #[test]
    fn help_leads_with_ten_verbs_and_names_each_of_the_others_once() {
        let help = manual::help().render_help().to_string();
        let section = |heading| help.split_once(heading).unwrap().1.split("\n\n").next().unwrap();
        let first = section("Start here:\n").lines().filter_map(|it| it.split_whitespace().next());
        assert_eq!(Vec::from_iter(first), FIRST_DAY);

        let more = section("More commands:\n");
        assert!(TOPICS.iter().all(|(topic, _)| more.contains(topic)), "{more}");
        let named = more.lines().flat_map(|line| line[INDENT..].split(' '));
        let top = Cli::command();
        let all = top.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name);
        assert_eq!(Vec::from_iter(named), Vec::from_iter(all.filter(|it| !FIRST_DAY.contains(it))));
    }
}
