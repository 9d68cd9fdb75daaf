use std::{env, io, path::PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tabmesh_protocol::{
    Error, Result, Step,
    reply::{Action, Launched},
    request::{Restart, Run},
};

use super::attach;
use crate::{
    context::{self, Context},
    failure::Outcome,
    output, progress,
    render::inline,
};

/// How long notes stay up before the tab takes the screen.
const READING_TIME: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

#[derive(clap::Args)]
pub struct Args {
    /// The agent's name; running a stopped agent resumes its identity and its mail
    name: String,
    /// Run it on this node, which must have allowed yours
    #[arg(long, value_name = "NODE")]
    on: Option<String>,
    /// Leave it running without attaching
    #[arg(long, short)]
    detach: bool,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Give it a git work tree of its own, on the branch tabmesh/NAME, starting from your HEAD
    #[arg(long)]
    worktree: bool,
    /// Answer to `role:ROLE`; repeatable
    #[arg(long = "role", value_name = "ROLE")]
    roles: Vec<String>,
    /// Give it this persona's instructions, notes, roles, harness and model
    #[arg(long)]
    persona: Option<String>,
    /// Wire in this agent CLI: claude, codex, gemini, opencode, grok, copilot, qwen, pi, native, or one from config.toml
    /// [default: the one that CMD runs]
    #[arg(long)]
    harness: Option<String>,
    /// Start it again when it ends [default: only a conversation, and only after a reboot]
    #[arg(long, value_name = "WHEN", ignore_case = true)]
    restart: Option<When>,
    /// Take the agent from the other node on which it is still running
    #[arg(long)]
    takeover: bool,
    /// The command [default: the harness, or what the agent last ran there, or your shell]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum When {
    Never,
    OnFailure,
    Always,
}

pub fn run(cx: &Context, args: Args) -> Outcome {
    let Args {
        name,
        on,
        detach,
        cwd,
        worktree,
        roles,
        persona,
        harness,
        restart,
        takeover,
        command,
    } = args;
    let restart = restart.map(|when| match when {
        When::Never => Restart::Never,
        When::OnFailure => Restart::OnFailure,
        When::Always => Restart::Always,
    });
    let size = attach::terminal();
    let call = Run {
        name,
        on,
        command,
        harness,
        roles,
        persona,
        restart,
        worktree,
        takeover,
        cwd,
        caller_cwd: env::current_dir().ok(),
        caller_env: Some(context::environment()),
        size,
        // A script is not asked.
        keep_host: size.is_some() && !cx.json,
        ..Run::default()
    };
    let launched = match start(cx, call.clone()) {
        Err(error) if is_about_its_host(&error) && confirm(&error) => {
            start(cx, Run { keep_host: false, ..call })
        }
        started => started,
    }?;

    let Launched { name, node, pid, notes } = &launched;
    cx.print(&launched, |_| inline(&format!("started {name} on {node} (pid {pid})")))?;
    notes.iter().for_each(|note| output::note(note));
    if detach {
        return Ok(());
    }
    if size.is_none() {
        output::note(&format!("this is no terminal; from one, run `tabmesh attach {name}`"));
        return Ok(());
    }
    if !notes.is_empty() {
        pause_for_reading();
    }
    match attach::open(cx, name) {
        Ok(connection) => attach::watch(cx, name, connection),
        Err(error) => attach::show_if_ended(cx, name)?.then_some(()).ok_or(error.into()),
    }
}

fn start(cx: &Context, call: Run) -> Result<Launched> {
    let _spinner = (call.worktree || call.on.is_some()).then(|| progress::spinner("starting"));
    cx.call(call)
}

fn is_about_its_host(error: &Error) -> bool {
    error.remedies.iter().any(|it| matches!(it.step, Step::Act { action: Action::Move, .. }))
}

fn confirm(error: &Error) -> bool {
    output::note(&format!("{}; start it without them? [y/N]", error.message));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && ["y", "yes"].contains(&&*answer.trim().to_lowercase())
}

fn pause_for_reading() {
    output::note(&format!("attaching in {} s; Enter attaches now", READING_TIME.tv_sec));
    let stdin = io::stdin();
    if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&READING_TIME)) == Ok(1) {
        // Read that Enter, or it would answer the very dialog that the notes are about.
        let _ = stdin.read_line(&mut String::new());
    }
    let _ = rustix::termios::tcflush(&stdin, rustix::termios::QueueSelector::IFlush);
}
