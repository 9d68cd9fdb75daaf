//! The environment that a terminal on this machine would have, for what is started with no
//! caller's to go by.
//!
//! It comes from the user's shell, run as an interactive login on a terminal of its own. Start-up
//! files that hand over to another program, exit or hang get a second try, and then a plain login.

mod probe;
mod session;
mod variables;

use std::path::Path;

use tabmesh_protocol::{Error, Home, Result};

use self::probe::{Ending, Mode, Probe, name};
pub use self::variables::{Variables, shell};

/// The shells that start-up files are known to hand over to.
const SHELLS: [&str; 4] = ["bash", "fish", "nu", "zsh"];

pub struct Login {
    pub variables: Variables,
    /// What they may lack, and why.
    pub note: Option<String>,
}

pub async fn login() -> Result<Login> {
    let read = tokio::task::spawn_blocking(read_login).await;
    read.map_err(|cause| failure(&cause.to_string()))?
}

pub fn read_login() -> Result<Login> {
    read(&session::variables())
}

/// For a command that runs in no tab. As in one, `tabmesh` is found even if it was never installed,
/// and means this node.
pub async fn for_commands(home: &Home, exe: &Path) -> Result<Variables> {
    let mut variables = login().await?.variables;
    if let Some((path, own)) = variables.get_mut("PATH").zip(exe.parent()) {
        path.extend([":", &own.to_string_lossy()]);
    }
    variables.insert(Home::VARIABLE.into(), home.path().to_string_lossy().into());
    Ok(variables)
}

fn read(session: &Variables) -> Result<Login> {
    let own = shell(session);
    let first = Probe { shell: own, login: true, mode: Mode::Terminal, variables: session };
    let (cause, partial) = match first.run() {
        Ending::Done(variables) => return Ok(Login { variables, note: None }),
        Ending::Interrupted(variables) => ("hung".into(), Some(variables)),
        Ending::Replaced { program, variables } => {
            let program = program.trim_start_matches('-');
            let is_shell = SHELLS.contains(&name(program));
            // Go on as the new shell would, or the one in the multiplexer's first window.
            let (shell, login) = if is_shell { (program, false) } else { (own, true) };
            match (Probe { shell, login, mode: Mode::Multiplexed, variables: &variables }).run() {
                Ending::Done(variables) => return Ok(Login { variables, note: None }),
                _ => (format!("handed over to `{program}`"), Some(variables)),
            }
        }
        Ending::Failed(cause) => match (Probe { mode: Mode::NoTerminal, ..first }).run() {
            Ending::Done(variables) | Ending::Replaced { variables, .. } => {
                (cause, Some(variables))
            }
            _ => (cause, None),
        },
    };
    let variables =
        match partial.map_or_else(|| Probe { mode: Mode::Script, ..first }.run(), Ending::Done) {
            Ending::Done(variables)
            | Ending::Interrupted(variables)
            | Ending::Replaced { variables, .. } => variables,
            Ending::Failed(cause) => return Err(failure(&format!("`{own} -l` {cause}"))),
        };
    let note = format!(
        "the environment may lack some of what a terminal has, since `{own} -l -i` {cause}; have \
         its start-up files skip that step when {} is set",
        probe::MARK
    );
    Ok(Login { variables, note: Some(note) })
}

fn failure(cause: &str) -> Error {
    Error::cannot("read this user's login environment", cause, "check that shell's profile")
}
