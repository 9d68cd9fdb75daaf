//! The state, and the reducer over it.

mod commands;
mod drafts;
mod gestures;
mod io;
mod jobs;
mod mesh;
mod navigate;
mod offers;
mod plugins;
mod remedies;
mod repeat;
mod requests;

use std::{collections::BTreeMap, path::PathBuf};

use jiff::{Timestamp, tz::TimeZone};
use ratatui::layout::Rect;
use tabmesh_protocol::{
    ApprovalId, Error, MessageId, Size, TaskId,
    reply::{BudgetScope, Claim},
};

pub use self::{
    drafts::{Draft, Typed},
    io::{Attempt, Effect, Freshness, Input, Outbox, Ticket, decode},
    jobs::{Jobs, Report},
    mesh::{Mesh, Need, OPERATOR},
    navigate::Split,
    offers::{Verdict, choose, verb},
};
use self::{plugins::Plugins, repeat::Repeat, requests::Requests};
use crate::{
    action::Action,
    input::Gesture,
    settings::Settings,
    theme::{Base, Theme},
    views::{
        chat::{Chat, Room},
        dialog::Dialog,
        list::{Cursor, List},
        plugins::Mount,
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
    /// Unique to this run, so that no two runs share an idempotency key.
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
    /// A plugin's, by its name.
    Page(String),
}

/// What a row stands for. A selection holds on to this, so rows may move under it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Agent(String),
    /// The need of a stalled agent, as against its place among the hosts.
    Stalled(String),
    Approval(ApprovalId),
    /// A plugin's.
    Dialog(u64),
    /// A person's request for consent, as against their place among the people.
    Request(String),
    Person(String),
    Message(MessageId),
    Channel(String),
    Task(TaskId),
    /// The end of a task at this time, as against its place among those that are not done.
    Finished(TaskId, u64),
    /// Work, by the name under which it lands.
    Unlanded(String),
    /// Of the report.
    Period,
    Budget(BudgetScope, Option<String>),
    Claim {
        resource: String,
        repository: Option<String>,
        holder: String,
    },
}

impl From<&Claim> for Subject {
    fn from(claim: &Claim) -> Self {
        let (resource, holder) = (claim.resource.clone(), claim.holder.clone());
        Self::Claim { resource, repository: claim.repository.clone(), holder }
    }
}

/// What a click means.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    View(View),
    Action(Action),
    Row(Subject),
    /// A line of a dialog.
    Choice(usize),
    Draft(usize),
    /// As if it were entered on the `:` line.
    Line(String),
    /// Put on the `:` line, to be given its argument.
    Command(String),
    /// A row that has a command, in a plugin's view.
    PlanRow {
        mount: Mount,
        index: usize,
        is_selected: bool,
    },
    /// The whole of an error that has room only for its start.
    Error(String),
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
    /// The built-in theme that suits the terminal.
    background: Base,
    pub screen: Rect,
    pub now: u64,
    pub zone: TimeZone,
    pub out: Outbox,
    pub requests: Requests,

    pub mesh: Mesh,
    pub tabs: BTreeMap<String, Tab>,
    pub chats: BTreeMap<Room, Chat>,
    pub cursors: BTreeMap<List, Cursor>,
    pub jobs: Jobs,
    pub plugins: Plugins,
    /// Those that are in no form or message box just now, oldest first.
    pub drafts: Vec<Draft>,
    /// The agents for whose work a panel is being opened, so that a second key opens no other.
    pub opening: Vec<String>,

    /// One or two.
    pub sides: Vec<View>,
    pub split: Split,
    pub focus: usize,
    last: View,
    pub zoomed: bool,
    /// Absent to go by the width.
    pub sidebar: Option<bool>,
    /// The last is on top. One that a late reply opens does not replace what is being written.
    pub dialogs: Vec<Dialog>,
    pub notice: Option<Notice>,
    /// The last key was the prefix.
    pub prefixed: bool,
    /// How many keys and pastes there have been.
    keys: u64,
    pub repeat: Repeat,
    /// Keys for a shell that has been asked for.
    pub typed_ahead: Option<Vec<Gesture>>,
}

impl App {
    pub fn new(settings: Settings, origin: Origin, size: Size) -> Self {
        let home = View::List(List::Overview);
        let views = Vec::from_iter(origin.views.iter().take(2).cloned());
        Self {
            theme: Theme::choose(settings.theme, Base::Dark, None, &origin.env),
            background: Base::Dark,
            settings,
            out: Outbox::new(origin.key.clone()),
            origin,
            screen: Rect::new(0, 0, size.cols, size.rows),
            now: 0,
            zone: TimeZone::UTC,
            requests: Requests::default(),
            mesh: Mesh::default(),
            tabs: BTreeMap::new(),
            chats: BTreeMap::new(),
            cursors: BTreeMap::new(),
            jobs: Jobs::default(),
            plugins: Plugins::default(),
            drafts: Vec::new(),
            opening: Vec::new(),
            sides: if views.is_empty() { vec![home.clone()] } else { views },
            split: Split::Beside,
            focus: 0,
            last: home,
            zoomed: false,
            sidebar: None,
            dialogs: Vec::new(),
            notice: None,
            prefixed: false,
            keys: 0,
            repeat: Repeat::default(),
            typed_ahead: None,
        }
    }

    pub fn update(&mut self, input: Input) -> Vec<Effect> {
        match input {
            Input::Gesture(gesture) => self.gesture(gesture),
            Input::Resize(size) => self.screen = Rect::new(0, 0, size.cols, size.rows),
            Input::Tick(now) => {
                self.now = now;
                self.repeat.tick();
                self.notice.take_if(|notice| !notice.error && now >= notice.at + NOTICE_LIFE);
                self.mesh.tick(now, self.sides.contains(&View::List(List::Overview)));
                self.tabs.values_mut().for_each(Tab::tick);
                self.plugins.tick();
            }
            Input::Reply(ticket, reply) => {
                if let Some(then) = self.out.take_waiting(ticket) {
                    then(self, reply);
                }
            }
            Input::Item(ticket, item) if self.mesh.events == Some(ticket) => self.event(item),
            Input::Ended(ticket, error) if self.mesh.events == Some(ticket) => self.unlink(&error),
            Input::Item(ticket, item) if self.plugins.follows(ticket) => self.hear_extensions(item),
            Input::Ended(ticket, error) if self.plugins.follows(ticket) => {
                self.lose_extensions(&error)
            }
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
        self.close_ended_shells();
        for (room, chat) in &mut self.chats {
            chat.is_open &= self.sides.iter().any(|it| matches!(it, View::Chat(it) if it == room));
        }
        for side in self.arrange().sides {
            match self.sides[side.index].clone() {
                View::Tab(name) => {
                    let tab = self.tabs.entry(name.clone()).or_insert_with(|| Tab::new(name));
                    tab.settle(side.body(), self.zoomed, &self.mesh, &mut self.out);
                }
                View::Chat(room) => self.settle_chat(&room, side.body()),
                View::List(_) | View::Page(_) => {}
            }
        }
        self.settle_plugins();
    }

    fn choose_theme(&mut self) {
        let plugin = self.mesh.extensions.theme.as_ref();
        self.theme = Theme::choose(self.settings.theme, self.background, plugin, &self.origin.env);
    }

    pub fn view(&self) -> &View {
        &self.sides[self.focus]
    }

    /// The time of day, with as much of the date as tells it from today.
    pub fn clock(&self, millis: u64) -> String {
        const NEARLY_A_WEEK: u64 = 6 * 86_400_000;
        let [then, now] = [millis, self.now].map(|millis| {
            let moment = Timestamp::from_millisecond(millis.cast_signed());
            moment.unwrap_or(Timestamp::MAX).to_zoned_datetime(self.zone.clone())
        });
        let format = match millis.abs_diff(self.now) {
            _ if then.date() == now.date() => "%R",
            ..NEARLY_A_WEEK => "%a %R",
            _ => "%b %d %R",
        };
        then.strftime(format).to_string()
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), error: false, at: self.now });
    }

    pub fn complain(&mut self, error: &Error) {
        self.warn(Some(self.explain(error, None)));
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
}
