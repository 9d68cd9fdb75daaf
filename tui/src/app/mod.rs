//! The state, and the reducer over it.

mod commands;
mod gestures;
mod io;
mod jobs;
mod mesh;
mod navigate;

use std::{collections::BTreeMap, path::PathBuf};

use ratatui::layout::Rect;
use tabmesh_protocol::{ApprovalId, Call, Error, MessageId, Size, TaskId};

pub use self::{
    io::{Effect, Freshness, Input, Outbox, Ticket, decode},
    jobs::{Jobs, Report},
    mesh::{Mesh, Need, OPERATOR},
};
use crate::{
    action::Action,
    settings::Settings,
    theme::Theme,
    views::{
        chat::{Chat, Room},
        dialog::{Dialog, Form},
        list::{Cursor, List},
        tab::Tab,
    },
};

/// Milliseconds for which a notice stays, unless it is an error or a key is pressed.
const NOTICE_LIFE: u64 = 5_000;

/// Where the UI was started, which a local agent inherits.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Unique to this run, so that a message that is sent again is still one message.
    pub key: String,
    /// What is on the screen at first, if not the overview.
    pub views: Vec<View>,
}

/// What one side of the screen shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum View {
    List(List),
    Chat(Room),
    Tab(String),
}

/// What a row stands for. A selection holds on to this, so rows may move under it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Agent(String),
    /// The need of a stalled agent, as against its place among the hosts.
    Stalled(String),
    Approval(ApprovalId),
    /// A person's request for consent, as against their place among the people.
    Request(String),
    Person(String),
    Message(MessageId),
    Channel(String),
    Task(TaskId),
    Claim {
        resource: String,
        repository: Option<String>,
        holder: String,
    },
}

/// What a click means.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    View(View),
    Action(Action),
    Row(Subject),
    /// A line of a dialog.
    Choice(usize),
}

pub struct Notice {
    pub text: String,
    pub error: bool,
    at: u64,
}

pub struct App {
    pub settings: Settings,
    pub origin: Origin,
    pub theme: Theme,
    pub screen: Rect,
    pub now: u64,
    pub out: Outbox,

    pub mesh: Mesh,
    pub tabs: BTreeMap<String, Tab>,
    pub chats: BTreeMap<Room, Chat>,
    pub cursors: BTreeMap<List, Cursor>,
    pub jobs: Jobs,
    /// The agents for whose work a panel is being opened, so that a second key opens no other.
    pub opening: Vec<String>,

    /// One or two.
    pub sides: Vec<View>,
    pub focus: usize,
    last: View,
    pub zoomed: bool,
    /// Absent to go by the width.
    pub sidebar: Option<bool>,
    /// The last is on top. One that a late reply opens does not replace what is being written.
    pub dialogs: Vec<Dialog>,
    /// The form being submitted, which comes back if its request fails.
    pub submitted: Option<Form>,
    pub notice: Option<Notice>,
    /// The last key was the prefix.
    pub prefixed: bool,
    /// How many keys and pastes there have been.
    keys: u64,
}

impl App {
    pub fn new(settings: Settings, origin: Origin, size: Size) -> Self {
        let home = View::List(List::Overview);
        let views = Vec::from_iter(origin.views.iter().take(2).cloned());
        Self {
            theme: settings.theme.unwrap_or(Theme::Dark),
            settings,
            origin,
            screen: Rect::new(0, 0, size.cols, size.rows),
            now: 0,
            out: Outbox::default(),
            mesh: Mesh::default(),
            tabs: BTreeMap::new(),
            chats: BTreeMap::new(),
            cursors: BTreeMap::new(),
            jobs: Jobs::default(),
            opening: Vec::new(),
            sides: if views.is_empty() { vec![home.clone()] } else { views },
            focus: 0,
            last: home,
            zoomed: false,
            sidebar: None,
            dialogs: Vec::new(),
            submitted: None,
            notice: None,
            prefixed: false,
            keys: 0,
        }
    }

    pub fn update(&mut self, input: Input) -> Vec<Effect> {
        match input {
            Input::Gesture(gesture) => self.gesture(gesture),
            Input::Resize(size) => self.screen = Rect::new(0, 0, size.cols, size.rows),
            Input::Tick(now) => {
                self.now = now;
                self.notice.take_if(|notice| !notice.error && now >= notice.at + NOTICE_LIFE);
                self.mesh.tick(now, self.sides.contains(&View::List(List::Overview)));
                self.tabs.values_mut().for_each(Tab::tick);
            }
            Input::Reply(ticket, reply) => {
                if let Some(then) = self.out.take_waiting(ticket) {
                    then(self, reply);
                }
            }
            Input::Item(ticket, item) if self.mesh.events == Some(ticket) => self.event(item),
            Input::Ended(ticket, error) if self.mesh.events == Some(ticket) => self.unlink(&error),
            input => {
                let was_deaf = self.tab().is_some_and(|tab| tab.is_deaf());
                self.tabs.values_mut().for_each(|tab| tab.hear(&input, &mut self.out));
                if !was_deaf && self.tab().is_some_and(|tab| tab.is_deaf()) {
                    self.tell_of_deafness();
                }
            }
        }
        self.settle();
        self.out.take_effects()
    }

    /// Asks for whatever the screen needs and lacks. Opening a view, a change at the node and
    /// recovery from a lost connection all come down to this.
    fn settle(&mut self) {
        self.settle_mesh();
        for side in self.arrange().sides {
            match self.sides[side.index].clone() {
                View::Tab(name) => {
                    let tab = self.tabs.entry(name.clone()).or_insert_with(|| Tab::new(name));
                    tab.settle(side.body(), self.zoomed, &self.mesh, &mut self.out);
                }
                View::Chat(room) => {
                    let chat = self.chats.entry(room.clone()).or_insert_with(|| Chat::new(room));
                    if self.mesh.is_linked() {
                        chat.settle(&mut self.out);
                    }
                }
                View::List(_) => {}
            }
        }
    }

    pub fn view(&self) -> &View {
        &self.sides[self.focus]
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), error: false, at: self.now });
    }

    pub fn complain(&mut self, error: &Error) {
        self.warn(Some(explain(error)));
    }

    /// Like an error, a warning is shown whole, and stays until a key is pressed.
    pub fn warn(&mut self, warning: Option<String>) {
        if let Some(text) = warning {
            self.notice = Some(Notice { text, error: true, at: self.now });
        }
    }

    pub fn copy(&mut self, text: String) {
        self.tell(format!("copied {}", crate::text::count(text.chars().count(), "character")));
        self.out.push(Effect::Copy(text.into_bytes()));
    }

    /// Makes a request on the person's word, and tells them if it fails.
    pub fn request<C: Call>(&mut self, call: C, then: impl FnOnce(&mut Self, C::Reply) + 'static) {
        let form = self.submitted.take();
        self.out.call(call, |app, reply| match reply {
            Ok(reply) => then(app, reply),
            Err(error) => app.refuse(form, &error),
        });
    }

    /// As [`Self::request`], but any key calls it off. A dialog that opened late would take keys
    /// meant for something else, and a `y` among them would confirm it.
    pub fn request_for_dialog<C: Call>(
        &mut self,
        call: C,
        then: impl FnOnce(&mut Self, C::Reply) + 'static,
    ) {
        let keys = self.keys;
        self.tell("asking the node; any key cancels");
        self.request(call, move |app, reply| {
            if app.keys == keys {
                app.notice = None;
                then(app, reply);
            }
        });
    }
}

pub fn explain(error: &Error) -> String {
    format!("{}; {}", error.message, error.hint)
}
