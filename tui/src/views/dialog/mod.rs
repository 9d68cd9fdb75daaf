//! Boxes that lie over the screen and take the keyboard.

mod form;
mod palette;
mod reader;

use ratatui::{layout::Rect, style::Style, text::Line};

use self::palette::Palette;
pub use self::{form::Form, reader::Reader};
use super::{plugins::CommandLine, spans};
use crate::{
    app::{App, Target},
    canvas::{Canvas, take_top},
    input::{CTRL, Code, Gesture, KeyPress, Motion},
    text,
};

/// Of a dialog's inside.
pub const WIDTH: u16 = 72;

pub enum Dialog {
    Form(Form),
    /// It lies in the bar.
    Line(CommandLine),
    Menu(Menu),
    Palette(Palette),
    /// By its id.
    Plugin(u64),
    Reader(Reader),
}

/// Only a choice's own key or a click takes it, so a stray Enter decides nothing.
pub struct Menu {
    title: String,
    about: Reader,
    choices: Vec<Choice>,
    if_match: Option<String>,
}

pub struct Choice {
    key: char,
    label: String,
    then: Box<dyn FnOnce(&mut App)>,
}

impl Choice {
    pub fn new(key: char, label: impl Into<String>, then: impl FnOnce(&mut App) + 'static) -> Self {
        Self { key, label: label.into(), then: Box::new(then) }
    }
}

impl Menu {
    fn choose(mut self, index: usize, app: &mut App) {
        app.under(self.if_match, self.choices.swap_remove(index).then);
    }
}

pub fn is_escape(gesture: &Gesture) -> bool {
    let Gesture::Key(key) = gesture else { return false };
    matches!((key.code, key.mods), (Code::Esc, _) | (Code::Char('c'), CTRL))
}

impl App {
    pub fn menu(&mut self, title: &str, about: &str, choices: Vec<Choice>) {
        let about = Reader::new("", about, self.dialog_width());
        let if_match = self.requests.if_match.clone();
        self.dialogs.push(Dialog::Menu(Menu { title: title.into(), about, choices, if_match }));
    }

    pub(super) fn dialog_width(&self) -> u16 {
        WIDTH.min(self.screen.width.saturating_sub(4))
    }

    /// The dialog has been taken off the screen. Whatever keeps it open puts it back.
    pub fn answer(&mut self, dialog: Dialog, gesture: &Gesture) {
        let key = if let Gesture::Key(key) = gesture { Some(*key) } else { None };
        let escape = is_escape(gesture);
        match dialog {
            Dialog::Form(form) if escape => form.cancel(self),
            Dialog::Plugin(id) => self.answer_prompt(id, gesture),
            _ if escape => {}
            Dialog::Line(line) => self.edit_line(line, gesture),
            Dialog::Form(form) => self.fill_in(form, gesture),
            Dialog::Palette(palette) => self.narrow(palette, gesture),
            Dialog::Reader(reader) => self.browse(reader, key),
            Dialog::Menu(mut menu) => {
                let typed = key.and_then(KeyPress::text);
                match menu.choices.iter().position(|choice| Some(choice.key) == typed) {
                    Some(index) => menu.choose(index, self),
                    None => {
                        menu.about.turn(key, self.about_height(&menu.about));
                        self.dialogs.push(Dialog::Menu(menu));
                    }
                }
            }
        }
    }

    pub fn point_at(&mut self, dialog: Dialog, motion: Motion, clicked: Option<Target>) {
        match (dialog, motion, clicked) {
            (Dialog::Menu(menu), _, Some(Target::Choice(index))) => menu.choose(index, self),
            (Dialog::Palette(palette), _, Some(Target::Choice(index))) => {
                self.pick(&palette, index)
            }
            (Dialog::Line(line), _, Some(Target::Choice(index))) => {
                self.click_completion(line, index)
            }
            (Dialog::Plugin(id), _, clicked) => self.point_at_prompt(id, motion, clicked),
            (dialog @ (Dialog::Reader(_) | Dialog::Palette(_)), Motion::Wheel(rows), _) => {
                let arrow = KeyPress::new(if rows < 0 { Code::Up } else { Code::Down }, 0);
                self.answer(dialog, &Gesture::Key(arrow));
            }
            (dialog, ..) => self.dialogs.push(dialog),
        }
    }

    /// Rows for the text above a menu's choices or a form's fields.
    fn about_height(&self, about: &Reader) -> u16 {
        about.height(self.screen.height / 2)
    }

    /// Opens a box with `about` at its top, and returns the `height` rows below that.
    fn draw_box(
        &self,
        canvas: &mut Canvas,
        title: &str,
        keys: &str,
        about: &Reader,
        height: u16,
    ) -> Rect {
        let above = self.about_height(about);
        let more = if about.overflows(above) { " · pgup, pgdn: more" } else { "" };
        let keys = spans![format!("{keys}{more}") => self.theme.faint()];
        let inside =
            canvas.dialog(&text::opening(title), keys, WIDTH, above + above.min(1) + height);
        about.draw(canvas, take_top(inside, above).0);
        take_top(inside, above + above.min(1)).1
    }

    pub(super) fn draw_dialog(&self, canvas: &mut Canvas) {
        match self.dialogs.last() {
            None | Some(Dialog::Line(_)) => {}
            Some(Dialog::Plugin(id)) => self.draw_prompt(canvas, *id),
            Some(Dialog::Form(form)) => self.draw_form(canvas, form),
            Some(Dialog::Palette(palette)) => self.draw_palette(canvas, palette),
            Some(Dialog::Reader(reader)) => self.draw_reader(canvas, reader),
            Some(Dialog::Menu(Menu { title, about, choices, .. })) => {
                let area = self.draw_box(canvas, title, "esc: cancel", about, choices.len() as u16);
                for ((index, choice), row) in choices.iter().enumerate().zip(area.rows()) {
                    let key = format!("{}  ", choice.key);
                    let line: Line = spans![key => self.theme.accent(), text::shown(&choice.label) => Style::new().bold()];
                    canvas.put(row, line);
                    canvas.target(row, Target::Choice(index));
                }
            }
        }
    }
}
