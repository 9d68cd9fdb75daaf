//! Keeping one panel's content up to date with its source.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tabmesh_protocol::{
    Code, Error, Result, limits,
    reply::{Format, Role},
};

use super::{
    diff,
    files::{self, Stamp},
};
use crate::{
    blocking::blocking,
    hub::board::{Board, Panel, Source, no_pane},
    mutex::lock,
    panel::{Doc, shown},
    path::real,
};

/// The least time between two runs of git for one panel.
const DIFF_EVERY: Duration = Duration::from_secs(1);

pub struct Content {
    pub doc: Doc,
    pub hash: blake3::Hash,
    pub error: Option<Error>,
}

pub struct Slot {
    /// Holds what the panel is fed, or what its command printed.
    pub file: PathBuf,
    pub writing: tokio::sync::Mutex<()>,
    /// Locked while the source is read.
    fresh: tokio::sync::Mutex<Fresh>,
    content: Mutex<Option<Arc<Content>>>,
}

/// For how long the content can be taken as it is.
#[derive(Default)]
enum Fresh {
    #[default]
    No,
    While(Stamp),
    Until(Instant),
}

impl Slot {
    pub fn new(file: PathBuf) -> Self {
        let (writing, fresh, content) = Default::default();
        Self { file, writing, fresh, content }
    }

    pub fn last(&self) -> Option<Arc<Content>> {
        lock(&self.content).clone()
    }

    pub async fn refresh(&self, board: &Arc<Board>, pane: u32) -> Result<Arc<Content>> {
        let panel = board.panels.get(&pane).ok_or_else(|| no_pane(pane))?.clone();
        let mut fresh = self.fresh.lock().await;
        let file = if let Source::File(path) = &panel.source { path } else { &self.file }.clone();
        let stamped = file.clone();
        let (stamp, began) = (blocking(move || Ok(Stamp::of(&stamped))).await?, Instant::now());
        match (&*fresh, self.last()) {
            (Fresh::While(was), Some(last)) if Some(*was) == stamp => return Ok(last),
            (Fresh::Until(end), Some(last)) if began < *end => return Ok(last),
            _ => {}
        }
        let (within, tail) = (panel.within.clone(), panel.format == Format::Tail);
        let (mut top, mut next) = (None, stamp.map_or(Fresh::No, Fresh::While));
        let text = match &panel.source {
            Source::Diff { base, path, whole } => {
                let diff = diff::read(base, path, *whole, within.as_deref()).await;
                // In a huge repository, git gets a tenth of the time at most.
                next = Fresh::Until(Instant::now() + DIFF_EVERY.max(10 * began.elapsed()));
                diff.map(|(folder, text)| (top = Some(folder), text).1)
            }
            Source::File(_) => blocking(move || files::read(&file, within.as_deref(), tail)).await,
            _ => blocking(move || files::read_fed(&file, tail)).await,
        };
        let (last, folder) = (self.last(), board.folder.clone());
        let content = blocking(move || {
            let hash =
                blake3::hash(text.as_ref().unwrap_or_else(|error| &error.message).as_bytes());
            let same = last.filter(|last| last.hash == hash);
            Ok(same.unwrap_or_else(|| {
                let doc = text.and_then(|text| parse(text, &panel, &folder, top));
                let error = doc.as_ref().err().cloned();
                let notice = |it: Error| Doc::notice(&format!("{it}\n{}", it.hint), Role::Error);
                Arc::new(Content { doc: doc.unwrap_or_else(notice), hash, error })
            }))
        });
        let content = content.await?;
        (*fresh, *lock(&self.content)) = (next, Some(content.clone()));
        Ok(content)
    }
}

/// `top` is that of the repository that a diff is of.
fn parse(text: String, panel: &Panel, folder: &Path, top: Option<PathBuf>) -> Result<Doc> {
    if text.len() > limits::PANEL || text.lines().count() > limits::PANEL_LINES {
        let (mebibytes, lines) = (limits::PANEL >> 20, limits::PANEL_LINES);
        let message = format!("a panel shows at most {mebibytes} MiB and {lines} lines");
        return Err(Error::new(Code::TooLarge, message, "show less, or its end as a tail"));
    }
    if text.is_empty() && top.is_some() {
        return Ok(Doc::notice("no changes", Role::Faint));
    }
    // So a file has one name, whether it is reached by itself or through a diff.
    let folder = real(folder).unwrap_or_default();
    let name = |path: &Path| shown(&real(path).unwrap_or(path.into()), &folder);
    let own = if let Source::File(path) = &panel.source { name(path) } else { panel.title.clone() };
    let rename =
        |path: &str| top.as_ref().map_or(path.into(), |top| shown(&top.join(path), &folder));
    Ok(Doc::new(text, panel.format, &own, rename))
}
