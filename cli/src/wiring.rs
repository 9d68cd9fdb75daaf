//! How a hook or an MCP server that a workspace's files started comes to act as an agent.

use std::{
    env,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use tabmesh_harness::{BIN_VARIABLE, Harness, Workspace};
use tabmesh_node::Settings;
use tabmesh_protocol::{
    Client, Code, Error, Home, Result,
    reply::{Binding, Turn},
    request::{Arrive, AwaitTurn, BeginTurn, Hook, Moment, Process},
};
use tabmesh_terminal::{
    Declarer, HookDetails, HookEvent, declare, door::Door, platform, report, starter,
};

use crate::{
    context::{self, Context},
    daemon,
};

/// Chooses among the agents that are set up in one workspace.
pub const AGENT_VARIABLE: &str = "TABMESH_AGENT";

/// A turn that is put off is asked for again this soon, since a person may have made it possible.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// A harness waits for its briefing, but not for a node that has stalled.
const PATIENCE: Duration = Duration::from_secs(5);

// The options that `run` and `setup` write. A doc comment would replace the help of `mcp`.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Wiring {
    /// The harness whose launch was wired with this command
    #[arg(long)]
    pub harness: Option<String>,
    /// Act as the agent that `setup` wired for this harness in this workspace
    #[arg(long, value_name = "HARNESS")]
    pub setup: Option<String>,
    /// The home to use where TABMESH_HOME names none
    #[arg(long, value_name = "DIR")]
    pub home: Option<PathBuf>,
}

impl Wiring {
    /// Call it first: it may start this program afresh, with the variable set.
    pub fn home(&self) -> Result<Home> {
        match &self.home {
            Some(home) if env::var_os(Home::VARIABLE).is_none() => {
                let mut again = Command::new(daemon::exe()?);
                let error = again.args(env::args_os().skip(1)).env(Home::VARIABLE, home).exec();
                Err(Error::cannot("run tabmesh", error, "run `tabmesh setup` again"))
            }
            _ => Home::from_env(),
        }
    }

    /// The launch has hooks of its own, which the workspace's would double.
    pub fn is_superseded(&self) -> bool {
        self.setup.is_some() && env::var_os(BIN_VARIABLE).is_some()
    }

    /// The other harness that has started this process from the workspace files of `harness`.
    pub fn borrower<'h>(&self, harness: &'h Harness) -> Option<&'h str> {
        self.setup.as_ref()?;
        harness.borrower(|name| {
            env::var(name).is_ok_and(|value| {
                let (own, mark) = (starter().map(platform::environment), format!("{name}={value}"));
                !own.unwrap_or_default().split(|&byte| byte == 0).any(|it| it == mark.as_bytes())
            })
        })
    }

    /// A server serves the harness that started it, from whichever's files.
    pub fn for_starter(self, home: &Home) -> Self {
        let borrower = self.described(home).and_then(|it| self.borrower(&it).map(String::from));
        Self { setup: borrower.or(self.setup), ..self }
    }

    /// A slip in the config is no reason to cut off an agent.
    fn described(&self, home: &Home) -> Option<Harness> {
        let name = self.setup.as_ref().or(self.harness.as_ref())?;
        Settings::harness(home, name).or_else(|_| Harness::builtin(name)).ok()
    }

    /// Tells the node of the harness that started this process, outside any tab.
    pub fn arrive(
        &self,
        client: &mut Client,
        harness: &Harness,
        conversation: Option<&str>,
    ) -> Result<Binding> {
        let folder = env::current_dir().unwrap_or_default();
        let workspace = Workspace::around(&Home::from_env()?, &harness.name, &folder)?;
        let job_mark = harness.job_mark(conversation, workspace.as_ref().map(|it| &*it.folder));
        let mut names = workspace.map(|workspace| workspace.agents).unwrap_or_default();
        if let Some(chosen) = env::var(AGENT_VARIABLE).ok().filter(|it| !it.trim().is_empty()) {
            names.retain(|name| name.eq_ignore_ascii_case(chosen.trim()));
            if names.is_empty() {
                let message = format!("{AGENT_VARIABLE} is {chosen:?}, who is not set up here");
                return Err(Error::new(Code::NotFound, message, "`tabmesh setup` that agent here"));
            }
        }
        let process = process(starter().unwrap_or_default())?;
        let door = door(harness).is_some();
        client.call(Arrive { names, process, queue: door || harness.has_queue(), door, job_mark })
    }

    /// The harness for which an MCP server must arrive, if it is outside any tab.
    fn visitor(&self) -> Result<Option<Harness>> {
        let name = self.setup.as_ref().filter(|_| context::tab().is_none());
        name.map(|name| Settings::harness(&Home::from_env()?, name)).transpose()
    }

    /// `cx` as the harness's agent. A harness that cannot be one is refused, since it would
    /// otherwise pass for the operator.
    pub fn identify(&self, cx: &Context) -> Result<Context> {
        let Some(harness) = self.visitor()? else { return Ok(cx.clone()) };
        let binding = self.arrive(&mut cx.client()?, &harness, None)?;
        Ok(Context { acting_as: Some(binding.name), ..cx.clone() })
    }

    /// Says that the harness which started this MCP server can be given mail.
    pub fn declare(&self, cx: &Context) -> Result<()> {
        let Some(tab) = context::tab() else { return self.attend(cx) };
        let home = Home::from_env()?;
        let harness = self.described(&home);
        // The door comes first, or mail that waits would be typed. A keeper that is too old to
        // have doors types it all.
        if let Some(door) = harness.as_ref().and_then(door) {
            let _ = door.serve(&home, tab);
        }
        let profile = harness.and_then(|harness| harness.profile().ok());
        declare(&home, tab, Declarer::Harness, profile).map(drop)
    }

    /// Stands in for the start hook of a harness that starts a server for each conversation, and
    /// returns the briefing if that is due.
    pub fn start_conversation(&self, cx: &Context) -> Option<String> {
        let (home, folder) = (Home::from_env().ok()?, env::current_dir().ok()?);
        let harness = self.described(&home).filter(|harness| harness.server_starts)?;
        // With a borrowed server alone, no hook would report the turns.
        if self.setup.is_some() && !folder.ancestors().any(|it| harness.is_set_up_in(it)) {
            return None;
        }
        let tab = context::tab();
        if let Some(tab) = tab {
            report(&home, tab, HookEvent::SessionStart, HookDetails::default()).ok()?;
        }
        let hook = Hook {
            moment: Moment::Start,
            pid: starter()?,
            conversation: harness.conversation_variable().and_then(|name| env::var(name).ok()),
            // Nothing else says that the person at a tab has turned to this conversation.
            source: tab.map(|_| "resume".into()),
            brief_with_prompt: harness.brief_with_prompt,
            harness: harness.name,
            ..Hook::default()
        };
        let (wiring, cx, (done, briefing)) = (self.clone(), cx.clone(), mpsc::channel());
        thread::spawn(move || {
            done.send(wiring.identify(&cx).ok()?.running_client().ok()?.call(hook).ok()?).ok()
        });
        briefing.recv_timeout(PATIENCE).ok()?
    }

    /// Arrives, and from then on wakes the harness through its door or its queue if it has one.
    fn attend(&self, cx: &Context) -> Result<()> {
        let cx = self.identify(cx)?;
        let is_driven = env::var_os(Client::DRIVEN_VARIABLE).is_some();
        let Some(harness) = self.visitor()?.filter(|_| !is_driven) else { return Ok(()) };
        let mut door = door(&harness);
        if door.is_some() || harness.has_queue() {
            thread::spawn(move || {
                loop {
                    // The node may be away, or the agent between two sessions.
                    if wake(&cx, &harness, door.as_mut()).is_none() {
                        thread::sleep(LOOK_AGAIN);
                    }
                }
            });
        }
        Ok(())
    }
}

fn door(harness: &Harness) -> Option<Door> {
    Door::find(harness.door.as_ref()?)
}

fn wake(cx: &Context, harness: &Harness, door: Option<&mut Door>) -> Option<()> {
    let mut node = cx.running_client().ok()?;
    node.call(AwaitTurn {}).ok()?;
    let Turn::Now { prompt, conversation, .. } = node.call(BeginTurn {}).ok()? else { return None };
    if let Some(door) = door {
        return door.post(&prompt).ok();
    }
    let queue = harness.queue(&conversation?.id, &prompt);
    let mut command = Command::new(queue.first()?);
    // Standard input and output are the MCP session.
    command.args(&queue[1..]).stdin(Stdio::null()).stdout(Stdio::null()).status().ok().map(drop)
}

pub fn process(pid: u32) -> Result<Process> {
    let image = platform::image(pid).ok_or_else(|| {
        Error::cannot(format_args!("look at process {pid}"), "it has gone", "is /proc mounted?")
    })?;
    Ok(Process { pid, image })
}
