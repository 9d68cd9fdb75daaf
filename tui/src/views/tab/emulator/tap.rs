//! What alacritty does not keep, or would not pass on.

use alacritty_terminal::vte::{Params, Perform};
use data_encoding::BASE64;

use crate::app::Effect;

#[derive(Default)]
pub struct Tap {
    pub modify_other_keys: bool,
    pub cursor_shape: u16,
    pub effects: Vec<Effect>,
}

impl Perform for Tap {
    fn execute(&mut self, byte: u8) {
        if byte == 0x07 && self.effects.is_empty() {
            self.effects.push(Effect::Bell);
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, marks: &[u8], _: bool, action: char) {
        let number = |index| parameters.iter().nth(index).map_or(0, |parts| parts[0]);
        match (marks, action) {
            (b">", 'm') if matches!(number(0), 0 | 4) => self.modify_other_keys = number(1) > 0,
            (b" ", 'q') => self.cursor_shape = number(0),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], _: bool) {
        self.effects.extend(match parameters {
            [b"52", _, data] => BASE64.decode(data).ok().map(Effect::Copy),
            // A number after the 9 makes it a report of progress, or the like.
            [b"9", words @ ..] | [b"777", b"notify", words @ ..]
                if words.first().is_some_and(|first| !first.iter().all(u8::is_ascii_digit)) =>
            {
                Some(Effect::Notify(String::from_utf8_lossy(&words.join(&b' ')).into()))
            }
            _ => None,
        });
    }
}
