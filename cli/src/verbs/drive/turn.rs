//! One run of the harness, within its time.

use std::{
    io::{self, BufRead, BufReader, IsTerminal, Read, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1},
    flag,
};
use tabmesh_harness::{BIN_VARIABLE, Harness};
use tabmesh_protocol::{
    Client, Error, Result,
    reply::{Conversation, Model},
    request::Ending,
};

use super::transcript::Transcript;
use crate::{daemon, wiring::AGENT_VARIABLE};

/// Between the interrupt that asks a harness to end and the kill.
const GRACE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);
const LONGEST_LINE: u64 = 64 << 10;

pub struct Runner {
    agent: String,
    harness: Harness,
    folder: PathBuf,
    options: Vec<String>,
    time: Duration,
    /// Between turns, a signal to end does so at once.
    resting: Arc<AtomicBool>,
    stop: Arc<AtomicBool>,
    /// Raised by the node, for `tabmesh interrupt`.
    interrupt: Arc<AtomicBool>,
}

impl Runner {
    pub fn new(
        agent: String,
        harness: Harness,
        folder: PathBuf,
        options: Vec<String>,
        time: Duration,
    ) -> Result<Self> {
        let [resting, stop, interrupt] =
            [true, false, false].map(|it| Arc::new(AtomicBool::new(it)));
        let listen = || {
            // A handler for the hang-up would undo `nohup`, which takes the terminal away.
            for signal in
                [SIGINT, SIGTERM].into_iter().chain(io::stdout().is_terminal().then_some(SIGHUP))
            {
                flag::register_conditional_default(signal, resting.clone())?;
                flag::register(signal, stop.clone())?;
            }
            flag::register(SIGUSR1, interrupt.clone())
        };
        listen().map_err(|e| Error::cannot("handle signals", e, "check this user's limits"))?;
        Ok(Self { agent, harness, folder, options, time, resting, stop, interrupt })
    }

    pub fn was_told_to_stop(&self) -> bool {
        self.stop.load(SeqCst)
    }

    /// How the turn ended, and the same in words.
    pub fn run(
        &self,
        prompt: &str,
        conversation: Option<&Conversation>,
        model: Option<&Model>,
        transcript: &mut Transcript,
    ) -> Result<(Ending, String)> {
        let words = self.harness.turn(daemon::exe()?, &self.options, model, conversation)?;
        self.interrupt.store(false, SeqCst);
        self.resting.store(false, SeqCst);
        let ended = self
            .spawn(&words, &self.harness.profile()?.escape(prompt))
            .and_then(|(child, lines)| self.watch(child, &lines, transcript));
        self.resting.store(true, SeqCst);
        let hint = "check that it runs from this shell";
        Ok(match ended.map_err(|e| Error::cannot(format_args!("run {}", words[0]), e, hint))? {
            (Some(Ending::TimedOut), _) => (Ending::TimedOut, "ran out of time".into()),
            (Some(ending), _) => (ending, "was interrupted".into()),
            (None, status) if status.success() => (Ending::Finished, "ended".into()),
            (None, status) => (Ending::Failed, format!("failed ({status})")),
        })
    }

    fn spawn(&self, words: &[String], prompt: &str) -> io::Result<(Child, mpsc::Receiver<String>)> {
        let (output, to_output) = io::pipe()?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.folder)
            .env("PWD", &self.folder)
            .process_group(0);
        // The node knows it for this agent by its ancestry, and its orphans by the variable.
        command
            .env_remove(Client::TAB_VARIABLE)
            .env_remove(AGENT_VARIABLE)
            .env_remove(BIN_VARIABLE);
        command.env(Client::DRIVEN_VARIABLE, &self.agent);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(to_output.try_clone()?)
            .stderr(to_output)
            .spawn()?;
        let (input, prompt) = (child.stdin.take(), prompt.to_owned());
        thread::spawn(move || input.map(|mut input| input.write_all(prompt.as_bytes())));

        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|n| n > 0)
                && sender.send(String::from_utf8_lossy(&line).into_owned()).is_ok()
            {
                line.clear();
            }
        });
        Ok((child, lines))
    }

    /// Returns once the harness has exited, with the reason if it was made to.
    fn watch(
        &self,
        mut child: Child,
        lines: &mpsc::Receiver<String>,
        transcript: &mut Transcript,
    ) -> io::Result<(Option<Ending>, ExitStatus)> {
        let (began, group) = (Instant::now(), Pid::from_child(&child));
        // It fails only if they have all gone.
        let signal = |signal| _ = kill_process_group(group, signal);
        let mut cut: Option<(Ending, Instant)> = None;
        let status = loop {
            match lines.recv_timeout(TICK) {
                Ok(line) => transcript.said(&line),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => thread::sleep(TICK / 10),
            }
            if let Some(status) = child.try_wait()? {
                break status;
            }
            let reason = if self.interrupt.load(SeqCst) {
                Some(Ending::Interrupted)
            } else if self.was_told_to_stop() {
                Some(Ending::Stopped)
            } else {
                (began.elapsed() >= self.time).then_some(Ending::TimedOut)
            };
            match (cut, reason) {
                (None, Some(ending)) => {
                    cut = Some((ending, Instant::now()));
                    signal(Signal::INT);
                }
                (Some((_, at)), _) if at.elapsed() >= GRACE => signal(Signal::KILL),
                _ => {}
            }
        };
        // What it left running is part of the turn. Something that left its group may write on.
        signal(Signal::KILL);
        let rest = std::iter::from_fn(|| lines.recv_timeout(10 * TICK).ok());
        let ended = Instant::now();
        rest.take_while(|_| ended.elapsed() < GRACE).for_each(|line| transcript.said(&line));
        Ok((cut.map(|(ending, _)| ending), status))
    }
}
