//! Colouring code, a window at a time.

use std::ops::Range;

use synoptic::TokOpt;
use tabmesh_protocol::reply::Role;

use super::line::{Line, TAB};

/// How far above a window to look for a place that is in no string or comment.
const LOOK_BACK: usize = 100;
/// A longer line is data or minified, and stays plain.
const LONGEST: usize = 1_000;

pub fn colour(lines: &[Line], window: Range<usize>) {
    for first in window.clone() {
        let Some(language) = lines[first].language.as_deref() else { continue };
        if lines[first].coloured.get().is_some() {
            continue;
        }
        let is_alike = |&at: &usize| lines[at].language.as_deref() == Some(language);
        let end = (first..window.end).find(|at| !is_alike(at)).unwrap_or(window.end);
        // An unindented line after an empty one starts an item, in most code.
        let starts_afresh = |at: &usize| {
            !is_alike(&(at - 1))
                || lines[at - 1].text.is_empty() && !lines[*at].text.starts_with(' ')
        };
        let furthest = first.saturating_sub(LOOK_BACK);
        let start = (furthest + 1..=first).rfind(starts_afresh).unwrap_or(furthest);
        run(language, &lines[start..end]);
    }
}

fn run(language: &str, lines: &[Line]) {
    let extension = match language {
        "rust" => "rs",
        "python" => "py",
        "javascript" => "js",
        "typescript" => "ts",
        "ruby" => "rb",
        "shell" | "zsh" | "console" => "sh",
        other => other,
    };
    let Some(mut highlighter) = synoptic::from_extension(extension, TAB) else { return };
    let short =
        |line: &Line| if line.text.len() > LONGEST { String::new() } else { line.text.clone() };
    let texts = Vec::from_iter(lines.iter().map(short));
    highlighter.run(&texts);
    for (y, (line, text)) in lines.iter().zip(&texts).enumerate() {
        let (mut runs, mut at) = (Vec::new(), 0);
        for token in highlighter.line(y, text) {
            runs.push((at, role(&token)));
            at += token.text().len();
        }
        runs.push((at, Role::Plain));
        line.coloured.get_or_init(|| runs);
    }
}

fn role(token: &TokOpt) -> Role {
    let TokOpt::Some(_, kind) = token else { return Role::Plain };
    match kind.as_str() {
        "keyword" | "kw" | "tag" => Role::Keyword,
        "string" | "character" => Role::String,
        "digit" | "boolean" => Role::Number,
        "struct" | "type" | "key" | "table" | "attribute" => Role::Type,
        "function" | "macro" => Role::Function,
        "comment" => Role::Remark,
        "heading" | "header" => Role::Heading,
        _ => Role::Plain,
    }
}
