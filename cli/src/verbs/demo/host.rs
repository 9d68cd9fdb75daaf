//! A real node in a temporary home, which ends with everything in it when dropped.

use std::{path::Path, process::Command};

use rustix::process::{Pid, Signal, kill_process};
use tabmesh_node::Settings;
use tabmesh_protocol::{Call, Client, Error, Home, Result, request};

use super::program;
use crate::{daemon, output};

pub struct Host {
    pub home: Home,
}

impl Host {
    pub fn start(folder: &Path, name: &str) -> Result<Self> {
        let host = Self { home: Home::at(folder.join(name)) };
        let (name, bind) = (Some(name.into()), Some("127.0.0.1:0".into()));
        Settings { name, bind, ..Settings::default() }.remember(&host.home)?;
        host.up()?;
        Ok(host)
    }

    /// A node that is killed leaves its temporary files, so those are in its home too.
    pub fn up(&self) -> Result<()> {
        let folder = self.home.path();
        program::output(self.verb(folder, &["up"])?.env("TMPDIR", folder)).map(drop)
    }

    pub fn client(&self) -> Result<Client> {
        Client::connect(&self.home)
    }

    pub fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        self.client()?.call(call)
    }

    pub fn verb(&self, folder: &Path, args: &[&str]) -> Result<Command> {
        let mut verb = program::verb(folder, args)?;
        verb.env(Home::VARIABLE, self.home.path());
        Ok(verb)
    }

    /// Ends the node with no chance to say goodbye, and returns the pid that it had.
    pub fn kill(&self) -> Result<u32> {
        let pid = self.call(request::Status {})?.pid;
        let node = Pid::from_raw(pid.cast_signed()).ok_or(rustix::io::Errno::SRCH);
        node.and_then(|node| kill_process(node, Signal::KILL))
            .map_err(|e| Error::cannot("kill the demo's node", e, "run the demo again"))?;
        Ok(pid)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Err(error) = daemon::stop_all(&self.home) {
            output::note(&format!(
                "cannot end the node in {}: {error}",
                self.home.path().display()
            ));
        }
    }
}
