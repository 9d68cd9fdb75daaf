//! Running a panel's command again and again.

use std::{future::pending, io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use tabmesh_protocol::{Envelope, Home, limits, request::Events};
use tokio::{
    io::AsyncReadExt,
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::files;
use crate::{
    blocking::blocking,
    driver::{environment, handle::HubHandle},
    hub::{Input, Origin, Response, board::Command},
};

/// The least time between runs, so that a command that causes its own event cannot spin.
const MIN_INTERVAL: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(60);

/// Ends all that a run started, however the run ends.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

pub struct Runner {
    home: Home,
    exe: PathBuf,
    hub: HubHandle,
    shutdown: CancellationToken,
}

impl Runner {
    pub fn new(home: Home, exe: PathBuf, hub: HubHandle, shutdown: CancellationToken) -> Self {
        Self { home, exe, hub, shutdown }
    }

    pub async fn keep_fresh(self: Arc<Self>, command: Command, file: PathBuf) {
        let dirty = Notify::new();
        let runs = async {
            let (env, mut last) = (environment::for_commands(&self.home, &self.exe).await, None);
            loop {
                let mut shell = tokio::process::Command::new("/bin/sh");
                shell
                    .arg("-c")
                    .arg(format!("exec 2>&1; {}", command.line))
                    .current_dir(&command.cwd);
                let text = match &env {
                    Ok(env) => run(shell.env_clear().envs(env)).await.unwrap_or_else(|cause| {
                        format!("[cannot run in {}: {cause}]", command.cwd.display())
                    }),
                    Err(error) => format!("[{error}]"),
                };
                if last.as_ref() != Some(&text) {
                    let file = file.clone();
                    last = blocking(move || files::feed(&file, &text, false, false).map(|()| text))
                        .await
                        .ok();
                }
                sleep(MIN_INTERVAL).await;
                let every = command.every.unwrap_or(Duration::MAX).saturating_sub(MIN_INTERVAL);
                let _ = timeout(every, dirty.notified()).await;
            }
        };
        tokio::select! {
            biased;
            () = self.shutdown.cancelled() => {}
            () = self.listen(&command.on, &dirty), if !command.on.is_empty() => {}
            () = runs => {}
        }
    }

    async fn listen(&self, types: &[String], dirty: &Notify) {
        loop {
            let envelope = Box::new(Envelope::new(Events { since: None, follow: true }));
            let origin = Origin::Local(None);
            let mut page =
                self.hub.ask(|client| Input::Request { client, origin, envelope }, pending()).await;
            while let Some(Response::Page { items, next: Some(resume) }) = page {
                let mut kinds = items.iter().flat_map(|event| [&event["type"], &event["subject"]]);
                if kinds.any(|kind| types.iter().any(|wanted| kind == wanted)) {
                    dirty.notify_one();
                }
                page = self.hub.ask(|client| Input::Resume { client, resume }, pending()).await;
            }
            // The store is in trouble, and events may have been missed.
            sleep(Duration::from_secs(1)).await;
            dirty.notify_one();
        }
    }
}

/// What it printed and, if it did not succeed, how it ended.
async fn run(shell: &mut tokio::process::Command) -> io::Result<String> {
    let mut child = shell.stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0).spawn()?;
    let _group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    let (output, mut bytes) = (child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?, Vec::new());
    let finished = timeout(TIMEOUT, async {
        if output.take(limits::BODY as u64).read_to_end(&mut bytes).await? == limits::BODY {
            return Ok(Some("stopped after 1 MiB".into()));
        }
        child.wait().await.map(|status| (!status.success()).then(|| status.to_string()))
    });
    let ending = finished.await.unwrap_or(Ok(Some(format!("stopped after {TIMEOUT:?}"))))?;
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if let Some(ending) = ending {
        text = format!("{}\n[{ending}]", text.trim_end()).trim_start_matches('\n').into();
    }
    Ok(text)
}
