//! An agent's tab, on any node: its terminal, its panels, and the connections behind them.

mod act;
mod draw;
mod emulator;
mod focus;
mod panel;
mod review;

use std::collections::BTreeMap;

use ratatui::layout::{Position, Rect};
use tabmesh_protocol::{
    Code, Error, FromViewer, Size, ToViewer,
    reply::{self, AgentState, Layout, Pane},
    request::{Attach, Focus, FollowLayout, Screen},
};
use tabmesh_terminal::text::safe;

use self::{emulator::Emulator, panel::Panel};
use crate::{
    app::{Effect, Input, Mesh, Outbox, Ticket, decode},
    input::Gesture,
    views::plugins::Mount,
};

/// Bytes of input in one message, well within what a node takes.
const PIECE: usize = 64 << 10;

pub struct Tab {
    name: String,
    pub emulator: Emulator,
    /// Of its program. A new one is worth attaching to at once.
    pid: Option<u32>,
    /// What that was when the viewer last asked to attach.
    asked_of: Option<u32>,
    /// Its agent's. After a move, the old host would go on reporting a layout of its own.
    node: String,
    viewer: Link,
    /// The emulator holds an earlier connection's screen, which the next output replaces.
    outdated: bool,
    /// Why the terminal is not live.
    trouble: Option<Trouble>,
    follower: Link,
    /// Absent until the node has been asked; empty if it could not say.
    layout: Option<Layout>,
    panels: BTreeMap<u32, Panel>,
    /// The pane that has the keyboard, and the last that the node was known to agree on.
    pub focus: u32,
    agreed: u32,
    /// Ticks for which the person counts as typing, and for which their keys are dropped.
    busy: u8,
    deaf: u8,
    /// Where the mouse button went down, and whether it has moved since.
    pressed: Position,
    dragged: bool,
    sought: String,
    /// It is a shell that was opened from here.
    is_shell: bool,
    /// Keys for that shell, until it shows.
    typed_ahead: Option<Vec<Gesture>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Trouble {
    Exited(i32),
    Stopped,
    Lost(String),
    /// As for an agent that has no screen, or a node that this one may not control.
    Refused(Error),
}

/// A connection that is made again when it is lost, after a rest.
#[derive(Default)]
struct Link {
    ticket: Option<Ticket>,
    size: Size,
    /// In ticks.
    rest: u8,
}

impl Link {
    fn is_due(&self) -> bool {
        self.ticket.is_none() && self.rest == 0
    }

    fn end(&mut self, refused: bool) {
        (self.ticket, self.rest) = (None, if refused { 10 } else { 1 });
    }
}

/// A pane, where it is on the screen.
struct Placed {
    pane: Pane,
    rect: Rect,
    inner: Rect,
}

impl Tab {
    pub fn new(name: String) -> Self {
        Self {
            name,
            emulator: Emulator::new(Size::default()),
            pid: None,
            asked_of: None,
            node: String::new(),
            viewer: Link::default(),
            outdated: false,
            trouble: None,
            follower: Link::default(),
            layout: None,
            panels: BTreeMap::new(),
            focus: 0,
            agreed: 0,
            busy: 0,
            deaf: 0,
            pressed: Position::ORIGIN,
            dragged: false,
            sought: String::new(),
            is_shell: false,
            typed_ahead: None,
        }
    }

    /// Its program has been started again, so the keyboard is the program's.
    pub fn revive(&mut self) {
        (self.trouble, self.focus, self.viewer.rest) = (None, 0, 0);
        self.emulator.return_to_live();
    }

    pub fn become_shell(&mut self, typed: Vec<Gesture>) {
        self.revive();
        self.is_shell = true;
        self.typed_ahead = Some(typed);
    }

    pub fn is_ended_shell(&self) -> bool {
        self.is_shell && matches!(self.trouble, Some(Trouble::Exited(_)))
    }

    pub fn close(self, out: &mut Outbox) {
        out.hang_up(self.viewer.ticket);
        out.hang_up(self.follower.ticket);
    }

    fn address(&self) -> Option<String> {
        Some(self.name.clone())
    }

    fn panes(&self) -> &[Pane] {
        self.layout.as_ref().map_or(&[], |layout| &layout.panes)
    }

    fn place(&self, room: Rect, zoomed: bool) -> Vec<Placed> {
        if zoomed || self.panes().len() < 2 {
            let pane = self.panes().iter().find(|pane| pane.id == self.focus);
            return vec![Placed {
                pane: pane.cloned().unwrap_or_default(),
                rect: room,
                inner: room,
            }];
        }
        let within = |reply::Rect { x, y, width, height }| {
            Rect::new(room.x.saturating_add(x), room.y.saturating_add(y), width, height)
                .intersection(room)
        };
        let place = |pane: &Pane| Placed {
            pane: pane.clone(),
            rect: within(pane.rect),
            inner: within(pane.inner),
        };
        self.panes().iter().map(place).collect()
    }

    /// If that pane is a plugin's.
    pub fn mount(&self, pane: u32) -> Option<Mount> {
        let view = self.panes().iter().find(|it| it.id == pane)?.view.clone()?;
        Some(Mount::Panel { agent: self.name.clone(), pane, view })
    }

    /// Each plugin's panel that shows, with its revision and its room. None while it is cut off.
    pub fn mounts(&self, room: Rect, zoomed: bool) -> Vec<(Mount, u32, Rect)> {
        let placed =
            self.place(room, zoomed).into_iter().filter(|_| self.follower.ticket.is_some());
        placed
            .filter_map(|it| Some((self.mount(it.pane.id)?, it.pane.revision, it.inner)))
            .collect()
    }

    /// Keys that come while the link is down are dropped: late, they could answer anything.
    pub fn send(&self, input: &[u8], out: &mut Outbox) {
        if let (Some(ticket), None) = (self.viewer.ticket, &self.trouble) {
            for piece in input.chunks(PIECE) {
                out.push(Effect::Send(ticket, FromViewer::Input(piece.into())));
            }
        }
    }

    pub fn tick(&mut self) {
        for ticks in
            [&mut self.viewer.rest, &mut self.follower.rest, &mut self.busy, &mut self.deaf]
        {
            *ticks = ticks.saturating_sub(1);
        }
        self.emulator.flush();
    }

    pub fn hear(&mut self, input: &Input, out: &mut Outbox) {
        match input {
            Input::Shown(ticket, shown) if self.viewer.ticket == Some(*ticket) => match shown {
                ToViewer::Output(output) => self.output(*ticket, output, out),
                ToViewer::Exited(status) => {
                    self.trouble = Some(Trouble::Exited(*status));
                    self.viewer.end(false);
                }
            },
            Input::Ended(ticket, error) if self.viewer.ticket == Some(*ticket) => {
                // A refusal from before a restart or a move says nothing of the new program.
                let is_refused = is_refusal(error) && self.asked_of == self.pid;
                self.trouble = Some(match is_refused {
                    true => Trouble::Refused(error.clone()),
                    false => Trouble::Lost(error.message.clone()),
                });
                self.viewer.end(is_refused);
            }
            Input::Item(ticket, layout) if self.follower.ticket == Some(*ticket) => {
                let layout: Layout = decode(layout.clone()).unwrap_or_default();
                self.follow_focus(&layout);
                self.panels.retain(|&id, _| layout.panes.iter().any(|pane| pane.id == id));
                self.panels.values_mut().for_each(Panel::retry);
                self.layout = Some(layout);
            }
            Input::Ended(ticket, error) if self.follower.ticket == Some(*ticket) => {
                self.layout.get_or_insert_default();
                self.follower.end(is_refusal(error));
            }
            _ => {}
        }
    }

    fn output(&mut self, ticket: Ticket, output: &[u8], out: &mut Outbox) {
        if std::mem::take(&mut self.outdated) {
            (self.emulator, self.trouble) = (Emulator::new(self.viewer.size), None);
        }
        // The keeper answers any size with a fresh screen.
        let afresh = || vec![Effect::Send(ticket, FromViewer::Resize(self.viewer.size))];
        self.emulator.feed(output).unwrap_or_else(afresh).into_iter().for_each(|it| out.push(it));
        self.catch_up(out);
    }

    fn catch_up(&mut self, out: &mut Outbox) {
        for gesture in self.typed_ahead.take().unwrap_or_default() {
            self.type_in(&gesture, out);
        }
    }

    pub fn settle(&mut self, room: Rect, zoomed: bool, mesh: &Mesh, out: &mut Outbox) {
        let agent = match mesh.agent(&self.name) {
            _ if mesh.outage.is_some() => return self.cut("the node is down".into(), out),
            Some(agent) if agent.state == AgentState::Unreachable => {
                return self.cut(format!("{} is out of reach", agent.node), out);
            }
            Some(agent) => agent,
            None => return,
        };
        if std::mem::replace(&mut self.pid, agent.pid) != agent.pid {
            self.viewer.rest = 0;
        }
        if self.node != agent.node {
            self.node.clone_from(&agent.node);
            self.panels.clear();
            out.hang_up(self.follower.ticket.take());
        }
        if self.follower.size != size(room) {
            out.hang_up(self.follower.ticket.take());
        }
        if self.follower.is_due() {
            let follow = FollowLayout { agent: self.address(), size: Some(size(room)) };
            (self.follower.ticket, self.follower.size) = (Some(out.follow(follow)), size(room));
        }
        if std::mem::replace(&mut self.agreed, self.focus) != self.focus {
            out.call(Focus { agent: self.address(), pane: self.focus.to_string() }, |_, _| {});
        }
        // The terminal's size is not known before the layout is.
        let placed = if self.layout.is_some() { self.place(room, zoomed) } else { return };
        let mut terminal = self.viewer.size;
        for Placed { pane, inner, .. } in placed.into_iter().filter(|it| !it.inner.is_empty()) {
            match pane.id {
                0 => terminal = size(inner),
                _ if pane.view.is_some() => {}
                id => self.panels.entry(id).or_default().settle(&self.name, &pane, inner, out),
            }
        }
        // It may have been started since the agents were listed.
        if agent.state != AgentState::Stopped || mesh.agents.is_settled() {
            self.settle_terminal(terminal, agent.state, out);
        }
        if self.viewer.ticket.is_some() && !self.outdated {
            self.catch_up(out);
        }
    }

    fn cut(&mut self, why: String, out: &mut Outbox) {
        out.hang_up(self.viewer.ticket.take());
        out.hang_up(self.follower.ticket.take());
        (self.trouble, self.typed_ahead) = (Some(Trouble::Lost(why)), None);
    }

    fn settle_terminal(&mut self, size: Size, state: AgentState, out: &mut Outbox) {
        if std::mem::replace(&mut self.viewer.size, size) != size {
            self.emulator.resize(size);
            if let Some(ticket) = self.viewer.ticket {
                out.push(Effect::Send(ticket, FromViewer::Resize(size)));
            }
        }
        let name = self.name.clone();
        match (state, &self.trouble) {
            _ if !self.viewer.is_due() => {}
            (AgentState::Stopped, Some(Trouble::Exited(_) | Trouble::Stopped)) => {}
            (AgentState::Stopped, _) => {
                self.trouble = Some(Trouble::Stopped);
                out.call(Screen { name: name.clone(), history: true }, move |app, screen| {
                    if let (Some(tab), Ok(screen)) = (app.tabs.get_mut(&name), screen)
                        && tab.trouble == Some(Trouble::Stopped)
                    {
                        tab.emulator = Emulator::new(tab.viewer.size);
                        tab.emulator.feed(safe(&screen.text).replace('\n', "\r\n").as_bytes());
                    }
                });
            }
            _ => {
                self.asked_of = self.pid;
                (self.viewer.ticket, self.outdated) =
                    (Some(out.follow(Attach { name, size })), true)
            }
        }
    }
}

fn size(area: Rect) -> Size {
    Size { cols: area.width, rows: area.height }
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code, Code::Invalid | Code::Denied | Code::NotFound | Code::Version)
}
