//! A document at one width, with comments under their lines.

use std::{
    ops::{Range, RangeInclusive},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tabmesh_protocol::reply::{Comment, Role, Row};

use super::{
    anchor::Anchor,
    doc::Doc,
    line::{Fit, Line},
    lines::Lines,
    syntax,
};

/// Widths for which the count of rows is kept.
const WIDTHS: usize = 4;

pub struct Sheet<'a> {
    pub(super) doc: &'a Doc,
    pub(super) width: usize,
    starts: Arc<[usize]>,
    /// The rows of each comment, after the line with this index, in order.
    comments: Vec<(usize, Vec<Row>)>,
    highlight: Vec<RangeInclusive<usize>>,
}

impl Doc {
    pub fn sheet<'a>(
        &self,
        width: usize,
        highlight: &[Lines],
        comments: impl Iterator<Item = (&'a Comment, &'a Anchor)>,
    ) -> Sheet<'_> {
        let mut known = lock(&self.found);
        let mut comments = Vec::from_iter(comments.filter_map(|(comment, anchor)| {
            let locate = || {
                let found = self.find(&comment.place, anchor)?;
                Some((self.line_of(found.last)?, found.line.is_none()))
            };
            let (line, is_outdated) = (*known.entry(comment.id).or_insert_with(locate))?;
            Some((line, comment_rows(comment, is_outdated, width)))
        }));
        comments.sort_by_key(|(line, _)| *line);
        let highlight = highlight.iter().filter_map(|lines| self.resolve(lines).ok()).collect();
        Sheet { doc: self, width, starts: self.starts(width), comments, highlight }
    }

    fn starts(&self, width: usize) -> Arc<[usize]> {
        let mut known = lock(&self.starts);
        if known.len() >= WIDTHS && !known.contains_key(&width) {
            known.clear();
        }
        let ends = self.lines.iter().scan(0, |rows, line| {
            *rows += line.wrap(width).len();
            Some(*rows)
        });
        known.entry(width).or_insert_with(|| [0].into_iter().chain(ends).collect()).clone()
    }

    /// The line that shows a source, or the nearest above it.
    pub(super) fn line_of(&self, source: usize) -> Option<usize> {
        let starts_by = |line: &Line| line.sources.first().is_some_and(|first| first.1.0 <= source);
        self.lines.iter().rposition(starts_by).or((!self.lines.is_empty()).then_some(0))
    }
}

impl Sheet<'_> {
    pub fn total(&self) -> usize {
        self.start(self.doc.lines.len())
    }

    /// The row on which a line starts.
    pub(super) fn start(&self, line: usize) -> usize {
        let above = self.comments.iter().take_while(|(after, _)| *after < line);
        self.starts[line] + above.map(|(_, rows)| rows.len()).sum::<usize>()
    }

    /// The line that a row is part of, or of whose comments.
    pub(super) fn line_at(&self, row: usize) -> usize {
        // Comments only push lines down, so it is at most this far on.
        let furthest = self.starts.partition_point(|&start| start <= row) - 1;
        (0..=furthest).rfind(|&line| self.start(line) <= row).unwrap_or(0)
    }

    /// Where a window of this height starts if the viewer has no wish of its own.
    pub fn home(&self, height: usize) -> usize {
        match self.highlight.first().and_then(|range| self.doc.line_of(*range.start())) {
            Some(line) => self.start(line).saturating_sub(height / 4),
            None if self.doc.is_tail => usize::MAX,
            None => 0,
        }
    }

    pub fn rows(&self, window: Range<usize>) -> Vec<Row> {
        let (first, count) = (self.line_at(window.start), self.doc.lines.len());
        let lines = first..(first..count).find(|&it| self.start(it) >= window.end).unwrap_or(count);
        syntax::colour(&self.doc.lines, lines.clone());
        let mut rows = Vec::new();
        let mut hidden = window.start - self.start(first);
        for index in lines {
            let line = &self.doc.lines[index];
            let own = line.wrap(self.width);
            rows.extend(own.iter().skip(hidden).take(window.len()).map(|row| self.row(line, row)));
            let comments = self.comments.iter().filter(|(after, _)| *after == index);
            let comments = comments.flat_map(|(_, rows)| rows);
            rows.extend(comments.skip(hidden.saturating_sub(own.len())).cloned());
            hidden = 0;
        }
        rows.truncate(window.len());
        rows
    }

    /// The nearest row after `from`, or before it, on which `text` starts.
    pub fn find(&self, text: &str, from: usize, backwards: bool) -> Option<usize> {
        let (wanted, mut rows) = (text.to_lowercase(), Vec::new());
        for (index, line) in self.doc.lines.iter().enumerate() {
            let lower = line.text.to_lowercase();
            let mut hits = lower.match_indices(&wanted).map(|(at, _)| at).peekable();
            if hits.peek().is_some() {
                // The few letters that change length with their case can shift a hit by a row.
                let (own, start) = (line.wrap(self.width), self.start(index));
                rows.extend(hits.map(|at| start + own.partition_point(|row| row.start <= at) - 1));
            }
        }
        match backwards {
            true => rows.iter().rfind(|&&row| row < from).or(rows.last()).copied(),
            false => rows.iter().find(|&&row| row > from).or(rows.first()).copied(),
        }
    }

    fn row(&self, line: &Line, row: &Range<usize>) -> Row {
        let sources = line.sources_of(row);
        let first = sources.filter(|it| !self.doc.is_tail && it.0 < self.doc.sources.len());
        let meets = |it: &RangeInclusive<usize>| {
            sources.is_some_and(|(first, last)| first <= *it.end() && *it.start() <= last)
        };
        Row {
            spans: line.spans(row, self.width),
            place: first.map(|(source, _)| self.doc.place(source)),
            highlighted: self.highlight.iter().any(meets),
            change: Some(syntax::role_of_sign(line.sign)).filter(|&role| role != Role::Plain),
            comment: None,
        }
    }
}

/// Each holds only what can be worked out again, so a poisoned lock is as good as any.
fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}

fn comment_rows(comment: &Comment, is_outdated: bool, width: usize) -> Vec<Row> {
    let (role, state) = if comment.sent { (Role::Review, "") } else { (Role::Unsent, ", unsent") };
    let outdated = if is_outdated { ", on lines that have changed" } else { "" };
    let own = format!("#{} {}{state}{outdated}: {}", comment.id, comment.author, comment.text);
    let answers = comment.answers.iter().map(|(who, text)| format!("\n↳ {who}: {text}"));
    let mut rows = Vec::new();
    for text in (own + &String::from_iter(answers)).lines() {
        let line = Line { margin: "  │ ".into(), fit: Fit::Words, ..Line::of(text, role, None) };
        rows.extend(line.wrap(width).iter().map(|row| Row {
            spans: line.spans(row, width),
            comment: Some(comment.id),
            ..Row::default()
        }));
    }
    rows
}
