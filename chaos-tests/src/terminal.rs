//! A person's terminal, with one program in it.

use std::{
    io::{Read, Write},
    iter,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::{Host, PATIENCE, namespace::Namespace, until, within};

const SIZE: PtySize = PtySize { rows: 40, cols: 120, pixel_width: 0, pixel_height: 0 };

/// A terminal that keeps all that is written to it.
pub struct Terminal {
    pty: Pty,
    output: Arc<Mutex<Vec<u8>>>,
}

/// A terminal that nobody reads but its owner.
pub struct Pty {
    program: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    master: Box<dyn MasterPty + Send>,
    _machine: Option<Arc<Namespace>>,
}

impl Host {
    /// Runs a command from [`Host::program`] or [`Host::verb`] in a new terminal.
    pub fn pty(&self, command: &Command) -> Pty {
        let words = iter::once(command.get_program()).chain(command.get_args());
        let mut builder = CommandBuilder::from_argv(words.map(Into::into).collect());
        builder.env_clear();
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap_or_default());
        }
        builder.cwd(command.get_current_dir().expect("a host's command"));
        let (master, program) = self.enter(|| {
            let pair = native_pty_system().openpty(SIZE).expect("a PTY");
            (pair.master, pair.slave.spawn_command(builder).expect("a program in the PTY"))
        });
        let keyboard = master.take_writer().expect("a writer");
        Pty { program, keyboard, master, _machine: self.machine() }
    }

    /// As [`Self::pty`], and keeps the output.
    pub fn terminal(&self, command: &Command) -> Terminal {
        let (pty, output) = (self.pty(command), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, written) = (pty.screen(), output.clone());
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut chunk) {
                written.lock().expect("the output").extend(&chunk[..length]);
            }
        });
        Terminal { pty, output }
    }

    /// Returns once the tab is on the screen.
    #[track_caller]
    pub fn attach(&self, agent: &str) -> Terminal {
        let terminal = self.terminal(&self.verb(&["attach", agent]));
        terminal.await_output("\x1b[");
        terminal
    }

    /// Waits for text on an agent's screen, and returns the screen.
    #[track_caller]
    pub fn await_screen(&self, agent: &str, text: &str) -> String {
        let screen = || self.ok(&["screen", agent, "--history"]);
        match within(PATIENCE, || Some(screen()).filter(|screen| screen.contains(text))) {
            Some(screen) => screen,
            None => panic!("no {text:?} on the screen of {agent}:\n{}", screen()),
        }
    }
}

impl Pty {
    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).expect("an open terminal");
    }

    /// Yields what the program writes.
    pub fn screen(&self) -> Box<dyn Read + Send> {
        self.master.try_clone_reader().expect("a reader")
    }
}

impl Terminal {
    pub fn press(&mut self, keys: &str) {
        self.pty.press(keys);
    }

    /// All that the program has written, escape sequences too.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().expect("the output")).into()
    }

    #[track_caller]
    pub fn await_output(&self, text: &str) -> String {
        match within(PATIENCE, || Some(self.output()).filter(|output| output.contains(text))) {
            Some(output) => output,
            None => panic!("no {text:?} in {:?}", self.output()),
        }
    }

    /// Waits for the program's exit status.
    #[track_caller]
    pub fn await_exit(&mut self) -> u32 {
        until("the program to exit", || self.pty.program.try_wait().ok()?).exit_code()
    }

    /// Presses the key that ends `attach`.
    #[track_caller]
    pub fn detach(mut self) {
        self.press("\x1c");
        assert_eq!(self.await_exit(), 0, "{:?}", self.output());
    }
}

impl Drop for Pty {
    /// The program ends first, since dropping the keyboard types a newline.
    fn drop(&mut self) {
        let _ = self.program.kill();
        let _ = self.program.wait();
    }
}
