//! A channel, a thread, an agent's direct messages, or the results of a search.
//!
//! Only the latest page is held until the person scrolls back, so a long history costs nothing.

mod channel;
mod composer;
mod draw;

use std::{collections::VecDeque, fmt};

use tabmesh_protocol::{
    EventKind, MessageId, Request, Result,
    reply::{self, Kind, Message},
    request::{ChannelSet, Conversation, Log, Search},
};

use self::composer::Composer;
use super::list::List;
use crate::{
    action::Action,
    app::{App, Freshness, Outbox, Subject, View},
};

const PAGE: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    Channel(String),
    Thread(String, MessageId),
    /// All that an agent has sent and been sent.
    Direct(String),
    Search(String),
}

impl fmt::Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Channel(name) => write!(f, "#{name}"),
            Self::Thread(name, _) => write!(f, "#{name} › thread"),
            Self::Direct(name) => write!(f, "@{name}"),
            Self::Search(words) => write!(f, "Search: {words}"),
        }
    }
}

impl Room {
    fn page(&self, before: Option<MessageId>) -> Request {
        let (last, before) = (Some(PAGE), before.map(|id| id.to_string()));
        match self.clone() {
            Self::Channel(channel) => Log { channel, last, before, ..Log::default() }.into(),
            Self::Thread(channel, root) => {
                Log { channel, thread: Some(root.to_string()), ..Log::default() }.into()
            }
            Self::Direct(with) => Conversation { with, all: true, last, before, from: None }.into(),
            Self::Search(text) => Search { text, last: Some(5 * PAGE), ..Search::default() }.into(),
        }
    }
}

pub struct Chat {
    pub room: Room,
    pub freshness: Freshness,
    messages: VecDeque<Message>,
    /// Counted back from the latest. While there is one, new messages wait.
    selected: Option<usize>,
    /// Of the page before `messages`; invalidatet for as long as there may be one.
    earlier: Freshness,
    composer: Composer,
}

impl Chat {
    pub fn new(room: Room) -> Self {
        Self {
            room,
            freshness: Freshness::default(),
            messages: VecDeque::new(),
            selected: None,
            earlier: Freshness::default(),
            composer: Composer::default(),
        }
    }

    pub fn is_composing(&self) -> bool {
        self.selected.is_none() && !matches!(self.room, Room::Search(_))
    }

    pub fn has_unsent(&self) -> bool {
        self.composer.has_unsent()
    }

    fn selection(&self) -> Option<&Message> {
        self.messages.iter().rev().nth(self.selected?)
    }

    pub fn hear(&mut self, what: &EventKind) {
        // A selection holds back the next page, but an erased text must not stay in sight.
        if let EventKind::Retracted { id } = what
            && let Some(message) = self.messages.iter_mut().find(|message| message.id == *id)
        {
            (message.body, message.attachments, message.retracted) =
                (String::new(), Vec::new(), true);
        }
        let concerns = match (what, &self.room) {
            (EventKind::Delivery { id, .. } | EventKind::Settled { id }, Room::Direct(_))
            | (EventKind::Retracted { id }, _) => {
                self.messages.iter().any(|message| message.id == *id)
            }
            (EventKind::Message { from, to, .. }, Room::Direct(name)) => from == name || to == name,
            (EventKind::Changed { subject: reply::Subject::People, .. }, Room::Direct(_)) => true,
            (EventKind::Agent { name: agent, .. }, Room::Direct(name)) => agent == name,
            (EventKind::Message { to, .. }, Room::Channel(name) | Room::Thread(name, _)) => {
                to == name
            }
            _ => false,
        };
        if concerns {
            self.freshness.invalidate();
        }
    }

    pub fn settle(&mut self, out: &mut Outbox) {
        let room = self.room.clone();
        match (self.selected, self.messages.front().map(|first| first.id)) {
            (None, _) if self.freshness.due() => {
                out.call_for(room.page(None), move |app, page| app.take_latest(&room, page));
            }
            (Some(back), Some(first))
                if back + PAGE / 2 >= self.messages.len() && self.earlier.due() =>
            {
                let request = room.page(Some(first));
                out.call_for(request, move |app, page| app.take_earlier(&room, first, page));
            }
            _ => {}
        }
    }
}

impl App {
    fn take_latest(&mut self, room: &Room, page: Result<Vec<Message>>) {
        let Some(chat) = self.chats.get_mut(room) else { return };
        chat.freshness.answered();
        let page = match page {
            Ok(_) if chat.selected.is_some() => return chat.freshness.invalidate(),
            Ok(page) => page,
            Err(error) => return self.complain(&error),
        };
        chat.messages = page.iter().cloned().collect();
        chat.earlier = Freshness::default();
        match room {
            // A page counts as read only if all before it has been.
            Room::Channel(_) if page.len() < PAGE => self.mesh.invalidate_mail(),
            Room::Channel(channel) => {
                let read =
                    ChannelSet { channel: channel.clone(), read: true, ..Default::default() };
                self.out.call(read, |app, _| app.mesh.invalidate_mail());
            }
            Room::Direct(_) => page.iter().for_each(|message| self.mark_read(message)),
            // These come whole.
            Room::Thread(..) => _ = chat.earlier.due(),
            Room::Search(_) => {
                chat.earlier.due();
                chat.selected = (!page.is_empty()).then_some(0);
            }
        }
    }

    fn take_earlier(&mut self, room: &Room, before: MessageId, page: Result<Vec<Message>>) {
        let Some(chat) = self.chats.get_mut(room) else { return };
        match page {
            Ok(page) if chat.messages.front().is_some_and(|first| first.id == before) => {
                if !page.is_empty() {
                    chat.earlier = Freshness::default();
                }
                page.into_iter().rev().for_each(|message| chat.messages.push_front(message));
            }
            Ok(_) => {}
            Err(error) => self.complain(&error),
        }
    }

    pub fn act_in_chat(&mut self, room: &Room, action: Action) {
        // A short message takes three rows.
        let rows = action.rows(self.body().height / 3 + 2);
        let Some(chat) = self.chats.get_mut(room) else { return };
        if let (Some(rows), Some(oldest)) = (rows, chat.messages.len().checked_sub(1)) {
            let back = chat.selected.map_or(-1, |back| back as isize) - rows;
            let floor = matches!(room, Room::Search(_)).then_some(0);
            chat.selected = usize::try_from(back).ok().map(|back| back.min(oldest)).or(floor);
            return;
        }
        match (action, room, chat.selection().cloned()) {
            (Action::Back, Room::Search(_), _) => {
                self.chats.remove(room);
                self.show(View::List(List::Overview));
            }
            (Action::Back, _, Some(_)) => chat.selected = None,
            (Action::Back, Room::Thread(name, _), _) => {
                self.show(View::Chat(Room::Channel(name.clone())));
            }
            (Action::Back, ..) => self.show(View::List(List::Overview)),
            (Action::Find, ..) => self.perform(Action::Search),
            (Action::Reply, _, Some(Message { kind: Kind::Post, id, to, re, .. })) => {
                chat.selected = None;
                self.show(View::Chat(Room::Thread(to, re.unwrap_or(id))));
            }
            (_, _, Some(message)) => self.act_on_message(message, action),
            _ => {}
        }
    }

    pub fn click_message(&mut self, room: &Room, subject: &Subject) {
        let Some(chat) = self.chats.get_mut(room) else { return };
        let clicked = chat.messages.iter().rev().position(|it| Subject::Message(it.id) == *subject);
        if std::mem::replace(&mut chat.selected, clicked) == clicked {
            self.act_in_chat(room, Action::Open);
        }
    }
}
