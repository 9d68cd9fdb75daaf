//! An OpenSSH server whose keys and settings are its own, and which trusts one key.

use std::{
    env, fs,
    net::{Ipv4Addr, SocketAddr},
    process::Command,
};

use tabmesh_protocol::Home;

use crate::{Host, Process};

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
             SetEnv HOME={home} {}={}
             PidFile none
             LogLevel FATAL",
            Home::VARIABLE,
            host.home().path().display()
        );
        fs::write(host.path("user/sshd_config"), config).expect("a file");
        // The host's mounts are its own, so the machine's /run stays as it is.
        host.sh(&format!(
            "mount -t tmpfs run /run
             mkdir -m 755 /run/sshd
             for key in host_key user_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
             echo {address} $(cat host_key.pub) > known_hosts"
        ));
        // It refuses to start by any but its whole path.
        let mut sshd = host.program("/usr/sbin/sshd");
        sshd.args(["-D", "-e", "-f", &format!("{home}/sshd_config")]);
        Self { host, _server: host.serve(&mut sshd, SocketAddr::from((address, 22))) }
    }

    pub fn address(&self) -> Ipv4Addr {
        self.host.link().address()
    }

    /// With these, `ssh` logs in here and reads none of the machine's keys or settings.
    pub fn client_options(&self) -> Vec<String> {
        // From version 9.5, it would hold each key back for up to 20 ms.
        let prompt = ["IgnoreUnknown=ObscureKeystrokeTiming", "ObscureKeystrokeTiming=no"];
        let settings = ["BatchMode=yes"].into_iter().chain(prompt).map(String::from);
        let settings = settings.chain(self.client_settings());
        ["-F/dev/null".into()].into_iter().chain(settings.map(|it| format!("-o{it}"))).collect()
    }

    /// Gives the client's user an SSH config in which this host has its name, and these further lines.
    pub fn introduce_to(&self, client: &Host, lines: &str) {
        let (name, address) = (&self.host.name, self.address());
        let settings = self.client_settings().join("\n");
        // `ssh` itself would look in the home folder that the system has for the user.
        client.sh(&format!(
            r#"mkdir -p bin
            printf '#!/bin/sh\nexec %s -F "$HOME/ssh_config" "$@"\n' "$(command -v ssh)" > bin/ssh
            chmod +x bin/ssh
            echo 'Host {name}\nHostName {address}\n{settings}\n{lines}' >> ssh_config"#
        ));
    }

    fn client_settings(&self) -> Vec<String> {
        let file = |name| self.host.path("user").join(name).display().to_string();
        let settings = [
            "IdentitiesOnly=yes",
            &format!("IdentityFile={}", file("user_key")),
            &format!("UserKnownHostsFile={}", file("known_hosts")),
        ];
        settings.map(String::from).into()
    }

    /// `ssh -L`, from a port of the client's loopback to one of this host's.
    pub fn tunnel(&self, client: &Host, near: u16, far: u16) -> Process {
        let mut ssh = client.program("ssh");
        ssh.args(self.client_options()).args(["-N", "-L", &format!("{near}:127.0.0.1:{far}")]);
        let entrance = SocketAddr::from((Ipv4Addr::LOCALHOST, near));
        client.serve(ssh.arg(self.address().to_string()), entrance)
    }
}

impl Host {
    /// A verb whose `ssh` has the config that [`Sshd::introduce_to`] has made.
    pub fn with_ssh(&self, args: &[&str]) -> Command {
        let path =
            format!("{}:{}", self.path("user/bin").display(), env::var("PATH").expect("a PATH"));
        let mut verb = self.verb(args);
        verb.env("PATH", path);
        verb
    }

    pub fn adding(&self, args: &[&str]) -> Command {
        self.with_ssh(&[&["add"], args].concat())
    }

    #[track_caller]
    pub fn add(&self, other: &Host) -> String {
        self.output(&mut self.adding(&[&other.name, "--yes"])).ok()
    }
}
