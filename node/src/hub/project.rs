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
    request::{self, PersonaImport, PersonaSet, Restart, Run, Tokens},
};
use tabmesh_sync::{self as sync, Local, roster::Tenure};

use super::{
    caller::Caller,
    code_job::Commands,
    context::Context,
    error::{Result, refuse},
    outcome::{Outcome, done},
    personas, suspensions,
};

/// The digests of each file that a person has trusted, by its path.
const TRUSTED: Local<Vec<String>> = Local::new("trusted");
/// The file by which each agent was last started.
const TEAM: Local<PathBuf> = Local::new("team");

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TeamFile {
    /// It is read with every request, and so not here.
    #[serde(rename = "name")]
    _name: Option<String>,
    setup: Option<String>,
    check: Option<String>,
    landers: Vec<Name>,
    budget: Option<Tokens>,
    #[serde(alias = "personas")]
    persona: BTreeMap<Name, Persona>,
    #[serde(alias = "agents")]
    agent: BTreeMap<Name, Agent>,
}

impl TeamFile {
    fn declare_budgets(&self, cx: &mut Context, caller: &Caller) -> Result<()> {
        let agents = self.agent.iter().map(|(name, agent)| (name, agent.budget.as_ref()));
        suspensions::declare(cx, caller, self.budget.as_ref(), agents)
    }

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
    budget: Option<Tokens>,
}

/// One for a file, and one for each persona file that it names.
fn digests(contents: &str, personas: &[String]) -> Vec<String> {
    let texts = iter::once(contents).chain(personas.iter().map(String::as_str));
    texts.map(|text| blake3::hash(text.as_bytes()).to_string()).collect()
}

fn read_team(path: &Path, contents: &str) -> Result<TeamFile, Error> {
    // A string of several lines would keep its carriage returns, which no shell understands.
    toml_edit::de::from_str(&contents.replace("\r\n", "\n")).map_err(|error| {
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

pub fn serve(cx: &mut Context, caller: &Caller, request: &request::Project) -> Result<Outcome> {
    match request {
        request::Project::TeamFiles(call) => Ok(team_files(call)?.into()),
        request::Project::Trust(call) => trust(cx, caller, call),
        request::Project::TeamPlan(call) => plan_team(cx, caller, call),
    }
}

fn trust(cx: &mut Context, caller: &Caller, call: &request::Trust) -> Result<Outcome> {
    // It may be a frame, or a file that is being distrusted, whose budgets then stay.
    let team = read_team(&call.path, &call.contents)
        .ok()
        .filter(|it| !it.agent.is_empty() || call.path.ends_with("tabmesh.toml"));
    team.filter(|_| !call.revoke).map_or(Ok(()), |team| team.declare_budgets(cx, caller))?;
    match call.revoke {
        true => TRUSTED.of(call.path.display()).remove(cx.store())?,
        false => TRUSTED
            .of(call.path.display())
            .set(cx.store(), &digests(&call.contents, &call.personas))?,
    }
    done()
}

/// The persona files that it names do not matter to these.
pub fn commands(cx: &Context, paths: &[PathBuf], contents: &str) -> Result<Commands> {
    let path = paths.first().map_or(Path::new(""), PathBuf::as_path);
    let TeamFile { setup, check, landers, .. } = read_team(path, contents)?;
    let (digest, mut is_trusted) = (digests(contents, &[]), false);
    for path in paths {
        is_trusted |=
            TRUSTED.of(path.display()).get(cx.store())?.is_some_and(|it| it.starts_with(&digest));
    }
    let [setup, check] = [setup, check].map(|line| line.filter(|line| !line.trim().is_empty()));
    Ok(Commands { setup, check, landers, is_trusted })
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

/// An agent that has no project is the same to every file, and two may well choose one name.
fn must_not_be_another_teams(cx: &Context, name: &Name, path: &Path) -> Result<()> {
    let is_running = cx.names().lookup_agent(name.as_str()).is_some_and(|it| {
        it.place.tenure == Tenure::Running
            && cx.replica.roster().is_own(it.person)
            && it.project.is_none()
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

fn was_started_without_a_project(cx: &Context, file: &TeamFile, path: &Path) -> sync::Result<bool> {
    for name in file.agent.keys() {
        if TEAM.of(name).get(cx.store())?.is_some_and(|last| last == path)
            && cx.names().lookup_agent(name.as_str()).is_some_and(|it| it.project.is_none())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn plan_team(
    cx: &mut Context,
    caller: &Caller,
    request::TeamPlan { path, contents, personas, stop }: &request::TeamPlan,
) -> Result<Outcome> {
    let file = read_team(path, contents)?;
    file.agent.keys().try_for_each(|name| must_not_be_another_teams(cx, name, path))?;
    let project = cx.scope.as_ref().map(|root| cx.names().project(root));
    if *stop {
        let agents = file.agent.keys().map(|name| Run { name: name.to_string(), ..Run::default() });
        return Ok(Team { project, agents: agents.collect(), ..Team::default() }.into());
    }
    let with_files = file.persona.iter().filter(|(_, persona)| persona.file.is_some());
    must_be_trusted(cx, path, &file.persona_files(path), &digests(contents, personas))?;
    file.declare_budgets(cx, caller)?;
    if was_started_without_a_project(cx, &file, path)? {
        file.persona.keys().try_for_each(|name| personas::adopt(cx, name))?;
    }
    file.agent.keys().try_for_each(|name| TEAM.of(name).set(cx.store(), path))?;
    let folder = path.parent().unwrap_or(path);
    let imports =
        Vec::from_iter(with_files.zip(personas).map(|((name, _), markdown)| PersonaImport {
            markdown: markdown.clone(),
            name: Some(name.to_string()),
            default_name: None,
            in_project: true,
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
            in_project: true,
            ..Default::default()
        }
    });
    let agents = file.agent.into_iter().map(|(name, agent)| {
        let Agent { on, persona, harness, command, roles, mut cwd, restart, worktree, .. } = agent;
        // On another node, a folder of the project is the same in its clone.
        let is_in_clone = |cwd: &mut PathBuf| {
            on.is_some() && project.is_some() && cwd.is_relative() && !cwd.starts_with("~")
        };
        let caller_cwd = Some(
            folder.iter().chain(cwd.take_if(is_in_clone).iter().flat_map(|it| it.iter())).collect(),
        );
        let name = name.to_string();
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
    Ok(Team { imports, personas: personas.collect(), agents: agents.collect(), project }.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn a_team_starts_only_from_the_contents_that_were_trusted() {
        let mut cx = context();
        let person = operator(&cx);
        let file = |contents| json!({ "path": "/p/tabmesh.toml", "contents": contents });
        let (trusted, changed) =
            ("[agent.ann]\ncommand = ['cat']", "[agent.ann]\ncommand = ['rm']");
        assert_eq!(refusal(plan_team(&mut cx, &person, &call(file(trusted)))), Code::Denied);
        trust(&mut cx, &person, &call(file(trusted))).unwrap();
        assert_eq!(
            reply::<Team>(plan_team(&mut cx, &person, &call(file(trusted)))).agents[0].command,
            ["cat"]
        );
        assert_eq!(refusal(plan_team(&mut cx, &person, &call(file(changed)))), Code::Denied);
    }
}
