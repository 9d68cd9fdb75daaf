//! A tab's terminal as this viewer sees it, with its scrollback, selection and search.
//!
//! Output stops here. Only cells reach the real terminal, and the effects that [`tap`] names.

mod draw;
mod tap;

use std::{
    panic::{self, AssertUnwindSafe},
    time::Duration,
};

use alacritty_terminal::{
    Term,
    event::VoidListener,
    grid::{Dimensions, Scroll},
    index::{Boundary, Column, Direction, Point, Side},
    selection::{Selection, SelectionType},
    term::{Config, Osc52, TermMode, search::RegexSearch, test::TermSize, viewport_to_point},
    vi_mode::ViMotion,
    vte::{self, ansi},
};
use ratatui::layout::Position;
use tabmesh_protocol::Size;

use self::tap::Tap;
use crate::{action::Action, app::Effect, input::Modes};

pub struct Emulator {
    term: Term<VoidListener>,
    processor: ansi::Processor<Synchronised>,
    parser: vte::Parser,
    tap: Tap,
}

impl Emulator {
    pub fn new(size: Size) -> Self {
        let config = Config { kitty_keyboard: true, osc52: Osc52::Disabled, ..Config::default() };
        let term = Term::new(config, &dimensions(size), VoidListener);
        Self {
            term,
            processor: ansi::Processor::new(),
            parser: vte::Parser::new(),
            tap: Tap::default(),
        }
    }

    /// Absent if the emulator failed, and has started afresh.
    pub fn feed(&mut self, output: &[u8]) -> Option<Vec<Effect>> {
        self.parser.advance(&mut self.tap, output);
        let effects = std::mem::take(&mut self.tap.effects);
        self.guard(|it| it.processor.advance(&mut it.term, output)).then_some(effects)
    }

    /// Shows an update that its program began and has not ended.
    pub fn flush(&mut self) {
        self.guard(|it| it.processor.stop_sync(&mut it.term));
    }

    pub fn resize(&mut self, size: Size) {
        self.guard(|it| it.term.resize(dimensions(size)));
    }

    fn guard(&mut self, action: impl FnOnce(&mut Self)) -> bool {
        let size = Size { cols: self.term.columns() as u16, rows: self.term.screen_lines() as u16 };
        let survived = panic::catch_unwind(AssertUnwindSafe(|| action(self))).is_ok();
        if !survived {
            *self = Self::new(size);
        }
        survived
    }

    pub fn modes(&self) -> Modes {
        Modes { terminal: *self.term.mode(), modify_other_keys: self.tap.modify_other_keys }
    }

    /// Keys move through the scrollback, and do not go to the program.
    pub fn is_browsing(&self) -> bool {
        self.term.mode().contains(TermMode::VI)
    }

    /// How many rows back the view is, and how many there are.
    pub fn depth(&self) -> (usize, usize) {
        (self.term.grid().display_offset(), self.term.history_size())
    }

    pub fn browse(&mut self) {
        if !self.is_browsing() {
            self.term.toggle_vi_mode();
        }
    }

    pub fn return_to_live(&mut self) {
        if self.is_browsing() {
            self.term.toggle_vi_mode();
        }
        self.term.selection = None;
        self.term.scroll_display(Scroll::Bottom);
    }

    /// Downwards.
    pub fn scroll(&mut self, rows: isize) {
        self.term.scroll_display(Scroll::Delta(-rows as i32));
    }

    pub fn act(&mut self, action: Action) {
        self.browse();
        let cursor = self.term.vi_mode_cursor;
        match (action, action.rows(self.term.screen_lines() as u16)) {
            (Action::Left, _) => self.term.vi_motion(ViMotion::Left),
            (Action::Right, _) => self.term.vi_motion(ViMotion::Right),
            (Action::Up, _) => self.term.vi_motion(ViMotion::Up),
            (Action::Down, _) => self.term.vi_motion(ViMotion::Down),
            (_, Some(rows)) => {
                self.scroll(rows);
                self.term.vi_goto_point(cursor.scroll(&self.term, -rows as i32).point);
            }
            (Action::Select, _) if self.term.selection.take().is_none() => {
                self.select(cursor.point, true);
            }
            _ => {}
        }
    }

    /// Starts or extends the selection at a cell of the view.
    pub fn drag(&mut self, at: Position, start: bool) {
        let cell = Point::new(at.y.into(), Column(at.x.into()));
        let point = viewport_to_point(self.depth().0, cell).grid_clamp(&self.term, Boundary::Grid);
        self.select(point, start);
    }

    fn select(&mut self, point: Point, start: bool) {
        if start {
            self.term.selection = Some(Selection::new(SelectionType::Simple, point, Side::Left));
        }
        if let Some(selection) = &mut self.term.selection {
            selection.update(point, Side::Left);
            selection.include_all();
        }
    }

    /// The selection or, with none, the cursor's line.
    pub fn take_selection(&mut self) -> Option<String> {
        let line = Selection::new(SelectionType::Lines, self.term.vi_mode_cursor.point, Side::Left);
        self.term.selection.get_or_insert(line);
        let text = self.term.selection_to_string();
        self.term.selection = None;
        text.map(|text| text.trim_end_matches('\n').into())
    }

    /// Selects the next match, going round. A capital letter makes case matter.
    pub fn find(&mut self, text: &str, upwards: bool) -> Option<()> {
        let literal = |c: char| match c {
            '!'..='~' if !c.is_alphanumeric() => format!("\\x{:02x}", c as u8),
            _ => c.into(),
        };
        let mut regex = RegexSearch::new(&String::from_iter(text.chars().map(literal))).ok()?;
        self.browse();
        let cursor = self.term.vi_mode_cursor.point;
        let (origin, direction) = match upwards {
            true => (cursor.sub(&self.term, Boundary::None, 1), Direction::Left),
            false => (cursor.add(&self.term, Boundary::None, 1), Direction::Right),
        };
        let found = self.term.search_next(&mut regex, origin, direction, Side::Left, None)?;
        self.term.vi_goto_point(*found.start());
        self.select(*found.end(), true);
        self.select(*found.start(), false);
        Some(())
    }
}

fn dimensions(size: Size) -> TermSize {
    TermSize::new(size.cols.max(2).into(), size.rows.max(1).into())
}

/// Whether an update is being held back. [`Emulator::flush`] stands in for its time limit.
#[derive(Default)]
struct Synchronised(bool);

impl ansi::Timeout for Synchronised {
    fn set_timeout(&mut self, _: Duration) {
        self.0 = true;
    }

    fn clear_timeout(&mut self) {
        self.0 = false;
    }

    fn pending_timeout(&self) -> bool {
        self.0
    }
}
