//! A channel, a thread, an agent's direct messages, or the results of a search.
//!
//! Only the latest page is held until the person scrolls back, so a long history costs nothing.

mod channel;
mod composer;
mod draw;
mod pages;

use std::{
    collections::{BTreeSet, VecDeque},
    fmt,
};

use ratatui::layout::Rect;
use tabmesh_protocol::{
    MessageId,
    reply::{Kind, Message},
};

pub use self::channel::CHANNEL_ACTS;
use self::composer::Composer;
use super::{list::List, mail::opens_thread};
use crate::{
    action::Action,
    app::{App, Freshness, Subject, View},
};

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

pub struct Chat {
    pub room: Room,
    /// It has been on one of the sides ever since it was entered.
    pub is_open: bool,
    /// Of the latest page.
    freshness: Freshness,
    messages: VecDeque<Message>,
    /// Counted back from the latest. While there is one, new messages wait.
    selected: Option<usize>,
    /// Stays at the top of the screen, while the keyboard is in the message box.
    top: Option<MessageId>,
    /// As it was when the channel was entered.
    first_unread: Option<MessageId>,
    /// Of the page before `messages`; stale for as long as there may be one.
    earlier: Freshness,
    /// Of the page after them, if they may stop short of the latest.
    later: Option<Freshness>,
    /// Those that have changed while the latest page waits.
    outdated: BTreeSet<MessageId>,
    composer: Composer,
}

impl Chat {
    fn new(room: Room) -> Self {
        Self {
            room,
            is_open: false,
            freshness: Freshness::default(),
            messages: VecDeque::new(),
            selected: None,
            top: None,
            first_unread: None,
            earlier: Freshness::default(),
            later: None,
            outdated: BTreeSet::new(),
            composer: Composer::default(),
        }
    }

    pub fn is_composing(&self) -> bool {
        self.selected.is_none() && !matches!(self.room, Room::Search(_))
    }

    pub fn selection(&self) -> Option<&Message> {
        self.messages.iter().rev().nth(self.selected?)
    }

    /// Moves the selection down by so many messages.
    fn select(&mut self, by: isize) {
        let Some(oldest) = self.messages.len().checked_sub(1) else { return };
        let back = match (self.selected, self.top.take()) {
            (Some(back), _) => back as isize - by,
            (None, Some(_)) => oldest as isize - (by - 1).max(0),
            (None, None) => -1 - by,
        };
        // Only a jump to the end passes over pages that have not been fetched.
        let stays = matches!(self.room, Room::Search(_))
            || (self.later.is_some() && Some(by) != Action::Bottom.rows(0));
        match usize::try_from(back) {
            Ok(back) => self.selected = Some(back.min(oldest)),
            Err(_) if stays => self.selected = Some(0),
            Err(_) => self.follow(),
        }
    }
}

impl App {
    pub fn settle_chat(&mut self, room: &Room, body: Rect) {
        let fits = self.chats.get(room).is_some_and(|it| it.top.is_some() && self.fits(it, body));
        let chat = self.chats.entry(room.clone()).or_insert_with(|| Chat::new(room.clone()));
        if fits && chat.later.is_none() {
            chat.follow();
        }
        // There is always a channel, once they are known.
        let is_known = !self.mesh.channels.is_empty();
        let enters = is_known && !std::mem::replace(&mut chat.is_open, true);
        if let (true, false, Room::Channel(name)) = (enters, chat.is_held(), room) {
            chat.first_unread = self.mesh.channel(name).and_then(|it| it.first_unread);
            chat.first_unread.into_iter().for_each(|id| chat.open_at(id, false));
        }
        if is_known && self.mesh.is_linked() {
            chat.fetch(&mut self.out);
        }
        if enters {
            self.restore_draft(room);
        }
    }

    /// Shows a message that a search found among those around it.
    fn go_to_message(&mut self, message: Message) {
        let party = [&message.from, &message.to].into_iter().find_map(|it| self.mesh.agent(it));
        let room = match (message.kind, self.mesh.channel(&message.to), party) {
            (Kind::Post, Some(channel), _) => Room::Channel(channel.name.clone()),
            (Kind::Post, ..) | (.., None) => return self.open_message(message),
            (.., Some(agent)) => Room::Direct(agent.name.clone()),
        };
        let chat = self.chats.entry(room.clone()).or_insert_with(|| Chat::new(room.clone()));
        chat.first_unread = None;
        chat.open_at(message.id, true);
        self.show(View::Chat(room));
    }

    pub fn act_in_chat(&mut self, room: &Room, action: Action) {
        // A short message takes three rows.
        let rows = action.rows(self.body().height / 3 + 2);
        let Some(chat) = self.chats.get_mut(room) else { return };
        if let Some(rows) = rows {
            return chat.select(rows);
        }
        match (action, room, chat.selection().cloned()) {
            (Action::Back, Room::Search(_), _) => {
                self.chats.remove(room);
                self.show(View::List(List::Overview));
            }
            (Action::Back, _, Some(_)) => chat.follow(),
            (Action::Back, Room::Thread(name, _), _) => {
                self.show(View::Chat(Room::Channel(name.clone())));
            }
            (Action::Back, ..) => self.show(View::List(List::Overview)),
            (Action::Find, ..) => self.perform(Action::Search),
            (Action::Reply, _, Some(post)) if opens_thread(&post) => {
                // With pages still to read, the place is kept.
                if chat.later.is_none() && !matches!(room, Room::Search(_)) {
                    chat.follow();
                }
                self.show(View::Chat(Room::Thread(post.to, post.re.unwrap_or(post.id))));
            }
            (Action::Open, Room::Search(_), Some(message)) => self.go_to_message(message),
            (_, _, Some(message)) => self.act_on_message(message, action),
            _ => {}
        }
    }

    pub fn click_message(&mut self, room: &Room, subject: &Subject) {
        let Some(chat) = self.chats.get_mut(room) else { return };
        let clicked = chat.messages.iter().rev().position(|it| Subject::Message(it.id) == *subject);
        chat.top = None;
        if std::mem::replace(&mut chat.selected, clicked) == clicked {
            self.perform(Action::Open);
        }
    }
}
