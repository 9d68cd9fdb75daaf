//! Terminals and git over OpenSSH.

use std::{iter, path::Path, process::Command};

use tabmesh_chaos_tests::{Host, ssh};

use super::Program;

pub const GIT: Program = Program::Debian("git");
pub const SSH: Program = Program::Debian("ssh");
pub const SSHD: Program = Program::Debian("sshd");

pub struct Sshd<'a>(ssh::Sshd<'a>);

impl<'a> Sshd<'a> {
    pub fn start(host: &'a Host) -> Self {
        Self(ssh::Sshd::start(host))
    }

    /// `tabmesh add`, of the host on which this runs.
    pub fn add_to(&self, client: &Host, host: &Host) {
        self.0.introduce_to(client, "");
        client.add(host);
    }

    /// Runs a command of this host in a terminal of the client's.
    pub fn from(&self, client: &Host, command: &Command) -> Command {
        let mut ssh = self.ssh(client);
        ssh.args(["-t", &self.0.address().to_string()]).arg(line(command));
        ssh
    }

    /// Git on the client, which can reach any [`Self::url`].
    pub fn git(&self, client: &Host, args: &[&str]) -> Command {
        let mut git = GIT.on(client, args);
        git.env("GIT_SSH_COMMAND", line(&self.ssh(client)));
        git
    }

    /// Of a repository on this host.
    pub fn url(&self, repository: &Path) -> String {
        format!("{}:{}", self.0.address(), repository.display())
    }

    fn ssh(&self, client: &Host) -> Command {
        let mut ssh = SSH.on(client, &[]);
        ssh.args(self.0.client_options());
        ssh
    }
}

fn line(command: &Command) -> String {
    let words = iter::once(command.get_program()).chain(command.get_args());
    shell_words::join(words.map(|word| word.to_string_lossy()))
}
