//! What panels show. A source is read when someone asks or follows, so panels that nobody
//! looks at cost nothing, but for their commands.

mod command;
mod content;
mod diff;
mod files;
mod plan;
mod review;
mod tab;
mod view;

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use serde::Serialize;
use serde_json::json;
use tabmesh_protocol::{Code, Error, Home, Line, Result, Size, limits, reply, request};
use tabmesh_sync::AgentId;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

pub use self::review::LocalServer;
use self::{command::Runner, tab::TabPanels};
use super::{
    handle::HubHandle,
    jsonl::{Socket, write, write_error},
};
use crate::{
    blocking::blocking,
    hub::{
        Input, Response,
        board::{Board, Change, Edit, Job, Reader, Source, Task},
    },
    mutex::lock,
};

/// How often the sources of a tab that is being followed are looked at.
const POLL: Duration = Duration::from_millis(150);
/// Columns of a plugin's panel that is asked for as rows.
const WIDEST_PLAN: u16 = 1_000;

pub struct Panes {
    /// Holds a folder for each tab.
    folder: PathBuf,
    hub: HubHandle,
    runner: Arc<Runner>,
    tabs: Mutex<HashMap<AgentId, Arc<TabPanels>>>,
    /// The revision of all plugins' panels. Followers see it at their next poll.
    redrawn: Arc<AtomicU32>,
}

impl Panes {
    pub fn new(home: Home, exe: PathBuf, hub: HubHandle, shutdown: CancellationToken) -> Self {
        let folder = home.state().join("panels");
        let runner = Arc::new(Runner::new(home, exe, hub.clone(), shutdown));
        Self { folder, hub, runner, tabs: Mutex::default(), redrawn: Arc::default() }
    }

    fn tab(&self, agent: AgentId) -> Arc<TabPanels> {
        let folder = self.folder.join(format!("{:x}", agent.0));
        let new = || Arc::new(TabPanels::new(folder, self.redrawn.clone()));
        lock(&self.tabs).entry(agent).or_insert_with(new).clone()
    }

    pub fn set_board(&self, agent: AgentId, board: Arc<Board>) {
        self.tab(agent).set(&self.runner, board);
    }

    pub fn redraw(&self, revision: u64) {
        self.redrawn.store(revision as u32, Ordering::Relaxed);
    }

    /// What to respond with next, or `None` if the connection is finished.
    pub async fn serve(
        &self,
        socket: &mut BufReader<impl Socket>,
        server: &impl LocalServer,
        job: Job,
    ) -> io::Result<Option<Response>> {
        let tab = self.tab(job.agent);
        if let Task::Follow(size) = job.task {
            return follow(socket, &tab, &job.reader, size).await.map(|()| None);
        }
        Ok(self
            .work(server, &tab, job)
            .await
            .unwrap_or_else(|error| Some(Response::Reply(Err(error)))))
    }

    async fn work(
        &self,
        server: &impl LocalServer,
        tab: &TabPanels,
        job: Job,
    ) -> Result<Option<Response>> {
        fn answer(reply: impl Serialize) -> Result<Option<Response>> {
            Ok(Some(Response::Reply(Ok(json!(reply)))))
        }
        let (Job { agent, reader, key, task }, board) = (job, tab.board());
        let edit = match task {
            Task::Layout => {
                tab.refresh_all(&board).await;
                Edit::Replied(json!(tab.layout(&board, &reader, tab.size(), None).await))
            }
            Task::Try(tried, pane, call) => {
                let content = tab.try_out(&tried, pane).await?;
                tab.refresh_all(&board).await;
                let layout = tab.layout(&tried, &reader, tab.size(), Some((pane, content))).await;
                let opened = reply::Opened { pane, layout };
                if call.dry_run {
                    return answer(opened);
                }
                Edit::Open(call, opened)
            }
            Task::Opened(pane) => {
                let layout = tab.layout(&board, &reader, tab.size(), None).await;
                Edit::Replied(json!(reply::Opened { pane, layout }))
            }
            Task::Render(pane, view, call) => {
                return answer(self.render(view, tab.inner(&board, pane)?, call).await?);
            }
            Task::Rows(pane, call) => return answer(tab.rows(&board, &reader, pane, call).await?),
            Task::Find(pane, call) => {
                let view = tab.view_of(&board, &reader, pane).await?;
                let width = call.width.unwrap_or(tab.inner(&board, pane)?.width);
                let find =
                    move || Ok(view.sheet(width).find(&call.text, call.from, call.backwards));
                return answer(blocking(find).await?);
            }
            Task::Update(pane, call) => {
                tab.update(pane, call.text, call.append).await?;
                Edit::Replied(json!(reply::Done {}))
            }
            Task::Highlight(pane, lines) => {
                let content = tab.refresh(&board, pane).await?;
                lines.iter().try_for_each(|lines| content.doc.resolve(lines).map(drop))?;
                Edit::Highlight(pane, lines)
            }
            Task::Quote(pane, target, text) => {
                let (comment, anchor) = tab.quote(&board, &reader, pane, target).await?;
                let on_disk = board.panels.get(&pane).is_some_and(|panel| match panel.source {
                    Source::File(_) => panel.format != reply::Format::Diff,
                    Source::Diff { .. } => !comment.place.old,
                    _ => false,
                });
                Edit::Comment { comment: reply::Comment { text, ..comment }, anchor, on_disk }
            }
            Task::Comments => {
                let list = move || Ok(review::comments(&board, reader.sees(&board)));
                return answer(blocking(list).await?);
            }
            Task::Sent(ids) => {
                let list = move || {
                    let notes = board.notes.iter().filter(|note| ids.contains(&note.comment.id));
                    Ok(review::comments(&board, notes))
                };
                Edit::Sent(blocking(list).await?)
            }
            Task::Draft(text) => {
                return answer(blocking(move || review::draft(&board, &reader, &text)).await?);
            }
            Task::Submit(call) => Edit::Replied(json!(review::submit(server, call).await?)),
            Task::Follow(_) => return Ok(None),
        };
        if let (Edit::Replied(reply), None) = (&edit, &key) {
            return answer(reply);
        }
        let change = Box::new(Change { agent, reader, key, edit });
        Ok(self.hub.ask(|client| Input::Panes { client, change }, std::future::pending()).await)
    }

    /// A plugin composes its panel for the window that is asked for, since it has no rows of its own.
    async fn render(
        &self,
        view: String,
        inner: reply::Rect,
        call: request::Rows,
    ) -> Result<reply::Rows> {
        let (from, count) = (call.from.unwrap_or(0), call.count.unwrap_or(inner.height.into()));
        let size = Size {
            cols: call.width.unwrap_or(inner.width).min(WIDEST_PLAN),
            rows: from.saturating_add(count).min(limits::ROWS) as u16,
        };
        let revision = self.redrawn.load(Ordering::Relaxed);
        let composed =
            self.hub.call(request::Render { view: Some(view), agent: call.agent, size }).await?;
        let mut rows = blocking(move || Ok(plan::rows(&composed, size))).await?;
        let (from, total) = (from.min(rows.len()), rows.len());
        Ok(reply::Rows { from, total, revision, rows: rows.split_off(from), selection: None })
    }
}

async fn follow(
    socket: &mut BufReader<impl Socket>,
    tab: &TabPanels,
    reader: &Reader,
    size: Option<Size>,
) -> io::Result<()> {
    let viewer = size.map(|size| tab.view(size));
    let (mut boards, mut last) = (tab.follow(), None);
    tab.refresh_all(&tab.board()).await;
    loop {
        let board = boards.borrow_and_update().clone();
        if board.has_left {
            let message = "the agent has left the node whose layout this was";
            return write_error(socket, Error::new(Code::Conflict, message, "follow it again"))
                .await;
        }
        let size = viewer.as_deref().copied().unwrap_or_else(|| tab.size());
        let layout = tab.layout(&board, reader, size, None).await;
        if last.as_ref() != Some(&layout) {
            write(socket, &Line::Item(&layout)).await?;
            last = Some(layout);
        }
        let poll = async {
            sleep(POLL).await;
            tab.refresh_all(&board).await;
        };
        tokio::select! {
            _ = boards.changed() => {}
            () = poll, if !board.panels.is_empty() => {}
            // Through another node, the end of its input is the only sign that a viewer has gone.
            _ = socket.fill_buf() => return Ok(()),
        }
    }
}
