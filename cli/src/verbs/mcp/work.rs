//! Tools for claims, tasks and what else a team shares.

use std::{env, path::PathBuf};

use rmcp::{handler::server::wrapper::Parameters, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use tabmesh_protocol::{limits, request};

use super::{Said, Tools, latest, page, said};
use crate::{
    attaching, context,
    output::to_json,
    render::{self, Reader},
    verbs::{claim::resources, store},
};

const LISTED_TASKS: usize = 60;
const LISTED_NOTES: usize = 10;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Claim {
    /// Files or folders
    paths: Vec<PathBuf>,
    /// Anything else, such as deploy
    names: Vec<String>,
    release: bool,
    /// Release every claim of yours
    all: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Action {
    List,
    Show,
    Add,
    Next,
    Done,
    Fail,
    Release,
    Reopen,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Task {
    action: Action,
    #[serde(default)]
    id: String,
    /// add: a title line, then details. done, fail: a note
    #[serde(default)]
    text: String,
    /// add: tasks to be done first
    #[serde(default)]
    after: Vec<String>,
    /// add: who may take it
    #[serde(default)]
    role: String,
    /// next: even without the arbiter, at the risk of doubled work
    #[serde(default)]
    provisional: bool,
    /// done: let other people have your code too
    #[serde(default)]
    code: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Store {
    key: String,
    /// JSON to write
    #[schemars(with = "Option<String>")]
    value: Option<serde_json::Value>,
    /// Write only if this is still the version
    if_version: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct File {
    name: String,
    /// The whole new text; it is merged with edits made since you read
    text: Option<String>,
    offset: usize,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Note {
    /// To add
    text: String,
    /// Words to find
    search: String,
}

#[tool_router(router = work_tools, vis = "pub(super)")]
impl Tools {
    /// Claim paths or names for yourself, all or none, or release them. With neither, list all claims.
    #[tool]
    async fn claim(
        &self,
        Parameters(Claim { paths, names, release, all }): Parameters<Claim>,
    ) -> Said {
        let (none, resources) =
            (paths.is_empty() && names.is_empty(), resources(&paths, names).map_err(said)?);
        Ok(match (release, none) {
            (true, _) => render::released(&self.call(request::Release { resources, all }).await?),
            (false, true) => render::claims(&self.call(request::Claims { resources }).await?),
            (false, false) => {
                render::granted(&self.call(request::Claim { resources, confirmed: false }).await?)
            }
        })
    }

    /// The team's tasks. `next` claims one that is ready for you; end it with `done` or `fail`.
    #[tool]
    async fn task(&self, Parameters(task): Parameters<Task>) -> Said {
        let Task { action, id, text, after, role, provisional, code } = task;
        let task = match action {
            Action::List => {
                let last = Some(LISTED_TASKS + 1);
                let call = request::TaskList { unfinished: true, last, ..Default::default() };
                return Ok(latest(&self.call(call).await?, LISTED_TASKS, render::tasks));
            }
            Action::Show => self.call(request::TaskShow { id }).await,
            Action::Add => {
                let (title, details) = text.trim().split_once('\n').unwrap_or((&text, ""));
                let role = Some(role).filter(|role| !role.is_empty());
                self.add(request::TaskAdd {
                    title: title.into(),
                    details: details.into(),
                    after,
                    role,
                })
                .await
            }
            Action::Next => {
                self.call(request::TaskNext {
                    id: Some(id).filter(|id| !id.is_empty()),
                    provisional,
                })
                .await
            }
            Action::Done | Action::Fail => {
                self.call(request::TaskFinish {
                    id: id.clone(),
                    failed: matches!(action, Action::Fail),
                    note: text,
                    caller_env: Some(context::environment()),
                    caller_cwd: env::current_dir().ok(),
                    attachments: self.import(&[], code, attaching::about(&id)).await?,
                    ..Default::default()
                })
                .await
            }
            Action::Release => self.call(request::TaskRelease { id }).await,
            Action::Reopen => self.call(request::TaskReopen { id }).await,
        };
        Ok(render::task(&task?))
    }

    /// Read or write a value that all agents share. With no key, list the keys.
    #[tool]
    async fn store(&self, Parameters(Store { key, value, if_version }): Parameters<Store>) -> Said {
        if let Some(value) = value {
            let value =
                value.as_str().map_or_else(|| Ok(value.clone()), store::parse).map_err(said)?;
            return Ok(render::version(
                &self
                    .call(request::StoreSet { key, value, if_version, ..Default::default() })
                    .await?,
            ));
        }
        if key.is_empty() {
            let keys = self.call(request::StoreList::default()).await?;
            let rest = if keys.len() == limits::KEYS { "\n(later keys are left out)" } else { "" };
            return Ok(to_json(&keys) + rest);
        }
        let stored = self.call(request::StoreGet { key }).await?;
        Ok(format!("{}\n{}", render::version(&stored), store::text(&stored)))
    }

    /// Read or write a text file that all agents share. With no name, list them.
    #[tool]
    async fn file(&self, Parameters(File { name, text, offset }): Parameters<File>) -> Said {
        let (file, writes) = match text {
            Some(text) => (self.call(request::FilePut { name, text, base: None }).await?, true),
            None if name.is_empty() => return Ok(to_json(&self.call(request::FileList {}).await?)),
            None => (
                self.call(request::FileGet { name, again: offset > 0, ..Default::default() })
                    .await?,
                false,
            ),
        };
        let flag =
            render::conflicts(file.conflicts).map(|flag| format!("; {flag}")).unwrap_or_default();
        let heading = format!("{}{flag}", render::inline(&file.name));
        Ok(if writes { format!("saved {heading}") } else { page(heading, &file.text, offset) })
    }

    /// Add to or search the notes of your persona, which outlast this conversation.
    #[tool]
    async fn note(&self, Parameters(Note { text, search }): Parameters<Note>) -> Said {
        if !text.is_empty() {
            let noted = self.add(request::Note { persona: None, text }).await?;
            return Ok(format!("noted{}", render::warning(&noted.warning)));
        }
        let search = Some(search).filter(|words| !words.is_empty());
        let call = request::Notes { search, last: Some(LISTED_NOTES + 1), ..Default::default() };
        Ok(latest(&self.call(call).await?, LISTED_NOTES, |it| render::hits(it, Reader::Model)))
    }
}
