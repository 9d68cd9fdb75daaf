//! `trust`, and the team that a `tabmesh.toml` declares.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tabmesh_protocol::{
    Code, Error, Name,
    reply::Team,
    request::{self, PersonaSet, Restart, Run},
};
use tabmesh_sync::{self as sync, roster::Tenure};

use super::{
    Hub, Result,
    caller::Caller,
    refuse,
    requests::{Outcome, done},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TeamFile {
    #[serde(alias = "personas")]
    persona: BTreeMap<Name, Persona>,
    #[serde(alias = "agents")]
    agent: BTreeMap<Name, Agent>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Persona {
    file: Option<PathBuf>,
    description: Option<String>,
    instructions: Option<String>,
    roles: Option<Vec<String>>,
    harness: Option<String>,
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Agent {
    #[serde(alias = "host")]
    on: Option<String>,
    persona: Option<String>,
    harness: Option<String>,
    command: Vec<String>,
    roles: Vec<String>,
    cwd: Option<PathBuf>,
    restart: Option<Restart>,
    worktree: bool,
}

fn key(path: &Path) -> String {
    format!("trusted/{}", path.display())
}

/// Where the file is kept by which an agent was last started.
fn team_key(agent: &Name) -> String {
    format!("team/{agent}")
}

fn digest(contents: &str) -> String {
    blake3::hash(contents.as_bytes()).to_string()
}

impl Hub {
    pub(super) fn serve_project(
        &self,
        caller: &Caller,
        request: &request::Project,
    ) -> Result<Outcome> {
        match request {
            request::Project::Trust(call) => self.trust(caller, call),
            request::Project::TeamPlan(call) => self.plan_team(call),
        }
    }

    fn trust(&self, caller: &Caller, call: &request::Trust) -> Result<Outcome> {
        caller.must_be_a_person("trust a file")?;
        match call.revoke {
            true => self.store().remove_local(&key(&call.path))?,
            false => self.store().set_local(&key(&call.path), &digest(&call.contents))?,
        }
        done()
    }

    pub(super) fn is_trusted(&self, path: &Path, contents: &str) -> sync::Result<bool> {
        Ok(self.store().local(&key(path))? == Some(digest(contents)))
    }

    /// A name is one agent across the mesh, and two projects may well choose the same.
    fn must_not_be_another_teams(&self, name: &Name, path: &Path) -> Result<()> {
        let is_running = self
            .lookup_agent(name.as_str())
            .is_some_and(|agent| agent.place.tenure == Tenure::Running);
        match self.store().local::<PathBuf>(&team_key(name))? {
            Some(other) if is_running && other != path => refuse(
                Code::Conflict,
                format!("{name} is running for {}", other.display()),
                format!("rename it in one of the two files, or `tabmesh stop {name}`"),
            ),
            _ => Ok(()),
        }
    }

    fn plan_team(
        &self,
        request::TeamPlan { path, contents, stop }: &request::TeamPlan,
    ) -> Result<Outcome> {
        let shown = path.display();
        let file: TeamFile = toml_edit::de::from_str(contents).map_err(|error| {
            let hint = "each agent is a table such as `[agent.reviewer]`";
            Error::new(
                Code::Invalid,
                format!("cannot read {shown}: {}", error.to_string().trim_end()),
                hint,
            )
        })?;
        file.agent.keys().try_for_each(|name| self.must_not_be_another_teams(name, path))?;
        if *stop {
            let agents =
                file.agent.keys().map(|name| Run { name: name.to_string(), ..Run::default() });
            return Ok(Team { personas: Vec::new(), agents: agents.collect() }.into());
        }
        if !self.is_trusted(path, contents)? {
            let was_trusted = self.store().local::<String>(&key(path))?.is_some();
            let why =
                if was_trusted { "has changed since it was trusted" } else { "is not trusted" };
            return refuse(
                Code::Denied,
                format!("{shown} {why}, and it can run commands"),
                "read it, and run `tabmesh trust`",
            );
        }
        file.agent.keys().try_for_each(|name| self.store().set_local(&team_key(name), path))?;
        let folder = path.parent().unwrap_or(path);
        let personas = file.persona.into_iter().map(|(name, persona)| {
            let Persona { file, description, instructions, roles, harness, model } = persona;
            let set = PersonaSet {
                name: name.to_string(),
                description,
                instructions,
                roles,
                harness,
                model,
            };
            (file.map(|file| folder.join(file)), set)
        });
        let agents = file.agent.into_iter().map(|(name, agent)| {
            let Agent { on, persona, harness, command, roles, cwd, restart, worktree } = agent;
            let (name, caller_cwd) = (name.to_string(), Some(folder.into()));
            Run {
                name,
                on,
                persona,
                harness,
                command,
                roles,
                cwd,
                restart,
                worktree,
                caller_cwd,
                ..Run::default()
            }
        });
        Ok(Team { personas: personas.collect(), agents: agents.collect() }.into())
    }
}
