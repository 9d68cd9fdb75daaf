//! Starting the node at login, as a systemd user unit or a launchd agent, and likewise the server of
//! the browser client.
//!
//! Either manager would end every process of a job along with it. For the node both are told
//! not to, so agents outlive the node here as they do anywhere else.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use tabmesh_protocol::{Code, Error, Home, Result};

use crate::storage::unusable;

const IS_LAUNCHD: bool = cfg!(target_os = "macos");
/// launchd refuses to load a job for a moment after it has been told to unload it.
const LOADS: usize = 20;
const LOAD_EVERY: Duration = Duration::from_millis(100);

const NODE_UNIT: &str = "# Agents outlive the node.
KillMode=process
OOMPolicy=continue
Restart=on-failure
RestartSec=2
# Another node runs in this home.
RestartPreventExitStatus=3";
/// Slow enough that systemd never gives up, as while another program has the port.
const WEB_UNIT: &str = "Restart=always\nRestartSec=5";
const NODE_AGENT: &str = "<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>";

pub struct Service {
    home: Home,
    name: String,
    pub path: PathBuf,
}

#[derive(Clone, Copy)]
enum Job<'a> {
    Node,
    Web { origin: &'a str, port: u16 },
}

impl Service {
    /// Each home but the usual one has a name of its own.
    pub fn of(home: &Home) -> Result<Self> {
        let is_usual =
            dirs::data_local_dir().is_some_and(|data| data.join("tabmesh") == home.path());
        let hash = blake3::hash(home.path().as_os_str().as_encoded_bytes()).to_hex();
        Self::named(home, if is_usual { "tabmesh".into() } else { format!("tabmesh-{hash:.8}") })
    }

    /// The one that keeps `tabmesh web` up for paired devices.
    pub fn of_web(home: &Home) -> Result<Self> {
        Self::named(home, Self::of(home)?.name + "-web")
    }

    fn named(home: &Home, name: String) -> Result<Self> {
        let path =
            match IS_LAUNCHD {
                true => dirs::home_dir()
                    .map(|user| user.join(format!("Library/LaunchAgents/{name}.plist"))),
                false => dirs::config_dir()
                    .map(|config| config.join(format!("systemd/user/{name}.service"))),
            };
        let path = path
            .ok_or_else(|| Error::new(Code::Failed, "this user has no home folder", "set HOME"))?;
        Ok(Self { home: home.clone(), name, path })
    }

    pub fn write(&self, exe: &Path) -> Result<()> {
        self.write_job(exe, Job::Node)
    }

    /// `origin` must be a plain address, since it is not escaped.
    pub fn write_web(&self, exe: &Path, origin: &str, port: u16) -> Result<()> {
        self.write_job(exe, Job::Web { origin, port })
    }

    /// The origin and port that [`Self::write_web`] was last given.
    pub fn read_web(&self) -> Option<(String, u16)> {
        let text = fs::read_to_string(&self.path).ok()?.replace("</string><string>", " ");
        let (origin, rest) = text.split_once(" web --origin ")?.1.split_once(" --port ")?;
        Some((origin.into(), rest.split_once(' ')?.0.parse().ok()?))
    }

    fn write_job(&self, exe: &Path, job: Job) -> Result<()> {
        let search = env::var_os("PATH").unwrap_or_default();
        let texts = [exe, self.home.path(), Path::new(&search)].map(|path| {
            let plain = path.to_str().filter(|text| !text.contains(char::is_control));
            plain.ok_or_else(|| {
                Error::new(
                    Code::Invalid,
                    format!("a service cannot be given the path {path:?}"),
                    "rename it",
                )
            })
        });
        let [exe, home, search] = texts;
        let text = if IS_LAUNCHD {
            agent(&self.name, job, exe?, home?, search?)
        } else {
            unit(job, exe?, home?, search?)
        };
        let written = self
            .path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&self.path, text));
        written.map_err(|error| unusable(&self.path, error))
    }

    /// Has it start at each login.
    pub fn enable(&self) -> Result<()> {
        if IS_LAUNCHD {
            return manage(&["enable", &format!("{}/{}", domain(), self.name)]);
        }
        manage(&["daemon-reload"]).and_then(|()| manage(&["enable", &self.name]))
    }

    /// Starts it afresh. A node must be down.
    pub fn start(&self) -> Result<()> {
        if IS_LAUNCHD {
            return reload(&self.name, &self.path, manage);
        }
        manage(&["restart", &self.name])
    }

    /// It fails if the manager does not run the job.
    pub fn stop(&self) -> Result<()> {
        if IS_LAUNCHD {
            return manage(&["bootout", &format!("{}/{}", domain(), self.name)]);
        }
        manage(&["stop", &self.name])
    }

    /// What is running goes on.
    pub fn remove(&self) -> Result<()> {
        // Where no manager runs, nothing was enabled.
        let _ = manage(&[
            "disable",
            &if IS_LAUNCHD { format!("{}/{}", domain(), self.name) } else { self.name.clone() },
        ]);
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(unusable(&self.path, error))
            }
            _ => Ok(()),
        }
    }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

/// launchd goes by the file as it was when the job was loaded, so the job is loaded afresh.
fn reload(name: &str, file: &Path, mut launchctl: impl FnMut(&[&str]) -> Result<()>) -> Result<()> {
    let (domain, file) = (domain(), file.to_string_lossy());
    let job = format!("{domain}/{name}");
    // It fails if the job is not loaded.
    let _ = launchctl(&["bootout", &job]);
    let mut loads = 1;
    while let Err(error) = launchctl(&["bootstrap", &domain, &file]) {
        if loads == LOADS {
            return Err(error);
        }
        loads += 1;
        thread::sleep(LOAD_EVERY);
    }
    launchctl(&["kickstart", &job])
}

fn manage(args: &[&str]) -> Result<()> {
    let words =
        [if IS_LAUNCHD { &["launchctl"][..] } else { &["systemctl", "--user"] }, args].concat();
    let cause = match Command::new(words[0]).args(&words[1..]).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().into(),
        Err(error) => error.to_string(),
    };
    Err(Error::cannot(
        format_args!("run `{}`", words.join(" ")),
        cause,
        "run `tabmesh service install` again from a login session",
    ))
}

fn unit(job: Job, exe: &str, home: &str, search: &str) -> String {
    let [exe, home, search] = [exe, home, search]
        .map(|text| text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    let (what, arguments, rules) = match job {
        Job::Node => ("node", "up --foreground".into(), NODE_UNIT),
        Job::Web { origin, port } => ("browser client", web(origin, port), WEB_UNIT),
    };
    format!(
        r#"[Unit]
Description=tabmesh {what}

[Service]
ExecStart=":{exe}" {arguments}
Environment="TABMESH_HOME={home}" "PATH={search}"
{rules}

[Install]
WantedBy=default.target
"#
    )
}

fn agent(name: &str, job: Job, exe: &str, home: &str, search: &str) -> String {
    let user = dirs::home_dir().unwrap_or_else(|| "/".into());
    let [exe, home, search, user] = [exe, home, search, &user.to_string_lossy()]
        .map(|text| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    let (arguments, rules) = match job {
        Job::Node => ("up --foreground --launchd".into(), NODE_AGENT.into()),
        // An agent that is started from the page gets its folder. systemd chooses the same.
        Job::Web { origin, port } => (
            web(origin, port),
            format!(
                "<key>KeepAlive</key><true/>\n  <key>WorkingDirectory</key><string>{user}</string>"
            ),
        ),
    };
    let arguments = arguments.replace(' ', "</string><string>");
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{name}</string>
  <key>ProgramArguments</key>
  <array><string>{exe}</string><string>{arguments}</string></array>
  <key>EnvironmentVariables</key>
  <dict>
    <key>TABMESH_HOME</key><string>{home}</string>
    <key>PATH</key><string>{search}</string>
  </dict>
  <key>RunAtLoad</key><true/>
  {rules}
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
"#
    )
}

fn web(origin: &str, port: u16) -> String {
    format!("web --origin {origin} --port {port} --await-node")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launchd_job_is_not_throttled_and_says_who_runs_it() {
        let plist = agent("n", Job::Node, "/x", "/h", "");
        assert!(plist.contains("<key>ProcessType</key><string>Interactive</string>"));
        assert!(plist.contains("<string>--launchd</string>"));
    }

    #[test]
    fn launchd_keeps_the_browser_client_up_with_each_argument_apart() {
        let plist = agent("n", Job::Web { origin: "https://a.test", port: 7 }, "/x", "/h", "");
        let words = ["/x", "web", "--origin", "https://a.test", "--port", "7", "--await-node"];
        assert!(plist.contains(&words.join("</string><string>")), "{plist}");
        assert!(plist.contains("<key>KeepAlive</key><true/>"));
    }

    #[test]
    fn a_launchd_job_is_unloaded_before_it_is_loaded_and_a_busy_launchd_is_waited_for() {
        let mut verbs = Vec::new();
        let reloaded = reload("n", Path::new("/n.plist"), |args| {
            verbs.push(args[0].to_owned());
            if verbs.len() < 3 { Err(Error::cannot("load", "busy", "")) } else { Ok(()) }
        });
        assert_eq!(reloaded, Ok(()));
        assert_eq!(verbs, ["bootout", "bootstrap", "bootstrap", "kickstart"]);
    }

    #[test]
    fn a_path_stays_one_value_in_either_format() {
        let odd = r#"/a "b" 100%h\<c>&"#;
        assert!(unit(Job::Node, "/x", odd, "").contains(r#""TABMESH_HOME=/a \"b\" 100%%h\\<c>&""#));
        assert!(
            agent("n", Job::Node, "/x", odd, "")
                .contains(r#"<string>/a "b" 100%h\&lt;c&gt;&amp;</string>"#)
        );
    }
}
