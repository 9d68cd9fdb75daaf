//! alacritty's terminal, with a smaller history and its panics contained.

use std::{
    cell::RefCell,
    collections::VecDeque,
    panic::{self, AssertUnwindSafe},
    rc::Rc,
    time::Duration,
};

use alacritty_terminal::{
    Term,
    event::{Event, EventListener, WindowSize},
    grid::{Charsets, Cursor, Dimensions},
    index::Line,
    term::{Config, Osc52, TermMode, cell::Flags, test::TermSize},
    vte::ansi::{NamedColor, Processor, Rgb, Timeout},
};
use tabmesh_protocol::Size;

use super::paint;

const HISTORY_LINES: usize = 10_000;
const HISTORY_BYTES: usize = 16 << 20;
/// Output goes in by slices this long, so that few lines wait in the grid's own history and
/// a panic loses little.
const SLICE: usize = 512;
/// Combining marks kept on one character. alacritty has no limit.
const MAX_MARKS: usize = 32;

pub(super) struct Emulator {
    pub term: Term<Events>,
    parser: Processor<Unsynchronised>,
    events: Events,
    /// Rows that have left the main screen, as the output that draws each; the grid would
    /// spend 24 bytes on every cell. A row that wraps has no line break.
    pub history: VecDeque<Box<str>>,
    history_bytes: usize,
    /// Room in which to draw a row.
    drawn: String,
}

impl Emulator {
    pub fn new(size: Size) -> Self {
        let events = Events::default();
        let config = Config { osc52: Osc52::Disabled, ..Config::default() };
        let term = Term::new(config, &dimensions(size), events.clone());
        Self {
            term,
            parser: Processor::new(),
            events,
            history: VecDeque::new(),
            history_bytes: 0,
            drawn: String::new(),
        }
    }

    pub fn size(&self) -> Size {
        Size { cols: self.term.columns() as u16, rows: self.term.screen_lines() as u16 }
    }

    /// Runs `action`. If it panics, the terminal is replaced by one with as much of the same
    /// state as can still be read, and the result is `None`.
    pub fn guard<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let result = panic::catch_unwind(AssertUnwindSafe(|| action(self))).ok();
        if result.is_none() {
            let (size, modes) = (self.size(), paint::modes(*self.term.mode()));
            let copy = panic::catch_unwind(AssertUnwindSafe(|| {
                let mut copy = Self::new(size);
                copy.feed(&paint::snapshot(self, 0, ["", ""]));
                copy
            }));
            let mut fresh = copy.unwrap_or_else(|_| Self::new(size));
            fresh.feed(&modes);
            (self.term, self.parser, self.events) = (fresh.term, fresh.parser, fresh.events);
        }
        result
    }

    pub fn feed(&mut self, mut output: &str) {
        while !output.is_empty() {
            let slice;
            (slice, output) = output.split_at(output.floor_char_boundary(SLICE));
            self.parser.advance(&mut self.term, slice.as_bytes());
            self.collect_history();
            if !slice.is_ascii() {
                self.limit_marks();
            }
        }
    }

    /// As [`Self::feed`], for text that comes between sequences and holds none.
    pub fn print(&mut self, mut text: &str) {
        while !text.is_empty() {
            text = &text[self.copy_ascii(text.as_bytes())..];
            let others = text.bytes().skip(1).take_while(|byte| !is_printable(byte)).count();
            let piece;
            (piece, text) = text.split_at(1 + others);
            self.feed(piece);
        }
    }

    /// Puts plain characters from the start of `text` straight into the cursor's row, several
    /// times faster than the terminal would, and says how many. Whatever needs thought is left
    /// to the terminal: a mode, a link, a wide or marked character to overwrite, the row's last
    /// column, and the last character of the run, which a later sequence may repeat.
    fn copy_ascii(&mut self, text: &[u8]) -> usize {
        let inserting = self.term.mode().contains(TermMode::INSERT);
        let grid = self.term.grid_mut();
        let Cursor { point, template, charsets, input_needs_wrap, .. } = grid.cursor.clone();
        if inserting
            || input_needs_wrap
            || charsets != Charsets::default()
            || template.extra.is_some()
        {
            return 0;
        }
        let room = grid.columns() - point.column.0;
        let run = text.iter().take(room).take_while(|byte| is_printable(byte)).count();
        let cells = &mut grid[point.line][point.column..point.column + run.saturating_sub(1)];
        let mut copied = 0;
        for (cell, &byte) in cells.iter_mut().zip(text) {
            if cell.flags.intersects(Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER)
                || cell.extra.is_some()
            {
                break;
            }
            (cell.c, cell.flags) = (byte.into(), template.flags);
            (cell.fg, cell.bg) = (template.fg, template.bg);
            copied += 1;
        }
        grid.cursor.point.column += copied;
        copied
    }

    pub fn resize(&mut self, size: Size) {
        self.term.resize(dimensions(size));
        self.collect_history();
    }

    pub fn collect_history(&mut self) {
        let grid = self.term.grid_mut();
        for age in (1..=grid.history_size() as i32).rev() {
            self.drawn.clear();
            paint::history_row(&mut self.drawn, &grid[Line(-age)]);
            self.history_bytes += self.drawn.len();
            self.history.push_back(self.drawn.as_str().into());
            while self.history.len() > HISTORY_LINES || self.history_bytes > HISTORY_BYTES {
                self.history_bytes -= self.history.pop_front().map_or(0, |row| row.len());
            }
        }
        grid.clear_history();
    }

    pub fn clear_history(&mut self) {
        (self.history, self.history_bytes) = (VecDeque::new(), 0);
    }

    /// The answers to the queries that have been fed.
    pub fn answer(&mut self, answers: &mut String) {
        for event in self.events.0.take() {
            *answers += &match event {
                Event::PtyWrite(answer) => answer,
                Event::ColorRequest(index, answer) => {
                    answer(self.term.colors()[index].unwrap_or_else(|| default_colour(index)))
                }
                Event::TextAreaSizeRequest(answer) => {
                    let Size { cols, rows } = self.size();
                    answer(WindowSize {
                        num_lines: rows,
                        num_cols: cols,
                        cell_width: 8,
                        cell_height: 16,
                    })
                }
                _ => continue,
            };
        }
    }

    /// Marks pile up on the cell at or just before the cursor.
    fn limit_marks(&mut self) {
        let grid = self.term.grid_mut();
        let cursor = grid.cursor.point;
        for cell in grid[cursor.line][..cursor.column + 1].iter_mut().rev().take(3) {
            if let Some(marks) = cell.zerowidth().filter(|marks| marks.len() > MAX_MARKS) {
                let kept = marks[..MAX_MARKS].to_vec();
                cell.extra = None;
                kept.into_iter().for_each(|mark| cell.push_zerowidth(mark));
            }
        }
    }
}

fn is_printable(byte: &u8) -> bool {
    matches!(byte, b' '..=b'~')
}

fn dimensions(size: Size) -> TermSize {
    TermSize::new(size.cols.into(), size.rows.into())
}

/// xterm's palette, on a dark background. A tab has colours before it has a viewer.
fn default_colour(index: usize) -> Rgb {
    let grey = |level| Rgb { r: level, g: level, b: level };
    match index {
        7 => grey(229),
        8 => grey(127),
        ..16 => {
            let level = |bit: usize| {
                if index & bit == 0 {
                    0
                } else if index < 8 {
                    205
                } else {
                    255
                }
            };
            Rgb { r: level(1), g: level(2), b: level(4) }
        }
        16..232 => {
            let level = |place: usize| [0, 95, 135, 175, 215, 255][(index - 16) / place % 6];
            Rgb { r: level(36), g: level(6), b: level(1) }
        }
        232..256 => grey(8 + 10 * (index - 232) as u8),
        _ if index == NamedColor::Background as usize => grey(0),
        _ => grey(229),
    }
}

#[derive(Clone, Default)]
pub(super) struct Events(Rc<RefCell<Vec<Event>>>);

impl EventListener for Events {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(_) | Event::ColorRequest(..) | Event::TextAreaSizeRequest(_) = event
        {
            self.0.borrow_mut().push(event);
        }
    }
}

/// Synchronised updates are for the viewer's terminal; holding them back here would only
/// delay the answers to queries.
#[derive(Default)]
struct Unsynchronised;

impl Timeout for Unsynchronised {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}
