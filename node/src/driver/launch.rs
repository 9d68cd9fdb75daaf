//! Starting a keeper: the command, folder and environment that a launch comes to here.

use std::{
    collections::BTreeMap,
    env, io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use tabmesh_protocol::{Error, Result, request::Checkout};
use tabmesh_terminal::wire;
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use super::{handle::Handle, keepers};
use crate::{
    harness,
    hub::{Input, Launch, Started},
};

/// For a login shell, or for git.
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

pub async fn start(handle: &Arc<Handle>, launch: Launch) -> Result<Started> {
    let Launch { tab, agent, mut command, harness, cwd, preferred, env, size } = launch;
    let mut env = match env {
        Some(env) => env,
        None => login_environment().await?,
    };
    let user_home = Path::new(env.get("HOME").map_or("/", String::as_str));
    let cwd = preferred
        .into_iter()
        .find(|folder| folder.is_dir())
        .unwrap_or_else(|| user_home.join(cwd.strip_prefix("~").unwrap_or(&cwd)));
    let mut notes = Vec::new();
    if let Some(harness) = harness {
        let wired = harness::wire(&harness, command, &handle.exe, &handle.home)?;
        (command, notes) = (wired.command, wired.notes);
        env.extend(wired.env);
    } else if command.is_empty() {
        command.push(shell(&env).into());
    }
    let home = handle.home.path().into();
    let launch = wire::Launch {
        version: wire::VERSION,
        home,
        tab,
        agent,
        command,
        cwd: cwd.clone(),
        env,
        size,
    };
    let hint = "if tabmesh has been moved or upgraded, run `tabmesh restart`";
    let pid = spawn_keeper(handle, &launch)
        .await
        .map_err(|error| Error::cannot("start the tab's keeper", error, hint))??;

    let handle = handle.clone();
    tokio::spawn(async move {
        if let Some((path, Checkout { root_commit, .. })) = repository(&cwd).await {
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

async fn login_environment() -> Result<BTreeMap<String, String>> {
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

/// The top of the work tree that holds `folder`, and where `folder` is in its repository.
pub async fn repository(folder: &Path) -> Option<(PathBuf, Checkout)> {
    let git = async |args: &[&str]| {
        let mut git = Command::new("git");
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").current_dir(folder).args(args);
        output(&mut git).await
    };
    let place = git(&["rev-parse", "--show-toplevel", "--show-prefix"]).await?;
    let (top, prefix) = place.split_once('\n')?;
    let roots = git(&["rev-list", "--max-parents=0", "--first-parent", "HEAD"]).await?;
    Some((
        top.into(),
        Checkout { root_commit: roots.trim().into(), folder: prefix.trim_end_matches('\n').into() },
    ))
}

/// What a command printed, if it succeeded in time.
async fn output(command: &mut Command) -> Option<String> {
    let output = timeout(PATIENCE, command.stdin(Stdio::null()).kill_on_drop(true).output())
        .await
        .ok()?
        .ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
