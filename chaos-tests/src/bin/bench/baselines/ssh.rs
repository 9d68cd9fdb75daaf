//! An OpenSSH server whose keys and settings are its own, and which trusts one key.

use std::{fs, iter, net::SocketAddr, path::Path, process::Command};

use tabmesh_chaos_tests::{Host, Process};

use super::{Program, serve};

pub const GIT: Program = Program::Debian("git");
pub const SSH: Program = Program::Debian("ssh");
pub const SSHD: Program = Program::Debian("sshd");

pub struct Sshd<'a> {
    host: &'a Host,
    _server: Process,
}

impl<'a> Sshd<'a> {
    pub fn start(host: &'a Host) -> Self {
        let (address, home) = (host.link().address(), host.path("user").display().to_string());
        let config = format!(
            "ListenAddress {address}
             HostKey {home}/host_key
             AuthorizedKeysFile {home}/user_key.pub
             AuthenticationMethods publickey
             StrictModes no
             PermitUserRC no
             SetEnv HOME={home}
             PidFile none
             LogLevel FATAL"
        );
        fs::write(host.path("user/sshd_config"), config).expect("a file");
        // The host's mounts are its own, so the machine's /run stays as it is.
        host.sh(&format!(
            "mount -t tmpfs run /run
             mkdir -m 755 /run/sshd
             for key in host_key user_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
             echo {address} $(cat host_key.pub) > known_hosts"
        ));
        let mut sshd = SSHD.on(host, &["-D", "-e", "-f", &format!("{home}/sshd_config")]);
        Self { host, _server: serve(host, &mut sshd, SocketAddr::from((address, 22))) }
    }

    /// Runs a command of this host in a terminal of the client's.
    pub fn from(&self, client: &Host, command: &Command) -> Command {
        let mut ssh = self.ssh(client);
        ssh.args(["-t", &self.host.link().address().to_string()]).arg(line(command));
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
        format!("{}:{}", self.host.link().address(), repository.display())
    }

    fn ssh(&self, client: &Host) -> Command {
        let file = |name| self.host.path("user").join(name).display().to_string();
        let mut ssh = SSH.on(client, &["-F", "/dev/null", "-i", &file("user_key")]);
        for option in [
            "BatchMode=yes",
            "IdentitiesOnly=yes",
            &format!("UserKnownHostsFile={}", file("known_hosts")),
            // From version 9.5, it would hold each key back for up to 20 ms.
            "IgnoreUnknown=ObscureKeystrokeTiming",
            "ObscureKeystrokeTiming=no",
        ] {
            ssh.args(["-o", option]);
        }
        ssh
    }
}

fn line(command: &Command) -> String {
    let words = iter::once(command.get_program()).chain(command.get_args());
    shell_words::join(words.map(|word| word.to_string_lossy()))
}
