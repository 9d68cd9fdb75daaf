//! The keys that the bar names.

use tabmesh_protocol::reply::Action as Act;

use super::{chat::Room, list::List};
use crate::{
    action::Action,
    app::{App, Subject, Verdict, View},
};

impl App {
    /// The likeliest keys here, of those that would work.
    pub(super) fn hints(&self) -> Vec<(Action, &'static str)> {
        let selected = self.selected();
        let hint = |&(action, words): &(Action, &'static str)| {
            let words = match selected.verdict(action) {
                Verdict::Offered(Act::Answer, _) => "answer",
                Verdict::Offered(Act::Decline, _) => "decline",
                Verdict::Offered(Act::Resolve, _) => "resolve",
                Verdict::Offered(Act::TakeProvisionally, _) => "take provisionally",
                verdict if verdict.allows() => words,
                _ => return None,
            };
            Some((action, words))
        };
        [(Action::Help, "help")].iter().chain(self.likely_keys()).filter_map(hint).collect()
    }

    /// A row of a plugin's view is selected.
    fn has_row(&self) -> bool {
        self.mount().is_some_and(|mount| self.selected_command(&mount).is_some())
    }

    fn likely_keys(&self) -> &'static [(Action, &'static str)] {
        use Action::*;
        match self.view() {
            _ if self.prefixed || self.is_typing() => &[
                (Palette, "go to"),
                (Overview, "overview"),
                (NextTab, "next tab"),
                (Split, "split"),
                (Shell, "shell"),
                (NextPane, "pane"),
                (Zoom, "zoom"),
                (Scroll, "scroll"),
                (Start, "start"),
                (Quit, "quit"),
            ],
            View::Page(_) if self.has_row() => {
                &[(Open, "run"), (CommandLine, "command"), (Back, "back")]
            }
            View::Page(_) => &[(CommandLine, "command"), (Palette, "go to"), (Back, "back")],
            View::List(List::Overview)
                if matches!(self.selection(List::Overview), Some(Subject::Request(_))) =>
            {
                &[(Accept, "accept"), (Open, "read, or accept for some"), (Dismiss, "refuse")]
            }
            View::List(List::Report) => &[
                (Open, "open"),
                (Older, "period"),
                (Diff, "diff"),
                (Land, "land"),
                (Resume, "resume"),
                (Reopen, "reopen"),
                (Back, "back"),
            ],
            View::List(List::People) => &[
                (Accept, "accept"),
                (Dismiss, "withdraw"),
                (Open, "choose"),
                (Invite, "invite"),
                (Back, "back"),
            ],
            View::List(List::Overview) if self.is_on_work() => &[
                (Open, "open"),
                (Resume, "resume"),
                (Diff, "diff"),
                (Land, "land"),
                (Message, "message"),
                (Beside, "beside"),
                (Shell, "shell"),
                (Start, "start"),
                (Stop, "stop"),
                (Pause, "pause"),
                (Move, "move"),
                (Quit, "quit"),
            ],
            View::List(List::Overview) => &[
                (Open, "open"),
                (Resume, "resume"),
                (Beside, "beside"),
                (Message, "message"),
                (Start, "start"),
                (Shell, "shell"),
                (Palette, "go to"),
                (Stop, "stop"),
                (Pause, "pause"),
                (Invite, "invite"),
                (Quit, "quit"),
            ],
            View::Chat(Room::Search(_)) => {
                &[(Open, "go to it"), (Find, "search"), (Copy, "copy"), (Back, "back")]
            }
            View::List(List::Inbox) if self.selection(List::Inbox).is_none() => &[(Back, "back")],
            View::List(List::Inbox) | View::Chat(_) => &[
                (Open, "read"),
                (Reply, "reply"),
                (Dismiss, "dismiss"),
                (Copy, "copy"),
                (Back, "back"),
                (Retract, "retract"),
            ],
            View::List(List::Tasks) => &[
                (Open, "details"),
                (Diff, "diff"),
                (Land, "land"),
                (Take, "take"),
                (Finish, "finish"),
                (Release, "release"),
                (NewTask, "add"),
                (EditTask, "edit"),
                (Dismiss, "delete"),
                (Reopen, "reopen"),
                (Back, "back"),
            ],
            View::List(List::Claims) => {
                &[(Open, "holder"), (Message, "message"), (Release, "release"), (Back, "back")]
            }
            View::Tab(name) => match self.tabs.get(name) {
                _ if self.has_row() => &[(Open, "run"), (Close, "close"), (Back, "back")],
                _ if self.mount().is_some() => &[(Close, "close"), (Back, "back")],
                Some(tab) if tab.focus != 0 => &[
                    (Reply, "comment"),
                    (Submit, "submit"),
                    (Land, "land"),
                    (Select, "select"),
                    (Find, "find"),
                    (Dismiss, "remove comment"),
                    (Close, "close"),
                    (Back, "back"),
                ],
                Some(tab) if tab.emulator.is_browsing() => &[
                    (Find, "find"),
                    (Select, "select"),
                    (Copy, "copy"),
                    (Back, "back"),
                    (NextMatch, "next"),
                ],
                _ => &[
                    (Open, "start again"),
                    (Scroll, "scroll"),
                    (Overview, "overview"),
                    (Message, "message"),
                ],
            },
        }
    }
}
