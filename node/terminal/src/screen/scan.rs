//! Cuts a program's output into text and whole escape sequences, however reads split it.
//!
//! The emulator has a parser of its own, but that one cannot say which bytes made a
//! sequence, drops the ones that it does not know, and buffers without a bound.

use std::mem;

const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const ESC: u8 = 0x1b;

/// A longer sequence is dropped, unless it is a copy to the clipboard.
const LONGEST_SEQUENCE: usize = 4 << 10;
const LONGEST_COPY: usize = 2 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// Characters, and controls other than escape.
    Text(&'a str),
    /// What follows `ESC`.
    Escape(&'a str),
    /// What follows `ESC [`.
    Csi(&'a str),
    /// What lies between `ESC ]` and its terminator, which is the second field.
    Osc(&'a str, &'static str),
    /// What lies between `ESC P` and its terminator.
    Dcs(&'a str),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    Escape,
    Csi,
    /// A control string, with the byte that introduced it.
    String(u8),
}

#[derive(Debug, Default)]
pub(super) struct Scanner {
    state: State,
    /// The sequence so far or, in text, the start of a character.
    partial: Vec<u8>,
    overlong: bool,
}

impl Scanner {
    pub fn scan(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Token)) {
        while let Some((&byte, rest)) = bytes.split_first() {
            if self.state == State::Text {
                bytes = self.text(bytes, &mut emit);
                continue;
            }
            bytes = rest;
            match (self.state, byte) {
                (State::String(b']'), BEL) => self.finish(byte, &mut emit),
                // The terminator is `ESC \`, whose backslash then makes an empty escape.
                (State::String(_), ESC) => {
                    self.finish(byte, &mut emit);
                    self.begin(State::Escape);
                }
                (_, ESC) => self.begin(State::Escape),
                (_, CAN | SUB) => self.begin(State::Text),
                (State::String(_), ..0x20) => {}
                (State::String(_), _) => self.push(byte),
                (_, ..0x20) => text(&[byte], &mut emit),
                (_, 0x7f..) => {}
                (State::Escape, b'[') if self.partial.is_empty() => self.state = State::Csi,
                (State::Escape, b']' | b'P' | b'X' | b'^' | b'_') if self.partial.is_empty() => {
                    self.state = State::String(byte);
                }
                (State::Escape, ..0x30) | (State::Csi, ..0x40) => self.push(byte),
                _ => {
                    self.push(byte);
                    self.finish(byte, &mut emit);
                }
            }
        }
    }

    /// Takes the text up to and including the next escape, and returns the rest.
    fn text<'a>(&mut self, bytes: &'a [u8], emit: &mut impl FnMut(Token)) -> &'a [u8] {
        let escape = memchr::memchr(ESC, bytes);
        let mut run = &bytes[..escape.unwrap_or(bytes.len())];
        let joined;
        if !self.partial.is_empty() {
            joined = [&mem::take(&mut self.partial), run].concat();
            run = &joined;
        }
        let Some(escape) = escape else {
            let (whole, unfinished) = run.split_at(run.len() - unfinished_character(run));
            text(whole, emit);
            self.partial.extend(unfinished);
            return &[];
        };
        text(run, emit);
        self.begin(State::Escape);
        &bytes[escape + 1..]
    }

    fn begin(&mut self, state: State) {
        self.partial.clear();
        self.partial.shrink_to(LONGEST_SEQUENCE);
        (self.state, self.overlong) = (state, false);
    }

    fn push(&mut self, byte: u8) {
        let copying = || self.state == State::String(b']') && self.partial.starts_with(b"52;");
        let length = self.partial.len();
        if length < LONGEST_SEQUENCE || (length < LONGEST_COPY && copying()) {
            self.partial.push(byte);
        } else {
            self.overlong = true;
        }
    }

    fn finish(&mut self, last: u8, emit: &mut impl FnMut(Token)) {
        if let (Ok(body), false) = (str::from_utf8(&self.partial), self.overlong) {
            match self.state {
                State::Escape => emit(Token::Escape(body)),
                State::Csi => emit(Token::Csi(body)),
                State::String(b']') => {
                    emit(Token::Osc(body, if last == BEL { "\x07" } else { "\x1b\\" }))
                }
                State::String(b'P') => emit(Token::Dcs(body)),
                State::String(_) | State::Text => {}
            }
        }
        self.begin(State::Text);
    }
}

fn text(bytes: &[u8], emit: &mut impl FnMut(Token)) {
    match str::from_utf8(bytes) {
        Ok("") => {}
        Ok(text) => emit(Token::Text(text)),
        Err(_) => emit(Token::Text(&String::from_utf8_lossy(bytes))),
    }
}

/// How many bytes at the end are a character that more bytes could complete.
fn unfinished_character(bytes: &[u8]) -> usize {
    let unfinished = |&length: &usize| {
        let error = str::from_utf8(&bytes[bytes.len() - length..]).err();
        error.is_some_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(unfinished).unwrap_or(0)
}
