//! The loop that joins the reducer to a real terminal, a node and a clock.

mod drafts;
mod links;
mod tty;

use std::{
    io::{self, Read},
    sync::mpsc::{self, RecvTimeoutError, SyncSender},
    thread,
    time::{Duration, Instant},
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH},
    iterator::Signals,
    low_level::emulate_default_handler,
};
use tabmesh_protocol::{Error, Home, Result, Size};
use tabmesh_terminal::terminal_size;

pub use self::tty::{Tty, changes};
use self::{drafts::Drafts, links::Links};
use crate::{
    Origin, Settings,
    action::Action,
    app::{App, Effect, Input},
    input::Parser,
    text,
};

const TICK: Duration = Duration::from_millis(500);
/// How long a frame that is due gives way to input that is already waiting.
const BATCH: Duration = Duration::from_millis(4);
/// So few that a key never waits long behind a tab's output. When the UI falls behind, readers
/// block, and the tab's keeper skips to a fresh screen.
const QUEUE: usize = 8;

enum Wake {
    Input(Input),
    Signal(i32),
}

/// Takes over the terminal until the person quits or a signal ends it. The node in `home` is
/// waited for, and never started.
pub fn run(home: Home, settings: Settings, origin: Origin) -> Result<()> {
    let mut app = App::new(settings, origin, size());
    app.zone = jiff::tz::TimeZone::system();
    let mut drafts;
    (drafts, app.drafts) = Drafts::open(&home, &app.origin.key);
    if !app.drafts.is_empty() {
        let (count, key) = (text::count(app.drafts.len(), "draft"), app.chord(Action::Palette));
        app.warn(Some(format!("{count} from the last time: {key} lists what is unsent")));
    }
    let served = serve(home, &mut app, &mut drafts);
    drafts.close(app.unsent())?;
    served.map_err(|e| Error::cannot("use the terminal", e, "the agents still run; open it again"))
}

fn serve(home: Home, app: &mut App, drafts: &mut Drafts) -> io::Result<()> {
    let (wake, wakes) = mpsc::sync_channel(QUEUE);
    let mut signals = Signals::new([SIGWINCH, SIGTSTP, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let (mut links, mut tty) = (Links::new(home, wake.clone()), Tty::enter()?);
    let keyboard = wake.clone();
    thread::spawn(move || read_keyboard(&keyboard));
    thread::spawn(move || signals.forever().try_for_each(|it| wake.send(Wake::Signal(it)).ok()));

    let (mut pace, mut next_tick) = (Pace::default(), Instant::now());
    loop {
        let now = Instant::now();
        let woken = match pace.due() {
            _ if now >= next_tick => {
                next_tick = now + TICK;
                Ok(Wake::Input(Input::Tick(tabmesh_protocol::now())))
            }
            Some(due) if now >= due + BATCH => Err(RecvTimeoutError::Timeout),
            due => wakes.recv_timeout(due.unwrap_or(next_tick).saturating_duration_since(now)),
        };
        let input = match woken {
            Ok(Wake::Input(input)) => input,
            Ok(Wake::Signal(SIGWINCH)) => {
                tty.forget();
                // A terminal that has closed has no size, and its tabs keep theirs.
                let Some(size) = terminal_size() else { return Ok(()) };
                Input::Resize(size)
            }
            Ok(Wake::Signal(SIGTSTP)) => {
                drop(tty);
                emulate_default_handler(SIGTSTP)?;
                tty = Tty::enter()?;
                Input::Resize(size())
            }
            Err(RecvTimeoutError::Timeout) => {
                pace.looked(Instant::now(), tty.paint(app.draw())?);
                continue;
            }
            Ok(Wake::Signal(_)) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        if let Input::Ended(ticket, _) = input {
            links.hang_up(ticket);
        }
        pace.stir(Instant::now());
        let is_tick = matches!(input, Input::Tick(_));
        let effects = app.update(input);
        // A text that is being sent is kept with its key, so that it cannot arrive twice.
        if (is_tick || effects.iter().any(is_change))
            && let Err(error) = drafts.keep(app.unsent())
        {
            app.complain(&error);
        }
        for effect in effects {
            match effect {
                Effect::Call(ticket, request, conditions, project) => {
                    links.call(ticket, *request, conditions, project)
                }
                Effect::Follow(ticket, request) => links.follow(ticket, *request),
                Effect::Send(ticket, message) => links.send(ticket, message),
                Effect::HangUp(ticket) => links.hang_up(ticket),
                Effect::Copy(bytes) => tty.copy(&bytes)?,
                Effect::Notify(text) => tty.notify(&text)?,
                Effect::Bell => tty.write(b"\x07")?,
                Effect::Quit => return Ok(()),
            }
        }
    }
}

fn is_change(effect: &Effect) -> bool {
    matches!(effect, Effect::Call(_, _, conditions, _) if conditions.idempotency_key.is_some())
}

fn size() -> Size {
    terminal_size().unwrap_or_default()
}

fn read_keyboard(wake: &SyncSender<Wake>) -> Option<()> {
    let (mut parser, mut input) = (Parser::default(), [0; 8 << 10]);
    while let Ok(length @ 1..) = io::stdin().read(&mut input) {
        for gesture in parser.read(&input[..length]) {
            wake.send(Wake::Input(Input::Gesture(gesture))).ok()?;
        }
    }
    wake.send(Wake::Signal(SIGHUP)).ok()
}

/// When to draw. Only a frame that changed something starts the wait for the next, so a key
/// that goes to a tab does not delay its own echo.
#[derive(Default)]
pub struct Pace {
    /// When there was first something that may need drawing.
    stirred: Option<Instant>,
    painted: Option<Instant>,
}

impl Pace {
    const FRAME: Duration = Duration::from_millis(16);

    pub fn stir(&mut self, now: Instant) {
        self.stirred.get_or_insert(now);
    }

    pub fn due(&self) -> Option<Instant> {
        self.stirred.map(|at| self.painted.map_or(at, |painted| at.max(painted + Self::FRAME)))
    }

    pub fn looked(&mut self, now: Instant, painted: bool) {
        self.stirred = None;
        if painted {
            self.painted = Some(now);
        }
    }
}
