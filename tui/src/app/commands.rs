//! What each action does, and the requests that it comes to.

use tabmesh_protocol::{reply::Action as Act, request::Invite};

use super::{App, Effect, Split, Verdict, View};
use crate::{
    action::{Action, Scope},
    text,
    views::{chat::Room, dialog::Choice, list::List},
};

impl App {
    /// Does what the node offers for the selection, or says why it does not.
    pub fn perform(&mut self, action: Action) {
        match self.selected().verdict(action) {
            Verdict::Free => self.act(action, None),
            Verdict::Offered(act, offer) => {
                let if_match = offer.if_match.clone();
                self.hold_selection();
                self.under(if_match, |app| app.act(action, Some(act)));
            }
            Verdict::Refused(refusal) => self.decline(&refusal.clone()),
            Verdict::Absent(why) => self.tell(why),
        }
    }

    fn act(&mut self, action: Action, offered: Option<Act>) {
        match action {
            Action::Attention => self.attend(),
            Action::Palette => self.palette(None),
            Action::CommandLine => self.command_line(""),
            Action::Split => self.palette(Some(Split::Beside)),
            Action::SplitBelow => self.palette(Some(Split::Below)),
            Action::Help => self.help(),
            Action::Overview => self.show(View::List(List::Overview)),
            Action::Inbox => self.show(View::List(List::Inbox)),
            Action::Tasks => self.show(View::List(List::Tasks)),
            Action::Claims => self.show(View::List(List::Claims)),
            Action::People => self.show(View::List(List::People)),
            Action::Report => self.show(View::List(List::Report)),
            Action::Channel => self.cycle(self.channel_views()),
            Action::NextTab => self.cycle(self.tab_views()),
            Action::PreviousTab => self.cycle(self.tab_views().into_iter().rev().collect()),
            Action::Last => self.show_last(),
            Action::NextPane => self.next_pane(),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Close if self.tab().is_none_or(|tab| tab.focus == 0) => self.close_side(),
            Action::Sidebar => self.sidebar = Some(self.arrange().sidebar.is_empty()),
            Action::Start => self.start("", ""),
            Action::Stop
            | Action::Interrupt
            | Action::Deliver
            | Action::Shell
            | Action::Move
            | Action::Pause
            | Action::Resume => {
                if let Some((act, name)) = offered.zip(self.this_agent()) {
                    self.carry_out(act, name, None);
                }
            }
            Action::PauseAll => self.pause_all(),
            Action::ResumeAll => self.resume_all(),
            Action::Budget => self.choose_budget(),
            Action::Message => match self.this_agent() {
                Some(name) => self.show(View::Chat(Room::Direct(name))),
                None => self.tell("select an agent first, or open its tab"),
            },
            Action::Diff => self.show_work(),
            Action::Land => self.land(),
            Action::Search => self.prompt("Search messages", "Words", |app, words| {
                // No event refreshes results, so those of an earlier search may be out of date.
                let room = Room::Search(words.trim().into());
                app.chats.remove(&room);
                app.show(View::Chat(room));
            }),
            Action::NewChannel => self.new_channel(false),
            Action::NewPrivateChannel => self.new_channel(true),
            Action::Readers => self.change_readers(),
            Action::ChannelMenu => self.channel_menu(),
            Action::NewTask => self.new_task(),
            Action::EditTask => self.edit_task(),
            Action::Take | Action::Finish | Action::Reopen => {
                if let Some((act, task)) = offered.zip(self.selected().task) {
                    self.carry_out(act, task.id.to_string(), None);
                }
            }
            Action::Release => self.release(),
            Action::Invite => self.invite(),
            Action::Quit => self.quit(),
            _ => match self.view().clone() {
                View::Tab(name) => self.act_in_tab(&name, action),
                _ if action.entry().scope == Scope::Global => self.tell("that works in a tab"),
                View::Chat(room) => self.act_in_chat(&room, action),
                View::List(list) => self.act_in_list(list, action),
                View::Page(name) => self.act_in_page(name, action),
            },
        }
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
        let unsent = self.unsent();
        let drafts =
            unsent.iter().map(|it| format!("What you wrote has not been sent: {}", it.title));
        let jobs = self.jobs.running.iter().map(|doing| format!("Quitting calls off {doing}."));
        let about = Vec::from_iter(jobs.chain(drafts)).join("\n");
        let choices = match &unsent[..] {
            [] if about.is_empty() => return quit(self),
            [] => vec![Choice::new('y', "Quit anyway", quit)],
            _ => vec![
                Choice::new('y', "Quit, and keep it for the next time", quit),
                Choice::new('x', "Quit, and discard it", move |app| {
                    app.discard_unsent();
                    quit(app);
                }),
            ],
        };
        self.menu("Quit?", &about, choices);
    }
}
