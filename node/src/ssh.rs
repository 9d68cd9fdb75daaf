//! The user's own `ssh`, as `add` and the tunnels run it.
//!
//! Where to go and how to log in come from the user's config. What is overridden is only what would
//! get in the way of a command that talks on its standard input and output.

use std::{path::Path, process::Command, time::Duration};

use tabmesh_protocol::{Code, Error, Home, Result, request::Login};

/// Starts each script. A login that runs a command has few of a terminal's folders on its `PATH`.
const FIND: &str =
    r#"PATH="$HOME/.local/bin:$HOME/.cargo/bin:$PATH:/usr/local/bin:/opt/homebrew/bin";"#;
/// A script prints this line first, since a shell's start-up files may have printed others.
pub const MARK: &str = "tabmesh-begins";
pub(crate) const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
/// An idle tunnel sends something this often, to show that SSH still works: an empty line while its
/// far end waits for the node, and then an empty packet.
pub const HEARTBEAT: Duration = Duration::from_millis(500);
/// What `ssh` exits with when the fault is its own, and not the command's.
pub const FAILED: i32 = 255;

const SETTINGS: [&str; 9] = [
    "RequestTTY=no",
    "RemoteCommand=none",
    "PermitLocalCommand=no",
    "ClearAllForwardings=yes",
    // Agents run there, and could use the keys for as long as the tunnel lasts.
    "ForwardAgent=no",
    "ForwardX11=no",
    "LogLevel=ERROR",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
];

/// Whether a command shares a connection with others, as OpenSSH's `ControlMaster` does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sharing {
    /// It may ask the person for a password, and leaves its connection open for the next.
    Open,
    /// It asks nothing, and uses the connection that [`Self::Open`] has left.
    Borrowed,
    /// It asks nothing, and uses a connection that the user has open, if their config says so.
    Users,
    /// It asks nothing, and makes a connection of its own.
    None,
}

pub struct Ssh<'a> {
    pub home: &'a Home,
    pub login: &'a Login,
}

impl Ssh<'_> {
    /// Refuses what `ssh` would take for an option, or could hand to a shell through a `ProxyCommand`.
    pub fn check(destination: &str) -> Result<()> {
        let is_plain = |c: char| c.is_alphanumeric() || "@.-_:/%+[]".contains(c);
        let has_host = !destination.is_empty() && !destination.ends_with('@');
        let is_option = destination.starts_with('-') || destination.contains("@-");
        if has_host && !is_option && destination.len() <= 300 && destination.chars().all(is_plain) {
            return Ok(());
        }
        let hint = "give what you would give `ssh`, as in me@box; options go in ~/.ssh/config";
        Err(Error::new(Code::Invalid, format!("{destination:?} is not [USER@]HOST"), hint))
    }

    /// Runs `script` there with `sh`. It passes through the user's login shell first, which may be fish
    /// or csh, so it must hold no single quote, backslash or `!`.
    pub fn run(&self, sharing: Sharing, script: &str) -> Command {
        let mut ssh = self.program();
        ssh.args(SETTINGS.map(|setting| format!("-o{setting}")));
        let shared = format!("-oControlPath={}", self.socket());
        match sharing {
            Sharing::Open => ssh.args([&shared, "-oControlMaster=auto", "-oControlPersist=600"]),
            Sharing::Borrowed => ssh.arg(shared),
            Sharing::Users => &mut ssh,
            Sharing::None => ssh.arg("-oControlPath=none"),
        };
        if sharing != Sharing::Open {
            ssh.args(["-oControlMaster=no", "-oBatchMode=yes"]);
            // So that it ends by itself if the node is killed meanwhile.
            ssh.arg(format!("-oConnectTimeout={}", LOGIN_TIMEOUT.as_secs()));
            // A jump host's `ssh` does not inherit options.
            ssh.env("SSH_ASKPASS_REQUIRE", "never").env_remove("SSH_ASKPASS").env_remove("DISPLAY");
        }
        let script = script.replace('\n', " ");
        ssh.arg(&self.login.destination).arg(format!("sh -c '{FIND} echo; echo {MARK}; {script}'"));
        ssh
    }

    /// Has the connection that [`Sharing::Open`] left end with the last command that is using it.
    pub fn stop_sharing(&self) -> Option<Command> {
        let mut ssh = self.program();
        ssh.args([&format!("-oControlPath={}", self.socket()), "-Ostop", &self.login.destination]);
        self.is_sharing().then_some(ssh)
    }

    pub fn is_sharing(&self) -> bool {
        self.home.run().join(self.socket()).exists()
    }

    fn program(&self) -> Command {
        let Login { path, agent_socket, .. } = self.login;
        let mut ssh = Command::new("ssh");
        ssh.current_dir(self.home.run()).envs(path.iter().map(|path| ("PATH", path)));
        // After a restart of the machine it may be gone, and this process's own is the better guess.
        let agent_socket = agent_socket.iter().filter(|socket| Path::new(socket).exists());
        ssh.envs(agent_socket.map(|socket| ("SSH_AUTH_SOCK", socket)));
        ssh
    }

    /// It is relative, since the home's path may be too long for a socket.
    fn socket(&self) -> String {
        format!("ssh-{:.16}", blake3::hash(self.login.destination.as_bytes()).to_hex())
    }
}

/// The end of what was printed on standard error. A shell's start-up files may have printed the start.
pub fn complaint(stderr: &[u8]) -> Option<String> {
    let said = String::from_utf8_lossy(stderr);
    let lines = Vec::from_iter(said.lines().map(str::trim).filter(|line| !line.is_empty()));
    (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(3)..].join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_is_never_an_option_or_shell_syntax() {
        for good in ["box", "me@10.0.0.2", "ssh://me@box:2222", "me@fe80::1%eth0", "me@corp@box"] {
            assert_eq!(Ssh::check(good), Ok(()));
        }
        for bad in ["", "me@", "-oProxyCommand=x", "me@-x", "box -p 22", "$(x)", "a;b", "a\nb"] {
            assert_eq!(Ssh::check(bad).unwrap_err().code, Code::Invalid, "{bad:?}");
        }
    }
}
