//! When the host is started, when it is taken to be stuck, and when it is tried again.

use std::time::Duration;

use tabmesh_protocol::{Code, Error};

use crate::hub::{
    context::Context,
    io::{Effect, HostId},
};

/// How long a request waits for a host that is not ready.
pub const LOADING: Duration = Duration::from_secs(5);
/// Silence is counted in these, and not by the clock, so that a machine which has slept kills nothing.
const TICK: Duration = Duration::from_secs(2);
const TICKS_TO_LOAD: u32 = 15;
const TICKS_TO_ANSWER: u32 = 5;
/// Between pings, while nobody waits for the host.
const IDLE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A host that has lived this long is restarted as if none had failed before it.
const STABLE: Duration = Duration::from_secs(30);

#[derive(Debug, Default, PartialEq)]
pub enum State {
    /// The driver has yet to say whether there is any Lua.
    #[default]
    Starting,
    NoLua,
    Loading,
    Ready,
    /// With what became of it, to follow "the plugin host".
    Down(String),
}

pub enum Due {
    Ping,
    Restart,
    Stuck(String),
}

#[derive(Default)]
pub struct Host {
    id: HostId,
    state: State,
    started: Duration,
    wake: Option<Duration>,
    /// Ticks since it was started or pinged, if it owes an answer to that.
    silence: Option<u32>,
    /// In a row.
    failures: u32,
}

impl Host {
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Whether this is the host that should be running.
    pub fn is(&self, id: HostId) -> bool {
        self.id == id && matches!(self.state, State::Starting | State::Loading | State::Ready)
    }

    /// Whether it is worth waiting [`LOADING`] for it to be ready.
    pub fn is_coming(&self, cx: &Context) -> bool {
        match self.state {
            State::Starting | State::Loading => true,
            State::Down(_) => self.wake.is_some_and(|at| at < cx.now.steady + LOADING),
            State::NoLua | State::Ready => false,
        }
    }

    /// Why it can take no work, unless it can or there is none for it.
    pub fn obstacle(&self) -> Option<Error> {
        match &self.state {
            State::Starting | State::Loading => {
                Some(Error::new(Code::TimedOut, "plugins are still loading", "try again"))
            }
            State::Down(cause) => Some(ended(cause)),
            State::NoLua | State::Ready => None,
        }
    }

    pub fn start(&mut self, cx: &mut Context, has_trusted_lua: bool) {
        // A step that is undone forgets the last id, and that host may still be running.
        let id = HostId(cx.now.wall.max(self.id.0 + 1));
        *self = Self { id, started: cx.now.steady, failures: self.failures, ..Self::default() };
        cx.effect(Effect::StartHost { id, has_trusted_lua });
    }

    pub fn forget_failures(&mut self) {
        self.failures = 0;
    }

    pub fn handle_no_lua(&mut self) {
        self.state = State::NoLua;
    }

    /// Its first offer may overtake this news.
    pub fn handle_started(&mut self, cx: &Context) {
        if self.state == State::Starting {
            self.state = State::Loading;
            (self.silence, self.wake) = (Some(0), Some(cx.now.steady + TICK));
        }
    }

    pub fn handle_offer(&mut self, cx: &Context) {
        if self.state != State::Ready {
            self.state = State::Ready;
            self.handle_pong(cx, false);
        }
    }

    /// Somebody has begun to wait for it.
    pub fn handle_work(&mut self, cx: &Context) {
        self.wake = self.wake.map(|wake| wake.min(cx.now.steady + TICK));
    }

    pub fn handle_pong(&mut self, cx: &Context, is_awaited: bool) {
        if self.state == State::Ready {
            let pause = if is_awaited { TICK } else { IDLE };
            (self.silence, self.wake) = (None, Some(cx.now.steady + pause));
        }
    }

    /// Returns whether it is the first to fail in a while.
    pub fn handle_end(&mut self, cx: &Context, cause: String) -> bool {
        if self.state == State::Ready && cx.now.steady >= self.started + STABLE {
            self.failures = 0;
        }
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures));
        self.wake = Some(cx.now.steady + pause.min(LONGEST_PAUSE));
        (self.state, self.silence) = (State::Down(cause), None);
        self.failures = self.failures.saturating_add(1);
        self.failures == 1
    }

    pub fn poll(&mut self, cx: &Context) -> Option<Due> {
        self.wake.take_if(|wake| *wake <= cx.now.steady)?;
        let (most, omission) = match self.state {
            State::Down(_) => return Some(Due::Restart),
            State::Ready => (TICKS_TO_ANSWER, "answered nothing for"),
            _ => (TICKS_TO_LOAD, "had not loaded after"),
        };
        let silence = self.silence.map_or(0, |ticks| ticks + 1);
        (self.silence, self.wake) = (Some(silence), Some(cx.now.steady + TICK));
        match silence {
            0 => Some(Due::Ping),
            ticks if ticks < most => None,
            _ => Some(Due::Stuck(format!(
                "{omission} {} s, and was killed",
                (TICK * most).as_secs()
            ))),
        }
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.wake
    }
}

pub fn ended(cause: &str) -> Error {
    let hint = "the node starts it again; logs/plugins.log in its home may say why";
    Error::new(Code::Failed, format!("the plugin host {cause}"), hint)
}
