//! Following what plugins add to the screen, and running their commands.

use std::collections::BTreeMap;

use serde_json::Value;
use tabmesh_protocol::{
    Code, Error, Result,
    reply::{self, Extensions, Slot},
    request::{FollowExtensions, RunCommand},
};
use unicode_width::UnicodeWidthStr;

use super::{App, Report, Ticket, View, decode};
use crate::{
    action::{ACTIONS, Action, Scope},
    input::{self, KeyPress},
    text,
    views::{
        plugins::{GO_TO_AGENT, Mount, Prompts, Rendering},
        short_name,
    },
};

/// Columns of the bar that a notice cannot count on.
const BADGE: u16 = 27;

/// What this screen holds about plugins. What they offer is in [`super::Mesh::extensions`].
#[derive(Default)]
pub struct Plugins {
    pub renderings: BTreeMap<Mount, Rendering>,
    pub prompts: Prompts,
    /// What has been entered on the `:` line, oldest first.
    pub history: Vec<String>,
    /// How many commands have yet to answer.
    pub running: usize,
    stream: Stream,
}

#[derive(Default, PartialEq)]
enum Stream {
    #[default]
    Due,
    Open(Ticket),
    /// Until the next tick.
    Lost,
    /// Until the node restarts, as an older one does when it is upgraded.
    Refused,
}

impl Plugins {
    pub(super) fn follows(&self, ticket: Ticket) -> bool {
        self.stream == Stream::Open(ticket)
    }

    pub(super) fn tick(&mut self) {
        if self.stream == Stream::Lost {
            self.stream = Stream::Due;
        }
        self.prompts.tick();
        self.renderings.values_mut().for_each(Rendering::tick);
    }
}

impl App {
    pub(super) fn settle_plugins(&mut self) {
        if !self.mesh.is_linked() {
            if let Stream::Open(ticket) = std::mem::take(&mut self.plugins.stream) {
                self.out.hang_up(Some(ticket));
                self.forget_connection();
            }
            return;
        }
        if self.plugins.stream == Stream::Due {
            self.plugins.stream = Stream::Open(self.out.follow(FollowExtensions {}));
        }
        self.settle_renderings();
    }

    pub(super) fn hear_extensions(&mut self, item: Value) {
        match decode(item) {
            Ok(extensions) => self.extend(extensions),
            Err(error) => self.complain(&error),
        }
    }

    pub(super) fn lose_extensions(&mut self, error: &Error) {
        if error.code == Code::NodeDown {
            self.plugins.stream = Stream::Lost;
            self.forget_connection();
        } else {
            self.plugins.stream = Stream::Refused;
            self.extend(Extensions::default());
        }
    }

    /// Dialogs end with the node, and the next one counts its revisions afresh. The rest stays, so
    /// that the screen does not flash.
    fn forget_connection(&mut self) {
        self.plugins.renderings.values_mut().for_each(Rendering::invalidate);
        self.extend(Extensions { dialogs: Vec::new(), ..self.mesh.extensions.clone() });
    }

    fn extend(&mut self, extensions: Extensions) {
        self.mesh.extensions = extensions;
        self.choose_theme();
        self.sync_prompts();
        self.take_stock();
    }

    /// A page or a panel.
    pub fn plugin_view(&self, name: &str) -> Option<&reply::View> {
        self.mesh.extensions.views.iter().find(|it| it.name == name && it.slot != Slot::Status)
    }

    /// Those that nothing else has, each with its line.
    pub fn plugin_keys(&self) -> impl Iterator<Item = (KeyPress, &str)> {
        let keys = self.mesh.extensions.keys.iter();
        keys.filter_map(|it| Some((it.key.parse::<KeyPress>().ok()?, &*it.line))).filter(
            |&(key, _)| {
                let is_fixed = key == self.settings.prefix
                    || key.code == input::Code::Esc
                    || matches!(key.text(), Some('1'..='9'));
                !is_fixed && self.settings.action(key, Scope::Global).is_none()
            },
        )
    }

    /// A name alone opens the view of that name. A plugin's command hides a built-in action, so
    /// that its own keys and rows mean the same in every client.
    pub fn run_line(&mut self, line: &str) {
        let (name, argument) = text::command_line(line);
        let is_command = self.mesh.extensions.commands.iter().any(|it| it.name == name);
        let slot = self.plugin_view(&name).map(|view| view.slot);
        let action = ACTIONS.iter().find(|it| it.scope == Scope::Global && it.name == name);
        match (slot, action.filter(|_| !is_command), argument) {
            _ if name.is_empty() => {}
            (Some(Slot::Page), _, "") => self.show(View::Page(name)),
            (Some(_), _, "") => self.open_plugin_panel(name),
            _ if name == GO_TO_AGENT && !is_command => self.go_to_agent(argument),
            (_, Some(entry), "") => self.perform(entry.action),
            _ if !is_command && (slot.is_some() || action.is_some()) => {
                self.warn(Some(format!(":{name} takes no argument; enter it alone")));
            }
            // The selected agent's node may have a command that this one lacks.
            _ => self.run_command(&name, argument),
        }
    }

    fn go_to_agent(&mut self, typed: &str) {
        let named = |name: &str| name.eq_ignore_ascii_case(typed.trim_start_matches('@'));
        let agents = &self.mesh.agents;
        let short = Vec::from_iter(agents.iter().filter(|it| named(short_name(it))));
        let found = agents.iter().find(|it| named(&it.name));
        match found.or(short.first().copied().filter(|_| short.len() == 1)) {
            Some(agent) => self.show(View::Tab(agent.name.clone())),
            None => {
                let key = self.chord(Action::Palette);
                self.warn(Some(format!("{typed:?} names no one agent; {key} lists them")));
            }
        }
    }

    fn run_command(&mut self, name: &str, argument: &str) {
        let line = format!("{name} {argument}").trim_end().to_owned();
        let (doing, keys) = (format!(":{}", text::opening(name)), self.keys);
        self.repeat.spend();
        self.jobs.running.push(doing.clone());
        self.plugins.running += 1;
        self.plugins.prompts.expect();
        self.out.call(RunCommand { line, agent: self.this_agent() }, move |app, answer| {
            app.plugins.running -= 1;
            if let Some(index) = app.jobs.running.iter().position(|it| *it == doing) {
                app.jobs.running.remove(index);
            }
            app.show_answer(doing, answer, app.keys != keys);
        });
    }

    fn show_answer(&mut self, title: String, answer: Result<Option<String>>, is_late: bool) {
        let text = match answer {
            Ok(text) => text.unwrap_or_default().trim_end().to_owned(),
            // The usual hint promises that a retry has no second effect, but a command takes no key.
            Err(error) if error.code == Code::NodeDown => {
                let hint = format!("{title} may have run, so look before you run it again");
                return self.complain(&error.with_hint(hint));
            }
            Err(error) => {
                self.repeat.forget();
                return self.complain(&error);
            }
        };
        let room = usize::from(self.screen.width.saturating_sub(BADGE));
        match () {
            () if text.is_empty() => {}
            () if text.width() <= room && !text.contains('\n') => self.tell(text),
            () if is_late || !self.dialogs.is_empty() => {
                self.report(Report { title, text }, Vec::new());
            }
            () => self.read(&title, &text),
        }
    }
}
