//! From a text to a [`Doc`], by its format.

use std::sync::Arc;

use tabmesh_protocol::reply::{Format, Role};

use super::{
    doc::{Doc, Source, line_ranges},
    line::Line,
    markdown,
    names::extension,
    patch,
};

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
}

/// What a terminal would leave of a line of a program's output, but for its colours.
fn printed(line: &str) -> String {
    let line = line.rsplit('\r').next().unwrap_or_default();
    if !line.contains('\x1b') {
        return line.into();
    }
    Vec::from_iter(line.split('\t').map(strip_ansi_escapes::strip_str)).join("\t")
}
