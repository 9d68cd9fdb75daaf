//! One tool for the panes of the agent's own tab. It runs without asking, so it reads no file
//! outside the workspace and runs no command.

use std::path::PathBuf;

use rmcp::{handler::server::wrapper::Parameters, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use tabmesh_protocol::{
    reply::{Direction, Format, Layout, Side},
    request,
};

use super::{Said, Tools, page, said};
use crate::{input, render};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Action {
    Open,
    Diff,
    Tail,
    Close,
    Focus,
    #[default]
    Layout,
    Highlight,
    Update,
    Comments,
    Answer,
    SaveFrame,
    LoadFrame,
}

// The side of the split pane that the new one takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum At {
    #[default]
    Right,
    Left,
    Below,
    Above,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Pane {
    action: Action,
    /// A pane (to open, the one to split; 0 is you), or the comment to answer
    id: u32,
    /// In your workspace. To show `text` instead, a title such as plan.md
    path: PathBuf,
    /// Content; diff: base commit; highlight: [PATH:]3-9,20; load_frame: what save_frame gave
    text: String,
    at: At,
    /// Percent for the new pane
    ratio: u16,
    dry_run: bool,
}

#[tool_router(router = pane_tools, vis = "pub(super)")]
impl Tools {
    /// Show your user a file, git diff or log in a live pane beside you, and answer their review comments.
    #[tool]
    async fn pane(&self, Parameters(call): Parameters<Pane>) -> Said {
        let (agent, pane, text) = (None, call.id.to_string(), call.text.clone());
        let workspace = Some(input::absolute(".").map_err(said)?);
        let layout = match call.action {
            Action::Open | Action::Diff | Action::Tail => return self.open(call, workspace).await,
            Action::Close => self.call(request::Close { agent, pane }).await?,
            Action::Focus => self.call(request::Focus { agent, pane }).await?,
            Action::Layout => self.call(request::Layout { agent }).await?,
            Action::Highlight => {
                let lines = Some(text).filter(|lines| !lines.is_empty());
                self.call(request::Highlight { agent, pane, lines }).await?
            }
            Action::Update => {
                return self.fill(pane, text).await.map(|layout| render::layout(&layout));
            }
            Action::Comments => {
                let mut comments = self.call(request::Comments { agent }).await?;
                comments.retain(|comment| comment.sent && comment.answers.is_empty());
                return Ok(page("Unanswered:".into(), &render::comments(&comments), 0));
            }
            Action::Answer => {
                self.call(request::CommentAnswer { agent, id: call.id, text }).await?;
                return Ok("answered".into());
            }
            Action::SaveFrame => {
                return Ok(self
                    .call(request::FrameSave { agent, caller_cwd: workspace })
                    .await?
                    .contents);
            }
            Action::LoadFrame => {
                self.call(request::FrameLoad {
                    contents: text,
                    caller_cwd: workspace.clone(),
                    within: workspace,
                    ..Default::default()
                })
                .await?
            }
        };
        Ok(render::layout(&layout))
    }
}

impl Tools {
    async fn open(&self, call: Pane, workspace: Option<PathBuf>) -> Said {
        let Pane { action, id, path, text, at, ratio, dry_run } = call;
        let (dir, side) = match at {
            At::Right => (Direction::Horizontal, Side::Second),
            At::Left => (Direction::Horizontal, Side::First),
            At::Below => (Direction::Vertical, Side::Second),
            At::Above => (Direction::Vertical, Side::First),
        };
        let mut open = request::Open {
            path: Some(path).filter(|path| !path.as_os_str().is_empty()),
            format: matches!(action, Action::Tail).then_some(Format::Tail),
            split: Some(id.to_string()),
            dir: Some(dir),
            side: Some(side),
            ratio: Some(ratio).filter(|&ratio| ratio > 0),
            dry_run,
            caller_cwd: workspace.clone(),
            within: workspace,
            ..Default::default()
        };
        let mut text = Some(text).filter(|text| !text.is_empty());
        if matches!(action, Action::Diff) {
            open.diff = text.take().or(Some("HEAD".into()));
        } else if text.is_some() {
            open.title = open.path.take().map(|title| title.display().to_string());
        }
        let mut opened = self.once(open).await?;
        if let Some(text) = text.filter(|_| !dry_run) {
            opened.layout = self.fill(opened.pane.to_string(), text).await?;
        }
        Ok(render::opened(&opened, dry_run))
    }

    async fn fill(&self, pane: String, text: String) -> Result<Layout, String> {
        self.call(request::Update { pane, text, ..Default::default() }).await?;
        self.call(request::Layout::default()).await
    }
}
