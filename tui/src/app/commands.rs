//! What each action does, and the requests that it comes to.

use tabmesh_protocol::{
    Size,
    request::{Deliver, Interrupt, Invite, Run, Stop},
};

use super::{App, Effect, View};
use crate::{
    action::{Action, Scope},
    text::{self, given},
    views::{chat::Room, dialog::Choice, list::List},
};

impl App {
    pub fn perform(&mut self, action: Action) {
        match action {
            Action::Attention => self.attend(),
            Action::Palette => self.palette(false),
            Action::Split => self.palette(true),
            Action::Help => self.help(),
            Action::Overview => self.show(View::List(List::Overview)),
            Action::Inbox => self.show(View::List(List::Inbox)),
            Action::Tasks => self.show(View::List(List::Tasks)),
            Action::Claims => self.show(View::List(List::Claims)),
            Action::People => self.show(View::List(List::People)),
            Action::Channel => self.cycle(self.channel_views()),
            Action::NextTab => self.cycle(self.tab_views()),
            Action::PreviousTab => self.cycle(self.tab_views().into_iter().rev().collect()),
            Action::Last => self.show_last(),
            Action::NextPane => self.next_pane(),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Close if self.tab().is_none_or(|tab| tab.focus == 0) => self.close_side(),
            Action::Sidebar => self.sidebar = Some(self.arrange().sidebar.is_empty()),
            Action::Start => self.start("", ""),
            Action::Stop => self.with_agent(Self::stop),
            Action::Interrupt => self.with_agent(|app, name| {
                app.request(Interrupt { name }, |app, it| {
                    app.tell(if it.interrupted { "interrupted" } else { "it was in no turn" })
                });
            }),
            Action::Message => {
                self.with_agent(|app, name| app.show(View::Chat(Room::Direct(name))))
            }
            Action::Deliver => self.with_agent(|app, name| {
                let told = format!("released the mail of {name}");
                app.request(Deliver { name }, |app, _| app.tell(told));
            }),
            Action::Diff => self.show_work(),
            Action::Land => self.land(),
            Action::Move => self.with_agent(Self::move_agent),
            Action::Search => self.form("Search messages", [("Words", "", "")], |app, [words]| {
                // No event refreshes results, so those of an earlier search may be out of date.
                let room = Room::Search(words);
                app.chats.remove(&room);
                app.show(View::Chat(room));
            }),
            Action::NewChannel => self.new_channel(false),
            Action::NewPrivateChannel => self.new_channel(true),
            Action::Readers => self.change_readers(),
            Action::NewTask => self.new_task(),
            Action::EditTask => self.edit_task(),
            Action::Invite => self.invite(),
            Action::Quit => self.quit(),
            _ => match self.view().clone() {
                View::Tab(name) => self.act_in_tab(&name, action),
                _ if action.entry().scope == Scope::Global => self.tell("that works in a tab"),
                View::Chat(room) => self.act_in_chat(&room, action),
                View::List(list) => self.act_in_list(list, action),
            },
        }
    }

    fn with_agent(&mut self, act: impl FnOnce(&mut Self, String)) {
        match self.this_agent() {
            Some(name) => act(self, name),
            None => self.tell("select an agent first, or open its tab"),
        }
    }

    pub fn start(&mut self, name: &str, node: &str) {
        let fields = [
            ("Name", name, "a stopped agent's name resumes it"),
            ("Harness", "", "such as claude or codex"),
            ("Command", "", "the harness, what it last ran, or a shell"),
            ("Node", node, "this one"),
            ("Folder", "", "this one"),
            ("Roles", "", "none"),
            ("Persona", "", "none"),
        ];
        self.form(
            "Start an agent",
            fields,
            |app, [name, harness, command, on, cwd, roles, persona]| {
                let command = match tabmesh_protocol::command::words(&command) {
                    Ok(words) => words,
                    Err(error) => {
                        let form = app.submitted.take();
                        return app.refuse(form, &error);
                    }
                };
                let room = app.body();
                app.tell(format!("starting {name}…"));
                let run = Run {
                    name,
                    command,
                    harness: given(harness),
                    on: given(on),
                    persona: given(persona),
                    cwd: given(cwd).map(Into::into),
                    roles: text::words(&roles),
                    caller_cwd: app.origin.cwd.clone(),
                    caller_env: Some(app.origin.env.clone()),
                    size: Some(Size { cols: room.width, rows: room.height }),
                    ..Run::default()
                };
                app.request(run, |app, launched| {
                    app.tell(format!("started {} on {}", launched.name, launched.node));
                    app.mesh.invalidate_agents();
                    app.show(View::Tab(launched.name));
                    if !launched.notes.is_empty() {
                        app.read("What to expect", &launched.notes.join("\n\n"));
                    }
                });
            },
        );
    }

    fn stop(&mut self, name: String) {
        let (title, told) = (format!("Stop {name}?"), format!("stopped {name}"));
        let stop = Choice::new('y', "Stop it", |app| {
            app.request(Stop { name }, |app, _| app.tell(told));
        });
        self.menu(&title, "Its program ends. It keeps its name and its mail.", vec![stop]);
    }

    fn invite(&mut self) {
        let invite = |mine, accept| {
            move |app: &mut Self| {
                app.request(Invite { mine, accept, expires: None }, move |app, invitation| {
                    let flag = if mine { " --mine" } else { "" };
                    let command = format!("tabmesh join{flag} {}", invitation.ticket);
                    let life = text::count(invitation.expires / 60, "minute");
                    let advice =
                        format!("Run this on the other machine. It works once, within {life}.");
                    app.read("Invitation", &format!("{advice}\n\n{command}"));
                    app.copy(command);
                });
            }
        };
        let about = "Your own machines share your agents and mail, and each can run any command on \
            the others.\n\nAnother person sees the public channels with their history, tasks, \
            claims, the store, shared files, personas and their notes, all names, and who wrote to \
            whom, when and how much. Direct mail and private channels are sealed. Their words \
            reach your agents only once you accept them.";
        let mut choices = vec![Choice::new('m', "A machine of mine", invite(true, false))];
        if self.mesh.is_owner() {
            choices.extend([
                Choice::new('o', "Another person's machine", invite(false, false)),
                Choice::new('a', "Another person's, and accept them now", invite(false, true)),
            ]);
        }
        self.menu("Invite a machine", about, choices);
    }

    fn quit(&mut self) {
        let quit = |app: &mut Self| app.out.push(Effect::Quit);
        let unsent = self.chats.values().find(|chat| chat.has_unsent());
        let unsent = unsent.map(|it| format!("What you wrote in {} has not been sent.", it.room));
        let jobs = self.jobs.running.iter().map(|doing| format!("Quitting calls off {doing}."));
        match &Vec::from_iter(unsent.into_iter().chain(jobs))[..] {
            [] => quit(self),
            losses => {
                self.menu("Quit?", &losses.join("\n"), vec![Choice::new('y', "Quit anyway", quit)])
            }
        }
    }
}
