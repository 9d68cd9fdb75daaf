use std::{
    thread,
    time::{Duration, Instant},
};

use tabmesh_protocol::{
    Client, Code, Error, Result, Size, ToViewer,
    reply::AgentState,
    request::{Agents, Attach, Screen, Wait},
};
use tabmesh_terminal::{DETACH_KEY, Ending, terminal_size, text::safe, view};

use crate::{
    context::Context,
    failure::{Failure, Outcome},
    output, ui,
};

/// How long a lost tab is waited for, through a restart of a node or a cut in the link.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_EVERY: Duration = Duration::from_millis(200);
const NEWS_OF_EXIT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = format!("{DETACH_KEY} detaches, and leaves the agent running."))]
pub struct Args {
    /// The agent
    name: String,
}

pub fn run(cx: &Context, Args { name }: Args) -> Outcome {
    size()?;
    watch(cx, &name, open(cx, &name)?)
}

/// The size of the terminal, if both input and output are one.
pub fn terminal() -> Option<Size> {
    terminal_size().filter(|_| ui::has_terminal())
}

/// A terminal that has closed is none. Attaching without its size would resize the tab.
fn size() -> Result<Size> {
    let hint = "`tabmesh screen NAME` prints a tab's text";
    terminal().ok_or_else(|| Error::new(Code::Failed, "attach needs a terminal", hint))
}

pub fn open(cx: &Context, name: &str) -> Result<Client> {
    request(cx.client()?, name)
}

fn request(mut client: Client, name: &str) -> Result<Client> {
    client.call(Attach { name: name.into(), size: size()? })?;
    Ok(client)
}

pub fn watch(cx: &Context, name: &str, mut connection: Client) -> Outcome {
    output::note(&format!("attached to {name}; {DETACH_KEY} detaches"));
    let farewell = loop {
        match view(connection.into_stream())? {
            Ending::Lost if terminal().is_none() => return Ok(()),
            Ending::Lost => {
                connection = reopen(cx, name).inspect_err(|_| _ = show_if_ended(cx, name))?
            }
            Ending::Detached => break format!("detached; `tabmesh attach {name}` returns"),
            Ending::Exited(0) => break format!("{name} has exited"),
            Ending::Exited(status) => {
                let message = format!("{name} {}", ToViewer::ending(status));
                let hint = format!("`tabmesh screen {name}` prints its last screen");
                return Err(Failure::new(Code::Failed, message, hint));
            }
        }
    };
    output::note(&farewell);
    Ok(())
}

/// A program that exits at once can be gone before its viewer is served, and its words matter most.
pub fn show_if_ended(cx: &Context, name: &str) -> Outcome<bool> {
    // The node may have yet to hear of it. Only the state that follows counts here.
    let _ = cx.call(Wait { name: name.into(), seconds: Some(NEWS_OF_EXIT.as_secs_f64()) });
    let agents = cx.call(Agents {})?;
    let ended = agents.iter().any(|agent| agent.name == name && agent.state == AgentState::Stopped);
    if ended {
        output::line(safe(&cx.call(Screen { name: name.into(), history: false })?.text))?;
        output::note(&format!("{name} has already exited"));
    }
    Ok(ended)
}

fn reopen(cx: &Context, name: &str) -> Result<Client> {
    output::note(&format!("lost the connection to {name}; reconnecting (Ctrl-C gives up)"));
    let deadline = Instant::now() + PATIENCE;
    loop {
        thread::sleep(RETRY_EVERY);
        match cx.across_restarts(Some(deadline), |client| request(client, name)) {
            Err(error) if error.code == Code::Unreachable && Instant::now() < deadline => {}
            result => return result,
        }
    }
}
