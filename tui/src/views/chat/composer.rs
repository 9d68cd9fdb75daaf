//! Writing a message.

use std::mem;

use tabmesh_protocol::{
    Request, Result,
    reply::Sent,
    request::{Ask, Reply, Send},
};

use super::Room;
use crate::{
    action::Action,
    app::{App, Mesh, OPERATOR},
    editor::Editor,
    input::{CTRL, Code, Gesture},
};

#[derive(Default)]
pub struct Composer {
    pub draft: Editor,
    /// An index into the room's [`manners`].
    manner: usize,
    /// Messages that the node has yet to accept.
    sending: usize,

    /// The text and key of one that failed. It may have been kept all the same.
    doubtful: Option<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    Ask,
    Fyi,
}

pub fn manners(room: &Room) -> &'static [(Manner, &'static str)] {
    match room {
        Room::Direct(_) => {
            &[(Manner::Plain, "message"), (Manner::Ask, "ask"), (Manner::Fyi, "fyi")]
        }
        Room::Channel(_) => &[(Manner::Plain, "post"), (Manner::Ask, "ask")],
        Room::Thread(..) | Room::Search(_) => &[(Manner::Plain, "reply")],
    }
}

impl Composer {
    pub fn has_unsent(&self) -> bool {
        self.sending > 0 || !self.draft.is_blank()
    }

    pub fn manner(&self, room: &Room) -> (Manner, &'static str) {
        manners(room)[self.manner % manners(room).len()]
    }

    /// The agents or channels that the word at the cursor could be.
    pub fn completions(&self, mesh: &Mesh) -> Vec<String> {
        let word = self.draft.word();
        if !word.starts_with(['@', '#']) {
            return Vec::new();
        }
        let agents = mesh.agents.iter().map(|agent| &*agent.name).chain([OPERATOR]);
        let channels = mesh.channels.iter().map(|channel| format!("#{}", channel.name));
        let (names, word) = (agents.map(|name| format!("@{name}")), word.to_lowercase());
        names.chain(channels).filter(|name| name.starts_with(&word)).collect()
    }
}

impl App {
    /// Returns whether the composer is open, and so took the gesture.
    pub fn compose(&mut self, room: &Room, gesture: &Gesture) -> bool {
        let Some(chat) = self.chats.get_mut(room).filter(|chat| chat.is_composing()) else {
            return false;
        };
        let composer = &mut chat.composer;
        if let (false, Gesture::Key(key)) = (composer.draft.edit(gesture), gesture) {
            match (key.code, key.mods) {
                (Code::Enter, 0) if !composer.draft.is_blank() => self.send(room),
                (Code::Tab, 0) => {
                    if let Some(name) = composer.completions(&self.mesh).first() {
                        composer.draft.replace_word(&format!("{name} "));
                    }
                }
                (Code::Char('t'), CTRL) => composer.manner += 1,
                (Code::Up, _) => self.act_in_chat(room, Action::Up),
                (Code::PageUp, _) => self.act_in_chat(room, Action::PageUp),
                (Code::Esc, _) => self.act_in_chat(room, Action::Back),
                _ => {}
            }
        }
        true
    }

    fn send(&mut self, room: &Room) {
        let Some(chat) = self.chats.get_mut(room) else { return };
        let composer = &mut chat.composer;
        let text = mem::take(&mut composer.draft).text().to_owned();
        composer.sending += 1;
        let again = composer.doubtful.take().filter(|(failed, _)| *failed == text);
        let fresh = || format!("{}-{}", self.origin.key, self.out.serial());
        let key = again.map_or_else(fresh, |(_, key)| key);
        let request = request(room, composer.manner(room).0, text.clone(), Some(key.clone()));
        let room = room.clone();
        self.out.call_for(request, move |app, sent: Result<Sent>| {
            let Some(chat) = app.chats.get_mut(&room) else { return };
            chat.composer.sending -= 1;
            chat.freshness.invalidate();
            match sent {
                Ok(sent) => app.warn(sent.warning),
                Err(error) => {
                    let since = chat.composer.draft.text();
                    let gap = if since.is_empty() { "" } else { "\n" };
                    chat.composer.draft = Editor::from(&*format!("{text}{gap}{since}"));
                    chat.composer.doubtful = Some((text, key));
                    app.complain(&error);
                }
            }
        });
    }
}

fn request(room: &Room, manner: Manner, text: String, key: Option<String>) -> Request {
    match (room, room.to_string(), manner) {
        (Room::Thread(_, root), ..) => {
            Reply { id: root.to_string(), text, key, ..Reply::default() }.into()
        }
        (_, to, Manner::Ask) => Ask { to, text, key, ..Ask::default() }.into(),
        (_, to, _) => Send { to, text, key, fyi: manner == Manner::Fyi, ..Send::default() }.into(),
    }
}
