//! What each kind of connection may say, and what comes of it.

use std::time::{Duration, Instant};

use tabmesh_protocol::{Code, Error, FromViewer};

use super::{audience::Viewer, link::Link, tab::Tab};
use crate::wire::{self, Hello, Order, Purpose, Report, Welcome};

/// How long a connection that waits for nothing may last.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Connection {
    pub link: Link,
    pub role: Role,
    pub opened: Instant,
    /// The process at the other end.
    caller: u32,
}

pub enum Role {
    Greeting,
    /// With the last report that it was sent.
    Node(Option<Report>),
    Viewer(Viewer),
    /// A hook that was sent mail, and has yet to acknowledge it.
    Hook,
    /// It posts mail to its harness.
    Door,
    /// It waits for a person to press a key.
    AnyKey,
    /// It closes once its reply has been written.
    Answered,
}

/// What a frame asks of the keeper as a whole.
pub enum Request {
    /// Drop every other connection that has this one's role.
    Replace,
    /// Tell those that wait for a key.
    KeyPressed,
    Stop,
}

impl Connection {
    pub fn new(link: Link, caller: u32) -> Self {
        Self { link, role: Role::Greeting, opened: Instant::now(), caller }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let lasts =
            matches!(self.role, Role::Node(_) | Role::Viewer(_) | Role::Door | Role::AnyKey);
        (!lasts).then(|| self.opened + PATIENCE)
    }

    pub fn is_over(&self, now: Instant) -> bool {
        let answered = matches!(self.role, Role::Answered) && self.link.backlog() == 0;
        answered || self.link.closed || self.deadline().is_some_and(|deadline| now >= deadline)
    }

    /// Gives back whatever the connection held.
    pub fn hang_up(&mut self, tab: &mut Tab) {
        match std::mem::replace(&mut self.role, Role::Answered) {
            Role::Node(_) => tab.gate.withdraw(),
            Role::Hook => tab.gate.handed_over(false),
            Role::Door => {
                tab.posts.clear();
                tab.gate.close_door();
            }
            _ => {}
        }
        self.link.flush();
        self.link.closed = true;
    }

    /// Ends the connection for a newer one of its kind.
    pub fn give_way(&mut self, tab: &mut Tab) {
        // The door stays open.
        if matches!(self.role, Role::Door) {
            self.role = Role::Answered;
        }
        self.hang_up(tab);
    }

    /// Acts on the frames received, stopping early at one that the keeper must act on.
    pub fn serve(&mut self, tab: &mut Tab, key_awaited: bool) -> Option<Request> {
        while let Some(body) = self.link.frame() {
            match &mut self.role {
                Role::Greeting => {
                    let hello = wire::decode(body);
                    self.greet(hello, tab);
                    if matches!(self.role, Role::Node(_) | Role::Door) {
                        return Some(Request::Replace);
                    }
                }
                Role::Node(_) => match wire::decode(body) {
                    Ok(Order::Offer { number, messages }) => tab.gate.offer(number, messages),
                    Ok(Order::Forget(ids)) => tab.gate.forget(&ids),
                    Ok(Order::Deliver) => tab.deliver(),
                    Ok(Order::Waking(waking)) => tab.gate.set_waking(waking),
                    Ok(Order::Stop) => return Some(Request::Stop),
                    Ok(Order::Interrupt(key)) => tab.interrupt(&key),
                    Err(_) => {}
                },
                Role::Viewer(viewer) => match wire::decode(body) {
                    Ok(FromViewer::Input(input)) => {
                        let keys = viewer.keys.read(&input);
                        if !keys.is_empty() {
                            viewer.active_at = Instant::now();
                            tab.resize(viewer.size);
                            if key_awaited {
                                return Some(Request::KeyPressed);
                            }
                        }
                        tab.input(&input, keys.into_iter().map(|(_, key)| key));
                    }
                    Ok(FromViewer::Resize(size)) => {
                        (viewer.size, viewer.active_at) = (size, Instant::now());
                        viewer.resync();
                    }
                    Err(_) => {}
                },
                Role::Hook => {
                    tab.gate.handed_over(true);
                    self.role = Role::Answered;
                }
                Role::Door | Role::AnyKey | Role::Answered => {}
            }
        }
        None
    }

    /// A later version is welcome as long as its purpose is one that this keeper knows.
    fn greet(&mut self, hello: Result<Hello, postcard::Error>, tab: &mut Tab) {
        self.role = Role::Answered;
        let Ok(Hello { purpose, .. }) = hello else {
            let message =
                format!("this tab's keeper speaks version {} and cannot do that", wire::VERSION);
            let hint = "the tab was started by an earlier tabmesh; stop the agent and run it again";
            return self.link.send(&Welcome::Err(Error::new(Code::Version, message, hint)));
        };
        self.link.send(&Welcome::Ok(wire::VERSION));
        match purpose {
            Purpose::Node => self.role = Role::Node(None),
            Purpose::AnyKey => self.role = Role::AnyKey,
            Purpose::Viewer(size) => self.role = Role::Viewer(Viewer::new(size)),
            Purpose::Screen { history } => {
                let text = tab.screen.text(history);
                let excess = text.len().saturating_sub(wire::MAX_FRAME / 2);
                self.link.send(&&text[text.ceil_char_boundary(excess)..]);
            }
            Purpose::Declare(who, profile) => {
                self.link.send(&tab.declare(who, profile.map(|it| *it), self.caller));
            }
            Purpose::Door => {
                let opened = tab.open_door(self.caller);
                if opened.is_ok() {
                    self.role = Role::Door;
                }
                self.link.send(&opened);
            }
            Purpose::Hook(event, details) => {
                let reply = tab.hook(&event, details, self.caller);
                if matches!(reply, Ok(Some(_))) {
                    self.role = Role::Hook;
                }
                self.link.send(&reply);
            }
        }
    }
}
