//! From a panel's text to rows of spans. Nothing here reads a file or a clock.
//!
//! A text is parsed once into a [`Doc`]. A width costs one count of rows, and only the rows
//! that are asked for are cut and coloured.

mod anchor;
mod line;
mod lines;
mod markdown;
mod patch;
mod sheet;
mod syntax;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    ops::Range,
    path::Path,
    sync::{Arc, Mutex},
};

use tabmesh_protocol::reply::{Format, Place, Role};

use self::line::{Fit, Line};
pub use self::{anchor::Anchor, lines::Lines, sheet::Sheet};

#[derive(Default)]
pub struct Doc {
    text: String,
    paths: Vec<String>,
    /// The lines that can be pointed at, in order.
    sources: Vec<Source>,
    /// The lines as they are shown, before wrapping.
    lines: Vec<Line>,
    is_tail: bool,
    /// For each width in use, the row on which each line starts, and then the total.
    starts: Mutex<HashMap<usize, Arc<[usize]>>>,
    /// For each comment's id, the line that it goes under, and whether its own have changed.
    found: Mutex<HashMap<u32, Option<(usize, bool)>>>,
}

struct Source {
    /// An index into [`Doc::paths`].
    path: usize,
    number: u32,
    /// As in a diff: `+`, `-` or a space.
    sign: Option<char>,
    /// In [`Doc::text`].
    range: Range<usize>,
}

impl Source {
    fn is_old(&self) -> bool {
        self.sign == Some('-')
    }
}

impl Doc {
    /// `name` is the path to show for the text, and `rename` gives those of the files in a diff.
    pub fn new(text: String, format: Format, name: &str, rename: impl Fn(&str) -> String) -> Self {
        let mut doc = Self { text, is_tail: format == Format::Tail, ..Self::default() };
        if format == Format::Diff {
            patch::parse(&mut doc, rename);
            return doc;
        }
        let source = |(number, range)| Source { path: 0, number, sign: None, range };
        doc.sources = (1..).zip(line_ranges(&doc.text)).map(source).collect();
        doc.paths.push(name.into());
        let texts = doc.sources.iter().map(|source| &doc.text[source.range.clone()]).enumerate();
        let language = Arc::from(extension(name.as_ref()));
        let digits = doc.sources.len().to_string().len();
        doc.lines = match format {
            Format::Markdown => markdown::render(&doc),
            Format::Code => Vec::from_iter(texts.map(|(index, text)| Line {
                margin: format!("{:digits$} ", index + 1),
                language: Some(Arc::clone(&language)),
                ..Line::of(text, Role::Plain, Some(index))
            })),
            _ => texts.map(|(at, text)| Line::of(&printed(text), Role::Plain, Some(at))).collect(),
        };
        doc
    }

    /// Words in place of a panel's content.
    pub fn notice(text: &str, role: Role) -> Self {
        let lines = text.lines().map(|line| Line { fit: Fit::Words, ..Line::of(line, role, None) });
        Self { lines: lines.collect(), ..Self::default() }
    }

    fn source_text(&self, index: usize) -> &str {
        &self.text[self.sources[index].range.clone()]
    }

    fn place(&self, index: usize) -> Place {
        let source = &self.sources[index];
        Place { path: self.paths[source.path].clone(), line: source.number, old: source.is_old() }
    }
}

/// Without their line ends.
fn line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some(start..start + line.trim_end_matches(['\r', '\n']).len())
    })
}

/// What a terminal would leave of a line of a program's output, but for its colours.
fn printed(line: &str) -> String {
    let line = line.rsplit('\r').next().unwrap_or_default();
    if !line.contains('\x1b') {
        return line.into();
    }
    Vec::from_iter(line.split('\t').map(strip_ansi_escapes::strip_str)).join("\t")
}

/// In lower case; empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A path as it is seen from `folder`.
pub fn shown(path: &Path, folder: &Path) -> String {
    match path.strip_prefix(folder).unwrap_or(path).to_string_lossy() {
        inside if inside.is_empty() => ".".into(),
        path => path.into(),
    }
}
