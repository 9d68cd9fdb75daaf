//! The UI between a script of keys and a made-up node.

use std::collections::VecDeque;

use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error, FromViewer, Size, ToViewer};
use tabmesh_terminal::input::Parser;
use tabmesh_tui::{App, Effect, Input, Origin, Settings, Ticket};
use unicode_width::UnicodeWidthStr;

use crate::node::{NOW, Node};

pub const PREFIX: &str = "\x02";
pub const UP: &str = "\x1b[A";

pub struct Rig {
    pub app: App,
    pub node: Node,
    /// Replies wait in `unanswered` while this is set.
    pub slow: bool,
    unanswered: VecDeque<Input>,
    pub requests: Vec<Value>,
    pub followed: Vec<(Ticket, Value)>,
    typed: Vec<u8>,
    /// Those that are for the terminal, and changes of size.
    pub effects: Vec<Effect>,
}

impl Rig {
    /// The smallest terminal that is meant to be usable.
    pub fn small() -> Self {
        Self::new(80, 24, "")
    }

    pub fn wide() -> Self {
        Self::new(150, 24, "")
    }

    pub fn new(cols: u16, rows: u16, settings: &str) -> Self {
        let mut rig = Self {
            app: App::new(
                Settings::parse(settings).unwrap(),
                Origin::default(),
                Size { cols, rows },
            ),
            node: Node::default(),
            slow: false,
            unanswered: VecDeque::new(),
            requests: Vec::new(),
            followed: Vec::new(),
            typed: Vec::new(),
            effects: Vec::new(),
        };
        rig.tick().effects.clear();
        rig
    }

    pub fn feed(&mut self, input: Input) -> &mut Self {
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front() {
            for effect in self.app.update(input) {
                let reply = self.carry_out(effect);
                self.unanswered.extend(reply);
            }
            if !self.slow {
                inputs.append(&mut self.unanswered);
            }
        }
        self
    }

    fn carry_out(&mut self, effect: Effect) -> Option<Input> {
        match effect {
            Effect::Call(ticket, request, conditions, project) => {
                let mut request = json!(request);
                request["idempotency_key"] = conditions.idempotency_key.into();
                request["if_match"] = conditions.if_match.into();
                request["project"] = project.into();
                let reply = match () {
                    () if self.node.down => Err(gone()),
                    () if request["op"] == self.node.refused => {
                        let usual = || Error::new(Code::Invalid, self.node.refusal, "do this");
                        Err(self.node.error.clone().unwrap_or_else(usual))
                    }
                    () => Ok(self.node.answer(&request)),
                };
                self.requests.push(request);
                return Some(Input::Reply(ticket, reply));
            }
            Effect::Follow(ticket, request) => {
                let request = json!(request);
                self.followed.push((ticket, request.clone()));
                let bare = json!({ "size": request["size"], "focus": 0, "panes": [], "unsent": 0 });
                return (request["op"] == "follow_layout").then_some(Input::Item(ticket, bare));
            }
            Effect::HangUp(ticket) => self.followed.retain(|followed| followed.0 != ticket),
            Effect::Send(_, FromViewer::Input(input)) => self.typed.extend(input),
            effect => self.effects.push(effect),
        }
        None
    }

    pub fn tick(&mut self) -> &mut Self {
        self.feed(Input::Tick(NOW))
    }

    /// Long enough for a key to count again.
    pub fn pause(&mut self) -> &mut Self {
        self.tick().tick().tick()
    }

    /// As one read from the terminal.
    pub fn keys(&mut self, keys: &str) -> &mut Self {
        for gesture in Parser::default().read(keys.as_bytes()) {
            self.feed(Input::Gesture(gesture));
        }
        self
    }

    pub fn command(&mut self, key: &str) -> &mut Self {
        self.keys(PREFIX).keys(key)
    }

    pub fn click(&mut self, text: &str) -> &mut Self {
        let (x, y) = self.find(text);
        self.keys(&format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", x + 1, y + 1))
    }

    /// The latest connection that was opened with this op and is still open.
    #[track_caller]
    pub fn stream(&self, op: &str) -> (Ticket, Value) {
        self.followed.iter().rfind(|followed| followed.1["op"] == op).expect(op).clone()
    }

    pub fn event(&mut self, mut event: Value) -> &mut Self {
        (event["cursor"], event["at"]) = (41.into(), NOW.into());
        self.feed(Input::Item(self.stream("events").0, event))
    }

    pub fn set_state(&mut self, agent: usize, state: &str) -> &mut Self {
        self.node.agents[agent]["state"] = state.into();
        let mut event = self.node.agents[agent].clone();
        event["type"] = "agent".into();
        self.event(event)
    }

    pub fn changed(&mut self, subject: &str) -> &mut Self {
        self.event(json!({ "type": "changed", "subject": subject, "name": "" }))
    }

    /// From the tab that was attached last.
    pub fn output(&mut self, output: &str) -> &mut Self {
        self.feed(Input::Shown(self.stream("attach").0, ToViewer::Output(output.into())))
    }

    pub fn typed(&mut self) -> String {
        String::from_utf8(std::mem::take(&mut self.typed)).unwrap()
    }

    pub fn all(&self, op: &str) -> Vec<&Value> {
        self.requests.iter().filter(|request| request["op"] == op).collect()
    }

    /// The latest request with this op has these fields.
    #[track_caller]
    pub fn asked(&self, op: &str, fields: Value) {
        let request = self.all(op).pop().unwrap_or_else(|| panic!("no {op}:\n{}", self.frame()));
        for (name, value) in fields.as_object().unwrap() {
            assert_eq!(&request[name], value, "{request}");
        }
    }

    pub fn frame(&self) -> String {
        let cells = self.app.draw().cells;
        let line = |y| {
            let (mut line, mut x) = (String::new(), 0);
            while x < cells.area.width {
                line += cells[(x, y)].symbol();
                x += cells[(x, y)].symbol().width().max(1) as u16;
            }
            format!("{}\n", line.trim_end())
        };
        (0..cells.area.height).map(line).collect()
    }

    /// Where the text is on the screen, which it must be.
    #[track_caller]
    pub fn find(&self, text: &str) -> (u16, u16) {
        let frame = self.frame();
        let mut lines = frame.lines().zip(0..);
        let found = lines.find_map(|(line, y)| Some((line[..line.find(text)?].width() as u16, y)));
        found.unwrap_or_else(|| panic!("no {text:?} in:\n{frame}"))
    }

    #[track_caller]
    pub fn cell(&self, text: &str) -> ratatui::buffer::Cell {
        self.app.draw().cells[self.find(text)].clone()
    }
}

pub fn gone() -> Error {
    Error::new(Code::NodeDown, "the connection closed", "wait")
}

/// Compares the screen with the file of this name.
macro_rules! golden {
    ($name:literal, $rig:expr) => {
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!($name, $rig.frame());
        })
    };
}
pub(crate) use golden;
