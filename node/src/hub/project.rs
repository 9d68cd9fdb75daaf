//! `trust`, and the team that a `tabmesh.toml` declares.

use std::{
    collections::BTreeMap,
    iter,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tabmesh_protocol::{
    Code, Error, Name,
    reply::Team,
    request::{self, PersonaImport, PersonaSet, Restart, Run},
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

impl TeamFile {
    fn persona_files(&self, path: &Path) -> Vec<PathBuf> {
        let folder = path.parent().unwrap_or(path);
        self.persona.values().filter_map(|it| Some(folder.join(it.file.as_ref()?))).collect()
    }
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

/// One for a file, and one for each persona file that it names.
fn digests(contents: &str, personas: &[String]) -> Vec<String> {
    let texts = iter::once(contents).chain(personas.iter().map(String::as_str));
    texts.map(|text| blake3::hash(text.as_bytes()).to_string()).collect()
}

fn read_team(path: &Path, contents: &str) -> Result<TeamFile, Error> {
    toml_edit::de::from_str(contents).map_err(|error| {
        let message = format!("cannot read {}: {}", path.display(), error.to_string().trim_end());
        Error::new(Code::Invalid, message, "each agent is a table such as `[agent.reviewer]`")
    })
}

fn team_files(request::TeamFiles { path, contents }: &request::TeamFiles) -> Result<Vec<PathBuf>> {
    let team = match read_team(path, contents) {
        // It may be a frame, which is trusted in the same way.
        Err(_) if !path.ends_with("tabmesh.toml") => TeamFile::default(),
        team => team?,
    };
    Ok(team.persona_files(path))
}

impl Hub {
    pub(super) fn serve_project(
        &self,
        caller: &Caller,
        request: &request::Project,
    ) -> Result<Outcome> {
        match request {
            request::Project::TeamFiles(call) => Ok(team_files(call)?.into()),
            request::Project::Trust(call) => self.trust(caller, call),
            request::Project::TeamPlan(call) => self.plan_team(call),
        }
    }

    fn trust(&self, caller: &Caller, call: &request::Trust) -> Result<Outcome> {
        caller.must_be_a_person("trust a file")?;
        match call.revoke {
            true => self.store().remove_local(&key(&call.path))?,
            false => self
                .store()
                .set_local(&key(&call.path), &digests(&call.contents, &call.personas))?,
        }
        done()
    }

    pub(super) fn is_trusted(&self, path: &Path, contents: &str) -> sync::Result<bool> {
        Ok(self.store().local(&key(path))? == Some(digests(contents, &[])))
    }

    fn must_be_trusted(&self, path: &Path, personas: &[PathBuf], digests: &[String]) -> Result<()> {
        let Some(trusted) = self.store().local::<Vec<String>>(&key(path))? else {
            let message = format!("{} is not trusted, and it can run commands", path.display());
            let hint = "read it and any persona files that it names, and run `tabmesh trust`";
            return refuse(Code::Denied, message, hint);
        };
        let files = iter::once(path).chain(personas.iter().map(PathBuf::as_path));
        let is_trusted =
            |place| digests.get(place).is_some_and(|it| trusted.get(place) == Some(it));
        match files.enumerate().find(|&(place, _)| !is_trusted(place)) {
            Some((_, file)) => refuse(
                Code::Denied,
                format!("{} has changed since it was trusted", file.display()),
                "read it, and run `tabmesh trust`",
            ),
            None => Ok(()),
        }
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
        request::TeamPlan { path, contents, personas, stop }: &request::TeamPlan,
    ) -> Result<Outcome> {
        let file = read_team(path, contents)?;
        file.agent.keys().try_for_each(|name| self.must_not_be_another_teams(name, path))?;
        if *stop {
            let agents =
                file.agent.keys().map(|name| Run { name: name.to_string(), ..Run::default() });
            return Ok(Team { agents: agents.collect(), ..Team::default() }.into());
        }
        let with_files = file.persona.iter().filter(|(_, persona)| persona.file.is_some());
        self.must_be_trusted(path, &file.persona_files(path), &digests(contents, personas))?;
        file.agent.keys().try_for_each(|name| self.store().set_local(&team_key(name), path))?;
        let folder = path.parent().unwrap_or(path);
        let imports =
            Vec::from_iter(with_files.zip(personas).map(|((name, _), markdown)| PersonaImport {
                markdown: markdown.clone(),
                name: Some(name.to_string()),
                default_name: None,
            }));
        let personas = file.persona.into_iter().map(|(name, persona)| {
            let Persona { description, instructions, roles, harness, model, .. } = persona;
            let name = name.to_string();
            PersonaSet {
                name,
                description,
                instructions,
                roles,
                harness,
                model,
                ..Default::default()
            }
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
        Ok(Team { imports, personas: personas.collect(), agents: agents.collect() }.into())
    }
}
