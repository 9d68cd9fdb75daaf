//! A tmux server of the test's own, with `tabmesh` in its one pane.

use std::{fs, process::Command};

use tabmesh_chaos_tests::{Host, Output, PATIENCE, Terminal, tabmesh, within};

const CONFIG: &str = "set -g status off; set -g prefix None; set -s escape-time 0
    set -s extended-keys on; set -s set-clipboard on";
/// Records the terminal's settings before and after, and keeps the pane open. The status has a line
/// of its own, since a UI that is killed leaves the cursor anywhere, and wrapping off.
const SCRIPT: &str = r#"stty -g > before; sh -c 'echo $$ > pid; cd "$1"; exec "$0"' "$0" "$1"
    status=$?; stty -g > after; printf '\r\nstatus %s\n' "$status"; exec cat"#;

pub struct Tmux<'a> {
    host: &'a Host,
    client: Terminal,
}

fn tmux(host: &Host, args: &[&str]) -> Command {
    let mut command = host.program("tmux");
    command.args(["-S", "../tmp/tmux", "-f", "../tmp/tmux.conf"]).args(args);
    command
}

impl<'a> Tmux<'a> {
    pub fn open(host: &'a Host) -> Self {
        Self::open_in(host, ".")
    }

    /// `folder` is in the user's home.
    pub fn open_in(host: &'a Host, folder: &str) -> Self {
        fs::write(host.path("tmp/tmux.conf"), CONFIG).expect("a file");
        let mut session = tmux(host, &["new-session", "sh", "-c", SCRIPT]);
        Self { host, client: host.terminal(session.arg(tabmesh()).arg(folder)) }
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.host.output(&mut tmux(self.host, args))
    }

    /// Types into tmux's own terminal, as a person does.
    pub fn press(&mut self, keys: &str) {
        self.client.press(keys);
    }

    /// Waits for its effect, or the next key would make it Alt.
    #[track_caller]
    pub fn escape(&mut self, gone: &str) {
        self.press("\x1b");
        self.loses(gone);
    }

    /// The row must have no wide character before the text.
    #[track_caller]
    pub fn click(&mut self, text: &str) {
        let screen = self.sees(text);
        let place =
            |(line, y): (&str, u16)| Some((line[..line.find(text)?].chars().count() + 1, y));
        let (x, y) = screen.lines().zip(1..).find_map(place).expect("a place");
        self.press(&format!("\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m"));
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> String {
        self.await_screen(text, true)
    }

    #[track_caller]
    pub fn loses(&self, text: &str) {
        self.await_screen(text, false);
    }

    #[track_caller]
    fn await_screen(&self, text: &str, shown: bool) -> String {
        let screen = || self.run(&["capture-pane", "-p"]).stdout;
        match within(PATIENCE, || Some(screen()).filter(|screen| screen.contains(text) == shown)) {
            Some(screen) => screen,
            None => panic!("{text:?} is {}:\n{}", if shown { "absent" } else { "there" }, screen()),
        }
    }

    /// Waits for the UI to end well, and checks that it left the terminal as it found it.
    #[track_caller]
    pub fn is_restored(&self) {
        self.sees("status 0");
        let flags = "#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag}";
        assert_eq!(self.run(&["display-message", "-p", flags]).ok(), "0 0 1 1\n");
        self.host.sh("cmp before after");
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}
