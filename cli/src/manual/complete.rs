//! Shell completions. The shell runs this program again at each Tab, so the names are live.

use std::{env, io, sync::mpsc, thread, time::Duration};

use clap::{Arg, CommandFactory, ValueEnum};
use clap_complete::{
    ArgValueCandidates, CompleteEnv, CompletionCandidate,
    env::{Bash, EnvCompleter, Fish, Zsh},
};
use tabmesh_node::Settings;
use tabmesh_protocol::{
    Client, Home, Result,
    request::{Agents, ChannelList, People, PersonaList, Status},
};

use crate::{Cli, render::inline, time};

/// Names the shell, when it is the shell that calls.
const VARIABLE: &str = "TABMESH_COMPLETE";
/// A node that takes longer offers no names.
const PATIENCE: Duration = Duration::from_secs(1);
/// Replaces [`PATIENCE`], for tests: what they are offered must not depend on the machine's load.
const PATIENCE_VARIABLE: &str = "TABMESH_COMPLETE_PATIENCE";

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// What a shell must run to have completions.
pub fn script(shell: Shell) -> io::Result<String> {
    let shell: &dyn EnvCompleter = match shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    shell.write_registration(VARIABLE, "tabmesh", "tabmesh", "tabmesh", &mut script)?;
    String::from_utf8(script).map_err(io::Error::other)
}

/// Answers and exits, if a shell is asking. It calls `tabmesh -- WORDS`, which names no verb.
pub fn serve_if_asked() {
    let offer = |arg: Arg, verb: &str| match source(verb, arg.get_id().as_str()) {
        Some(source) => arg.add(ArgValueCandidates::new(move || candidates(source))),
        None => arg,
    };
    let command =
        || super::walk(Cli::command(), &|verb, path| verb.mut_args(|arg| offer(arg, path)));
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

/// Gives names, each with a few words on it. Bash inserts a name unquoted, so a source gives
/// only those in the narrow alphabet of [`tabmesh_protocol::Name`], and no `#channel`.
type Source = fn(&mut Client) -> Result<Vec<(String, String)>>;

fn source(verb: &str, argument: &str) -> Option<Source> {
    Some(match (verb.split(' ').next()?, argument) {
        _ if verb == "channel create" && argument == "channel" => return None,
        (_, "channel") => channels,
        ("move", "to") => members,
        (_, "to") => addresses,
        ("arbiter", "node") => members,
        (_, "who") => people,
        (_, "node") | ("run" | "worktree", "on") => nodes,
        (_, "harness") => harnesses,
        (_, "persona") | ("persona", "name") => personas,
        (_, "acting_as" | "agent")
        | ("run" | "setup" | "drive" | "deliver" | "attach" | "screen", "name")
        | ("wait" | "interrupt" | "stop" | "forget", "name")
        | ("diff" | "land" | "move" | "worktree", "name" | "names") => agents,
        _ => return None,
    })
}

/// It starts no node. The thread is for one that is suspended, where even connecting can block.
fn candidates(source: Source) -> Vec<CompletionCandidate> {
    let (answer, answered) = mpsc::channel();
    let ask = move || source(&mut Client::connect(&Home::from_env()?)?.in_project(None));
    thread::spawn(move || answer.send(ask().unwrap_or_default()));
    let patience = env::var(PATIENCE_VARIABLE).ok().and_then(|it| time::period(&it).ok());
    let names = answered.recv_timeout(patience.unwrap_or(PATIENCE)).unwrap_or_default().into_iter();
    names
        .map(|(name, help)| CompletionCandidate::new(name).help(Some(inline(&help).into())))
        .collect()
}

fn agents(node: &mut Client) -> Result<Vec<(String, String)>> {
    let agents = node.call(Agents {})?.into_iter();
    Ok(agents.map(|it| (it.name, format!("{} on {}", it.state, it.node))).collect())
}

fn addresses(node: &mut Client) -> Result<Vec<(String, String)>> {
    Ok([agents(node)?, vec![("operator".into(), "the person".into())]].concat())
}

fn channels(node: &mut Client) -> Result<Vec<(String, String)>> {
    let channels = node.call(ChannelList {})?.into_iter();
    Ok(channels.map(|it| (it.name.trim_start_matches('#').into(), it.topic)).collect())
}

fn nodes(node: &mut Client) -> Result<Vec<(String, String)>> {
    let peers = node.call(Status {})?.peers.into_iter();
    Ok(peers.map(|it| (it.name, if it.online { "online" } else { "offline" }.into())).collect())
}

fn members(node: &mut Client) -> Result<Vec<(String, String)>> {
    Ok([nodes(node)?, vec![(node.call(Status {})?.node, "this node".into())]].concat())
}

fn people(node: &mut Client) -> Result<Vec<(String, String)>> {
    let others = node.call(People {})?.into_iter().filter(|it| !it.you);
    Ok(others.map(|it| (it.name, it.machines.join(", "))).collect())
}

fn harnesses(_: &mut Client) -> Result<Vec<(String, String)>> {
    let names = Settings::harness_names(&Home::from_env()?)?.into_iter();
    Ok(names.map(|name| (name, String::new())).collect())
}

fn personas(node: &mut Client) -> Result<Vec<(String, String)>> {
    Ok(node.call(PersonaList {})?.into_iter().map(|it| (it.name, it.description)).collect())
}
