//! The rows around the cursor as plain text, in which the cursor and dim text can be told.

use alacritty_terminal::{
    grid::{Dimensions, Grid},
    index::Line,
    term::cell::{Cell, Flags},
};

/// Stands before the character that the cursor is on.
pub const CURSOR: char = '▮';
/// Stands for each dim character, as placeholders have.
const DIM: char = '░';
/// Ends a row that has another background than the cursor, in its column, and so is no part of its box.
const OUTSIDE: char = '▕';
/// On each side of the cursor's.
const ROWS: i32 = 5;

pub(super) fn around_cursor(grid: &Grid<Cell>) -> String {
    let (cursor, mut text) = (grid.cursor.point, String::new());
    let last = (cursor.line.0 + ROWS).min(grid.screen_lines() as i32 - 1);
    for line in ((cursor.line.0 - ROWS).max(0)..=last).map(Line) {
        for (column, cell) in grid[line][..].iter().enumerate() {
            text.extend(((line, column) == (cursor.line, cursor.column.0)).then_some(CURSOR));
            text.extend(match cell.c {
                _ if cell.flags.contains(Flags::WIDE_CHAR_SPACER) => None,
                ' ' => Some(' '),
                _ if cell.flags.contains(Flags::DIM) => Some(DIM),
                // A draft must not pass for any of these.
                CURSOR | DIM | OUTSIDE => Some(char::REPLACEMENT_CHARACTER),
                other => Some(other),
            });
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.extend((grid[line][cursor.column].bg != grid[cursor].bg).then_some(OUTSIDE));
        text.push('\n');
    }
    text
}
