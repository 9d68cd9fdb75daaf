//! Colouring code, a window at a time.

use std::{collections::HashMap, ops::Range};

use synoptic::{Highlighter, TokOpt};
use tabmesh_protocol::reply::Role;

use super::line::{Line, Runs, TAB};

/// How far above a window to look for a place that is in no string or comment.
const LOOK_BACK: usize = 100;
/// A longer line is data or minified, and stays plain.
const LONGEST: usize = 1_000;

pub fn colour(lines: &[Line], window: Range<usize>) {
    let mut highlighters = Highlighters::default();
    let code = |at: usize| &lines[at].text[usize::from(lines[at].sign.is_some())..];
    for first in window.clone() {
        let Some(language) = lines[first].language.as_deref() else { continue };
        if lines[first].coloured.get().is_some() {
            continue;
        }
        let is_alike = |&at: &usize| lines[at].language.as_deref() == Some(language);
        let end = (first..window.end).find(|at| !is_alike(at)).unwrap_or(window.end);
        // An unindented line after an empty one starts an item, in most code.
        let starts_afresh = |&at: &usize| {
            !is_alike(&(at - 1)) || code(at - 1).is_empty() && !code(at).starts_with(' ')
        };
        let furthest = first.saturating_sub(LOOK_BACK);
        let start = (furthest + 1..=first).rfind(starts_afresh).unwrap_or(furthest);
        let block = Vec::from_iter((start..end).map(|at| (lines[at].sign, code(at))));
        for (line, runs) in lines[start..end].iter().zip(highlighters.run(language, &block)) {
            line.coloured.get_or_init(|| runs);
        }
    }
}

/// That of a line of a diff.
pub fn role_of_sign(sign: Option<char>) -> Role {
    match sign {
        Some('+') => Role::Added,
        Some('-') => Role::Removed,
        _ => Role::Plain,
    }
}

/// One for each language, since a new one is slow until its patterns have been used.
#[derive(Default)]
pub struct Highlighters(HashMap<String, Option<Highlighter>>);

impl Highlighters {
    /// Takes neighbouring lines, each as its sign in a diff and its code. The runs count the sign.
    pub fn run(&mut self, language: &str, lines: &[(Option<char>, &str)]) -> Vec<Runs<Role>> {
        let mut all = Vec::from_iter(lines.iter().map(|(sign, _)| vec![(0, role_of_sign(*sign))]));
        let known = self.0.entry(language.into()).or_insert_with(|| highlighter(language));
        let Some(highlighter) = known else { return all };
        // The old file and the new are read apart, or a string that one opens would go on in the other.
        for is_old in [true, false] {
            let other = Some(if is_old { '+' } else { '-' });
            let is_own = |&at: &usize| (lines[at].0 == Some('-')) == is_old;
            let side = Vec::from_iter((0..lines.len()).filter(|&at| lines[at].0 != other));
            let Some(last) = side.iter().rposition(is_own) else { continue };
            // A tab would be widened, and the tokens would no longer add up to the line.
            let short =
                |code: &str| if code.len() > LONGEST { "" } else { code }.replace('\t', " ");
            let texts = Vec::from_iter(side[..=last].iter().map(|&at| short(lines[at].1)));
            highlighter.run(&texts);
            for (y, (&at, text)) in side.iter().zip(&texts).enumerate().filter(|it| is_own(it.1.0))
            {
                let mut start = usize::from(lines[at].0.is_some());
                for token in highlighter.line(y, text) {
                    all[at].push((start, role(&token)));
                    start += token.text().len();
                }
                all[at].push((start, Role::Plain));
            }
        }
        all
    }
}

fn highlighter(language: &str) -> Option<Highlighter> {
    let extension = match language {
        "rust" => "rs",
        "python" => "py",
        "javascript" | "jsx" | "mjs" | "cjs" => "js",
        "typescript" => "ts",
        "ruby" => "rb",
        "shell" | "zsh" | "console" => "sh",
        other => other,
    };
    synoptic::from_extension(extension, TAB).filter(|it| !it.atom_def.is_empty())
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
