//! One tab's panels: their content as last read, and the layouts and rows made from it.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, Weak},
};

use serde_json::json;
use tabmesh_protocol::{Result, Size, reply};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    command::Runner,
    content::{Content, Slot},
    files,
};
use crate::{
    blocking::blocking,
    hub::board::{Board, Reader, Source, no_pane},
    mutex::lock,
    panel::Sheet,
};

pub struct TabPanels {
    /// Holds a file for each panel that is fed or runs a command.
    folder: PathBuf,
    board: watch::Sender<Arc<Board>>,
    slots: Mutex<BTreeMap<u32, Open>>,
    /// In the order that they came.
    viewers: Mutex<Vec<Weak<Size>>>,
}

struct Open {
    slot: Arc<Slot>,
    _command: Option<AbortOnDropHandle<()>>,
}

impl TabPanels {
    pub fn new(folder: PathBuf) -> Self {
        let (board, slots, viewers) = Default::default();
        Self { folder, board, slots, viewers }
    }

    /// Counts a viewer until the result is dropped.
    pub fn view(&self, size: Size) -> Arc<Size> {
        let (viewer, mut viewers) = (Arc::new(size), lock(&self.viewers));
        viewers.retain(|it| it.strong_count() > 0);
        viewers.push(Arc::downgrade(&viewer));
        viewer
    }

    /// That of the latest viewer who is still there.
    pub fn size(&self) -> Size {
        let latest = lock(&self.viewers).iter().rev().find_map(Weak::upgrade);
        latest.map_or(self.board().size, |size| *size)
    }

    pub fn board(&self) -> Arc<Board> {
        self.board.borrow().clone()
    }

    pub fn follow(&self) -> watch::Receiver<Arc<Board>> {
        self.board.subscribe()
    }

    pub fn set(&self, runner: &Arc<Runner>, board: Arc<Board>) {
        let mut slots = lock(&self.slots);
        for (_, closed) in slots.extract_if(.., |pane, _| !board.panels.contains_key(pane)) {
            let _ = std::fs::remove_file(&closed.slot.file);
        }
        for (&pane, panel) in &board.panels {
            slots.entry(pane).or_insert_with(|| {
                let slot = Arc::new(Slot::new(self.folder.join(pane.to_string())));
                let _command = match panel.source.clone() {
                    Source::Command(it) => Some(runner.clone().keep_fresh(it, slot.file.clone())),
                    _ => None,
                };
                Open {
                    slot,
                    _command: _command.map(|task| AbortOnDropHandle::new(tokio::spawn(task))),
                }
            });
        }
        self.board.send_replace(board);
    }

    fn slot(&self, pane: u32) -> Result<Arc<Slot>> {
        lock(&self.slots).get(&pane).map(|open| open.slot.clone()).ok_or_else(|| no_pane(pane))
    }

    /// What a panel that is not open yet would show.
    pub async fn try_out(&self, board: &Arc<Board>, pane: u32) -> Result<Arc<Content>> {
        let content = Slot::new(self.folder.join(pane.to_string())).refresh(board, pane).await?;
        content.error.clone().map_or(Ok(content), Err)
    }

    pub async fn refresh(&self, board: &Arc<Board>, pane: u32) -> Result<Arc<Content>> {
        self.slot(pane)?.refresh(board, pane).await
    }

    pub async fn refresh_all(&self, board: &Arc<Board>) {
        for &pane in board.panels.keys() {
            // It fails only for a pane that has been closed meanwhile.
            let _ = self.refresh(board, pane).await;
        }
    }

    /// What followers were last told of, so that scrolling never waits for a source.
    pub async fn shown(&self, board: &Arc<Board>, pane: u32) -> Result<Arc<Content>> {
        match self.slot(pane)?.last().filter(|_| self.board.receiver_count() > 0) {
            Some(content) => Ok(content),
            None => self.refresh(board, pane).await,
        }
    }

    pub async fn update(&self, pane: u32, text: String, append: bool) -> Result<()> {
        let slot = self.slot(pane)?;
        let (_turn, file) = (slot.writing.lock().await, slot.file.clone());
        let tail =
            self.board().panels.get(&pane).is_some_and(|it| it.format == reply::Format::Tail);
        blocking(move || files::feed(&file, &text, append, tail)).await
    }

    /// `tried` stands in for a panel that is not open.
    pub async fn layout(
        &self,
        board: &Arc<Board>,
        reader: &Reader,
        size: Size,
        tried: Option<(u32, Arc<Content>)>,
    ) -> reply::Layout {
        let mut contents = BTreeMap::from_iter(tried);
        for &pane in board.panels.keys() {
            if let Ok(slot) = self.slot(pane) {
                let content = match slot.last() {
                    None => slot.refresh(board, pane).await.ok(),
                    last => last,
                };
                contents.extend(content.map(|content| (pane, content)));
            }
        }
        let unsent = reader.unsent(board).count();
        let bare = reply::Layout { size, focus: board.focus, panes: board.panes(size), unsent };
        let (mut layout, board, reader) = (bare.clone(), board.clone(), reader.clone());
        let filled = blocking(move || {
            for pane in &mut layout.panes {
                let Some(content) = contents.get(&pane.id) else { continue };
                let (sheet, revision) = sheet(content, &board, &reader, pane.id, pane.inner.width);
                (pane.rows, pane.revision) = (sheet.total(), revision);
                pane.overflow_rows = pane.rows.saturating_sub(pane.inner.height.into());
                pane.pointed = board.panels[&pane.id].pointed;
                pane.error = content.error.as_ref().map(ToString::to_string);
            }
            Ok(layout)
        });
        filled.await.unwrap_or(bare)
    }

    /// `look` is also given the pane's inner rectangle and its revision.
    pub async fn read<T: Send + 'static>(
        &self,
        board: Arc<Board>,
        reader: Reader,
        pane: u32,
        width: Option<u16>,
        look: impl FnOnce(Sheet, reply::Rect, u32) -> T + Send + 'static,
    ) -> Result<T> {
        let content = self.shown(&board, pane).await?;
        let mut panes = board.panes(self.size()).into_iter();
        let inner = panes.find(|it| it.id == pane).ok_or_else(|| no_pane(pane))?.inner;
        blocking(move || {
            let (sheet, revision) =
                sheet(&content, &board, &reader, pane, width.unwrap_or(inner.width));
            Ok(look(sheet, inner, revision))
        })
        .await
    }
}

/// With its revision.
fn sheet<'a>(
    content: &'a Content,
    board: &Board,
    reader: &Reader,
    pane: u32,
    width: u16,
) -> (Sheet<'a>, u32) {
    let highlight = &board.panels[&pane].highlight;
    let comments = Vec::from_iter(reader.sees(board).map(|note| (&note.comment, &note.anchor)));
    let extras = json!([highlight, Vec::from_iter(comments.iter().map(|it| it.0))]).to_string();
    let [a, b, c, d, ..] =
        *blake3::keyed_hash(content.hash.as_bytes(), extras.as_bytes()).as_bytes();
    let sheet = content.doc.sheet(width.into(), highlight, comments.into_iter());
    (sheet, u32::from_le_bytes([a, b, c, d]))
}
