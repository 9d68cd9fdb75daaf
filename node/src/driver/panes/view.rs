//! What one reader sees of a panel, and what viewers were sent lately.

use std::{collections::VecDeque, ops::RangeInclusive, sync::Arc};

use serde_json::json;
use tabmesh_protocol::reply::Selection;

use super::content::Content;
use crate::{
    hub::board::{Board, Reader},
    panel::Sheet,
};

/// How many views of a panel are kept, and how many bytes. The last two are kept whatever they weigh.
const KEPT: usize = 16;
const KEPT_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct View {
    pub revision: u32,
    content: Arc<Content>,
    board: Arc<Board>,
    reader: Reader,
    pane: u32,
}

impl View {
    /// The board must have the pane.
    pub fn new(content: Arc<Content>, board: Arc<Board>, reader: Reader, pane: u32) -> Self {
        let comments = Vec::from_iter(reader.sees(&board).map(|note| &note.comment));
        let extras = json!([board.panels[&pane].highlight, comments]).to_string();
        let [a, b, c, d, ..] =
            *blake3::keyed_hash(content.hash.as_bytes(), extras.as_bytes()).as_bytes();
        Self { revision: u32::from_le_bytes([a, b, c, d]), content, board, reader, pane }
    }

    pub fn sheet(&self, width: u16) -> Sheet<'_> {
        let Self { content, board, reader, pane, .. } = self;
        let comments = reader.sees(board).map(|note| (&note.comment, &note.anchor));
        content.doc.sheet(width.into(), &board.panels[pane].highlight, comments)
    }

    /// Where a selection that was made in this view is in another, at this width.
    pub fn follow(&self, selection: Selection, now: &Self, width: u16) -> Option<Selection> {
        if (selection.revision, selection.width) == (now.revision, width) {
            return Some(selection);
        }
        let (top, bottom) =
            self.sheet(selection.width).follow(rows(selection), &now.sheet(width))?;
        let is_downwards = selection.anchor < selection.cursor;
        let (anchor, cursor) = if is_downwards { (top, bottom) } else { (bottom, top) };
        Some(Selection { revision: now.revision, width, anchor, cursor })
    }
}

pub fn rows(Selection { anchor, cursor, .. }: Selection) -> RangeInclusive<usize> {
    anchor.min(cursor)..=anchor.max(cursor)
}

/// The views that may still be on a screen, the latest first.
#[derive(Default)]
pub struct Recent(VecDeque<View>);

impl Recent {
    pub fn keep(&mut self, view: View) {
        self.0.retain(|kept| kept.revision != view.revision);
        self.0.push_front(view);
        let weight = |views: &VecDeque<View>| -> usize {
            views.iter().map(|view| view.content.doc.weight()).sum()
        };
        while self.0.len() > KEPT || self.0.len() > 2 && weight(&self.0) > KEPT_BYTES {
            self.0.pop_back();
        }
    }

    /// It counts as the latest again, since a viewer still has it.
    pub fn recall(&mut self, revision: u32) -> Option<View> {
        let view = self.0.iter().find(|view| view.revision == revision)?.clone();
        self.keep(view.clone());
        Some(view)
    }
}
