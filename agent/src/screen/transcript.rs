//! The conversation as it is shown: passages, each with a mark in the margin.

use std::{cell::OnceCell, collections::VecDeque, iter, ops::Range};

use tabmesh_panel::{Doc, Sheet};
use tabmesh_protocol::reply::{Approval, Format, Role, Row, Span};
use tabmesh_terminal::text::safe;
use tabmesh_tui::kit::text;

use crate::{
    conversation::{Ending, Entry},
    event::Request,
};

/// The conversation's file has the earlier ones.
const MOST_PASSAGES: usize = 1_000;
const RESULT_LINES: usize = 4;
const DIFF_LINES: usize = 60;
const MARGIN: u16 = 2;

#[derive(Default)]
pub struct Transcript {
    passages: VecDeque<Passage>,
    /// Where the open request starts. It is shown whole, and gives way to its result.
    request: Option<usize>,
    streamed: String,
    /// That text, parsed once for each frame that shows more of it.
    stream: OnceCell<Passage>,
    /// An ending is recorded and then reported, and shown once.
    has_ended: bool,
}

struct Passage {
    /// A passage with a mark has a blank row above it.
    mark: Option<(&'static str, Role)>,
    doc: Doc,
}

impl Passage {
    fn words(mark: Option<&'static str>, text: &str, role: Role) -> Self {
        Self { mark: mark.map(|mark| (mark, role)), doc: Doc::notice(&safe(text), role) }
    }

    fn markdown(text: &str) -> Self {
        let doc = Doc::new(safe(text), Format::Markdown, "", str::to_owned);
        Self { mark: Some(("●", Role::Plain)), doc }
    }

    fn diff(text: &str) -> Self {
        Self { mark: None, doc: Doc::new(safe(text), Format::Diff, "", str::to_owned) }
    }

    fn sheet(&self, width: u16) -> Sheet<'_> {
        self.doc.sheet(width.saturating_sub(MARGIN).max(1).into(), &[], iter::empty())
    }

    fn height(&self, width: u16) -> usize {
        usize::from(self.mark.is_some()) + self.sheet(width).total()
    }

    fn rows(&self, width: u16, window: Range<usize>) -> impl Iterator<Item = Row> {
        let gap = usize::from(self.mark.is_some());
        let (first, end) = (window.start.saturating_sub(gap), window.end - gap);
        let rows = if first < end { self.sheet(width).rows(first..end) } else { Vec::new() };
        let rows = (first..).zip(rows).map(|(index, mut row)| {
            let (mark, role) = self.mark.filter(|_| index == 0).unwrap_or((" ", Role::Plain));
            row.spans.insert(0, Span { text: format!("{mark} "), role });
            row
        });
        (window.start < gap).then(Row::default).into_iter().chain(rows)
    }
}

impl Transcript {
    pub fn add(&mut self, entry: Entry) {
        self.has_ended = false;
        self.drop_stream();
        self.passages.truncate(self.request.take().unwrap_or(usize::MAX));
        match entry {
            Entry::Prompt { text } if text.starts_with("(tabmesh) ") => {
                self.push(Passage::words(Some("»"), &text, Role::Review));
            }
            Entry::Prompt { text } => self.push(Passage::words(Some("›"), &text, Role::Strong)),
            Entry::Reply { text, .. } if !text.trim().is_empty() => {
                self.push(Passage::markdown(&text))
            }
            Entry::Result { tool, subject, text, failed, diff } => {
                let title = format!("{tool} {}", text::opening(&subject));
                let (mark, role) = if failed { ("✗", Role::Error) } else { ("✓", Role::Added) };
                self.push(Passage {
                    mark: Some((mark, role)),
                    ..Passage::words(None, &title, Role::Plain)
                });
                let (text, most) =
                    diff.as_ref().map_or((&text, RESULT_LINES), |it| (it, DIFF_LINES));
                let shown =
                    text.lines().take(most).map(|line| &line[..line.floor_char_boundary(300)]);
                let shown = Vec::from_iter(shown).join("\n");
                self.push(match diff {
                    Some(_) => Passage::diff(&shown),
                    None => Passage::words(None, &shown, Role::Faint),
                });
                if let more @ 1.. = text.lines().skip(most).count() {
                    self.push(Passage::words(
                        None,
                        &format!("… {}", text::count(more, "more line")),
                        Role::Faint,
                    ));
                }
            }
            Entry::Summary { .. } => self.note("The conversation has been compacted.", Role::Faint),
            Entry::End { ending, .. } => self.end(&ending),
            Entry::Header { .. } | Entry::Reply { .. } | Entry::Decision { .. } => {}
        }
    }

    pub fn end(&mut self, ending: &Ending) {
        self.drop_stream();
        match ending {
            _ if self.has_ended => {}
            Ending::Finished => {}
            Ending::Cancelled => self.note("Interrupted.", Role::Unsent),
            Ending::Failed(cause) => self.note(cause, Role::Error),
        }
        self.has_ended = true;
    }

    pub fn begin(&mut self) {
        self.has_ended = false;
    }

    /// Whoever approves must see all of it.
    pub fn ask(&mut self, Request { tool, subject, diff, .. }: &Request) {
        self.request = Some(self.passages.len());
        let title = format!("{tool}\n{}", Approval::escaped(subject));
        self.passages.push_back(Passage::words(Some("?"), &title, Role::Unsent));
        self.passages.extend(diff.as_deref().map(Passage::diff));
    }

    pub fn note(&mut self, text: &str, role: Role) {
        let note = Passage::words(Some("·"), text, role);
        match &mut self.request {
            Some(at) => {
                self.passages.insert(*at, note);
                *at += 1;
            }
            None => self.push(note),
        }
    }

    pub fn stream(&mut self, text: &str) {
        self.streamed += text;
        self.stream.take();
    }

    pub fn drop_stream(&mut self) {
        (self.streamed, self.stream) = Default::default();
    }

    fn push(&mut self, passage: Passage) {
        self.passages.push_back(passage);
        self.passages.drain(..self.passages.len().saturating_sub(MOST_PASSAGES));
    }

    fn all(&self) -> impl Iterator<Item = &Passage> {
        let stream = || self.stream.get_or_init(|| Passage::markdown(&self.streamed));
        self.passages.iter().chain((!self.streamed.is_empty()).then(stream))
    }

    pub fn height(&self, width: u16) -> usize {
        self.all().map(|passage| passage.height(width)).sum()
    }

    pub fn rows(&self, width: u16, window: Range<usize>) -> Vec<Row> {
        let (mut rows, mut start) = (Vec::new(), 0);
        for passage in self.all() {
            let end = start + passage.height(width);
            let shown = window.start.max(start)..window.end.min(end);
            if !shown.is_empty() {
                rows.extend(passage.rows(width, shown.start - start..shown.end - start));
            }
            start = end;
        }
        rows
    }
}
