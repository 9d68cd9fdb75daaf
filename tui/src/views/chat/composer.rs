//! Writing a message.

use tabmesh_protocol::{
    Request,
    reply::{Action as Act, Sent},
    request::{Ask, Reply, Send},
};

use super::{Chat, Room};
use crate::{
    action::Action,
    app::{App, Attempt, Draft, Mesh, OPERATOR, Typed, Verdict, choose, decode},
    editor::Editor,
    input::{CTRL, Code, Gesture},
    text,
};

#[derive(Default)]
pub struct Composer {
    pub draft: Editor,
    /// An index into the room's [`manners`].
    manner: usize,
    /// At sending the draft, which failed. It may have arrived all the same.
    attempt: Option<Attempt>,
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

impl Room {
    /// What its drafts are kept under.
    pub(super) fn place(&self) -> u64 {
        text::digest(format!("{self:?}"))
    }
}

impl Chat {
    pub fn draft(&self) -> Option<Draft> {
        let (room, Composer { draft, attempt, .. }) = (&self.room, &self.composer);
        let label = self.composer.manner(room).1.into();
        (!draft.is_blank()).then(|| Draft {
            place: room.place(),
            title: room.to_string(),
            fields: vec![Typed { label, was: String::new(), text: draft.text().into() }],
            attempt: attempt.clone(),
        })
    }
}

impl Composer {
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
                (Code::Down, _) => self.act_in_chat(room, Action::Down),
                (Code::PageDown, _) => self.act_in_chat(room, Action::PageDown),
                (Code::Esc, _) => self.act_in_chat(room, Action::Back),
                _ => {}
            }
        }
        true
    }

    /// Whether a post may go there now. The node alone judges any other message.
    pub(super) fn may_post(&self, room: &Room) -> Verdict<'_> {
        let (Room::Channel(name) | Room::Thread(name, _)) = room else { return Verdict::Free };
        let Some(channel) = self.mesh.channel(name) else { return Verdict::Free };
        choose(&channel.actions, &[Act::Post], &format!("#{name} as it is now"))
    }

    /// Puts the oldest unsent message back in its box, if that is empty. Joined to another text, it
    /// would be a new message, and could arrive twice.
    pub(super) fn restore_draft(&mut self, room: &Room) {
        if self.chats.get(room).is_some_and(|chat| chat.composer.draft.is_blank())
            && let Some(draft) = self.take_draft(room.place())
            && let Some(chat) = self.chats.get_mut(room)
        {
            let is_its = |label| draft.fields.iter().any(|field| field.label == label);
            let manner = manners(room).iter().position(|it| is_its(it.1)).unwrap_or(0);
            let text = Editor::from(&*draft.text());
            chat.composer = Composer { draft: text, manner, attempt: draft.attempt };
        }
    }

    fn send(&mut self, room: &Room) {
        let if_match = match self.may_post(room) {
            Verdict::Refused(refusal) => return self.decline(&refusal.clone()),
            Verdict::Absent(why) => return self.warn(Some(why)),
            Verdict::Offered(_, offer) if matches!(room, Room::Channel(_)) => {
                offer.if_match.clone()
            }
            _ => None,
        };
        let Some(chat) = self.chats.get_mut(room) else { return };
        let Some(draft) = chat.draft() else { return };
        let request = request(room, chat.composer.manner(room).0, draft.text());
        let attempt = self.out.attempt(&request, chat.composer.attempt.take());
        chat.composer.draft = Editor::default();
        chat.follow();
        let (room, kept) = (room.clone(), draft.clone());
        let then = move |app: &mut Self, reply| {
            app.chats.get_mut(&room).into_iter().for_each(|chat| chat.freshness.invalidate());
            match reply {
                Ok(sent) => app.warn(decode::<Sent>(sent).ok().and_then(|sent| sent.warning)),
                Err((error, attempt)) => {
                    app.drafts.push(Draft { attempt, ..kept });
                    app.complain(&error);
                }
            }
            app.restore_draft(&room);
        };
        self.under(if_match, |app| app.attempt(request, attempt, Some(draft), then));
    }
}

fn request(room: &Room, manner: Manner, text: String) -> Request {
    match (room, room.to_string(), manner) {
        (Room::Thread(_, root), ..) => {
            Reply { id: root.to_string(), text, ..Reply::default() }.into()
        }
        (_, to, Manner::Ask) => Ask { to, text, ..Ask::default() }.into(),
        (_, to, _) => Send { to, text, fyi: manner == Manner::Fyi, ..Send::default() }.into(),
    }
}
