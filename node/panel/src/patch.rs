//! Unified diffs, with each line's place in its file.

use std::{collections::HashMap, sync::Arc};

use tabmesh_protocol::reply::{Role, Span};

use super::{
    doc::{Doc, Source, line_ranges},
    line::{Line, spans},
    names::extension,
    syntax::{Highlighters, role_of_sign},
};

/// How much of a patch is coloured in one go.
const COLOURED_LINES: usize = 5_000;
const COLOURED_BYTES: usize = 256 << 10;

/// One side of a hunk.
#[derive(Default, Clone, Copy)]
struct Side {
    next: u32,
    left: u32,
}

impl Side {
    /// As in `12,3`, or `12` for one line.
    fn parse(text: &str) -> Option<Self> {
        let (first, count) = text.split_once(',').unwrap_or((text, "1"));
        Some(Self { next: first.parse().ok()?, left: count.parse().ok()? })
    }

    fn take(&mut self) -> u32 {
        let number = self.next;
        *self = Self { next: number.saturating_add(1), left: self.left.saturating_sub(1) };
        number
    }
}

fn hunk(line: &str) -> Option<(Side, Side)> {
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    Side::parse(old).zip(Side::parse(rest.split_once(' ')?.0))
}

/// The path in a `---` or `+++` line.
fn path(rest: &str) -> Option<&str> {
    let path = rest.split('\t').next()?.trim_matches('"');
    Some(path.strip_prefix("a/").or(path.strip_prefix("b/")).unwrap_or(path))
        .filter(|&path| path != "/dev/null")
}

/// What a line of a patch is.
enum Kind<'a> {
    /// git's first line about a file, with its two paths.
    Header(&'a str),
    Index,
    OldPath,
    /// With the path of the file, which is its old one if it is deleted.
    NewPath(&'a str),
    Hunk,
    Code {
        sign: char,
        number: u32,
    },
    Other,
}

#[derive(Default)]
struct Parser<'a> {
    old: Side,
    new: Side,
    old_path: Option<&'a str>,
    /// That of the present file. No line is code before there is one.
    language: Option<Arc<str>>,
}

impl<'a> Parser<'a> {
    fn read(&mut self, text: &'a str) -> Kind<'a> {
        let Self { old, new, .. } = self;
        // Editors strip the space from an empty line of context.
        let sign = text.chars().next().unwrap_or(' ');
        let number = match sign {
            _ if self.language.is_none() => None,
            '+' if new.left > 0 => Some(new.take()),
            '-' if old.left > 0 => Some(old.take()),
            ' ' if new.left > 0 => Some((old.take(), new.take()).1),
            _ => None,
        };
        if let Some(number) = number {
            Kind::Code { sign, number }
        } else if let Some(sides) = hunk(text) {
            (*old, *new) = sides;
            Kind::Hunk
        } else if let Some(rest) = text.strip_prefix("--- ") {
            self.old_path = path(rest);
            Kind::OldPath
        } else if let Some(rest) = text.strip_prefix("+++ ") {
            let path = path(rest).or(self.old_path).unwrap_or_default();
            self.language = Some(extension(path.as_ref()).into());
            Kind::NewPath(path)
        } else if let Some(paths) = text.strip_prefix("diff --git ") {
            Kind::Header(paths)
        } else if text.starts_with("index ") {
            Kind::Index
        } else {
            Kind::Other
        }
    }
}

pub fn parse(doc: &mut Doc, rename: impl Fn(&str) -> String) {
    let mut parser = Parser::default();
    // git's header of a file, which stands in for a heading until there is one.
    let mut header = None;
    let mut seen = HashMap::new();
    for range in line_ranges(&doc.text) {
        let text = &doc.text[range.clone()];
        match parser.read(text) {
            Kind::Code { sign, number } => {
                let (role, source) = (role_of_sign(Some(sign)), Some(doc.sources.len()));
                let mut line = Line::of(&sign.to_string(), role, source);
                let range = range.end.min(range.start + 1)..range.end;
                line.push(&doc.text[range.clone()], role, None);
                let (sign, language) = (Some(sign), parser.language.clone());
                doc.lines.push(Line { margin: format!("{number:5} "), sign, language, ..line });
                doc.sources.push(Source { path: doc.paths.len() - 1, number, sign, range });
            }
            Kind::Hunk => doc.lines.push(Line::of(text, Role::Hunk, None)),
            Kind::NewPath(path) => {
                let mut path = rename(path);
                // A series of patches can change one file twice, with different line numbers.
                let count = seen.entry(path.clone()).and_modify(|count| *count += 1).or_insert(1);
                if *count > 1 {
                    path += &format!(" (patch {count})");
                }
                let heading = Line::of(&path, Role::Heading, None);
                match header.take() {
                    Some(at) => doc.lines[at] = heading,
                    None => doc.lines.push(heading),
                }
                doc.paths.push(path);
            }
            Kind::Header(paths) => {
                if !doc.lines.is_empty() {
                    doc.lines.push(Line::default());
                }
                header = Some(doc.lines.len());
                let path = paths.rsplit_once(" b/").map_or(paths.into(), |(_, path)| rename(path));
                doc.lines.push(Line::of(&path, Role::Heading, None));
            }
            Kind::Other => doc.lines.push(Line::of(text, Role::Faint, None)),
            Kind::Index | Kind::OldPath => {}
        }
    }
}

/// The spans of the first lines of a patch. Unlike a panel's rows, they leave none of its text out.
pub fn colour(patch: &str) -> Vec<Vec<Span>> {
    let (mut parser, mut highlighters) = (Parser::default(), Highlighters::default());
    let start = &patch[..patch.floor_char_boundary(COLOURED_BYTES)];
    let whole = if start.len() < patch.len() {
        start.rfind('\n').map_or(0, |end| end + 1)
    } else {
        start.len()
    };
    let lines = start[..whole].split_terminator('\n').take(COLOURED_LINES).map(|text| {
        let role = match parser.read(text) {
            Kind::Code { .. } => return (text, Role::Plain, parser.language.clone()),
            Kind::Header(_) => Role::Heading,
            Kind::Hunk => Role::Hunk,
            _ => Role::Faint,
        };
        (text, role, None)
    });
    let mut coloured = Vec::new();
    for block in Vec::from_iter(lines).chunk_by(|a, b| a.2 == b.2) {
        let runs = match &block[0].2 {
            Some(language) => {
                let code = block
                    .iter()
                    .map(|(text, ..)| (text.chars().next(), text.get(1..).unwrap_or("")));
                highlighters.run(language, &Vec::from_iter(code))
            }
            None => block.iter().map(|&(_, role, _)| vec![(0, role)]).collect(),
        };
        for ((text, ..), runs) in block.iter().zip(runs) {
            coloured.push(spans(text, &runs, &(0..text.len())));
        }
    }
    coloured
}
