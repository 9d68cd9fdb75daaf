//! Turns the emulator's state back into output that reproduces it.

use std::fmt::Write;

use alacritty_terminal::{
    Term,
    grid::{Cursor, Dimensions, Grid, Row},
    index::{Column, Line},
    term::{
        TermMode,
        cell::{Cell, Flags},
    },
    vte::ansi::{CharsetIndex, Color, Handler, NamedColor, NamedPrivateMode, StandardCharset},
};
use tabmesh_protocol::Size;

use super::emulator::{Emulator, Events};

/// Puts back every mode that a tab can set in a viewer's terminal, and leaves its main screen
/// and cursor alone. Each screen has keyboard flags of its own, so this visits both.
pub const RESET: &str = concat!(
    "\x1b[?2026l\x1b7\x1b[?1049l\x1b[?1049h\x1b[<99u\x1b[=0u\x1b[?1049l\x1b[<99u\x1b[=0u",
    "\x1b7\x1b[?6l\x1b[r\x1b8\x1b[>4m\x1b>\x1b[4l\x1b[20l\x1b[0 q\x1b[?1l\x1b[?7h\x1b[?25h",
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\x1b[?1007h\x1b[?2004l",
    "\x1b[m\x1b]8;;\x1b\\\x1b(B\x1b)B\x1b*B\x1b+B\x0f",
);

const PLAIN: &str = "\x1b[m\x1b]8;;\x1b\\\x1b(B\x1b)B\x1b*B\x1b+B";

const STYLES: [(Flags, &str); 11] = [
    (Flags::BOLD, ";1"),
    (Flags::DIM, ";2"),
    (Flags::ITALIC, ";3"),
    (Flags::UNDERLINE, ";4"),
    (Flags::DOUBLE_UNDERLINE, ";4:2"),
    (Flags::UNDERCURL, ";4:3"),
    (Flags::DOTTED_UNDERLINE, ";4:4"),
    (Flags::DASHED_UNDERLINE, ";4:5"),
    (Flags::INVERSE, ";7"),
    (Flags::HIDDEN, ";8"),
    (Flags::STRIKEOUT, ";9"),
];

/// The flags that say where a cell sits rather than how it looks.
pub(super) const LAYOUT: Flags = Flags::WRAPLINE
    .union(Flags::WIDE_CHAR)
    .union(Flags::WIDE_CHAR_SPACER)
    .union(Flags::LEADING_WIDE_CHAR_SPACER);

/// `write!` to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = write!($out, $($format)*);
    }};
}

/// Both screens, their cursors and the modes, after up to `history` rows of scrollback.
/// `keyboards` sets the keyboard flags of the main and the alternate screen.
pub(super) fn snapshot(emulator: &mut Emulator, history: usize, keyboards: [&str; 2]) -> String {
    let size = emulator.size();
    let mode = *emulator.term.mode();
    let alternate = mode.contains(TermMode::ALT_SCREEN).then(|| emulator.term.grid().clone());
    let mut out = format!("{RESET}\x1b[?6l");
    // Only the active screen can be read, and coming back to the alternate one clears it.
    if alternate.is_some() {
        emulator.term.swap_alt();
        emulator.collect_history();
    } else if !keyboards[1].is_empty() {
        put!(out, "\x1b[?1049h{}\x1b[?1049l", keyboards[1]);
    }
    if history > 0 {
        // Scroll, so that what the viewer's terminal showed stays in its scrollback too.
        put!(out, "\x1b[{}H\r\n", size.rows);
        out.extend(
            emulator
                .history
                .iter()
                .skip(emulator.history.len().saturating_sub(history))
                .map(|row| &**row),
        );
        out += &"\n".repeat(usize::from(size.rows) - 1);
    }
    screen(&mut out, emulator.term.grid(), size);
    out += keyboards[0];
    if let Some(grid) = alternate {
        cursor(&mut out, emulator.term.grid(), &emulator.term.grid().cursor, 0);
        put!(out, "\x1b[?1049h{PLAIN}{}", keyboards[1]);
        screen(&mut out, &grid, size);
        emulator.term.swap_alt();
        *emulator.term.grid_mut() = grid;
    }
    let (top, bottom) = scroll_region(&mut emulator.term);
    let grid = emulator.term.grid();
    cursor(&mut out, grid, &grid.saved_cursor, 0);
    put!(out, "\x1b7{PLAIN}");
    if (top, bottom + 1) != (0, i32::from(size.rows)) {
        put!(out, "\x1b[{};{}r", top + 1, bottom + 1);
    }
    let origin = mode.contains(TermMode::ORIGIN);
    out += if origin { "\x1b[?6h" } else { "" };
    cursor(&mut out, grid, &grid.cursor, if origin { top } else { 0 });
    out + &modes(mode)
}

/// The active screen alone, cut to a terminal of another size.
pub(super) fn frame(term: &Term<Events>, size: Size) -> String {
    let mut out = format!("\x1b[?2026h\x1b[?25l\x1b[?6l\x1b[r\x1b[4l\x0f{PLAIN}");
    screen(&mut out, term.grid(), size);
    let point = term.grid().cursor.point;
    put!(out, "\x1b[{};{}H", point.line.0 + 1, point.column.0 + 1);
    out += if term.mode().contains(TermMode::SHOW_CURSOR) { "\x1b[?25h" } else { "" };
    out + "\x1b[?2026l"
}

/// The modes that differ from those after [`RESET`].
pub(super) fn modes(mode: TermMode) -> String {
    let changed = mode ^ TermMode::default();
    let sequences = [
        (TermMode::SHOW_CURSOR, "\x1b[?25l"),
        (TermMode::LINE_WRAP, "\x1b[?7l"),
        (TermMode::ALTERNATE_SCROLL, "\x1b[?1007l"),
        (TermMode::APP_CURSOR, "\x1b[?1h"),
        (TermMode::APP_KEYPAD, "\x1b="),
        (TermMode::INSERT, "\x1b[4h"),
        (TermMode::LINE_FEED_NEW_LINE, "\x1b[20h"),
        (TermMode::MOUSE_REPORT_CLICK, "\x1b[?1000h"),
        (TermMode::MOUSE_DRAG, "\x1b[?1002h"),
        (TermMode::MOUSE_MOTION, "\x1b[?1003h"),
        (TermMode::FOCUS_IN_OUT, "\x1b[?1004h"),
        (TermMode::UTF8_MOUSE, "\x1b[?1005h"),
        (TermMode::SGR_MOUSE, "\x1b[?1006h"),
        (TermMode::BRACKETED_PASTE, "\x1b[?2004h"),
    ];
    sequences.iter().filter(|(flag, _)| changed.contains(*flag)).map(|(_, set)| *set).collect()
}

/// One row as it scrolls away, with a line break unless it wraps.
pub(super) fn history_row(out: &mut String, row: &Row<Cell>) {
    let wraps = wraps(row);
    // Where a wide character did not fit, a cell holds nothing.
    let gap = row.last().is_some_and(|cell| cell.flags.contains(Flags::LEADING_WIDE_CHAR_SPACER));
    cells(out, if wraps { &row[..Column(row.len() - usize::from(gap))] } else { used(&row[..]) });
    *out += if wraps { "" } else { "\r\n" };
}

/// The first and last row. The terminal keeps them private, so this moves the cursor against
/// them and puts it back.
fn scroll_region(term: &mut Term<Events>) -> (i32, i32) {
    let cursor = term.grid().cursor.clone();
    let had_origin = term.mode().contains(TermMode::ORIGIN);
    term.set_private_mode(NamedPrivateMode::Origin.into());
    let top = term.grid().cursor.point.line.0;
    term.goto(i32::from(u16::MAX), 0);
    let bottom = term.grid().cursor.point.line.0;
    if !had_origin {
        term.unset_private_mode(NamedPrivateMode::Origin.into());
    }
    term.grid_mut().cursor = cursor;
    (top, bottom)
}

fn screen(out: &mut String, grid: &Grid<Cell>, size: Size) {
    let rows = grid.screen_lines().min(size.rows.into());
    let columns = grid.columns().min(size.cols.into());
    // Erasing from the corner is `2J` to some terminals, which then scroll the screen away.
    *out += "\x1b[H\x1b[K\x1b[1;2H\x1b[J";
    let mut continued = false;
    for line in 0..rows {
        let row = &grid[Line(line as i32)];
        let wraps = wraps(row) && row.len() == usize::from(size.cols) && line + 1 < rows;
        let row = &row[..Column(columns)];
        let length = if wraps { columns } else { used(row).len().max(continued.into()) };
        if !continued && length > 0 {
            put!(out, "\x1b[{}H", line + 1);
        }
        cells(out, &row[..length]);
        continued = wraps;
    }
}

/// Moves to `cursor` and takes up its pen. `top` is the row that positions count from.
fn cursor(out: &mut String, grid: &Grid<Cell>, cursor: &Cursor<Cell>, top: i32) {
    let (line, mut column) = (cursor.point.line, cursor.point.column);
    let mut last: &[Cell] = &[];
    // Only printing in the last column leaves a terminal about to wrap.
    if cursor.input_needs_wrap && column == grid.last_column() {
        column -= usize::from(is_pair(&grid[line][column - 1..]));
        last = &grid[line][column..];
    }
    put!(out, "\x1b[{};{}H", (line.0 - top).max(0) + 1, column.0 + 1);
    cells(out, last);
    pen(out, &Cell::default(), &cursor.template);
    let sets = [CharsetIndex::G0, CharsetIndex::G1, CharsetIndex::G2, CharsetIndex::G3];
    for (set, designator) in sets.into_iter().zip(['(', ')', '*', '+']) {
        if cursor.charsets[set] != StandardCharset::Ascii {
            put!(out, "\x1b{designator}0");
        }
    }
}

/// Prints the cells, starting and ending with the default pen.
fn cells(out: &mut String, mut cells: &[Cell]) {
    let blank = Cell::default();
    let mut previous = &blank;
    while let Some(cell) = cells.first() {
        pen(out, previous, cell);
        previous = cell;
        let pair = is_pair(cells);
        // Half of a wide character, left by an erase or a crop, shows as a space.
        let half = cell.flags.contains(Flags::WIDE_CHAR) && !pair;
        out.push(if half || cell.c == '\t' { ' ' } else { cell.c });
        out.extend(cell.zerowidth().unwrap_or_default());
        cells = &cells[1 + usize::from(pair)..];
        // Most cells look like the one before, and need none of that.
        if cell.extra.is_none() && !cell.flags.contains(Flags::WIDE_CHAR) {
            let run = match is_plain(cell) {
                true => ascii_run(out, cells, is_plain),
                false => ascii_run(out, cells, |next| is_alike(next, cell)),
            };
            cells = &cells[run..];
        }
    }
    pen(out, previous, &blank);
}

/// Prints the ASCII cells at the start that `look` alike, and says how many.
fn ascii_run(out: &mut String, cells: &[Cell], look: impl Fn(&Cell) -> bool) -> usize {
    let run = cells.iter().take_while(|cell| matches!(cell.c, ' '..='~') && look(cell)).count();
    // The mask changes nothing, but tells the compiler that each is one byte.
    out.extend(cells[..run].iter().map(|cell| char::from(cell.c as u8 & 0x7f)));
    run
}

fn pen(out: &mut String, from: &Cell, to: &Cell) {
    if from.extra.is_some() || !is_alike(to, from) {
        change_pen(out, from, to);
    }
}

/// The cell has the colours and flags of the model, and nothing extra.
#[inline(always)]
fn is_alike(cell: &Cell, model: &Cell) -> bool {
    cell.fg == model.fg && cell.bg == model.bg && cell.flags == model.flags && cell.extra.is_none()
}

/// As [`is_alike`] to a blank cell, and several times faster, since it compares with constants.
#[inline(always)]
fn is_plain(cell: &Cell) -> bool {
    matches!(cell.fg, Color::Named(NamedColor::Foreground))
        && matches!(cell.bg, Color::Named(NamedColor::Background))
        && cell.flags.is_empty()
        && cell.extra.is_none()
}

fn change_pen(out: &mut String, from: &Cell, to: &Cell) {
    let look = |cell: &Cell| (cell.fg, cell.bg, cell.flags - LAYOUT, cell.underline_color());
    if look(from) != look(to) {
        *out += "\x1b[0";
        out.extend(
            STYLES.iter().filter(|(flag, _)| to.flags.contains(*flag)).map(|(_, code)| *code),
        );
        colour(out, 30, to.fg);
        colour(out, 40, to.bg);
        if let Some(underline) = to.underline_color() {
            colour(out, 50, underline);
        }
        out.push('m');
    }
    match to.hyperlink() {
        link if link == from.hyperlink() => {}
        Some(link) => put!(out, "\x1b]8;id={};{}\x1b\\", link.id(), link.uri()),
        None => *out += "\x1b]8;;\x1b\\",
    }
}

fn colour(out: &mut String, base: usize, colour: Color) {
    match colour {
        Color::Named(name) if name <= NamedColor::White => put!(out, ";{}", base + name as usize),
        Color::Named(name) if name <= NamedColor::BrightWhite => {
            put!(out, ";{}", base + 52 + name as usize);
        }
        Color::Named(_) => {}
        Color::Indexed(index) => put!(out, ";{};5;{index}", base + 8),
        Color::Spec(rgb) => put!(out, ";{};2;{};{};{}", base + 8, rgb.r, rgb.g, rgb.b),
    }
}

/// The cells start with both halves of a wide character.
pub(super) fn is_pair(cells: &[Cell]) -> bool {
    matches!(cells, [left, right, ..]
        if left.flags.contains(Flags::WIDE_CHAR) && right.flags.contains(Flags::WIDE_CHAR_SPACER))
}

fn wraps(row: &Row<Cell>) -> bool {
    row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE))
}

/// The cells up to the last that is not blank.
fn used(cells: &[Cell]) -> &[Cell] {
    let last = cells.iter().rposition(|cell| cell.c != ' ' || !is_plain(cell));
    &cells[..last.map_or(0, |last| last + 1)]
}
