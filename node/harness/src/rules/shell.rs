//! The simple commands of a shell line.
//!
//! Only a small part of the grammar is known here, in which every shell runs the same commands
//! with the words as they are written. Whatever else the parser finds leaves the line to a person.

use tree_sitter::{Node, Parser};

/// Nobody writes a longer line of plain commands.
const LONGEST: usize = 8 << 10;
/// They send output nowhere new.
const HARMLESS_REDIRECTS: [&str; 6] =
    ["2>&1", ">&2", "1>&2", ">/dev/null", "1>/dev/null", "2>/dev/null"];
/// Outside quotes, these make one word into others, or into a command, in some shell.
const SPECIAL: &str = "$`\\(){}<>|&;#!\"'";

/// Each with single spaces between its words, and without redirections. `None` if in any doubt.
pub fn commands(line: &str) -> Option<Vec<String>> {
    // The parser takes some of these for spaces, and a shell does not.
    let is_odd = |c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c);
    if line.len() > LONGEST || line.contains(is_odd) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(line, None).filter(|tree| !tree.root_node().has_error())?;

    let (mut commands, mut unseen, mut read) = (Vec::new(), vec![tree.root_node()], 0);
    while let Some(node) = unseen.pop() {
        let text = &line[node.byte_range()];
        match node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" => {
                unseen.extend(children(node).into_iter().rev());
                continue;
            }
            "command" => commands.push(words(node, line)?.join(" ")),
            "file_redirect" if HARMLESS_REDIRECTS.contains(&&*text.replace(' ', "")) => {}
            "&&" | "||" | "|" | ";" => {}
            _ => return None,
        }
        // Nothing may lie between the parts but blanks.
        line.get(read..node.start_byte()).filter(|gap| gap.trim().is_empty())?;
        read = node.end_byte();
    }
    (line[read..].trim().is_empty() && !commands.is_empty()).then_some(commands)
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn words<'a>(command: Node, line: &'a str) -> Option<Vec<&'a str>> {
    let words = children(command);
    let is_apart = |pair: &[Node]| {
        let gap = &line[pair[0].end_byte()..pair[1].start_byte()];
        !gap.is_empty() && gap.trim_matches([' ', '\t']).is_empty()
    };
    let is_plain =
        words.windows(2).all(is_apart) && words.iter().all(|&word| is_literal(word, line));
    is_plain.then(|| words.iter().map(|word| &line[word.byte_range()]).collect())
}

fn is_literal(node: Node, line: &str) -> bool {
    let text = &line[node.byte_range()];
    match node.kind() {
        "command_name" | "concatenation" => {
            let parts = children(node);
            parts.iter().map(|part| part.byte_range().len()).sum::<usize>() == text.len()
                && parts.into_iter().all(|part| is_literal(part, line))
        }
        "word" | "number" => !text.contains(|c: char| c.is_whitespace() || SPECIAL.contains(c)),
        "raw_string" => true,
        "string" => !text.contains(['$', '`', '\\']),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    #[test]
    fn plain_commands_are_split_and_all_else_is_in_doubt() {
        let line =
            "git  add -A&&git commit -m 'a; b'\"|\"\ncargo test 2>&1 | tail -n 5 > /dev/null;";
        let expected = ["git add -A", "git commit -m 'a; b'\"|\"", "cargo test", "tail -n 5"];
        assert_eq!(commands(line).unwrap(), expected);
        for line in [
            "",
            "a &",
            "a > b",
            "a < b",
            "a 2>/dev/null b",
            "a <<E\nb\nE",
            "(a)",
            "{ a; }",
            "! a",
            "A=1 a",
            "a $b",
            "a \"$(b)\"",
            "a `b`",
            "a <(b)",
            "a {b,c}",
            "a # b",
            "a \\\nb",
            "a\rb",
            "a 'b",
            "a &&",
            "if a; then b; fi",
            "export A=1",
            "a() { b; }",
            "a *(e:b:)",
            "a $'b'",
        ] {
            assert_eq!(commands(line), None, "{line:?}");
        }
    }

    /// No command exists, so bash reports each one that it would run.
    #[test]
    fn bash_runs_exactly_the_commands_that_are_found() {
        const PIECES: [&str; 27] = [
            "a", "b", "c", "a", "b", " ", " ", " ", " && ", ";", "\n", "|", "'", "\"", "' '", "\\",
            "#", "=", "2", "2>&1", "&", "$", "(", "-x", "\t", "[", "]",
        ];
        const REPORT: &str = r#"PATH=/none; command_not_found_handle() { printf '%s\0' "$(printf '<%s>' "$@")" >&3; }; exec 3>&1"#;
        let (mut rng, mut checked) = (StdRng::seed_from_u64(18), 0);
        while checked < 150 {
            let length = rng.random_range(3..12);
            let line = String::from_iter((0..length).map(|_| *PIECES.choose(&mut rng).unwrap()));
            let Some(found) = commands(&line).filter(|it| it.iter().all(|it| !it.starts_with('[')))
            else {
                continue;
            };
            let mark = |command: &String| {
                String::from_iter(
                    shell_words::split(command).unwrap().iter().map(|it| format!("<{it}>")),
                )
            };
            let mut found = Vec::from_iter(found.iter().map(mark));
            let bash =
                Command::new("bash").args(["-fc", &format!("{REPORT}\n{line}")]).output().unwrap();
            let ran = String::from_utf8(bash.stdout).unwrap();
            let mut ran = Vec::from_iter(ran.split_terminator('\0'));
            found.sort();
            ran.sort_unstable();
            assert_eq!(ran, found, "{line:?}");
            checked += 1;
        }
    }
}
