//! Starting a keeper: the command, folder and environment that a launch comes to here.

use std::{collections::BTreeMap, env, io, path::Path, process::Stdio, sync::Arc, time::Duration};

use tabmesh_protocol::{Error, Result, request::Checkout};
use tabmesh_terminal::wire;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use super::{git, handle::Handle, keepers, worktree};
use crate::{
    harness::{BIN_VARIABLE, Harness},
    hub::{Input, Launch, Started},
};

/// For a login shell.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a login starts from. The rest of the node's own environment belongs to whoever
/// happened to start it, which may have been another agent.
const INHERITED: [&str; 9] = [
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "PATH",
    "LANG",
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "SSH_AUTH_SOCK",
];

pub async fn start(handle: &Arc<Handle>, mut launch: Launch) -> Result<Started> {
    let mut env = match launch.env.take() {
        Some(env) => env,
        None => login_environment().await?,
    };
    // It spoke of the launch of whoever asked for this one.
    env.remove(BIN_VARIABLE);
    let user_home = Path::new(env.get("HOME").map_or("/", String::as_str));
    let named = user_home.join(launch.cwd.strip_prefix("~").unwrap_or(&launch.cwd));
    launch.cwd = launch.preferred.iter().find(|folder| folder.is_dir()).cloned().unwrap_or(named);
    let (mut notes, clone) = (Vec::new(), launch.cwd.clone());
    if launch.worktree {
        launch.cwd = worktree::of(&handle.home, &clone, &launch.agent).await?;
        notes.push(format!("{} works in {}", launch.agent, launch.cwd.display()));
    }
    if let Some(harness) = Harness::of(&handle.home, &launch)? {
        notes.extend(harness.wire(&handle.home, &handle.exe, &mut launch, &mut env)?);
    } else if launch.command.is_empty() {
        launch.command.push(shell(&env).into());
    }
    let Launch { tab, agent, command, cwd, size, .. } = launch;
    handle.tell(Input::Folder { tab, path: cwd.clone() }).await;
    let home = handle.home.path().into();
    let launch = wire::Launch { version: wire::VERSION, home, tab, agent, command, cwd, env, size };
    let hint = "if tabmesh has been moved or upgraded, run `tabmesh restart`";
    let pid = spawn_keeper(handle, &launch)
        .await
        .map_err(|error| Error::cannot("start the tab's keeper", error, hint))??;

    let handle = handle.clone();
    tokio::spawn(async move {
        if let Ok((path, Checkout { root_commit, .. })) = git::locate(&clone).await {
            handle.tell(Input::Checkout { root_commit, path }).await;
        }
    });
    Ok(Started { pid, notes })
}

async fn spawn_keeper(handle: &Handle, launch: &wire::Launch) -> io::Result<wire::Started> {
    let mut command = Command::new(&handle.exe);
    command
        .arg("keeper")
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut keeper = command.spawn()?;
    handle.set_keeper(launch.tab, keeper.id());
    let (mut input, mut output) =
        keeper.stdin.take().zip(keeper.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    tokio::spawn(async move { keeper.wait().await });
    input.write_all(&wire::encode(launch)).await?;
    keepers::read(&mut output).await
}

fn shell(env: &BTreeMap<String, String>) -> &str {
    env.get("SHELL").filter(|shell| !shell.is_empty()).map_or("/bin/sh", String::as_str)
}

pub async fn login_environment() -> Result<BTreeMap<String, String>> {
    let base: BTreeMap<_, _> = INHERITED
        .into_iter()
        .filter_map(|name| Some((name.into(), env::var(name).ok()?)))
        .collect();
    // The first NUL ends whatever the profile printed.
    let mut login = Command::new(shell(&base));
    login.args(["-l", "-c", "printf '\\0'; /usr/bin/env -0"]).env_clear().envs(&base);
    let printed = output(&mut login).await.ok_or_else(|| {
        Error::cannot(
            "read this user's login environment",
            format_args!("`{} -l` failed or hung", shell(&base)),
            "check that shell's profile",
        )
    })?;
    let variables = printed.split('\0').skip(1).filter_map(|variable| variable.split_once('='));
    let mut env: BTreeMap<String, String> =
        variables.map(|(name, value)| (name.into(), value.into())).collect();
    // A profile may reset the path, and lose what an interactive shell would add back.
    if let Some((path, inherited)) = env.get_mut("PATH").zip(base.get("PATH")) {
        let lost: Vec<_> = inherited
            .split(':')
            .filter(|folder| !path.split(':').any(|kept| kept == *folder))
            .collect();
        lost.into_iter().for_each(|folder| path.extend([":", folder]));
    }
    Ok(env)
}

/// What a command printed, if it succeeded in time.
async fn output(command: &mut Command) -> Option<String> {
    let output = timeout(PATIENCE, command.stdin(Stdio::null()).kill_on_drop(true).output())
        .await
        .ok()?
        .ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
