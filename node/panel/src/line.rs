//! One shown line, and how it is cut into rows.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use tabmesh_protocol::reply::{Role, Span};
use tabmesh_terminal::text::safe;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub const TAB: usize = 4;
/// A margin gives way rather than leave less than this for the text.
const LEAST_ROOM: usize = 8;

/// Values that each hold from a byte of a text until the next.
pub type Runs<T> = Vec<(usize, T)>;

#[derive(Default)]
pub struct Line {
    /// Ahead of the first row. Later rows repeat only its bars.
    pub margin: String,
    /// Only [`Line::push`] adds to it, so it holds nothing that a terminal would obey.
    pub text: String,
    pub roles: Runs<Role>,
    /// The first and last of the document's sources that each part comes from.
    pub sources: Runs<(usize, usize)>,
    pub fit: Fit,
    pub language: Option<Arc<str>>,
    /// In a diff, the `+`, `-` or space with which `text` starts.
    pub sign: Option<char>,
    /// Replaces `roles`, once a line that has a language has been asked for.
    pub coloured: OnceLock<Runs<Role>>,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub enum Fit {
    #[default]
    Cells,
    Words,
    /// A rule across the panel.
    Rule,
}

impl Line {
    pub fn of(text: &str, role: Role, source: Option<usize>) -> Self {
        let mut line = Self::default();
        line.push(text, role, source);
        line
    }

    pub fn push(&mut self, text: &str, role: Role, source: Option<usize>) {
        self.roles.push((self.text.len(), role));
        self.sources.extend(source.map(|source| (self.text.len(), (source, source))));
        let mut column = 0;
        for piece in text.split_inclusive('\t') {
            let shown = safe(piece.trim_end_matches('\t')).replace('\n', " ");
            self.text += &shown;
            if piece.ends_with('\t') {
                column += shown.width();
                self.text += &" ".repeat(TAB - column % TAB);
                column = 0;
            }
        }
    }

    /// What was pushed last comes from several lines, of which this is the last.
    pub fn extend_source(&mut self, last: usize) {
        if let Some((_, sources)) = self.sources.last_mut() {
            sources.1 = last.max(sources.1);
        }
    }

    /// The first and last source that these bytes show.
    pub fn sources_of(&self, bytes: &Range<usize>) -> Option<(usize, usize)> {
        within(&self.sources, bytes).map(|run| run.1).reduce(|all, next| (all.0, next.1.max(all.1)))
    }

    fn margin(&self, width: usize) -> (&str, usize) {
        match width.checked_sub(self.margin.chars().count()) {
            Some(room @ LEAST_ROOM..) => (&self.margin, room),
            _ => ("", width.max(1)),
        }
    }

    /// The bytes on each row.
    pub fn wrap(&self, width: usize) -> Vec<Range<usize>> {
        let (text, room) = (&self.text, self.margin(width).1);
        if text.len() <= room || self.fit == Fit::Cells && text.is_ascii() {
            let starts = (0..text.len().max(1)).step_by(room);
            return starts.map(|start| start..text.len().min(start + room)).collect();
        }
        let (mut rows, mut start, mut used, mut word) = (Vec::new(), 0, 0, 0);
        for (at, grapheme) in text.grapheme_indices(true) {
            let is_gap = self.fit == Fit::Words && grapheme == " ";
            while !is_gap && at > start && used + grapheme.width() > room {
                let end = if word > start { word } else { at };
                rows.push(start..end);
                (start, used) = (end, text[end..at].graphemes(true).map(str::width).sum());
            }
            used += grapheme.width();
            if is_gap {
                word = at + 1;
            }
        }
        rows.push(start..text.len());
        if self.fit == Fit::Words {
            for row in &mut rows {
                row.end = row.start + text[row.clone()].trim_end_matches(' ').len();
            }
        }
        rows
    }

    /// One of the rows that [`Line::wrap`] gives.
    pub fn spans(&self, row: &Range<usize>, width: usize) -> Vec<Span> {
        let (margin, room) = self.margin(width);
        let kept = |c| if row.start == 0 || c == '│' { c } else { ' ' };
        let mut gutter: String = margin.chars().map(kept).collect();
        if self.fit == Fit::Rule {
            gutter += &"─".repeat(room);
        }
        let gutter = (!gutter.is_empty()).then_some(Span { text: gutter, role: Role::Gutter });
        let runs = self.coloured.get().unwrap_or(&self.roles);
        gutter.into_iter().chain(spans(&self.text, runs, row)).collect()
    }
}

/// These bytes of a text, in as few spans as its roles allow.
pub fn spans(text: &str, roles: &[(usize, Role)], bytes: &Range<usize>) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    for (part, role) in within(roles, bytes).filter(|(part, _)| !part.is_empty()) {
        match spans.last_mut() {
            Some(last) if last.role == role => last.text += &text[part],
            _ => spans.push(Span { text: text[part].into(), role }),
        }
    }
    spans
}

/// The runs that meet `row`, cut to it. An empty row meets the run that it is in.
pub fn within<T: Copy>(
    runs: &[(usize, T)],
    row: &Range<usize>,
) -> impl Iterator<Item = (Range<usize>, T)> {
    let first = runs.partition_point(|(start, _)| *start <= row.start).saturating_sub(1);
    let runs = &runs[first..];
    let ends = runs.iter().skip(1).map(|(start, _)| *start).chain([usize::MAX]);
    let runs = runs.iter().zip(ends).take_while(|(run, _)| run.0 < row.end.max(row.start + 1));
    runs.map(|(&(start, value), end)| (start.max(row.start)..end.min(row.end), value))
}
