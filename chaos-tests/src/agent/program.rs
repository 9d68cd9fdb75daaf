//! The fake agent's own end, which runs in the tab.

use std::{
    env,
    fs::File,
    io::{self, Write},
    mem,
    os::unix::net::UnixDatagram,
    path::Path,
    process::{Command, Stdio},
    time::SystemTime,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
    termios::{OptionalActions, tcgetattr, tcsetattr},
};
use tabmesh_protocol::Client;

use super::{Entry, LOG, Letter, ORDERS, Order, Script};

const BRACKET_PASTES: &str = "\x1b[?2004h";
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

pub(super) fn report(state: &str) -> String {
    format!("\x1b]7501;state={state}\x1b\\")
}

struct Agent {
    log: File,
    script: Script,
    prompt: Vec<u8>,
    in_paste: bool,
}

/// Runs until its terminal closes.
pub fn run(folder: &Path) -> io::Result<()> {
    let terminal = io::stdin();
    let mut mode = tcgetattr(&terminal)?;
    mode.make_raw();
    tcsetattr(&terminal, OptionalActions::Now, &mode)?;
    print(BRACKET_PASTES)?;
    if env::var_os(Client::TAB_VARIABLE).is_some() {
        print(&verb(&["ready"])?)?;
    }

    let log = File::create(folder.join(LOG))?;
    let orders = UnixDatagram::bind(folder.join(ORDERS))?;
    let mut agent = Agent { log, script: Script::Listen, prompt: Vec::new(), in_paste: false };
    let mut buffer = vec![0; 64 << 10];
    loop {
        let mut sources =
            [PollFd::new(&terminal, PollFlags::IN), PollFd::new(&orders, PollFlags::IN)];
        retry_on_intr(|| poll(&mut sources, None))?;
        if sources[0].revents().is_empty() {
            let length = orders.recv(&mut buffer)?;
            agent.obey(serde_json::from_slice(&buffer[..length])?)?;
        } else {
            match rustix::io::read(&terminal, &mut buffer[..])? {
                0 => return Ok(()),
                length => agent.read(&buffer[..length])?,
            }
        }
    }
}

impl Agent {
    fn read(&mut self, input: &[u8]) -> io::Result<()> {
        self.note(&Entry::Input(SystemTime::now(), String::from_utf8_lossy(input).into()))?;
        for &byte in input {
            if byte == b'\r' && !self.in_paste {
                self.take_turn()?;
                continue;
            }
            self.prompt.push(byte);
            for (mark, in_paste) in [(PASTE_START, true), (PASTE_END, false)] {
                if self.prompt.ends_with(mark) {
                    self.prompt.truncate(self.prompt.len() - mark.len());
                    self.in_paste = in_paste;
                }
            }
        }
        Ok(())
    }

    fn take_turn(&mut self) -> io::Result<()> {
        let prompt = String::from_utf8_lossy(&mem::take(&mut self.prompt)).replace('\r', "\n");
        print(&format!("{}> {prompt}\n", report("working")))?;
        for Letter { id, kind, .. } in Letter::all_in(&prompt) {
            print(&match &self.script {
                Script::Answer(text) if kind == "ask" => verb(&["reply", &id.to_string(), text])?,
                Script::Thank(agent) => verb(&["send", agent, &format!("Thanks for {id}!")])?,
                _ => continue,
            })?;
        }
        print(&report("done"))?;
        self.note(&Entry::Turn(prompt))
    }

    fn obey(&mut self, order: Order) -> io::Result<()> {
        let mut output = String::new();
        match order {
            Order::Print(text) => print(&text)?,
            Order::Verb(args) => output = verb(&Vec::from_iter(args.iter().map(String::as_str)))?,
            Order::Follow(script) => self.script = script,
        }
        self.note(&Entry::Obeyed(output))
    }

    fn note(&mut self, entry: &Entry) -> io::Result<()> {
        self.log.write_all((serde_json::to_string(entry)? + "\n").as_bytes())
    }
}

fn print(text: &str) -> io::Result<()> {
    let mut terminal = io::stdout();
    terminal.write_all(text.replace('\n', "\r\n").as_bytes())?;
    terminal.flush()
}

fn verb(args: &[&str]) -> io::Result<String> {
    let output = Command::new("tabmesh").args(args).stdin(Stdio::null()).output()?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
