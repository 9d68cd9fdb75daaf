//! Markdown as lines that remember where in the source their words are.

use std::{mem, sync::Arc};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use tabmesh_protocol::reply::Role;
use unicode_width::UnicodeWidthStr;

use super::{
    doc::Doc,
    line::{Fit, Line, within},
};

/// Deeper nesting adds no margin, and wider cells do not widen their column.
const WIDEST: usize = 60;

#[derive(Default)]
struct Writer {
    lines: Vec<Line>,
    line: Line,
    /// The source line of the present event.
    source: usize,
    roles: Vec<Role>,
    /// What each quote and item around this point adds to the margin.
    margins: Vec<String>,
    /// The next number in each list around this point.
    lists: Vec<Option<u64>>,
    /// In a block whose lines stay as they are, its language.
    verbatim: Option<Arc<str>>,
    links: Vec<String>,
    table: Vec<Vec<Line>>,
    wants_gap: bool,
}

pub fn render(doc: &Doc) -> Vec<Line> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut writer = Writer::default();
    let source_at =
        |byte| doc.sources.partition_point(|line| line.range.start <= byte).saturating_sub(1);
    for (event, range) in Parser::new_ext(&doc.text, options).into_offset_iter() {
        if !matches!(event, Event::End(_)) {
            writer.source = source_at(range.start);
        }
        // These come as one piece, though their source may go on over a line end.
        let may_span_lines = matches!(
            event,
            Event::Code(_) | Event::InlineHtml(_) | Event::End(TagEnd::Link | TagEnd::Image)
        );
        writer.write(event);
        if may_span_lines {
            writer.line.extend_source(source_at(range.end.saturating_sub(1)));
        }
    }
    writer.lines
}

impl Writer {
    fn write(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) if self.verbatim.is_some() => {
                for piece in text.split_inclusive('\n') {
                    self.push(piece.trim_end_matches(['\r', '\n']), Role::Plain);
                    if piece.ends_with('\n') {
                        self.flush();
                        self.source += 1;
                    }
                }
            }
            Event::Text(text) => self.push(&text, self.roles.last().copied().unwrap_or_default()),
            Event::Code(text) => self.push(&text, Role::Code),
            Event::InlineHtml(text) => self.push(&text, Role::Faint),
            Event::SoftBreak => self.push(" ", Role::Plain),
            Event::HardBreak => self.flush(),
            Event::TaskListMarker(done) => {
                self.push(if done { "[x] " } else { "[ ] " }, Role::Code)
            }
            Event::Rule => {
                self.flush();
                self.emit(Line { fit: Fit::Rule, ..Line::of("", Role::Faint, Some(self.source)) });
                self.wants_gap = true;
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Emphasis => self.roles.push(Role::Emphasis),
            Tag::Strong | Tag::TableHead => self.roles.push(Role::Strong),
            Tag::Strikethrough => self.roles.push(Role::Struck),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.roles.push(Role::Link);
                self.links.push(dest_url.into_string());
            }
            block => self.start_block(block),
        }
    }

    fn start_block(&mut self, tag: Tag) {
        self.flush();
        match tag {
            Tag::Heading { level, .. } => {
                self.push(&format!("{} ", "#".repeat(level as usize)), Role::Faint);
                self.roles.push(Role::Heading);
            }
            Tag::BlockQuote(_) => {
                self.gap();
                self.margins.push("│ ".into());
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.start_verbatim(info.split([' ', ',']).next().unwrap_or_default());
            }
            Tag::CodeBlock(_) => self.start_verbatim(""),
            Tag::HtmlBlock => self.start_verbatim("html"),
            Tag::MetadataBlock(_) => self.start_verbatim("yaml"),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let number = number.map(|next| mem::replace(next, *next + 1));
                self.gap();
                self.margins.push(number.map_or("• ".into(), |number| format!("{number}. ")));
            }
            Tag::Table(_) => self.table = vec![Vec::new()],
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn start_verbatim(&mut self, language: &str) {
        self.verbatim = Some(language.to_lowercase().into());
        self.margins.push("  ".into());
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead => {
                self.roles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.roles.pop();
                if let Some(link) = self.links.pop().filter(|link| !self.line.text.ends_with(link))
                {
                    self.push(&format!(" ({link})"), Role::Faint);
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(mem::take(&mut self.line));
                }
            }
            TagEnd::TableRow => {}
            block => self.end_block(block),
        }
    }

    fn end_block(&mut self, tag: TagEnd) {
        self.flush();
        match tag {
            TagEnd::Heading(_) => drop(self.roles.pop()),
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::Table => self.write_table(),
            TagEnd::Paragraph => {}
            _ => (self.verbatim, _) = (None, self.margins.pop()),
        }
        self.wants_gap |= self.lists.is_empty() || !matches!(tag, TagEnd::Item | TagEnd::List(_));
    }

    fn write_table(&mut self) {
        let table = mem::take(&mut self.table);
        let width = |column| {
            let cells = table.iter().filter_map(|row: &Vec<Line>| row.get(column));
            cells.map(|cell: &Line| cell.text.width()).max().unwrap_or(0).min(WIDEST)
        };
        let widths = Vec::from_iter((0..table[0].len()).map(width));
        for row in &table {
            let source = row.iter().find_map(|cell| Some(cell.sources.first()?.1.0));
            let mut line = Line { fit: Fit::Words, ..Line::of("", Role::Plain, source) };
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                for (part, role) in within(&cell.roles, &(0..cell.text.len())) {
                    line.push(&cell.text[part], role, None);
                }
                if column + 1 < row.len() {
                    let padding = " ".repeat(width.saturating_sub(cell.text.width()));
                    line.push(&format!("{padding} │ "), Role::Faint, None);
                }
            }
            self.emit(line);
        }
    }

    fn push(&mut self, text: &str, role: Role) {
        self.line.push(text, role, Some(self.source));
    }

    fn flush(&mut self) {
        if !self.line.roles.is_empty() {
            let fit = if self.verbatim.is_some() { Fit::Cells } else { Fit::Words };
            let line = Line { fit, language: self.verbatim.clone(), ..mem::take(&mut self.line) };
            self.emit(line);
        }
    }

    fn emit(&mut self, line: Line) {
        self.gap();
        self.lines.push(Line { margin: self.margin(), ..line });
        // A bullet is for the first line of its item.
        for margin in self.margins.iter_mut().take(WIDEST).filter(|it| !it.starts_with('│')) {
            *margin = " ".repeat(margin.chars().count());
        }
    }

    fn gap(&mut self) {
        if mem::take(&mut self.wants_gap) {
            let margin = self.margin().trim_end_matches(|c| c != '│').into();
            self.lines.push(Line { margin, ..Line::default() });
        }
    }

    fn margin(&self) -> String {
        self.margins.iter().take(WIDEST).map(String::as_str).collect()
    }
}
