//! Comments on lines, from unsent to answered.

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    Code, limits,
    reply::Comment,
    request::{self, CommentAnswer},
};
use tabmesh_sync::{NodeId, mail::Party};

use super::{Board, Reader};
use crate::{
    hub::{Hub, Result, caller::Caller, given, refuse},
    panel::Anchor,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub comment: Comment,
    pub author: NodeId,
    pub anchor: Anchor,
    /// Its path names a file, in which its lines can be looked for when no pane shows them.
    pub on_disk: bool,
    /// Random, so that no other comment is ever taken for it.
    pub nonce: u64,
}

impl Reader {
    pub fn sees<'a>(&self, board: &'a Board) -> impl Iterator<Item = &'a Note> {
        let notes = board.notes.iter().filter(|note| !note.comment.text.is_empty());
        notes.filter(|note| note.comment.sent || self.0.contains(&note.author))
    }

    pub fn unsent<'a>(&self, board: &'a Board) -> impl Iterator<Item = &'a Note> {
        self.sees(board).filter(|note| !note.comment.sent)
    }
}

impl Board {
    pub(super) fn add_note(&mut self, mut note: Note) -> Result<Comment> {
        self.last_note += 1;
        note.comment.id = self.last_note;
        self.notes.push(note.clone());
        self.make_room(note.comment.id)?;
        Ok(note.comment)
    }

    pub(super) fn edit_note(&mut self, reader: &Reader, id: u32, text: &str) -> Result<()> {
        let (text, at) = (given::prose("comment", text)?, self.note(reader, id)?);
        if text.is_empty() {
            self.notes.remove(at);
        } else if self.notes[at].comment.sent {
            return refuse(Code::Conflict, format!("comment {id} has been sent"), "add another");
        } else {
            self.notes[at].comment.text = text;
        }
        self.make_room(id)
    }

    pub(super) fn mark_sent(&mut self, reader: &Reader, sent: &[Comment]) {
        for Note { comment, author, .. } in &mut self.notes {
            if let Some(now) = sent.iter().find(|it| it.id == comment.id)
                && reader.0.contains(author)
            {
                (comment.sent, comment.place.line) = (true, now.place.line);
            }
        }
    }

    fn note(&self, reader: &Reader, id: u32) -> Result<usize> {
        let is_it =
            |it: &Note| it.comment.id == id && (it.comment.sent || reader.0.contains(&it.author));
        let Some(at) = self.notes.iter().position(is_it) else {
            let hint = "`tabmesh review list` shows them";
            return refuse(Code::NotFound, format!("the tab has no comment {id}"), hint);
        };
        Ok(at)
    }

    /// Drops the oldest comments that were sent or never written, but not the one to `keep`.
    fn make_room(&mut self, keep: u32) -> Result<()> {
        while serde_json::to_vec(&self.notes).is_ok_and(|json| json.len() > limits::REVIEW) {
            let is_spare = |it: &Comment| it.id != keep && (it.sent || it.text.is_empty());
            let Some(oldest) = self.notes.iter().position(|note| is_spare(&note.comment)) else {
                let message = format!("a tab holds {} KiB of comments", limits::REVIEW >> 10);
                return refuse(Code::TooLarge, message, "submit those that are unsent first");
            };
            self.notes.remove(oldest);
        }
        Ok(())
    }
}

impl Hub {
    pub(super) fn answer_comment(
        &mut self,
        caller: &Caller,
        board: &mut Board,
        CommentAnswer { id, text, .. }: &CommentAnswer,
    ) -> Result<()> {
        let text = given::prose("answer", text)?;
        given::body(&text)?;
        let at = board.note(&Reader::default(), *id)?;
        let Note { comment, author, .. } = &mut board.notes[at];
        let notice = request::Send {
            to: format!("operator@{}", self.replica.members().name(*author)),
            text: format!("On comment {id}, {}:{}: {text}", comment.place.path, comment.place.line),
            fyi: true,
            ..Default::default()
        };
        // A node can speak for no other's person, and one that has left cannot be told.
        let can_tell = caller.via.is_none() && self.replica.members().contains(*author);
        let is_own = self.is_same(&caller.party, &Party::Operator(*author));
        comment.answers.push((self.label(&caller.party), text));
        board.make_room(*id)?;
        if can_tell && !is_own {
            self.send(caller, &notice)?;
        }
        Ok(())
    }
}
