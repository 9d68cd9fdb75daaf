//! Runs `tabmesh demo` in a terminal, comments on a line, and prints the screen as SVG.
//! `CONTRIBUTING.md` has the command that makes the README's picture of it.

use std::fmt::Write;

use alacritty_terminal::{
    Term,
    event::VoidListener,
    term::{
        Config,
        cell::{Cell, Flags},
        test::TermSize,
    },
    vte::ansi::{Color, Processor},
};
use tabmesh_chaos_tests::{Host, Terminal, tabmesh, until};

const COLUMNS: usize = 156;
const ROWS: usize = 33;
/// In pixels.
const CELL: (usize, usize) = (9, 20);
const MARGIN: usize = 16;
const BACKGROUND: u32 = 0x16181d;
const FOREGROUND: u32 = 0xdcdfe4;
const PALETTE: [u32; 8] =
    [0x282c34, 0xf07a82, 0x98d079, 0xe8c47b, 0x6cb6f5, 0xcf8fe8, 0x5cc8d0, FOREGROUND];

fn main() {
    let host = Host::loopback("picture");
    let script = format!("stty cols {COLUMNS} rows {ROWS}; exec \"$0\" demo");
    let mut terminal = host.terminal(host.program("sh").args(["-c", &script]).arg(tabmesh()));
    for (text, keys) in [
        ("1 needs you", "\x02o"),
        ("submit", "r"),
        ("Comment on", "Log each wait, so an outage shows.\r"),
        ("1 unsent", "\x02oThanks, all. One more look, @rev"),
    ] {
        screen_with(&terminal, text);
        terminal.press(keys);
    }
    print!("{}", svg(&screen_with(&terminal, "tab @reviewer")));
    terminal.press("\x15\x02d");
    terminal.await_exit();
}

fn screen_with(terminal: &Terminal, text: &str) -> Term<VoidListener> {
    until(text, || {
        let mut term = Term::new(Config::default(), &TermSize::new(COLUMNS, ROWS), VoidListener);
        <Processor>::new().advance(&mut term, terminal.output().as_bytes());
        let shown = String::from_iter(term.grid().display_iter().map(|cell| cell.c));
        shown.contains(text).then_some(term)
    })
}

/// Each cell is placed by itself, and rules are drawn as a terminal does, so that they join.
fn svg(term: &Term<VoidListener>) -> String {
    let ((w, h), mut below, mut above) = (CELL, String::new(), String::new());
    for cell in term.grid().display_iter() {
        let (x, y) = (MARGIN + cell.point.column.0 * w, MARGIN + cell.point.line.0 as usize * h);
        let (ink, paper) = colours(&cell);
        let mut fill = |dx, dy, width, height, colour: u32| {
            let (x, y) = (x + dx, y + dy);
            writeln!(
                below,
                r##"<path d="M{x} {y}h{width}v{height}h-{width}z" fill="#{colour:06x}"/>"##
            )
        };
        let _ = fill(0, 0, w, h, paper).and(match cell.c {
            ' ' => Ok(()),
            '─' => fill(0, h / 2, w, 1, ink),
            '━' => fill(0, h / 2, w, 2, ink),
            '│' => fill(w / 2, 0, 1, h, ink),
            '▎' => fill(0, 0, 3, h, ink),
            c => {
                let weight = if cell.flags.contains(Flags::BOLD) { "bold" } else { "normal" };
                let slant = if cell.flags.contains(Flags::ITALIC) { "italic" } else { "normal" };
                let opacity = if cell.flags.contains(Flags::DIM) { 0.55 } else { 1.0 };
                let look =
                    format!(r#"font-weight="{weight}" font-style="{slant}" opacity="{opacity}""#);
                let (y, c) = (y + h - 5, u32::from(c));
                writeln!(above, r##"<text x="{x}" y="{y}" fill="#{ink:06x}" {look}>&#{c};</text>"##)
            }
        });
    }
    let (width, height) = (COLUMNS * w + 2 * MARGIN, ROWS * h + 2 * MARGIN);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"
font-family="DejaVu Sans Mono" font-size="15">
<rect width="100%" height="100%" rx="12" fill="#{BACKGROUND:06x}"/>
<g shape-rendering="crispEdges">{below}</g>{above}</svg>
"##
    )
}

fn colours(cell: &Cell) -> (u32, u32) {
    let rgb = |colour, default| {
        let index = match colour {
            Color::Spec(rgb) => return u32::from_be_bytes([0, rgb.r, rgb.g, rgb.b]),
            Color::Named(name) => name as usize,
            Color::Indexed(index) => index.into(),
        };
        let level = |place: usize| [0, 95, 135, 175, 215, 255][(index - 16) / place % 6];
        match index {
            ..16 => PALETTE[index % 8],
            16..232 => u32::from_be_bytes([0, level(36), level(6), level(1)]),
            232..256 => (8 + 10 * (index as u32 - 232)) * 0x010101,
            _ => default,
        }
    };
    let (ink, paper) = (rgb(cell.fg, FOREGROUND), rgb(cell.bg, BACKGROUND));
    if cell.flags.contains(Flags::INVERSE) { (paper, ink) } else { (ink, paper) }
}
