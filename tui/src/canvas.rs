//! One frame: its cells, its cursor, and what a click on each part of it means.

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Position, Rect},
    style::{Color, Modifier, Style},
    text::{Line, Span},
    widgets::{Block, BorderType, Clear, Widget},
};
use unicode_width::UnicodeWidthStr;

use crate::{app::Target, theme::Theme};

pub struct Canvas {
    pub theme: Theme,
    pub cells: Buffer,
    pub cursor: Option<Position>,
    /// As DECSCUSR numbers it.
    pub cursor_shape: u16,
    /// Later ones lie over earlier ones.
    pub targets: Vec<(Rect, Target)>,
    /// What stands for the default colours in each area, where that is not the theme's ground.
    /// Later ones lie over earlier ones.
    grounds: Vec<(Rect, Style)>,
}

impl Canvas {
    pub fn new(area: Rect, theme: Theme) -> Self {
        let cells = Buffer::empty(area);
        let (targets, grounds) = Default::default();
        Self { theme, cells, cursor: None, cursor_shape: 0, targets, grounds }
    }

    /// Writes on the first row of `area`, with an ellipsis for what does not fit. All text but
    /// a tab's own comes through here, and `set_line` leaves out every control character.
    pub fn put<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) {
        let (area, line) = (area.intersection(self.cells.area), line.into());
        if area.is_empty() {
            return;
        }
        if line.width() <= usize::from(area.width) {
            self.cells.set_line(area.x, area.y, &line, area.width);
        } else {
            let (x, y) = self.cells.set_line(area.x, area.y, &line, area.width - 1);
            self.cells[(x, y)].set_symbol("…").set_style(self.theme.faint());
        }
    }

    /// Writes at the right end of the first row, and returns the room that is left.
    pub fn put_right<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = line.into();
        let width = line.width().min(usize::from(area.width) * 2 / 3) as u16;
        self.put(Rect { x: area.right() - width, width, ..area }, line);
        Rect { width: area.width.saturating_sub(width + width.min(1)), ..area }
    }

    pub fn fill(&mut self, area: Rect, style: Style) {
        self.cells.set_style(area, style);
    }

    /// Takes the colour out of what cannot be used just now.
    pub fn grey(&mut self, area: Rect) {
        self.fill(area, Style::reset().patch(self.theme.faint()));
        self.set_ground(area, self.theme.ground());
    }

    /// Takes away the text, and leaves the background.
    pub fn erase(&mut self, area: Rect) {
        self.cut_wide(area);
        let blank = Style::new().remove_modifier(Modifier::all());
        for position in area.intersection(self.cells.area).positions() {
            let cell = &mut self.cells[position];
            let is_washed = cell.bg != Color::Reset;
            let ink = self.theme.bar().fg.filter(|_| is_washed).unwrap_or_default();
            cell.set_symbol(" ").set_style(blank.fg(ink));
        }
    }

    /// Removes each wide character that reaches into `area` from the left, and would hide its edge.
    fn cut_wide(&mut self, area: Rect) {
        for row in area.intersection(self.cells.area).rows().filter(|row| row.x > 0) {
            let cell = &mut self.cells[(row.x - 1, row.y)];
            if cell.symbol().width() > 1 {
                cell.set_symbol(" ");
            }
        }
    }

    pub fn set_ground(&mut self, area: Rect, ground: Style) {
        self.grounds.push((area, ground));
    }

    /// Gives the theme's colours to all that still has the terminal's. It comes last.
    pub fn apply_ground(&mut self) {
        let usual = self.theme.ground();
        if usual == Style::new() && self.theme.surface() == usual {
            return;
        }
        for position in self.cells.area.positions() {
            let own = self.grounds.iter().rfind(|(area, _)| area.contains(position));
            let (ground, cell) = (own.map_or(usual, |it| it.1), &mut self.cells[position]);
            for (colour, given) in [(&mut cell.fg, ground.fg), (&mut cell.bg, ground.bg)] {
                if *colour == Color::Reset {
                    *colour = given.unwrap_or_default();
                }
            }
        }
    }

    pub fn rule(&mut self, area: Rect, stroke: &str, style: Style) {
        for position in area.intersection(self.cells.area).positions() {
            self.cells[position].set_symbol(stroke).set_style(style);
        }
    }

    /// A rule with a title and a note set into it. Returns the area below.
    pub fn heading(&mut self, area: Rect, title: Line, note: Line, focused: bool) -> Rect {
        let (top, rest) = take_top(area, 1);
        let (stroke, style) =
            if focused { ("━", self.theme.accent()) } else { ("─", self.theme.rule()) };
        self.rule(top, stroke, style);
        let (title, note) = (spaced(title), spaced(note));
        let (left, right) = take_left(inset(top), title.width().min(usize::from(top.width)) as u16);
        self.put(left, title);
        let width = note.width().min(usize::from(right.width.saturating_sub(1))) as u16;
        self.put(take_left(right, right.width - width).1, note);
        rest
    }

    /// An empty box in the middle of the screen. Returns its inside, which may be smaller
    /// than was asked for.
    pub fn dialog(&mut self, title: &str, keys: Line, width: u16, height: u16) -> Rect {
        self.framed(BorderType::Rounded, title, keys, width, height)
    }

    pub fn framed(
        &mut self,
        frame: BorderType,
        title: &str,
        keys: Line,
        width: u16,
        height: u16,
    ) -> Rect {
        let screen = self.cells.area;
        let width = width.saturating_add(4).min(screen.width);
        let height = height.saturating_add(2).min(screen.height);
        let area =
            Rect::new((screen.width - width) / 2, (screen.height - height) / 3, width, height);
        self.grey(take_bottom(screen, 1).0);
        Clear.render(area, &mut self.cells);
        // Half of a wide character would hide the border.
        for row in area.rows().filter(|row| row.x > 0) {
            self.cells[(row.x - 1, row.y)].set_symbol(" ");
        }
        let border = Block::bordered().border_type(frame);
        border.border_style(self.theme.accent()).render(area, &mut self.cells);
        self.put(inset(area), spaced(Span::styled(title, Style::new().bold()).into()));
        self.put(inset(take_bottom(area, 1).1), spaced(keys));
        self.cursor = None;
        self.set_ground(area, self.theme.surface());
        area.inner(Margin::new(2, 1))
    }

    pub fn target(&mut self, area: Rect, target: Target) {
        self.targets.push((area, target));
    }
}

/// With a space at each end, and none of the style of what it is set into.
fn spaced(mut line: Line) -> Line {
    if line.width() > 0 {
        line.spans.insert(0, " ".into());
        line.spans.push(" ".into());
    }
    let style = Style::reset().patch(line.style);
    line.style(style)
}

pub fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

pub fn take_top(area: Rect, rows: u16) -> (Rect, Rect) {
    let rows = rows.min(area.height);
    (Rect { height: rows, ..area }, Rect { y: area.y + rows, height: area.height - rows, ..area })
}

pub fn take_bottom(area: Rect, rows: u16) -> (Rect, Rect) {
    take_top(area, area.height.saturating_sub(rows))
}

pub fn take_left(area: Rect, columns: u16) -> (Rect, Rect) {
    let width = columns.min(area.width);
    (Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area })
}
