//! Reads a terminal's input in the legacy encoding, the kitty protocol and xterm's
//! modifyOtherKeys alike. crossterm's reader drops the last, and the answer about colours.

use ratatui::layout::Position;

use super::{ALT, CTRL, Code, Gesture, Key, Mouse, NAMED, SHIFT};

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const LONGEST_SEQUENCE: usize = 128;

#[derive(Default)]
pub struct Parser {
    /// A sequence, character or paste that has begun.
    pending: Vec<u8>,
}

enum Scan {
    Partial,
    Whole(Option<Gesture>),
}

impl Parser {
    pub fn read(&mut self, input: &[u8]) -> Vec<Gesture> {
        let mut gestures = Vec::new();
        for &byte in input {
            if byte == ESC && self.pending == [ESC] {
                gestures.push(press(Code::Esc, 0));
                continue;
            }
            self.pending.push(byte);
            if let Scan::Whole(gesture) = scan(&self.pending) {
                gestures.extend(gesture);
                self.pending = Vec::new();
            }
        }
        // A terminal writes a sequence at once, so what could only begin one is a key.
        let key = match self.pending[..] {
            [ESC] => press(Code::Esc, 0),
            [ESC, c @ (b'[' | b']' | b'O')] if input.len() == 2 => press(Code::Char(c.into()), ALT),
            _ => return gestures,
        };
        self.pending.clear();
        gestures.push(key);
        gestures
    }
}

fn press(code: Code, mods: u8) -> Gesture {
    Gesture::Key(Key::new(code, mods))
}

fn scan(bytes: &[u8]) -> Scan {
    if let Some(pasted) = bytes.strip_prefix(PASTE_START) {
        return pasted.strip_suffix(PASTE_END).map_or(Scan::Partial, |text| {
            Scan::Whole(Some(Gesture::Paste(String::from_utf8_lossy(text).into())))
        });
    }
    Scan::Whole(match bytes {
        _ if bytes.len() > LONGEST_SEQUENCE => None,
        [ESC, b']', body @ .., 0x07] | [ESC, b']', body @ .., ESC, b'\\'] => background(body),
        [ESC] | [ESC, b'[' | b'O'] | [ESC, b']', ..] | [ESC, b'[', .., 0x20..=0x3f] => {
            return Scan::Partial;
        }
        [ESC, b'[' | b'O', parameters @ .., last] => {
            str::from_utf8(parameters).ok().and_then(|parameters| sequence(parameters, *last))
        }
        [ESC, rest @ ..] => return character(rest, ALT),
        _ => return character(bytes, 0),
    })
}

fn character(bytes: &[u8], mods: u8) -> Scan {
    Scan::Whole(match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_none() => return Scan::Partial,
        text => text.ok().and_then(|text| text.chars().next()).map(|c| match c {
            '\r' => press(Code::Enter, mods),
            '\t' => press(Code::Tab, mods),
            '\x7f' => press(Code::Backspace, mods),
            '\0' => press(Code::Char(' '), mods | CTRL),
            ..' ' => press(Code::Char((c as u8 | 0x40).to_ascii_lowercase().into()), mods | CTRL),
            _ => press(Code::Char(c), mods),
        }),
    })
}

fn sequence(parameters: &str, last: u8) -> Option<Gesture> {
    const LOCKS: u8 = 64 | 128;
    let mouse = parameters.strip_prefix('<');
    let number = |index: usize, part: usize| -> Option<u32> {
        mouse.unwrap_or(parameters).split(';').nth(index)?.split(':').nth(part)?.parse().ok()
    };
    if mouse.is_some() {
        let field = |index| u16::try_from(number(index, 0)?).ok();
        let at = Position::new(field(1)?.checked_sub(1)?, field(2)?.checked_sub(1)?);
        return Some(Gesture::Mouse(Mouse { bits: field(0)?, released: last == b'm', at }));
    }
    let mods = u8::try_from(number(1, 0).unwrap_or(1).checked_sub(1)?).ok()? & !LOCKS;
    let identity = match (number(0, 0).unwrap_or(1), last) {
        (_, b'I' | b'O') => return Some(Gesture::Focus(last == b'I')),
        (_, b'Z') => return Some(press(Code::Tab, mods | SHIFT)),
        (27, b'~') => (number(2, 0)?, b'u'),
        (1 | 7, b'~') => (1, b'H'),
        (4 | 8, b'~') => (1, b'F'),
        (key @ 11..=14, b'~') => (1, b'P' + (key - 11) as u8),
        // The kitty protocol's keypad.
        (key @ 57414..=57426, b'u') => {
            use Code::*;
            let keys = [Enter, Char('='), Char(','), Left, Right, Up, Down, PageUp, PageDown];
            let code =
                keys.into_iter().chain([Home, End, Insert, Delete]).nth(key as usize - 57414);
            return Some(press(code?, mods));
        }
        (key, b'u') if mods & SHIFT != 0 => (number(0, 1).unwrap_or(key), last),
        // Under another alphabet, shortcuts go by the key's place on a US keyboard.
        (key @ 128.., b'u') if mods & CTRL != 0 => (number(0, 2).unwrap_or(key), last),
        identity => identity,
    };
    let named = NAMED.iter().find(|key| (key.2, key.3) == identity).map(|key| key.0);
    let typed = char::from_u32(identity.0)
        .filter(|c| identity.1 == b'u' && !c.is_control() && !('\u{e000}'..'\u{f900}').contains(c));
    Some(press(named.or(typed.map(Code::Char))?, mods))
}

fn background(answer: &[u8]) -> Option<Gesture> {
    let channels = str::from_utf8(answer).ok()?.strip_prefix("11;rgb:")?.split('/');
    let sum: Option<u32> = channels.map(|hex| hex.chars().next()?.to_digit(16)).sum();
    Some(Gesture::Background { light: sum? >= 3 * 8 })
}
