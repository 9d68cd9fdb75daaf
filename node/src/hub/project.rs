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
use tabmesh_sync::{self as sync, Local, roster::Tenure};

use super::{
    context::Context,
    error::{Result, refuse},
    outcome::{Outcome, done},
};

/// The digests of each file that a person has trusted, by its path.
const TRUSTED: Local<Vec<String>> = Local::new("trusted");
/// The file by which each agent was last started.
const TEAM: Local<PathBuf> = Local::new("team");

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

pub fn serve(cx: &Context, request: &request::Project) -> Result<Outcome> {
    match request {
        request::Project::TeamFiles(call) => Ok(team_files(call)?.into()),
        request::Project::Trust(call) => trust(cx, call),
        request::Project::TeamPlan(call) => plan_team(cx, call),
    }
}

fn trust(cx: &Context, call: &request::Trust) -> Result<Outcome> {
    match call.revoke {
        true => TRUSTED.of(call.path.display()).remove(cx.store())?,
        false => TRUSTED
            .of(call.path.display())
            .set(cx.store(), &digests(&call.contents, &call.personas))?,
    }
    done()
}

pub fn is_trusted(cx: &Context, path: &Path, contents: &str) -> sync::Result<bool> {
    Ok(TRUSTED.of(path.display()).get(cx.store())? == Some(digests(contents, &[])))
}

fn must_be_trusted(
    cx: &Context,
    path: &Path,
    personas: &[PathBuf],
    digests: &[String],
) -> Result<()> {
    let Some(trusted) = TRUSTED.of(path.display()).get(cx.store())? else {
        let message = format!("{} is not trusted, and it can run commands", path.display());
        let hint = "read it and any persona files that it names, and run `tabmesh trust`";
        return refuse(Code::Denied, message, hint);
    };
    let files = iter::once(path).chain(personas.iter().map(PathBuf::as_path));
    let is_trusted = |place| digests.get(place).is_some_and(|it| trusted.get(place) == Some(it));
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
fn must_not_be_another_teams(cx: &Context, name: &Name, path: &Path) -> Result<()> {
    let is_running = cx.names().lookup_agent(name.as_str()).is_some_and(|it| {
        it.place.tenure == Tenure::Running && cx.replica.roster().is_own(it.person)
    });
    match TEAM.of(name).get(cx.store())? {
        Some(other) if is_running && other != path => refuse(
            Code::Conflict,
            format!("{name} is running for {}", other.display()),
            format!("rename it in one of the two files, or `tabmesh stop {name}`"),
        ),
        _ => Ok(()),
    }
}

fn plan_team(
    cx: &Context,
    request::TeamPlan { path, contents, personas, stop }: &request::TeamPlan,
) -> Result<Outcome> {
    let file = read_team(path, contents)?;
    file.agent.keys().try_for_each(|name| must_not_be_another_teams(cx, name, path))?;
    if *stop {
        let agents = file.agent.keys().map(|name| Run { name: name.to_string(), ..Run::default() });
        return Ok(Team { agents: agents.collect(), ..Team::default() }.into());
    }
    let with_files = file.persona.iter().filter(|(_, persona)| persona.file.is_some());
    must_be_trusted(cx, path, &file.persona_files(path), &digests(contents, personas))?;
    file.agent.keys().try_for_each(|name| TEAM.of(name).set(cx.store(), path))?;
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
            own: true,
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn a_team_starts_only_from_the_contents_that_were_trusted() {
        let cx = context();
        let file = |contents| json!({ "path": "/p/tabmesh.toml", "contents": contents });
        let (trusted, changed) =
            ("[agent.ann]\ncommand = ['cat']", "[agent.ann]\ncommand = ['rm']");
        assert_eq!(refusal(plan_team(&cx, &call(file(trusted)))), Code::Denied);
        trust(&cx, &call(file(trusted))).unwrap();
        assert_eq!(reply::<Team>(plan_team(&cx, &call(file(trusted)))).agents[0].command, ["cat"]);
        assert_eq!(refusal(plan_team(&cx, &call(file(changed)))), Code::Denied);
    }
}
