//! What hooks and the native agent tell the node, so that it can count their tokens.

use std::{
    env,
    io::{self, Read, Seek, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Command,
    sync::mpsc,
    thread,
    time::Duration,
};

use serde_json::Value;
use tabmesh_harness::{
    Harness,
    usage::{self, Level, Missed},
};
use tabmesh_node::Settings;
use tabmesh_protocol::{
    Client, Error, Home, now,
    request::{CountUsage, Hook, Moment, UsageFile},
};

use crate::{context, failure::Outcome};

/// A node that takes longer is not waited for.
pub const AT_TURNS_END: Duration = Duration::from_secs(3);
const FOR_STATUS_LINE: Duration = Duration::from_secs(1);

/// The file that the node is to read for this hook's harness, if that tells of its tokens.
pub fn file(home: &Home, harness: &Harness, hook: &Hook) -> Option<UsageFile> {
    let path = match harness.usage.as_ref()? {
        _ if harness.logs_usage() => usage::log_path(home, hook.pid),
        _ => hook.transcript.clone()?,
    };
    Some(file_at(path, hook))
}

pub fn file_at(path: PathBuf, hook: &Hook) -> UsageFile {
    UsageFile {
        harness: hook.harness.clone(),
        conversation: hook.conversation.clone(),
        length: Some(path.metadata().map_or(0, |file| file.len())),
        is_subagents: hook.moment == Moment::Subagent,
        path,
    }
}

/// For a hook that has not reached the node.
pub fn leave_note(home: &Home, hook: Hook) {
    if let Some(file) = hook.usage_file {
        let driven = env::var(Client::DRIVEN_VARIABLE).ok();
        Missed { file, at: now(), tab: context::tab(), driven, pid: hook.pid }.leave(home);
    }
}

/// Passes on what a stop hook's input says, and waits if the agent has a budget.
pub fn end_turn(home: &Home, harness: &Harness, input: &[u8]) {
    tell(home, harness, input, true);
}

/// Passes on what its input says, and becomes the user's own status line.
pub fn status_line(harness: &str) -> Outcome {
    let failed = |error| Error::cannot("run your status line", error, "check its command");
    let mut input = Vec::new();
    io::stdin().lock().read_to_end(&mut input).map_err(failed)?;
    let home = Home::from_env()?;
    let harness = Settings::harness(&home, harness).or_else(|_| Harness::builtin(harness))?;
    tell(&home, &harness, &input, false);

    let call: Value = serde_json::from_slice(&input).unwrap_or_default();
    let status_line = harness.usage.and_then(|usage| usage.status_line);
    let Some(command) = status_line.and_then(|it| it.command_for(&call, &context::environment()))
    else {
        return Ok(());
    };
    let mut copy =
        tempfile::tempfile().or_else(|_| tempfile::tempfile_in(home.run())).map_err(failed)?;
    copy.write_all(&input).and_then(|()| copy.rewind()).map_err(failed)?;
    Err(failed(Command::new("/bin/sh").args(["-c", &command]).stdin(copy).exec()).into())
}

fn tell(home: &Home, harness: &Harness, input: &[u8], ends_turn: bool) {
    let (Some(format), mut level) = (&harness.usage, Level::default()) else { return };
    format.gauge(&serde_json::from_slice(input).unwrap_or_default(), &mut level);
    let call = CountUsage { ends_turn, window: level.window, quotas: level.quotas };
    let (home, (done, is_done)) = (home.clone(), mpsc::channel());
    thread::spawn(move || {
        let answer = Client::connect(&home).and_then(|node| node.in_project(None).call(call));
        done.send(answer.is_ok())
    });
    let _ = is_done.recv_timeout(if ends_turn { AT_TURNS_END } else { FOR_STATUS_LINE });
}
