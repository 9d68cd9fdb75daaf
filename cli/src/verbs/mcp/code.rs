//! Tools for attachments, and for work in git.

use indicatif::HumanBytes;
use rmcp::{handler::server::wrapper::Parameters, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use tabmesh_protocol::{Code, reply::Progress, request};

use super::{Said, Tools, said};
use crate::{context, input, render, verbs::apply};

#[derive(Deserialize, JsonSchema)]
struct Attached {
    /// Of a message or task
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Commit {
    message: String,
}

#[derive(Deserialize, JsonSchema)]
struct Land {
    /// An agent or a finished task
    name: String,
}

#[tool_router(router = code_tools, vis = "pub(super)")]
impl Tools {
    /// Save what is attached to a message or task, and get the paths. Code becomes a work tree: test and fix it there, and a reply's `code` sends that.
    #[tool]
    async fn fetch(&self, Parameters(Attached { id }): Parameters<Attached>) -> Said {
        let workspace = Some(input::absolute(".").map_err(said)?);
        let (attached, mut text) =
            (self.call(request::Attachments { id: id.clone() }).await?, String::new());
        self.let_others_pass();
        self.download(&id).await?;
        if attached.iter().any(|attachment| attachment.code.is_none()) {
            let save = request::Save {
                id: id.clone(),
                workspace: workspace.clone(),
                ..Default::default()
            };
            let saved = self.call(save).await?;
            text.extend(
                saved
                    .iter()
                    .map(|path| format!("saved {}\n", render::inline(&path.to_string_lossy()))),
            );
        }
        if attached.iter().any(|attachment| attachment.code.is_some()) {
            let tree = self
                .call(request::CheckOut {
                    id,
                    caller_cwd: workspace.clone(),
                    folder: None,
                    workspace,
                })
                .await?;
            text += &format!("{} has {}", tree.path.display(), render::snapshot(&tree.snapshot));
        }
        Ok(text)
    }

    /// Merge a message's code into your own files, keeping your edits.
    #[tool]
    async fn apply(&self, Parameters(Attached { id }): Parameters<Attached>) -> Said {
        self.download(&id).await?;
        let call = apply::request(id).map_err(said)?;
        Ok(render::applied(
            &self.once(request::Apply { within: Some(call.folder.clone()), ..call }).await?,
        ))
    }

    /// Commit all your changes, if you have a work tree of your own.
    #[tool]
    async fn commit(&self, Parameters(Commit { message }): Parameters<Commit>) -> Said {
        let call = request::Commit { message, caller_env: Some(context::environment()) };
        Ok(render::committed(&self.call(call).await?))
    }

    /// Check and merge another's work into your branch, if tabmesh.toml lets you.
    #[tool]
    async fn land(&self, Parameters(Land { name }): Parameters<Land>) -> Said {
        self.let_others_pass();
        self.report("landing");
        let call =
            request::Land { name, caller_env: Some(context::environment()), ..Default::default() };
        Ok(render::landed(&self.call(call).await?))
    }
}

impl Tools {
    async fn download(&self, id: &str) -> Result<(), String> {
        let report = |Progress { bytes, total }| {
            self.report(format!("fetching: {} of {}", HumanBytes(bytes), HumanBytes(total)));
        };
        match self.each(request::Fetch { id: id.into() }, report).await {
            // The next request starts a node that went away, and fetches the rest.
            Err(error) if error.code != Code::NodeDown => return Err(said(error)),
            _ => self.report("writing the files"),
        }
        Ok(())
    }
}
