//! One tab's panels: their content as last read, and the layouts and rows made from it.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU32, Ordering},
    },
};

use tabmesh_protocol::{Code, Error, Result, Size, limits, reply, request};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    command::Runner,
    content::{Content, Slot},
    files,
    view::{self, Recent, View},
};
use crate::{
    blocking::blocking,
    hub::board::{Board, Reader, Source, Target, no_pane},
    mutex::lock,
    panel::Anchor,
};

pub struct TabPanels {
    /// Holds a file for each panel that is fed or runs a command.
    folder: PathBuf,
    board: watch::Sender<Arc<Board>>,
    slots: Mutex<BTreeMap<u32, Open>>,
    /// In the order that they came.
    viewers: Mutex<Vec<Weak<Size>>>,
    redrawn: Arc<AtomicU32>,
}

struct Open {
    slot: Arc<Slot>,
    recent: Recent,
    _command: Option<AbortOnDropHandle<()>>,
}

impl TabPanels {
    pub fn new(folder: PathBuf, redrawn: Arc<AtomicU32>) -> Self {
        let (board, slots, viewers) = Default::default();
        Self { folder, board, slots, viewers, redrawn }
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
                    recent: Recent::default(),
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
    async fn shown(&self, board: &Arc<Board>, pane: u32) -> Result<Arc<Content>> {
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
            if let Ok(slot) = self.slot(pane)
                && !contents.contains_key(&pane)
            {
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
        let redrawn = self.redrawn.load(Ordering::Relaxed);
        let filled = blocking(move || {
            for pane in &mut layout.panes {
                if pane.view.is_some() {
                    pane.revision = redrawn;
                    continue;
                }
                let Some(content) = contents.get(&pane.id) else { continue };
                let view = View::new(content.clone(), board.clone(), reader.clone(), pane.id);
                (pane.rows, pane.revision) = (view.sheet(pane.inner.width).total(), view.revision);
                pane.overflow_rows = pane.rows.saturating_sub(pane.inner.height.into());
                pane.pointed = board.panels[&pane.id].pointed;
                pane.error = content.error.as_ref().map(ToString::to_string);
            }
            Ok(layout)
        });
        filled.await.unwrap_or(bare)
    }

    /// What the reader sees of a panel now.
    pub async fn view_of(&self, board: &Arc<Board>, reader: &Reader, pane: u32) -> Result<View> {
        let content = self.shown(board, pane).await?;
        board.panels.get(&pane).ok_or_else(|| no_pane(pane))?;
        Ok(View::new(content, board.clone(), reader.clone(), pane))
    }

    pub fn inner(&self, board: &Board, pane: u32) -> Result<reply::Rect> {
        let found = board.panes(self.size()).into_iter().find(|it| it.id == pane);
        Ok(found.ok_or_else(|| no_pane(pane))?.inner)
    }

    pub async fn rows(
        &self,
        board: &Arc<Board>,
        reader: &Reader,
        pane: u32,
        call: request::Rows,
    ) -> Result<reply::Rows> {
        let (view, inner) = (self.view_of(board, reader, pane).await?, self.inner(board, pane)?);
        let selected = call.selection.and_then(|it| Some((self.recall(pane, it, &view)?, it)));
        if let Some(open) = lock(&self.slots).get_mut(&pane) {
            open.recent.keep(view.clone());
        }
        blocking(move || {
            let width = call.width.unwrap_or(inner.width);
            let count = call.count.unwrap_or(inner.height.into()).min(limits::ROWS);
            let sheet = view.sheet(width);
            let total = sheet.total();
            let from = call.from.unwrap_or(sheet.home(count)).min(total.saturating_sub(count));
            let (revision, rows) = (view.revision, sheet.rows(from..from + count));
            let selection = selected.and_then(|(seen, it)| seen.follow(it, &view, width));
            Ok(reply::Rows { from, total, revision, rows, selection })
        })
        .await
    }

    pub async fn quote(
        &self,
        board: &Arc<Board>,
        reader: &Reader,
        pane: u32,
        target: Target,
    ) -> Result<(reply::Comment, Anchor)> {
        let selection = match target {
            Target::Lines(lines) => return self.shown(board, pane).await?.doc.quote(&lines),
            Target::Rows(selection) => selection,
        };
        let now = self.view_of(board, reader, pane).await?;
        let Some(seen) = self.recall(pane, selection, &now) else {
            let message = "the panel has changed since those rows were selected";
            return Err(Error::new(Code::Conflict, message, "select them again"));
        };
        blocking(move || seen.sheet(selection.width).quote(view::rows(selection))).await
    }

    /// The view in which a selection was made.
    fn recall(&self, pane: u32, selection: reply::Selection, now: &View) -> Option<View> {
        if selection.revision == now.revision {
            return Some(now.clone());
        }
        lock(&self.slots).get_mut(&pane)?.recent.recall(selection.revision)
    }
}
