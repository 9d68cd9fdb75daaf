//! Comments on lines, from unsent to answered.

use tabmesh_protocol::{Code, limits, reply::Comment};
use tabmesh_sync::NodeId;

use super::{layout::Board, note::Note};
use crate::hub::{
    error::{Result, refuse},
    validate,
};

/// The machines of the person who asks, whose unsent comments they see. None for an agent.
#[derive(Debug, Clone, Default)]
pub struct Reader(pub(in crate::hub) Vec<NodeId>);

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
    pub(in crate::hub) fn add_note(&mut self, mut note: Note) -> Result<Comment> {
        self.last_note += 1;
        note.comment.id = self.last_note;
        self.notes.push(note.clone());
        self.make_room(note.comment.id)?;
        Ok(note.comment)
    }

    pub(in crate::hub) fn edit_note(&mut self, reader: &Reader, id: u32, text: &str) -> Result<()> {
        let (text, at) = (validate::prose("comment", text)?, self.note(reader, id)?);
        if text.is_empty() {
            self.notes.remove(at);
            return Ok(());
        } else if self.notes[at].comment.sent {
            return refuse(Code::Conflict, format!("comment {id} has been sent"), "add another");
        } else {
            self.notes[at].comment.text = text;
        }
        self.make_room(id)
    }

    pub(in crate::hub) fn mark_sent(&mut self, reader: &Reader, sent: &[Comment]) {
        for Note { comment, author, .. } in &mut self.notes {
            if let Some(now) = sent.iter().find(|it| it.id == comment.id)
                && reader.0.contains(author)
            {
                (comment.sent, comment.place.line) = (true, now.place.line);
            }
        }
    }

    /// Adds an answer to a comment that has been sent, and returns that comment.
    pub(in crate::hub) fn answer_note(
        &mut self,
        id: u32,
        by: String,
        text: String,
    ) -> Result<Note> {
        let at = self.note(&Reader::default(), id)?;
        self.notes[at].comment.answers.push((by, text));
        let note = self.notes[at].clone();
        self.make_room(id).map(|()| note)
    }

    /// Takes the comments that an earlier host had. Each keeps its id, by which it may be being
    /// written or answered, unless another has that here.
    pub(in crate::hub) fn adopt_notes(&mut self, notes: Vec<Note>) {
        self.last_note = notes.iter().map(|it| it.comment.id).fold(self.last_note, u32::max);
        for mut note in notes {
            note.moves = note.moves.saturating_add(1);
            self.notes.retain(|it| it.nonce != note.nonce || it.moves >= note.moves);
            if self.notes.iter().any(|it| it.nonce == note.nonce) {
                continue;
            }
            if self.notes.iter().any(|it| it.comment.id == note.comment.id) {
                self.last_note = self.last_note.saturating_add(1);
                note.comment.id = self.last_note;
            }
            self.notes.push(note);
        }
        self.notes.sort_by_key(|note| note.comment.id);
        // Unsent comments stay even if there is no room. No more are taken until they are sent.
        let _ = self.make_room(self.last_note);
    }

    fn note(&self, reader: &Reader, id: u32) -> Result<usize> {
        let is_it =
            |it: &Note| it.comment.id == id && (it.comment.sent || reader.0.contains(&it.author));
        let Some(at) = self.notes.iter().position(is_it) else {
            let hint = "it may have been removed; look at the comments again";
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
