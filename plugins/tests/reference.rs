//! `docs/lua.md` is the annotations, as Markdown.

use std::{env, fs, mem, path::Path};

use tabmesh_plugins::ANNOTATIONS;

#[test]
fn the_lua_reference_is_current() {
    let blocks = ANNOTATIONS.split("\n\n").map(|block| Block::read(block).markdown());
    let page = Vec::from_iter(blocks.flatten()).join("\n\n")
        + "\n\nGenerated from [the annotations](../plugins/lua/meta/tabmesh.lua) by \
           `INSTA_UPDATE=always cargo test --workspace --test reference`.\n";

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/lua.md");
    if env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        fs::write(&path, &page).unwrap();
    }
    let current = fs::read_to_string(path).unwrap() == page;
    assert!(current, "run `INSTA_UPDATE=always cargo test --workspace --test reference`");
}

/// The lines between two blank ones.
#[derive(Default)]
struct Block<'a> {
    /// Comments with two dashes, which are Markdown already.
    prose: Vec<&'a str>,
    description: Vec<&'a str>,
    /// A function with its parameters, or a type.
    title: Option<&'a str>,
    /// Parameters or fields: a name, a type, and a meaning.
    rows: Vec<[&'a str; 3]>,
    returns: Vec<String>,
    alternatives: Vec<&'a str>,
}

impl<'a> Block<'a> {
    fn read(text: &'a str) -> Self {
        let mut block = Self::default();
        for line in text.lines() {
            if let Some(tagged) = line.strip_prefix("---@") {
                block.tag(tagged);
            } else if let Some(alternative) = line.strip_prefix("---| ") {
                block.alternatives.push(alternative);
            } else if let Some(text) = line.strip_prefix("---") {
                block.description.push(text);
            } else if let Some(text) = line.strip_prefix("--") {
                block.prose.push(text.trim_start());
            } else if let Some(function) = line.strip_prefix("function ") {
                block.title = function.strip_suffix(" end");
            }
        }
        block
    }

    fn tag(&mut self, line: &'a str) {
        let (tag, rest) = word(line);
        let (name, after_name) = word(rest);
        match tag {
            "class" => self.title = Some(rest),
            "alias" => {
                self.title = Some(name);
                self.alternatives.extend(Some(after_name).filter(|it| !it.is_empty()));
            }
            "field" | "param" => {
                let (kind, meaning) = split_type(after_name);
                self.rows.push([name, kind, meaning]);
            }
            "return" => {
                let (kind, rest) = split_type(rest);
                let (name, meaning) = word(rest);
                let value = if name.is_empty() { kind.into() } else { format!("{name}: {kind}") };
                let meaning =
                    if meaning.is_empty() { String::new() } else { format!(" ({meaning})") };
                self.returns.push(format!("`{value}`{meaning}"));
            }
            "meta" | "generic" => {}
            other => panic!("the reference has no form for @{other}"),
        }
    }

    fn markdown(mut self) -> Vec<String> {
        let mut parts = vec![self.prose.join("\n")];
        // The global itself has nothing to say.
        parts.extend(
            self.title.filter(|title| *title != "tabmesh").map(|title| format!("### `{title}`")),
        );
        parts.push(self.description.join(" "));
        if !self.alternatives.is_empty() {
            parts.push(format!("`{}`", self.alternatives.join(" | ")));
        }
        if !self.rows.is_empty() {
            let row = |[name, kind, meaning]: [&str; 3]| {
                format!("\n| `{name}` | `{}` | {meaning} |", kind.replace('|', "\\|"))
            };
            let rows = String::from_iter(mem::take(&mut self.rows).into_iter().map(row));
            parts.push(format!("| Name | Type | |\n|---|---|---|{rows}"));
        }
        if !self.returns.is_empty() {
            parts.push(format!("Returns {}.", self.returns.join(", ")));
        }
        parts.retain(|part| !part.is_empty());
        parts
    }
}

fn word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

/// A type ends at the first space that is in no bracket and follows no `:` or `,`.
fn split_type(text: &str) -> (&str, &str) {
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        match character {
            '(' | '<' | '{' => depth += 1,
            ')' | '>' | '}' => depth -= 1,
            ' ' if depth == 0 && !text[..at].ends_with([':', ',']) => {
                return (&text[..at], &text[at + 1..]);
            }
            _ => {}
        }
    }
    (text, "")
}
