//! Selected rows: the lines that they show, and where those are once the panel has changed.

use std::{
    ops::{Range, RangeInclusive},
    ptr,
};

use tabmesh_protocol::{Code, Error, Result, reply::Comment};

use super::{anchor::Anchor, doc::Doc, line::Line, sheet::Sheet};

/// A row that shows source lines.
struct Shown<'a> {
    row: usize,
    line: &'a Line,
    bytes: Range<usize>,
    first: usize,
    last: usize,
}

impl Sheet<'_> {
    /// A comment on every line of which these rows show a part.
    pub fn quote(&self, rows: RangeInclusive<usize>) -> Result<(Comment, Anchor)> {
        self.doc.must_have_numbers()?;
        let Some((top, bottom)) = self.ends(rows) else {
            let message = "those rows show no line of a file";
            return Err(Error::new(Code::Invalid, message, "select some that do"));
        };
        self.doc.quote_sources(top.first..=bottom.last)
    }

    /// The rows of `now` that show what these do here, unless any of that has changed.
    pub fn follow(&self, rows: RangeInclusive<usize>, now: &Sheet) -> Option<(usize, usize)> {
        let Some((top, bottom)) = self.ends(rows.clone()) else {
            return self.follow_unnumbered(rows, now);
        };
        let first = self.follow_sources(top.first..=bottom.last, now.doc)?;
        let start = now.row_of(first, top.offset(top.first, top.bytes.start))?;
        let last_byte = bottom.bytes.end.saturating_sub(1);
        let last = first + bottom.last - top.first;
        let end = now.row_of(last, bottom.offset(bottom.last, last_byte))?;
        Some((start, end.max(start)))
    }

    /// A comment or a heading keeps its distance from the line above.
    fn follow_unnumbered(
        &self,
        rows: RangeInclusive<usize>,
        now: &Sheet,
    ) -> Option<(usize, usize)> {
        let (top, bottom) = Some(rows.into_inner()).filter(|it| it.1 < self.total())?;
        let start = match self.shown(0..=top).next_back() {
            Some(above) => self.follow(above.row..=above.row, now)?.1 + top - above.row,
            None => top,
        };
        let end = Some(start + bottom - top).filter(|&end| end < now.total())?;
        let comment = |sheet: &Sheet, row| Some(sheet.rows(row..row + 1).pop()?.comment);
        let is_same = comment(self, top) == comment(now, start);
        (is_same && now.ends(start..=end).is_none()).then_some((start, end))
    }

    /// Where the first of these sources is in `now`, if all are there still, and together.
    fn follow_sources(&self, sources: RangeInclusive<usize>, now: &Doc) -> Option<usize> {
        let (was, start) = (self.doc, *sources.start());
        let first = if ptr::eq(was, now) { start } else { was.follow(start, now)? };
        let is_same = |(old, new): (usize, usize)| {
            now.sources.get(new).is_some_and(|it| it.is_old() == was.sources[old].is_old())
                && now.source_text(new) == was.source_text(old)
        };
        sources.zip(first..).all(is_same).then_some(first)
    }

    /// The row that is this many bytes into a source.
    fn row_of(&self, source: usize, offset: usize) -> Option<usize> {
        let index = self.doc.line_of(source)?;
        let line = &self.doc.lines[index];
        let byte = opening(line, source) + offset;
        Some(self.start(index) + line.wrap(self.width).partition_point(|it| it.start <= byte) - 1)
    }

    fn ends(&self, rows: RangeInclusive<usize>) -> Option<(Shown<'_>, Shown<'_>)> {
        self.shown(rows.clone()).next().zip(self.shown(rows).next_back())
    }

    fn shown(&self, rows: RangeInclusive<usize>) -> impl DoubleEndedIterator<Item = Shown<'_>> {
        let Doc { lines, sources, .. } = self.doc;
        let indices = self.line_at(*rows.start())..lines.len().min(self.line_at(*rows.end()) + 1);
        let all = indices.filter(|&at| !lines[at].sources.is_empty()).flat_map(move |at| {
            let (line, start) = (&lines[at], self.start(at));
            line.wrap(self.width).into_iter().enumerate().filter_map(move |(nth, bytes)| {
                let (first, last) = line.sources_of(&bytes).filter(|it| it.0 < sources.len())?;
                let last = last.min(sources.len() - 1);
                Some(Shown { row: start + nth, line, bytes, first, last })
            })
        });
        all.filter(move |shown| rows.contains(&shown.row))
    }
}

impl Shown<'_> {
    fn offset(&self, source: usize, byte: usize) -> usize {
        byte.saturating_sub(opening(self.line, source))
    }
}

/// The byte at which a line starts to show a source.
fn opening(line: &Line, source: usize) -> usize {
    line.sources.iter().find(|(_, (_, last))| *last >= source).map_or(0, |run| run.0)
}
