//! From the emulator's cells to the frame's.

use alacritty_terminal::{
    index::Point,
    term::{
        cell::{Cell, Flags},
        point_to_viewport,
    },
    vte::ansi,
};
use ratatui::{
    layout::{Position, Rect},
    style::{Color, Modifier, Style},
};

use super::Emulator;
use crate::canvas::Canvas;

impl Emulator {
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, active: bool) {
        let content = self.term.renderable_content();
        let place = |point| {
            let Point { line, column } = point_to_viewport(content.display_offset, point)?;
            let at = Position::new(area.x + column.0 as u16, area.y + line as u16);
            area.contains(at).then_some(at)
        };
        for cell in content.display_iter {
            let Some(at) = place(cell.point) else { continue };
            let target = &mut canvas.cells[at];
            let wide = cell.flags.contains(Flags::WIDE_CHAR);
            if cell.c.is_control() || (wide && at.x + 1 == area.right()) {
                target.set_char(' ');
            } else if let Some(marks) = cell.zerowidth() {
                // The emoji selector would make a narrow character cover its neighbour.
                let marks = marks.iter().filter(|&&mark| wide || mark != '\u{fe0f}').take(32);
                let symbol = String::from_iter([&cell.c].into_iter().chain(marks));
                target.set_symbol(&tabmesh_terminal::text::safe(&symbol));
            } else {
                target.set_char(cell.c);
            }
            target.set_style(style(&cell));
            if content.selection.is_some_and(|selection| selection.contains(cell.point)) {
                target.modifier.toggle(Modifier::REVERSED);
            }
        }
        if active && content.cursor.shape != ansi::CursorShape::Hidden {
            (canvas.cursor, canvas.cursor_shape) =
                (place(content.cursor.point), self.tap.cursor_shape);
        }
    }
}

fn style(cell: &Cell) -> Style {
    const MODIFIERS: [(Flags, Modifier); 7] = [
        (Flags::BOLD, Modifier::BOLD),
        (Flags::DIM, Modifier::DIM),
        (Flags::ITALIC, Modifier::ITALIC),
        (Flags::ALL_UNDERLINES, Modifier::UNDERLINED),
        (Flags::INVERSE, Modifier::REVERSED),
        (Flags::HIDDEN, Modifier::HIDDEN),
        (Flags::STRIKEOUT, Modifier::CROSSED_OUT),
    ];
    let colour = |colour| match colour {
        ansi::Color::Named(name) => {
            u8::try_from(name as usize).map_or(Color::Reset, Color::Indexed)
        }
        ansi::Color::Indexed(index) => Color::Indexed(index),
        ansi::Color::Spec(rgb) => Color::Rgb(rgb.r, rgb.g, rgb.b),
    };
    let modifiers = MODIFIERS.iter().filter(|(flag, _)| cell.flags.intersects(*flag));
    Style::new()
        .fg(colour(cell.fg))
        .bg(colour(cell.bg))
        .underline_color(cell.underline_color().map_or(Color::Reset, colour))
        .add_modifier(modifiers.map(|(_, modifier)| *modifier).collect())
}
