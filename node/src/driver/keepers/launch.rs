//! Starting a keeper: the command, folder and environment that a launch comes to here.

use std::{io, path::PathBuf, process::Stdio};

use tabmesh_harness::{BIN_VARIABLE, Harness};
use tabmesh_protocol::{Client, Error, Home, Result};
use tabmesh_terminal::{platform, wire};
use tokio::{io::AsyncWriteExt, process::Command};

use super::{connection, site::Finder};
use crate::{
    driver::{
        environment::{self, Login},
        handle::HubHandle,
        pids::Pids,
    },
    hub::{Input, Launch, Started},
    settings::Config,
};

pub struct Launcher {
    home: Home,
    /// The binary that keepers run, and that hooks call.
    exe: PathBuf,
    hub: HubHandle,
    pids: Pids,
}

impl Launcher {
    pub fn new(home: Home, exe: PathBuf, hub: HubHandle, pids: Pids) -> Self {
        Self { home, exe, hub, pids }
    }

    pub async fn start(&self, mut launch: Launch) -> Result<Started> {
        let Login { variables: mut env, note } = match launch.env.take() {
            Some(variables) => Login { variables, note: None },
            None => environment::login().await?,
        };
        // They spoke of whoever asked for this launch.
        env.remove(BIN_VARIABLE);
        env.remove(Client::PLUGIN_VARIABLE);
        let (mut notes, home, hub) = (Vec::from_iter(note), &self.home, &self.hub);
        let finder = Finder { home, hub, launch: &launch, env: &env, notes: &mut notes };
        let mut site = finder.site().await?;
        let Launch { tab, agent, command, harness, model, conversation, size, .. } = launch;
        let harness =
            Harness::of(&Config::load(&self.home)?.harness, harness.as_deref(), &command)?;
        site.harness = harness.as_ref().and_then(|harness| harness.name.parse().ok());
        let cwd = site.folder.clone();
        let mut launch = tabmesh_harness::Launch { agent, command, model, conversation, cwd };
        let profile = harness.as_ref().map(Harness::profile).transpose()?;
        if let Some(harness) = harness {
            notes.extend(harness.wire(&self.home, &self.exe, &mut launch, &mut env)?);
        } else if launch.command.is_empty() {
            launch.command.push(environment::shell(&env).into());
        }
        let tabmesh_harness::Launch { agent, command, cwd, .. } = launch;
        self.hub.tell(Input::Site { tab, site: Box::new(site) }).await;
        let home = self.home.path().into();
        let launch = wire::Launch {
            version: wire::VERSION,
            home,
            tab,
            agent,
            command,
            cwd,
            env,
            size,
            profile,
        };
        let hint = "if tabmesh has been moved or upgraded, run `tabmesh restart`";
        let pid = self
            .spawn_keeper(&launch)
            .await
            .map_err(|error| Error::cannot("start the tab's keeper", error, hint))??;
        Ok(Started { pid, notes })
    }

    async fn spawn_keeper(&self, launch: &wire::Launch) -> io::Result<wire::Started> {
        let mut command = Command::new(&self.exe);
        command
            .arg("keeper")
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        platform::restore_descriptor_limit(command.as_std_mut());
        let mut keeper = command.spawn()?;
        self.pids.set(launch.tab, keeper.id());
        let (mut input, mut output) =
            keeper.stdin.take().zip(keeper.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        tokio::spawn(async move { keeper.wait().await });
        input.write_all(&wire::encode(launch)).await?;
        connection::read(&mut output).await
    }
}
