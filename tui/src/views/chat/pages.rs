//! Which messages a chat holds: the latest page, or a run that grows at either end as it is read.

use tabmesh_protocol::{
    Code, EventKind, MessageId, Request, Result,
    reply::{self, Action, Message},
    request::{ChannelSet, Conversation, Log, Search, Show},
};

use super::{Chat, Room};
use crate::app::{App, Freshness, Outbox};

const PAGE: usize = 100;

impl Room {
    /// With neither `before` nor `from`, the latest.
    fn page(&self, before: Option<MessageId>, from: Option<MessageId>, peek: bool) -> Request {
        let (last, [before, from]) = (Some(PAGE), [before, from].map(|id| Some(id?.to_string())));
        match self.clone() {
            Self::Channel(channel) => {
                Log { channel, last, before, from, peek, ..Log::default() }.into()
            }
            Self::Thread(channel, root) => {
                Log { channel, thread: Some(root.to_string()), ..Log::default() }.into()
            }
            Self::Direct(with) => Conversation { with, all: true, last, before, from }.into(),
            Self::Search(text) => Search { text, last, before, channel: None }.into(),
        }
    }
}

impl Chat {
    /// Starts over at this message, which is then selected or else kept at the top.
    pub(super) fn open_at(&mut self, id: MessageId, select: bool) {
        self.messages.clear();
        self.freshness.invalidate();
        (self.top, self.selected) = (Some(id), select.then_some(0));
        (self.earlier, self.later) = (Freshness::default(), Some(Freshness::default()));
    }

    /// Goes to the latest messages, and follows them.
    pub(super) fn follow(&mut self) {
        (self.top, self.selected, self.later) = (None, None, None);
    }

    /// Whether new messages wait, so as not to move what is being read.
    pub(super) fn is_held(&self) -> bool {
        self.selected.is_some() || self.top.is_some()
    }

    /// Events may have been missed, and requests have failed.
    pub fn reconnect(&mut self) {
        self.freshness.invalidate();
        self.outdated.extend(self.selection().map(|it| it.id));
        if !matches!(self.room, Room::Thread(..)) {
            self.earlier = Freshness::default();
        }
        self.later.iter_mut().for_each(|later| *later = Freshness::default());
    }

    pub fn hear(&mut self, what: &EventKind) {
        // A selection holds back the next page, but an erased text must not stay in sight.
        if let EventKind::Retracted { id } = what {
            for message in &mut self.messages {
                message.quote.take_if(|_| message.re == Some(*id));
                if message.id == *id {
                    (message.body, message.attachments, message.retracted) =
                        (String::new(), Vec::new(), true);
                }
            }
        }
        let concerns = match (what, &self.room) {
            // What is owed is a post's copy for each whom it asks, which has an id of its own.
            (EventKind::Settled { .. }, Room::Channel(_) | Room::Thread(..)) => {
                let settles = |act| matches!(act, Action::Decline | Action::Resolve);
                let is_open = |it: &&Message| it.owed || it.actions.keys().copied().any(settles);
                self.outdated.extend(self.messages.iter().filter(is_open).map(|it| it.id));
                false
            }
            (
                EventKind::Delivery { id, .. }
                | EventKind::Settled { id }
                | EventKind::Retracted { id },
                _,
            ) => {
                let is_here = self.messages.iter().any(|message| message.id == *id);
                if is_here && self.is_held() {
                    self.outdated.insert(*id);
                }
                is_here
            }
            (EventKind::Changed { subject: reply::Subject::People, .. }, _) => {
                self.outdated.extend(self.selection().map(|it| it.id));
                true
            }
            (EventKind::Message { from, to, .. }, Room::Direct(name)) => from == name || to == name,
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

    /// The message with which the page after `messages` starts.
    fn edge(&self) -> Option<MessageId> {
        self.messages.back().map(|last| last.id).or(self.top)
    }

    pub(super) fn fetch(&mut self, out: &mut Outbox) {
        if !self.is_held() && self.freshness.due() {
            let room = self.room.clone();
            out.call_for(room.page(None, None, false), move |app, it| app.take_latest(&room, it));
        }
        if let (Some(back), Some(first)) = (self.selected, self.messages.front().map(|it| it.id))
            && back + PAGE / 2 >= self.messages.len()
            && self.earlier.due()
        {
            let room = self.room.clone();
            let request = room.page(Some(first), None, true);
            out.call_for(request, move |app, page| app.take_earlier(&room, first, page));
        }
        if self.selected.unwrap_or(self.messages.len()) < PAGE / 2
            && let Some(from) = self.edge()
            && self.later.as_mut().is_some_and(Freshness::due)
        {
            let room = self.room.clone();
            let request = room.page(None, Some(from), self.first_unread.is_none());
            out.call_for(request, move |app, page| app.take_later(&room, from, page));
        }
        while let Some(id) = self.outdated.pop_first() {
            let room = self.room.clone();
            out.call(Show { id: id.to_string(), peek: true }, move |app, message| {
                let mut held = app.chats.get_mut(&room).into_iter().flat_map(|it| &mut it.messages);
                // The reply may be from before a retraction.
                if let (Some(old), Ok(new)) = (held.find(|it| it.id == id), message)
                    && (new.retracted || !old.retracted)
                {
                    *old = new;
                }
            });
        }
    }
}

impl App {
    fn take_latest(&mut self, room: &Room, page: Result<Vec<Message>>) {
        let Some(chat) = self.chats.get_mut(room) else { return };
        chat.freshness.answered();
        let page = match page {
            Ok(_) if chat.is_held() => return chat.freshness.invalidate(),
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
            // It comes whole.
            Room::Thread(..) => _ = chat.earlier.due(),
            Room::Search(_) => chat.selected = (!page.is_empty()).then_some(0),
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

    fn take_later(&mut self, room: &Room, from: MessageId, page: Result<Vec<Message>>) {
        let is_awaited = |chat: &&mut Chat| chat.later.is_some() && chat.edge() == Some(from);
        let Some(chat) = self.chats.get_mut(room).filter(is_awaited) else { return };
        let mut page = match page {
            Ok(page) => page,
            Err(error) => {
                if error.code != Code::NodeDown {
                    chat.follow();
                }
                return self.complain(&error);
            }
        };
        let is_first = chat.messages.is_empty();
        page.retain(|message| is_first || message.id != from);
        chat.later = (!page.is_empty()).then(Freshness::default);
        match &mut chat.selected {
            _ if is_first && page.is_empty() => chat.follow(),
            Some(back) if is_first => (*back, chat.top) = (page.len() - 1, None),
            Some(back) => *back += page.len(),
            None => {}
        }
        chat.messages.extend(page);
        self.mesh.invalidate_mail();
    }
}
