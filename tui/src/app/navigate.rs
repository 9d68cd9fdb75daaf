//! Where things are on the screen, and moving between them.

use std::mem;

use ratatui::layout::Rect;
use tabmesh_protocol::reply::BudgetScope;

use super::{App, Subject, View};
use crate::{
    canvas::{take_bottom, take_left, take_top},
    views::{chat::Room, list::List, tab::Tab},
};

const SIDEBAR: u16 = 25;
/// The sidebar shows by itself if it leaves each side a tab of 80 columns, or nearly.
const ROOM_FOR_ONE: u16 = 80;
const ROOM_FOR_TWO: u16 = 121;

/// Where the second side is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Beside,
    Below,
}

pub struct Arrangement {
    /// With its rule. Empty when hidden.
    pub sidebar: Rect,
    pub sides: Vec<Side>,
    pub bar: Rect,
}

#[derive(Clone, Copy)]
pub struct Side {
    pub index: usize,
    pub area: Rect,
}

impl Side {
    /// All but the heading.
    pub fn body(self) -> Rect {
        take_top(self.area, 1).1
    }
}

impl App {
    pub fn arrange(&self) -> Arrangement {
        let (above, bar) = take_bottom(self.screen, 1);
        let split = self.sides.len() == 2 && !self.zoomed;
        let across = split && self.split == Split::Beside;
        let roomy = above.width >= SIDEBAR + if across { ROOM_FOR_TWO } else { ROOM_FOR_ONE };
        let shown = !self.zoomed && self.sidebar.unwrap_or(roomy);
        let (sidebar, main) = take_left(above, if shown { SIDEBAR } else { 0 });
        let sides = if across {
            let (left, rest) = take_left(main, main.width / 2);
            vec![Side { index: 0, area: left }, Side { index: 1, area: take_left(rest, 1).1 }]
        } else if split {
            let (top, bottom) = take_top(main, main.height / 2);
            vec![Side { index: 0, area: top }, Side { index: 1, area: bottom }]
        } else {
            vec![Side { index: self.focus, area: main }]
        };
        Arrangement { sidebar, sides, bar }
    }

    /// The room of the view that has the keyboard.
    pub fn body(&self) -> Rect {
        let mut sides = self.arrange().sides.into_iter();
        sides.find(|side| side.index == self.focus).map(Side::body).unwrap_or_default()
    }

    pub fn tab(&mut self) -> Option<&mut Tab> {
        let View::Tab(name) = &self.sides[self.focus] else { return None };
        self.tabs.get_mut(name)
    }

    /// The agent that commands act on.
    pub fn this_agent(&self) -> Option<String> {
        match self.view() {
            View::Tab(name) | View::Chat(Room::Direct(name)) => Some(name.clone()),
            View::Chat(_) | View::Page(_) => None,
            View::List(list) => match self.selection(*list)? {
                Subject::Agent(name) | Subject::Stalled(name) => Some(name),
                Subject::Unlanded(name) => Some(self.mesh.agent(&name)?.name.clone()),
                Subject::Budget(BudgetScope::Agent, name) => name,
                Subject::Claim { holder, .. } => Some(holder),
                Subject::Approval(id) => Some(self.mesh.approval(id)?.agent.clone()),
                Subject::Message(id) => Some(self.mesh.message(id)?.from.clone()),
                _ => None,
            },
        }
    }

    /// A view is on one side at most, since a tab has one size.
    pub fn show(&mut self, view: View) {
        // Events keep these up to date only while they show.
        match view {
            View::List(List::Tasks) => self.mesh.invalidate_work(),
            View::List(List::Report) => self.mesh.invalidate_report(),
            _ => {}
        }
        match self.sides.iter().position(|shown| *shown == view) {
            Some(side) => self.focus = side,
            None => self.last = mem::replace(&mut self.sides[self.focus], view),
        }
    }

    pub fn show_beside(&mut self, view: View) {
        if self.sides.len() == 1 && *self.view() != view {
            self.sides.push(view.clone());
        }
        (self.focus, self.zoomed) = ((self.focus + 1) % self.sides.len(), false);
        self.show(view);
    }

    pub(super) fn show_last(&mut self) {
        self.show(self.last.clone());
    }

    pub(super) fn close_side(&mut self) {
        if self.sides.len() == 2 {
            self.last = self.sides.remove(self.focus);
            self.focus = 0;
        } else {
            self.show(View::List(List::Overview));
        }
    }

    /// As in tmux, a shell's side goes with it.
    pub(super) fn close_ended_shells(&mut self) {
        let ended = self.tabs.iter().filter(|(_, tab)| tab.is_ended_shell());
        for name in Vec::from_iter(ended.map(|(name, _)| name.clone())) {
            self.tabs.remove(&name).into_iter().for_each(|tab| tab.close(&mut self.out));
            self.sides.retain(|view| !matches!(view, View::Tab(it) if *it == name));
            if self.sides.is_empty() {
                self.sides.push(View::List(List::Overview));
            }
            self.focus = self.focus.min(self.sides.len() - 1);
        }
    }

    pub(super) fn tab_views(&self) -> Vec<View> {
        self.mesh.agents.iter().map(|agent| View::Tab(agent.name.clone())).collect()
    }

    pub(super) fn channel_views(&self) -> Vec<View> {
        let open = self.mesh.channels.iter().filter(|channel| !channel.archived);
        open.map(|channel| View::Chat(Room::Channel(channel.name.clone()))).collect()
    }

    /// Shows the view after this one that is not on the other side, going round.
    pub(super) fn cycle(&mut self, mut views: Vec<View>) {
        let after = views.iter().position(|view| view == self.view()).map_or(0, |at| at + 1);
        views.rotate_left(after);
        if let Some(view) = views.into_iter().find(|view| !self.sides.contains(view)) {
            self.show(view);
        }
    }

    pub(super) fn next_pane(&mut self) {
        if !self.tab().is_some_and(Tab::focus_next) {
            self.focus = (self.focus + 1) % self.sides.len();
            if let Some(tab) = self.tab() {
                tab.focus = 0;
            }
        }
    }

    /// Each press goes on to the next need.
    pub(super) fn attend(&mut self) {
        if self.next_report().is_some()
            && let Some((report, choices)) = self.jobs.unread.pop_front()
        {
            return self.open_report(&report, choices);
        }
        let needs = self.mesh.needs();
        let is_here = |subject: &Subject| match subject {
            Subject::Stalled(name) => *self.view() == View::Tab(name.clone()),
            _ => false,
        };
        let after = needs.iter().position(|need| is_here(&need.subject)).map_or(0, |at| at + 1);
        match needs.get(after).or(needs.first()) {
            Some(need) => self.open(&need.subject),
            None => self.tell("nothing needs you"),
        }
    }
}
