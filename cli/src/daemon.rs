//! Starting and ending the node's process.

use std::{
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    mem,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::Errno,
    process::{Signal, kill_process},
};
use tabmesh_protocol::{Client, Code, Error, Home, Result, TabId, request::Down};

use crate::{
    failure::Report,
    output, platform,
    upgrading::{self, Step},
};

/// How long another process may take to bring the node up or down.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);
/// A start can lose to a node on its way down, or to another verb's look at the lock.
const STARTS: usize = 10;

/// This binary. A long-lived verb asks early: after an upgrade, Linux reports the old file.
pub fn exe() -> Result<&'static Path> {
    static EXE: LazyLock<io::Result<PathBuf>> = LazyLock::new(env::current_exe);
    EXE.as_deref().map_err(|e| Error::cannot("find the tabmesh binary", e, "is /proc mounted?"))
}

/// Connects to the node, starting it if nobody else has.
pub fn connect(home: &Home) -> Result<Client> {
    let mut starts = 0;
    let mut last_start = Ok(());
    wait(home, "answer", || {
        match Client::connect(home) {
            Err(error) if error.code == Code::NodeDown => {}
            connected => return connected.map(Some),
        }
        if is_locked(home) {
            return Ok(None);
        }
        if starts == STARTS {
            last_start.clone()?;
            return Err(Error::cannot("start the node", "it exits at once", see_logs(home)));
        }
        starts += 1;
        last_start = start(home);
        match &last_start {
            Err(error) if error.code != Code::Conflict => Err(error.clone()),
            // At once, since a start that has upgraded the home may have used up all the patience.
            _ => Ok(Client::connect(home).ok()),
        }
    })
}

/// Repeats `ask`, which connects, until a node has answered it. To connect is not enough: a killed
/// node takes connections until its last thread has ended.
pub fn bring_up<T>(home: &Home, ask: impl Fn() -> Result<T>) -> Result<T> {
    for _ in 0..STARTS {
        match ask() {
            Err(error) if error.code == Code::NodeDown => {}
            answer => return answer,
        }
    }
    Err(Error::cannot("start the node", "it keeps going away", see_logs(home)))
}

/// Returns once the new node is ready or gone: either closes its standard error.
fn start(home: &Home) -> Result<()> {
    let mut command = Command::new(exe()?);
    command.args(["up", "--foreground", "--detached", "--json"]).current_dir("/");
    command.env(Home::VARIABLE, home.path()).env_remove(Client::TAB_VARIABLE);
    command.env_remove(Client::DRIVEN_VARIABLE);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());

    let complaint = platform::spawn_detached(command)
        .and_then(|stderr| stderr.map_or(Ok(String::new()), follow_start))
        .map_err(|e| Error::cannot("start the node", e, "try `tabmesh up --foreground`"))?;
    match serde_json::from_str(&complaint) {
        Ok(Report { error }) => Err(error),
        Err(_) if complaint.is_empty() => Ok(()),
        Err(_) => Err(Error::cannot("start the node", complaint.trim(), see_logs(home))),
    }
}

/// Shows the progress that a starting node reports, and returns all else that it says.
fn follow_start(stderr: impl Read) -> io::Result<String> {
    let (mut complaint, mut show) = (String::new(), upgrading::display());
    for line in BufReader::new(stderr).lines() {
        let line = line?;
        match serde_json::from_str(&line) {
            Ok(Step { upgraded, of }) => show(upgraded, of),
            Err(_) => complaint += &(line + "\n"),
        }
    }
    Ok(complaint)
}

/// In a detached node: lets go of whoever started it, and keeps any panic message.
pub fn report_ready(home: &Home) {
    let log = File::options().create(true).append(true).open(home.logs().join("stderr.log"));
    // Standard output is /dev/null, which will do if the disk is full.
    let _ = match log {
        Ok(log) => rustix::stdio::dup2_stderr(log),
        Err(_) => rustix::stdio::dup2_stderr(io::stdout()),
    };
}

/// Ends the node and waits for it to exit. Returns whether one was running.
pub fn stop(home: &Home) -> Result<bool> {
    let running = wait(home, "answer", || match Client::connect(home) {
        Err(error) if error.code == Code::NodeDown => Ok((!is_locked(home)).then_some(None)),
        connected => connected.map(|client| Some(Some(client))),
    })?;
    running.map(|client| end(home, client, Down { all: false })).transpose().map(|r| r.is_some())
}

/// Ends the node and its tabs. Returns whether anything was running.
pub fn stop_all(home: &Home) -> Result<bool> {
    // Tabs outlive their node, and only a node can end them and record that it did.
    let mut ran = false;
    for _ in 0..STARTS {
        if !has_tabs(home) {
            return Ok(stop(home)? || ran);
        }
        ran = true;
        if end(home, connect(home)?, Down { all: true })? == Ended::AsAsked {
            return Ok(true);
        }
    }
    Err(Error::cannot("end the tabs", "the node keeps going away", see_logs(home)))
}

#[derive(PartialEq)]
enum Ended {
    AsAsked,
    Otherwise,
}

fn end(home: &Home, client: Client, down: Down) -> Result<Ended> {
    let node = platform::listener(&home.node_socket());
    let is_still_up = |node| platform::listener(&home.node_socket()) == Some(node);
    let ended = match (client.patient_for(3 * Client::MOMENT).call(down), node) {
        (Ok(_), _) => Ended::AsAsked,
        // A node of another version may not read the request, or may refuse it or hang up because it
        // has too many clients. Every version understands SIGTERM.
        (Err(error), Some(node))
            if matches!(error.code, Code::Version | Code::TooLarge | Code::NodeDown)
                && is_still_up(node) =>
        {
            match kill_process(node, Signal::TERM) {
                Ok(()) | Err(Errno::SRCH) => Ended::Otherwise,
                Err(_) => return Err(error),
            }
        }
        (Err(error), _) if error.code == Code::NodeDown => Ended::Otherwise,
        (Err(error), _) => return Err(error),
    };
    // Another verb may start the next node before the lock is seen to be free.
    let replaced = || platform::listener(&home.node_socket()).is_some_and(|pid| Some(pid) != node);
    wait(home, "exit", || Ok((!is_locked(home) || replaced()).then_some(())))?;
    Ok(ended)
}

/// Records that the person wants the node down, or no longer does. A tunnel over SSH then leaves it so.
pub fn set_put_down(home: &Home, is_put_down: bool) {
    // With no home or no room, the worst is a node that starts again.
    let mark = put_down_mark(home);
    let _ = if is_put_down { fs::write(mark, "") } else { fs::remove_file(mark) };
}

pub fn was_put_down(home: &Home) -> bool {
    put_down_mark(home).exists()
}

fn put_down_mark(home: &Home) -> PathBuf {
    home.run().join("down")
}

/// Whether a node runs in `home`, or is on its way up or down.
pub fn is_locked(home: &Home) -> bool {
    File::open(home.lock()).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn has_tabs(home: &Home) -> bool {
    let tab_of = |path: &Path| path.file_stem()?.to_str()?.parse::<TabId>().ok();
    let mut files = fs::read_dir(home.run()).into_iter().flatten().flatten().map(|f| f.path());
    files.any(|path| tab_of(&path).is_some_and(|tab| path == home.tab_socket(tab)))
}

fn wait<T>(home: &Home, to: &str, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let (mut began, mut has_said_why) = (Instant::now(), false);
    loop {
        if let Some(value) = poll()? {
            return Ok(value);
        }
        if tabmesh_node::is_upgrading(home) && is_locked(home) {
            began = Instant::now();
            if !mem::replace(&mut has_said_why, true) {
                output::note("waiting for the node, which is upgrading its store to format 2");
            }
        }
        if began.elapsed() > PATIENCE {
            let message = format!("the node did not {to} within {} s", PATIENCE.as_secs());
            return Err(Error::new(Code::TimedOut, message, see_logs(home)));
        }
        thread::sleep(POLL);
    }
}

fn see_logs(home: &Home) -> String {
    format!("its logs are in {}", home.logs().display())
}
