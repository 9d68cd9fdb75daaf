//! A window on a panel's rows, with a cursor and a selection.

use std::ops::RangeInclusive;

use ratatui::{
    layout::Rect,
    style::{Color, Style},
    text::{Line, Span},
};
use tabmesh_protocol::reply::{self, Role, Row, Rows};

use crate::{action::Action, canvas::Canvas, text, theme::Theme};

#[derive(Default)]
pub struct Pager {
    pub window: Rows,
    pub top: usize,
    pub cursor: usize,
    /// The other end of the selection.
    pub anchor: Option<usize>,
}

impl Pager {
    pub fn row(&self, index: usize) -> Option<&Row> {
        self.window.rows.get(index.checked_sub(self.window.from)?)
    }

    pub fn selection(&self) -> RangeInclusive<usize> {
        let anchor = self.anchor.unwrap_or(self.cursor);
        anchor.min(self.cursor)..=anchor.max(self.cursor)
    }

    /// Absent if some are outside the window.
    pub fn selected_rows(&self) -> Option<Vec<&Row>> {
        self.selection().map(|index| self.row(index)).collect()
    }

    /// Without the gutter.
    pub fn selected_text(&self) -> Option<String> {
        let text = |row: &Row| {
            let spans = row.spans.iter().filter(|span| span.role != Role::Gutter);
            tabmesh_terminal::text::safe(&String::from_iter(spans.map(|span| &*span.text)))
        };
        Some(Vec::from_iter(self.selected_rows()?.into_iter().map(text)).join("\n"))
    }

    /// Returns whether the action is one of moving or selecting.
    pub fn act(&mut self, action: Action, height: u16) -> bool {
        match (action, action.rows(height)) {
            (Action::Up | Action::Down, Some(rows)) => {
                self.go_to(self.cursor.saturating_add_signed(rows), height);
            }
            (_, Some(rows)) => {
                self.top = self.top.saturating_add_signed(rows);
                self.go_to(self.cursor.saturating_add_signed(rows), height);
            }
            (Action::Select, _) => self.anchor = self.anchor.xor(Some(self.cursor)),
            (Action::Back, _) => return self.anchor.take().is_some(),
            _ => return false,
        }
        true
    }

    pub fn go_to(&mut self, row: usize, height: u16) {
        self.cursor = row.min(self.window.total.saturating_sub(1));
        let highest = (self.cursor + 1).saturating_sub(height.max(1).into());
        self.top = self.top.min(self.last_top(height)).clamp(highest, self.cursor);
    }

    /// Moves the text, and the cursor only so far as to keep it in sight.
    pub fn scroll(&mut self, rows: isize, height: u16) {
        self.top = self.top.saturating_add_signed(rows).min(self.last_top(height));
        self.go_to(self.cursor.clamp(self.top, self.top + usize::from(height.max(1)) - 1), height);
    }

    pub fn last_top(&self, height: u16) -> usize {
        self.window.total.saturating_sub(height.into())
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, active: bool) {
        let theme = canvas.theme;
        for (index, line) in (self.top..).zip(area.rows()) {
            let Some(row) = self.row(index) else { continue };
            let mark = match () {
                () if active && self.selection().contains(&index) => Some(theme.selected()),
                () if row.highlighted => Some(theme.pointed()),
                () if row.comment.is_some() => Some(theme.bar()),
                () => None,
            };
            draw_row(canvas, line, row, mark);
        }
    }
}

/// A `mark`, such as the selection's style, replaces the background of a changed line.
pub fn draw_row(canvas: &mut Canvas, area: Rect, row: &Row, mark: Option<Style>) {
    let theme = canvas.theme;
    let wash = wash(row.change, theme).filter(|_| mark.is_none());
    canvas.fill(area, mark.or(wash).unwrap_or_default());
    let style = if wash.is_some() { washed_style } else { style };
    let spans = row.spans.iter().map(|span| Span::styled(&span.text, style(span.role, theme)));
    canvas.put(area, Line::from_iter(spans));
}

/// A whole patch, in rows of this width. `coloured` has the spans of its first lines.
pub fn patch_rows(
    patch: &str,
    coloured: &[Vec<reply::Span>],
    width: u16,
    theme: Theme,
) -> Vec<Line<'static>> {
    let mut rows = Vec::new();
    for (index, line) in patch.split_terminator('\n').enumerate() {
        let spans = match coloured.get(index) {
            Some(spans) => Vec::from_iter(spans.iter().map(|it| (text::shown(&it.text), it.role))),
            None => vec![(text::shown(line), role_by_sign(line))],
        };
        let wash = wash(spans.first().map(|span| span.1), theme);
        let style = if wash.is_some() { washed_style } else { style };
        let spans = spans.into_iter().map(|(text, role)| Span::styled(text, style(role, theme)));
        for row in text::wrap_line(&Line::from_iter(spans), width, usize::MAX) {
            let mut row = row.style(wash.unwrap_or_default());
            if wash.is_some() {
                row.push_span(" ".repeat(usize::from(width).saturating_sub(row.width())));
            }
            rows.push(row);
        }
    }
    rows
}

fn role_by_sign(line: &str) -> Role {
    match line.as_bytes() {
        [b'+', ..] => Role::Added,
        [b'-', ..] => Role::Removed,
        [b'@', ..] => Role::Hunk,
        [b'd', ..] => Role::Heading,
        _ => Role::Plain,
    }
}

fn wash(change: Option<Role>, theme: Theme) -> Option<Style> {
    match change? {
        Role::Added => Some(theme.added()),
        Role::Removed => Some(theme.removed()),
        _ => None,
    }
}

fn washed_style(role: Role, theme: Theme) -> Style {
    match role {
        Role::Gutter => theme.tint(250, 241),
        Role::Remark => theme.tint(250, 241).italic(),
        Role::Keyword => theme.tint(219, 90),
        Role::Type => theme.tint(123, 23),
        Role::Function | Role::Heading => theme.tint(153, 25),
        Role::String | Role::Added => theme.tint(157, 22),
        Role::Number => theme.tint(222, 94),
        Role::Removed => theme.tint(217, 124),
        _ => Style::new(),
    }
}

fn style(role: Role, theme: Theme) -> Style {
    match role {
        Role::Gutter | Role::Faint => theme.faint(),
        Role::Heading => theme.accent(),
        Role::Strong => Style::new().bold(),
        Role::Emphasis => Style::new().italic(),
        Role::Struck => Style::new().crossed_out(),
        Role::Link => theme.hue(Color::Blue).underlined(),
        Role::Code | Role::Type | Role::Hunk | Role::Review => theme.hue(Color::Cyan),
        Role::Keyword => theme.hue(Color::Magenta),
        Role::Function => theme.hue(Color::Blue),
        Role::String | Role::Added => theme.good(),
        Role::Number | Role::Unsent => theme.warning(),
        Role::Remark => theme.faint().italic(),
        Role::Removed | Role::Error => theme.bad(),
        _ => Style::new(),
    }
}
