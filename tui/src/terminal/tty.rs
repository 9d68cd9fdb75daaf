//! The real terminal, from taking it over to putting it back.

use std::{
    io::{self, Write},
    panic,
    sync::{Arc, Mutex},
    thread,
};

use data_encoding::BASE64;
use ratatui::{
    backend::{Backend, CrosstermBackend},
    buffer::Buffer,
    crossterm::style::force_color_output,
};
use rustix::{
    stdio::stdin,
    termios::{OptionalActions, Termios, tcgetattr, tcsetattr},
};

use crate::{canvas::Canvas, text};

/// The alternate screen without wrapping; mouse, focus and paste reports; both ways of telling
/// Shift+Enter from Enter; and the question of the background's colour.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[?1000h\x1b[?1002h\x1b[?1006h\x1b[?1004h\x1b[?2004h\
    \x1b[>4;2m\x1b[>5u\x1b]11;?\x1b\\";
const LEAVE: &str = "\x1b[?2026l\x1b[<u\x1b[>4m\x1b[?2004l\x1b[?1004l\x1b[?1006l\x1b[?1002l\
    \x1b[?1000l\x1b[?7h\x1b[m\x1b[0 q\x1b[?25h\x1b[?1049l";

pub struct Tty {
    cooked: Termios,
    shown: Option<Canvas>,
    /// A panic's message would be lost with the alternate screen, so it waits here.
    last_panic: Arc<Mutex<String>>,
}

impl Tty {
    pub fn enter() -> io::Result<Self> {
        // NO_COLOR is the theme's business. crossterm's own handling would reset bold too.
        force_color_output(true);
        let mut tty = Self { cooked: tcgetattr(stdin())?, shown: None, last_panic: Arc::default() };
        let last_panic = tty.last_panic.clone();
        panic::set_hook(Box::new(move |panic| {
            last_panic.lock().into_iter().for_each(|mut last| *last = panic.to_string());
        }));
        let mut raw = tty.cooked.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        tty.write(ENTER.as_bytes())?;
        Ok(tty)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(bytes).and_then(|()| out.flush())
    }

    /// Makes the next frame a whole one.
    pub fn forget(&mut self) {
        self.shown = None;
    }

    /// Returns whether anything had changed.
    pub fn paint(&mut self, canvas: Canvas) -> io::Result<bool> {
        let changes = changes(self.shown.as_ref(), &canvas)?;
        self.shown = Some(canvas);
        self.write(&changes).map(|()| !changes.is_empty())
    }

    pub fn copy(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(format!("\x1b]52;c;{}\x07", BASE64.encode(bytes)).as_bytes())
    }

    /// The bell is for terminals, tmux among them, that show no notifications.
    pub fn notify(&mut self, words: &str) -> io::Result<()> {
        self.write(format!("\x1b]9;tabmesh: {}\x1b\\\x07", text::opening(words)).as_bytes())
    }
}

/// Output that turns one frame into the next, in one piece.
pub fn changes(from: Option<&Canvas>, to: &Canvas) -> io::Result<Vec<u8>> {
    let from = from.filter(|from| from.cells.area == to.cells.area);
    let cursor = |canvas: &Canvas| (canvas.cursor, canvas.cursor_shape);
    if from.is_some_and(|from| from.cells == to.cells && cursor(from) == cursor(to)) {
        return Ok(Vec::new());
    }
    let mut out = Vec::from("\x1b[?2026h\x1b[?25l");
    match from {
        Some(from) => CrosstermBackend::new(&mut out).draw(from.cells.diff_iter(&to.cells))?,
        None => {
            out.extend(b"\x1b[2J");
            CrosstermBackend::new(&mut out)
                .draw(Buffer::empty(to.cells.area).diff_iter(&to.cells))?;
        }
    }
    if let Some(at) = to.cursor {
        write!(out, "\x1b[{};{}H\x1b[{} q\x1b[?25h", at.y + 1, at.x + 1, to.cursor_shape)?;
    }
    out.extend(b"\x1b[?2026l");
    Ok(out)
}

impl Drop for Tty {
    fn drop(&mut self) {
        // If these fail, the terminal is gone.
        let _ = self.write(LEAVE.as_bytes());
        // Flushing drops the mouse and key reports that the shell would otherwise read.
        let _ = tcsetattr(stdin(), OptionalActions::Flush, &self.cooked);
        if !thread::panicking() {
            drop(panic::take_hook());
        } else if let Ok(panic) = self.last_panic.lock() {
            let _ = writeln!(io::stderr(), "tabmesh {panic}\nThe agents still run.");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::env;

    use tabmesh_chaos_tests::Host;

    use super::*;

    const IN_A_TERMINAL: &str = "TABMESH_TEST_PANICS";

    /// Runs itself again in a terminal, and panics there.
    #[test]
    fn a_panic_is_told_once_the_terminal_is_restored() {
        if env::var_os(IN_A_TERMINAL).is_some() {
            let _tty = Tty::enter().unwrap();
            panic!("on purpose");
        }
        let host = Host::loopback("desk");
        let mut again = host.program(env::current_exe().unwrap());
        let terminal = host.terminal(again.arg("a_panic_is_told").env(IN_A_TERMINAL, "1"));
        // Only a terminal that is cooked again adds the carriage return.
        let output = terminal.await_output("on purpose\r\nThe agents still run.");
        assert!(output.contains(&format!("{ENTER}{LEAVE}tabmesh panicked at")), "{output:?}");
    }
}
