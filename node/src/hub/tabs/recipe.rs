//! What this node remembers of an agent in order to run it again. None of it is replicated,
//! and the environment is left out, since that holds secrets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tabmesh_harness::Harness;
use tabmesh_protocol::{Code, Remedy, hint, request::Restart};
use tabmesh_sync::{self as sync, AgentId, Local, mail::Party};

use super::conversations;
use crate::hub::{
    code_job::Workplace,
    context::Context,
    error::{Result, refuse},
    scope,
};

const RECIPE: Local<Recipe> = Local::new("recipe");
/// Where an agent's tab was started.
const FOLDER: Local<PathBuf> = Local::new("folder");
/// `HEAD` when it was first started there.
const STARTED: Local<String> = Local::new("started");

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub command: Vec<String>,
    pub harness: Option<String>,
    pub cwd: PathBuf,
    /// As in [`crate::hub::Launch`].
    pub preferred: Vec<PathBuf>,

    pub worktree: bool,
    pub restart: Option<Restart>,
    /// An agent started it.
    pub automated: bool,
    /// What the node that asked for it trusts to set up its work tree.
    pub setup: Option<String>,
}

impl Recipe {
    pub fn load(cx: &Context, agent: AgentId) -> sync::Result<Self> {
        RECIPE.of_agent(agent).get_or_default(cx.store())
    }

    pub fn save(&self, cx: &Context, agent: AgentId) -> sync::Result<()> {
        RECIPE.of_agent(agent).set(cx.store(), self)
    }

    /// With neither a command nor a harness, it is only a shell.
    pub fn is_program(&self) -> bool {
        !self.command.is_empty() || self.harness.is_some()
    }

    /// Whether it starts `harness`: by name, by its command, or as its last conversation shows.
    pub fn runs(&self, harness: &str, spoke_in: Option<&str>) -> bool {
        match &self.harness {
            Some(named) => named.trim().eq_ignore_ascii_case(harness),
            None => {
                self.is_program() && spoke_in == Some(harness)
                    || Harness::builtin(harness).is_ok_and(|it| it.is_run_by(&self.command))
            }
        }
    }
}

/// Where the agent really works: with a work tree of its own, that is not its recipe's folder.
pub fn folder_of(cx: &Context, agent: AgentId) -> sync::Result<PathBuf> {
    FOLDER.of_agent(agent).get(cx.store())?.map_or_else(|| Ok(Recipe::load(cx, agent)?.cwd), Ok)
}

pub fn set_folder(
    cx: &Context,
    agent: AgentId,
    folder: PathBuf,
    head: Option<String>,
) -> sync::Result<()> {
    let (last, started) = (FOLDER.of_agent(agent), STARTED.of_agent(agent));
    if last.get(cx.store())?.as_ref() != Some(&folder) {
        started.remove(cx.store())?;
    }
    if let (Some(head), None) = (head, started.get(cx.store())?) {
        started.set(cx.store(), &head)?;
    }
    last.set(cx.store(), &folder)
}

pub fn has_its_own_tree(cx: &Context, agent: AgentId) -> sync::Result<bool> {
    Ok(Recipe::load(cx, agent)?.worktree)
}

/// `None` if it has never run here.
pub fn workplace(cx: &Context, id: AgentId) -> sync::Result<Option<Workplace>> {
    let folder = folder_of(cx, id)?;
    let Some(agent) = cx.replica.agents().get(id).filter(|_| folder.is_absolute()) else {
        return Ok(None);
    };
    let clones = agent.root().map(|root| scope::clones(cx, root)).transpose()?.unwrap_or_default();
    let (name, started) = (agent.name.to_string(), STARTED.of_agent(id).get(cx.store())?);
    Ok(Some(Workplace { agent: id, name, folder, started, clones }))
}

pub fn must_have_a_workplace(cx: &Context, agent: AgentId) -> Result<Workplace> {
    let name = cx.names().label(&Party::Agent(agent));
    let refusal = || {
        refuse(
            Code::Invalid,
            format!("{name} has no folder yet"),
            hint!("{} gives it one", Remedy::start(&name)),
        )
    };
    workplace(cx, agent)?.map_or_else(refusal, Ok)
}

pub fn forget(cx: &Context, agent: AgentId) -> sync::Result<()> {
    conversations::forget(cx, agent)?;
    FOLDER.of_agent(agent).remove(cx.store())?;
    STARTED.of_agent(agent).remove(cx.store())?;
    RECIPE.of_agent(agent).remove(cx.store())
}
