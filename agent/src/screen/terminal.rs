//! A screen on the real terminal. It has a thread of its own, so a slow viewer holds up no turn.

use std::{
    io::{self, Read},
    iter,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use data_encoding::BASE64;
use tabmesh_terminal::{
    input::{Gesture, Parser},
    terminal_size, text,
};
use tabmesh_tui::kit::Tty;

use super::{Effect, Screen};
use crate::{
    event::{Event, Input},
    model::Variables,
};

/// Text that streams in is drawn no more often.
const FRAME: Duration = Duration::from_millis(16);

/// Dropping it puts the terminal back.
pub struct Terminal {
    wakes: Sender<Wake>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

enum Wake {
    Event(Event),
    Gesture(Gesture),
    Resize,
    Close,
}

impl Terminal {
    /// `act` is given each key's effect, and a way to show what comes of it.
    pub fn open(
        variables: Variables,
        act: impl Fn(Effect, Box<dyn Fn(Event) + Send>) + Send + 'static,
    ) -> io::Result<Self> {
        let (tty, (wakes, woken)) = (Tty::enter()?, mpsc::channel());
        let (keys, replies) = (wakes.clone(), wakes.clone());
        thread::spawn(move || read_keys(&keys));
        let thread = thread::spawn(move || {
            let act = |effect| act(effect, Box::new(shower(replies.clone())));
            let screen = Screen::new(terminal_size().unwrap_or_default(), variables);
            // An agent that nobody can see or stop must not go on.
            let _quit = OnDrop(|| act(Effect::Runtime(Input::Quit)));
            show(screen, tty, &woken, act)
        });
        Ok(Self { wakes, thread: Some(thread) })
    }

    pub fn shower(&self) -> impl Fn(Event) + use<> {
        shower(self.wakes.clone())
    }

    pub fn resize(&self) {
        // It fails only once the terminal has gone, as do the other sends here.
        let _ = self.wakes.send(Wake::Resize);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.wakes.send(Wake::Close);
        drop(self.thread.take().map(JoinHandle::join));
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn shower(wakes: Sender<Wake>) -> impl Fn(Event) + Send {
    move |event| drop(wakes.send(Wake::Event(event)))
}

fn read_keys(wakes: &Sender<Wake>) {
    let (mut parser, mut buffer) = (Parser::default(), [0; 4096]);
    while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
        for gesture in parser.read(&buffer[..length]) {
            let _ = wakes.send(Wake::Gesture(gesture));
        }
    }
    let _ = wakes.send(Wake::Close);
}

fn show(
    mut screen: Screen,
    mut tty: Tty,
    woken: &Receiver<Wake>,
    act: impl Fn(Effect),
) -> io::Result<()> {
    let (mut reported, mut paint_at) = (String::new(), Some(Instant::now()));
    loop {
        let patience =
            paint_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
        let first = match woken.recv_timeout(patience) {
            Ok(wake) => wake,
            Err(RecvTimeoutError::Timeout) => {
                tty.paint(screen.draw())?;
                paint_at = None;
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        for wake in iter::once(first).chain(woken.try_iter()) {
            // A key is echoed at once. What the runtime says can wait, and leave the core to it.
            let delay = if matches!(wake, Wake::Event(_)) { FRAME } else { Duration::ZERO };
            let due = Instant::now() + delay;
            paint_at = Some(paint_at.map_or(due, |at| at.min(due)));
            match wake {
                Wake::Event(event) => screen.update(event),
                Wake::Gesture(gesture) => screen.press(&gesture).into_iter().for_each(&act),
                Wake::Resize => {
                    screen.resize(terminal_size().unwrap_or_default());
                    tty.forget();
                }
                Wake::Close => return Ok(()),
            }
            if let Some(report) = screen.status().map(report).filter(|it| *it != reported) {
                // Whoever hears that the agent has stopped finds the reason on its screen.
                if !report.contains("state=working") {
                    tty.paint(screen.draw())?;
                }
                tty.write(report.as_bytes())?;
                reported = report;
            }
        }
    }
}

fn report((state, message): (&str, &str)) -> String {
    let message = if message.is_empty() { String::new() } else { text::reason(message) };
    format!("\x1b]7501;state={state}:app=tabmesh:msg={}\x1b\\", BASE64.encode(message.as_bytes()))
}
