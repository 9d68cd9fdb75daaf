use std::path::{Path, PathBuf};

use serde::Serialize;
use tabmesh_protocol::{
    Code, Error, Result,
    reply::{AgentState, Team},
    request::{Agents, Run, Stop, TeamFiles, TeamPlan},
};

use crate::{
    context::{self, Context},
    failure::{Failure, Outcome},
    input, output, render,
};

const FILE: &str = "tabmesh.toml";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The team's file [default: the nearest tabmesh.toml]
    #[arg(long, global = true)]
    file: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set its personas, and start each of its agents that is not running
    Up,
    /// Stop its agents
    Down,
}

#[derive(Serialize)]
struct Step {
    name: String,
    result: &'static str,
    error: Option<Error>,
}

/// The file's real path, by which it is trusted.
pub fn find(given: Option<PathBuf>) -> Result<PathBuf> {
    let here = input::absolute(".")?;
    let path = given
        .or_else(|| here.ancestors().map(|folder| folder.join(FILE)).find(|path| path.exists()));
    let path = path.ok_or_else(|| {
        Error::new(
            Code::NotFound,
            format!("there is no {FILE} here or above"),
            "write one with a table such as `[agent.reviewer]` for each agent",
        )
    })?;
    path.canonicalize().map_err(|error| {
        Error::cannot(format_args!("find {}", path.display()), error, "check the path")
    })
}

/// The persona files that a team's file names, each with what it holds.
pub fn persona_files(cx: &Context, path: &Path, contents: &str) -> Result<Vec<(PathBuf, String)>> {
    let project = path.parent().unwrap_or(path);
    let read = |file: PathBuf| {
        if file.canonicalize().is_ok_and(|file| !file.starts_with(project)) {
            let message = format!(
                "{} leads out of the project, and a persona goes to every member",
                file.display()
            );
            return Err(Error::new(
                Code::Denied,
                message,
                "copy it in, or use `tabmesh persona import`",
            ));
        }
        input::file(&file).map(|text| (file, text))
    };
    cx.call(TeamFiles { path: path.into(), contents: contents.into() })?
        .into_iter()
        .map(read)
        .collect()
}

pub fn run(cx: &Context, Args { action, file }: Args) -> Outcome {
    let (path, stop) = (find(file)?, matches!(action, Action::Down));
    let contents = input::file(&path)?;
    let files = if stop { Vec::new() } else { persona_files(cx, &path, &contents)? };
    let personas = files.into_iter().map(|(_, text)| text).collect();
    let Team { project, imports, personas, agents } =
        cx.call(TeamPlan { path, contents, personas, stop })?;
    let cx = &Context { project, ..cx.clone() };
    imports.into_iter().try_for_each(|import| cx.call(import).map(drop))?;
    personas.into_iter().try_for_each(|set| cx.call(set).map(drop))?;
    let mut known = cx.call(Agents {})?;
    known.retain(|agent| {
        agent.project.is_none() || cx.project.is_none() || agent.project == cx.project
    });
    let steps = Vec::from_iter(agents.into_iter().map(|run| {
        let name = run.name.clone();
        let is_running =
            known.iter().any(|agent| agent.name == name && agent.state != AgentState::Stopped);
        let result = match (&action, is_running) {
            (Action::Up, true) => Ok("was running"),
            (Action::Up, false) => start(cx, run).map(|()| "started"),
            (Action::Down, true) => cx.call(Stop { name: name.clone() }).map(|_| "stopped"),
            // It may be waiting to be started again.
            (Action::Down, false) if known.iter().any(|agent| agent.name == name) => {
                cx.call(Stop { name: name.clone() }).map(|_| "was not running")
            }
            (Action::Down, false) => Ok("was not running"),
        };
        Step { name, result: result.clone().unwrap_or("failed"), error: result.err() }
    }));
    cx.print(&steps, |steps| steps.iter().map(describe).collect())?;
    steps.iter().all(|step| step.error.is_none()).then_some(()).ok_or(Failure::Silent(1))
}

fn start(cx: &Context, run: Run) -> Result<()> {
    let launched = cx.call(Run { caller_env: Some(context::environment()), ..run })?;
    launched.notes.iter().for_each(|note| output::note(&format!("{}: {note}", launched.name)));
    Ok(())
}

fn describe(Step { name, result, error }: &Step) -> String {
    format!(
        "{name} {result}\n{}",
        error.as_ref().map(|error| render::indent(&render::error(error))).unwrap_or_default()
    )
}
