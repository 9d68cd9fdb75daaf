//! A panel's text once it is parsed: its source lines, and the lines that show them.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use tabmesh_protocol::reply::{Place, Role};

use super::line::{Fit, Line};

#[derive(Default)]
pub struct Doc {
    pub(super) text: String,
    pub(super) paths: Vec<String>,
    /// The lines that can be pointed at, in order.
    pub(super) sources: Vec<Source>,
    /// The lines as they are shown, before wrapping.
    pub(super) lines: Vec<Line>,
    pub(super) is_tail: bool,
    /// For each width in use, the row on which each line starts, and then the total.
    pub(super) starts: Mutex<HashMap<usize, Arc<[usize]>>>,
    /// For each comment's id, the line that it goes under, and whether its own have changed.
    pub(super) found: Mutex<HashMap<u32, Option<(usize, bool)>>>,
}

pub(super) struct Source {
    /// An index into [`Doc::paths`].
    pub(super) path: usize,
    pub(super) number: u32,
    /// As in a diff: `+`, `-` or a space.
    pub(super) sign: Option<char>,
    /// In [`Doc::text`].
    pub(super) range: Range<usize>,
}

impl Source {
    pub(super) fn is_old(&self) -> bool {
        self.sign == Some('-')
    }
}

impl Doc {
    /// Words in place of a panel's content.
    pub fn notice(text: &str, role: Role) -> Self {
        let lines = text.lines().map(|line| Line { fit: Fit::Words, ..Line::of(line, role, None) });
        Self { lines: lines.collect(), ..Self::default() }
    }

    /// Roughly the bytes of memory that it takes.
    pub fn weight(&self) -> usize {
        2 * self.text.len() + 2 * size_of::<Line>() * self.lines.len()
    }

    pub(super) fn source_text(&self, index: usize) -> &str {
        &self.text[self.sources[index].range.clone()]
    }

    pub(super) fn place(&self, index: usize) -> Place {
        let source = &self.sources[index];
        Place { path: self.paths[source.path].clone(), line: source.number, old: source.is_old() }
    }
}

/// Without their line ends.
pub(super) fn line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some(start..start + line.trim_end_matches(['\r', '\n']).len())
    })
}
