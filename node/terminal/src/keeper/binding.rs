//! Which process a declaration or a hook speaks for.

use std::{
    iter,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use tabmesh_protocol::{Code, Error, Result};

use super::pty::Pty;
use crate::{
    gate::{Job, Presence, Reader},
    platform::{self, Probe, Process},
    text,
    wire::{Declared, Declarer},
};

const SHELLS: &[&str] = &[
    "ash", "bash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "pwsh", "sh", "tcsh",
    "xonsh", "yash", "zsh",
];
const MAX_ANCESTORS: usize = 256;

/// The declared process.
pub struct Binding {
    pub process: Process,
    pub reader: Reader,
    /// Absent if the process had already gone.
    probe: Option<Probe>,
    /// Wakes the keeper as the process ends, in time to take back what it left unread.
    watch: Option<OwnedFd>,
}

impl Binding {
    /// The process that `caller` declares, if it may.
    pub fn new(who: Declarer, caller: u32, pty: &Pty, current: Option<&Self>) -> Result<Self> {
        let (process, reader) = match who {
            Declarer::Program { pid } => (program(pid, caller, pty)?, Reader::Program),
            Declarer::Harness => (harness(caller, pty, None)?, Reader::Harness),
            Declarer::Itself => (on_terminal(platform::process(caller), pty)?, Reader::Harness),
        };
        let reader = match current.filter(|current| current.reader == Reader::Harness) {
            // A harness keeps its stricter rules if its own shell tool runs `ready`.
            Some(current) if current.process.pid == process.pid => Reader::Harness,
            Some(current) if current.started(&process) => return Err(current.nested()),
            _ => reader,
        };
        let (probe, watch) = (Probe::open(process.pid), platform::watch(process.pid));
        Ok(Self { process, reader, probe, watch })
    }

    pub fn presence(&self, pty: &Pty) -> Presence {
        let ended = self.watch().is_some_and(platform::is_readable);
        match self.probe.as_ref().and_then(Probe::look) {
            Some(now) if ended || now.image != self.process.image => Presence::Gone,
            Some(now) if now.stopped => Presence::Stopped,
            Some(now) if Some(now.group) == pty.foreground() => Presence::Foreground,
            Some(_) => Presence::Background,
            None => Presence::Gone,
        }
    }

    pub fn watch(&self) -> Option<BorrowedFd<'_>> {
        self.watch.as_ref().map(AsFd::as_fd)
    }

    pub fn declared(&self) -> Declared {
        let command = text::safe(&platform::arguments(self.process.pid).join(" "));
        let command = command.split_whitespace().collect::<Vec<_>>().join(" ");
        Declared { pid: self.process.pid, command: command.chars().take(200).collect() }
    }

    fn started(&self, process: &Process) -> bool {
        ancestors(process.pid).any(|ancestor| ancestor.pid == self.process.pid)
    }

    fn nested(&self) -> Error {
        let pid = self.process.pid;
        let message =
            format!("this program runs inside the tab's harness (pid {pid}), which gets its mail");
        Error::new(Code::Denied, message, "give it a tab of its own with `tabmesh run`")
    }
}

/// The job of the harness whose hook `caller` is.
pub fn hooked_job(caller: u32, pty: &Pty, current: Option<&Binding>) -> Result<Job> {
    if let Some(current) = current.filter(|current| current.process.pid == caller) {
        return Ok(current.process.group);
    }
    let process = harness(caller, pty, current.map(|current| current.process.pid))?;
    match current {
        Some(current) if current.process.pid == process.pid => Ok(current.process.group),
        Some(current)
            if current.reader == Reader::Harness
                && (current.process.group == process.group || current.started(&process)) =>
        {
            Err(current.nested())
        }
        _ => Ok(process.group),
    }
}

fn program(pid: Option<u32>, caller: u32, pty: &Pty) -> Result<Process> {
    let hint =
        "call `tabmesh ready` from the program that reads the messages, or name that with --pid";
    let foreground = pty.foreground();
    let lasts = |it: &Process| !is_one_command(&platform::arguments(it.pid));
    let process = match pid {
        Some(pid) => {
            platform::process(pid).filter(|it| it.session == pty.pid()).ok_or_else(|| {
                Error::new(Code::NotFound, format!("no process in this tab has pid {pid}"), hint)
            })?
        }
        None => ancestors(caller)
            .filter(lasts)
            .find(|it| Some(it.group) == foreground)
            .ok_or_else(|| {
                Error::new(
                    Code::Denied,
                    "nothing in the foreground of the tab made this call",
                    hint,
                )
            })?,
    };
    if is_interactive_shell(process.pid) {
        let message =
            format!("pid {} is an interactive shell, which would run messages", process.pid);
        return Err(Error::new(Code::Denied, message, hint));
    }
    Ok(process)
}

/// The program that started `caller`, looking through the shells that harnesses start hooks
/// and servers with. The `declared` process counts even if it is a script.
fn harness(caller: u32, pty: &Pty, declared: Option<u32>) -> Result<Process> {
    let mut kinds = ancestors(caller).map(|it| (it, shell(&platform::arguments(it.pid))));
    let found = kinds.find(|(it, kind)| *kind != Some(Shell::Script) || Some(it.pid) == declared);
    on_terminal(found.filter(|(_, kind)| *kind != Some(Shell::Interactive)).map(|it| it.0), pty)
}

fn on_terminal(harness: Option<Process>, pty: &Pty) -> Result<Process> {
    harness.filter(|process| process.session == pty.pid()).ok_or_else(|| {
        Error::new(
            Code::Denied,
            "no harness on the tab's terminal started this process",
            "start the harness with `tabmesh run --harness`; Codex needs --no-daemon",
        )
    })
}

/// The program that started this process, for a hook or an MCP server outside any tab.
pub fn starter() -> Option<u32> {
    let mut pids = ancestors(std::process::id()).map(|process| process.pid);
    pids.find(|&pid| shell(&platform::arguments(pid)) != Some(Shell::Script))
}

pub fn is_interactive_shell(pid: u32) -> bool {
    shell(&platform::arguments(pid)) == Some(Shell::Interactive)
}

fn ancestors(pid: u32) -> impl Iterator<Item = Process> {
    let lineage = iter::successors(platform::process(pid), |it| platform::process(it.parent));
    lineage.skip(1).take(MAX_ANCESTORS)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shell {
    /// It runs what is typed.
    Interactive,
    /// It runs a file or a `-c` string.
    Script,
}

/// `sh -c` with a single command, as `system("tabmesh ready")` starts. Some shells exec the
/// command and others wait for it, and the declaration should not depend on which.
fn is_one_command(arguments: &[String]) -> bool {
    let single = |line: &str| !line.replace(">&", "").contains([';', '&', '|', '\n']);
    let mut given = arguments.iter().skip(1).map(String::as_str).filter(|it| *it != "--");
    shell(arguments).is_some() && given.next() == Some("-c") && given.next().is_some_and(single)
}

/// A name is only ever a reason to refuse a process, never to trust one.
fn shell(arguments: &[String]) -> Option<Shell> {
    let (program, arguments) = arguments.split_first()?;
    let name = program.rsplit('/').next()?.trim_start_matches('-');
    if !SHELLS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c))) {
        return None;
    }
    let mut arguments = arguments.iter().map(String::as_str);
    let mut forced = false;
    while let Some(argument) = arguments.next() {
        match argument {
            "--rcfile" | "--init-file" | "--init-command" | "-C" => drop(arguments.next()),
            _ if argument.starts_with("--") => {}
            _ if argument.starts_with(['-', '+']) => {
                if argument.contains('c') {
                    return Some(Shell::Script);
                }
                forced |= argument.contains(['i', 's']);
                if argument.ends_with(['o', 'O']) {
                    arguments.next();
                }
            }
            _ if !forced => return Some(Shell::Script),
            _ => break,
        }
    }
    Some(Shell::Interactive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_is_interactive_unless_it_was_given_something_to_run() {
        let kind = |line: &str| shell(&Vec::from_iter(line.split(' ').map(String::from)));
        for line in
            ["-zsh", "/bin/bash --norc -i", "bash --rcfile x", "sh -s a", "bash -eo vi", "ksh93"]
        {
            assert_eq!(kind(line), Some(Shell::Interactive), "{line}");
        }
        for line in ["sh -c x", "zsh -lic x", "/bin/bash -e agent.sh -i"] {
            assert_eq!(kind(line), Some(Shell::Script), "{line}");
        }
        assert_eq!(kind("python3 sh"), None);
    }
}
