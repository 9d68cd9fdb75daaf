//! A tab without its connections: the terminal, the screen and the gate, kept in step.

use std::{
    mem,
    time::{Duration, Instant},
};

use tabmesh_protocol::{Result, Size};

use super::{
    binding::{self, Binding},
    harness::Harness,
    pty::Pty,
};
use crate::{
    gate::{Effect, Facts, Gate, InputBox, Key, Presence, Reader},
    keys::{PASTE_END, PASTE_START},
    profile::Profile,
    screen::{self, Output, Screen},
    wire::{Declared, Declarer, HookDetails, HookEvent, Launch, Report},
};

/// With this much input waiting, viewers are not read until the program catches up.
const INPUT_PAUSE: usize = 64 << 10;
/// With this much, a program that asks and never reads gets no more answers.
const MAX_INPUT: usize = 1 << 20;
/// How long the facts may serve for reports while the gate is at rest. Finding them takes longer
/// than echoing a key.
const FRESH: Duration = Duration::from_millis(5);
/// How often a transcript is read while the reason for a failure is awaited.
const REASON_POLL: Duration = Duration::from_millis(50);
/// Ctrl-U, which erases to the start of the line in every shell, and Backspace.
const ERASE_LINE: &str = "\x15";
const ERASE_NEWLINE: &str = "\x7f";

pub struct Tab {
    pub pty: Pty,
    pub screen: Screen,
    pub gate: Gate,
    pub binding: Option<Binding>,
    /// The zero of the gate's clock.
    pub started: Instant,
    /// The screen has been laid out afresh, and viewers have yet to be told.
    pub resized: bool,
    /// Mail for the door's connection.
    pub posts: Vec<String>,
    /// A person's input that waits behind mail, and the keys in it.
    input: (Vec<u8>, Vec<Key>),
    harness: Harness,
    /// The text that the gate typed last, and whether that is dealt with, by Enter or a flush.
    typed: String,
    entered: bool,
    /// Those on which the gate last acted.
    facts: Option<Facts>,
    buffer: Box<[u8]>,
}

impl Tab {
    pub fn open(launch: &Launch) -> Result<Self> {
        let mut gate = Gate::default();
        if launch.profile.is_some() {
            gate.expect_harness();
        }
        Ok(Self {
            pty: Pty::spawn(launch)?,
            screen: Screen::new(launch.size),
            gate,
            binding: None,
            started: Instant::now(),
            resized: false,
            posts: Vec::new(),
            input: Default::default(),
            harness: Harness::new(launch.profile.clone()),
            typed: String::new(),
            entered: false,
            facts: None,
            // As much as a terminal gives in one read.
            buffer: vec![0; 4 << 10].into(),
        })
    }

    /// Takes in some of the program's output, if there is any, and says how many bytes.
    pub fn read(&mut self) -> Option<(usize, Output)> {
        let bytes = self.pty.read(&mut self.buffer);
        let (length, output) =
            (!bytes.is_empty()).then(|| (bytes.len(), self.screen.feed(bytes)))?;
        self.gate.drew(self.started.elapsed());
        if self.pty.queued() < MAX_INPUT {
            self.pty.write(output.answers.as_bytes());
        }
        if !output.records.is_empty()
            && let Some(job) = self.pty.foreground()
        {
            output.records.iter().for_each(|record| self.gate.record(job, record.clone()));
            self.forget_facts();
        }
        Some((length, output))
    }

    pub fn takes_input(&self) -> bool {
        self.pty.queued() + self.input.0.len() < INPUT_PAUSE
    }

    /// Passes on a person's input, in which the viewer's parser found `keys`.
    pub fn input(&mut self, input: &[u8], keys: impl IntoIterator<Item = Key>) {
        self.input.0.extend(input);
        self.input.1.extend(keys);
        self.step();
    }

    pub fn resize(&mut self, size: Size) {
        if screen::fit(size) != self.screen.size() {
            self.screen.resize(size);
            self.pty.resize(self.screen.size());
            self.resized = true;
        }
    }

    pub fn declare(
        &mut self,
        who: Declarer,
        profile: Option<Profile>,
        caller: u32,
    ) -> Result<Declared> {
        self.step();
        let binding = Binding::new(who, caller, &self.pty, self.binding.as_ref())?;
        self.gate.declare(binding.reader, binding.process.group);
        if who == Declarer::Itself {
            self.gate.never_type();
        }
        if let Some(profile) =
            profile.or((binding.reader == Reader::Program).then(Profile::default))
        {
            self.harness.profile = profile;
        }
        if let Some(pause) = self.harness.profile.enter_pause {
            self.gate.set_enter_pause(pause);
        }
        if self.harness.profile.box_first {
            self.gate.expect_box();
        }
        self.gate.warm_up(self.started.elapsed());
        self.forget_facts();
        Ok(self.binding.insert(binding).declared())
    }

    pub fn open_door(&mut self, caller: u32) -> Result<()> {
        self.step();
        let job = binding::hooked_job(caller, &self.pty, self.binding.as_ref())?;
        self.gate.open_door(job);
        Ok(())
    }

    pub fn hook(
        &mut self,
        event: &HookEvent,
        details: HookDetails,
        caller: u32,
    ) -> Result<Option<String>> {
        let facts = self.look();
        let current = self.binding.as_ref().filter(|_| facts.presence != Presence::Gone);
        let job = binding::hooked_job(caller, &self.pty, current)?;
        match event {
            HookEvent::SessionStart => self.gate.warm_up(facts.now),
            HookEvent::Prompt { .. } => self.harness.transcript = details.transcript,
            _ => {}
        }
        if let Some(error) = &details.error {
            self.gate.fail(job, error);
        }
        // The gate must act on this before the next report.
        self.forget_facts();
        Ok(self.gate.hook(job, event, &facts))
    }

    /// A failure is reported together with its reason, and so waits for that.
    pub fn report(&mut self, agent: &str, facts: &Facts) -> Option<Report> {
        self.gate.unexplained_failure().is_none().then(|| Report {
            conversation: self.harness.conversation(&self.screen),
            ..self.gate.report(agent, self.pty.pid(), facts)
        })
    }

    pub fn deliver(&mut self) {
        let facts = self.step();
        self.gate.deliver(&facts);
    }

    pub fn interrupt(&mut self, key: &str) {
        let facts = self.step();
        if self.gate.interrupt(&facts) {
            self.gate.warm_up(facts.now);
            self.pty.write(key.as_bytes());
        }
    }

    /// As [`Self::step`], unless the gate is at rest and has only just acted. Also says when
    /// to call again if nothing happens first.
    pub fn step_if_needed(&mut self) -> (Facts, Option<Instant>) {
        let fresh = |facts: &Facts| self.started.elapsed() < facts.now + FRESH;
        let (facts, next) = match self.facts.filter(fresh).filter(|_| self.gate.is_at_rest()) {
            Some(facts) => (facts, Some(facts.now + FRESH)),
            None => {
                let facts = self.step();
                let reason = self.gate.unexplained_failure().map(|_| facts.now + REASON_POLL);
                let keys = self.gate.keys_wait_until(&facts).filter(|_| !self.input.0.is_empty());
                (facts, [self.gate.deadline(&facts), reason, keys].into_iter().flatten().min())
            }
        };
        (facts, next.map(|at| self.started + at))
    }

    /// Something has changed that the next report must not lag behind.
    pub fn forget_facts(&mut self) {
        self.facts = None;
    }

    /// Lets the gate act until it rests, and returns the facts on which it did.
    pub fn step(&mut self) -> Facts {
        loop {
            let facts = self.look();
            self.look_for_trouble();
            self.gate.asks_for_secret(
                facts.line_mode && self.screen.is_mid_line() && self.pty.hides_lines(),
            );
            let effect = self.gate.poll(&facts);
            self.binding.take_if(|_| facts.presence == Presence::Gone);
            match effect {
                Some(Effect::Type(text)) => {
                    let text = self.harness.profile.escape(&text);
                    self.pty.write(text.as_bytes());
                    self.entered = text == "\r";
                    if !self.entered {
                        self.typed = text;
                    }
                }
                Some(Effect::Post(text)) => self.posts.push(text),
                Some(Effect::Flush) => self.take_back_input(),
                None => {
                    // Last, so that any flush spares these keys.
                    self.pass_on_input(&facts);
                    return *self.facts.insert(facts);
                }
            }
        }
    }

    fn pass_on_input(&mut self, facts: &Facts) {
        if !self.input.0.is_empty() && self.gate.keys_wait_until(facts).is_none() {
            let (input, keys) = mem::take(&mut self.input);
            keys.into_iter().for_each(|key| self.gate.key(key, facts));
            self.pty.write(&input);
        }
    }

    fn look_for_trouble(&mut self) {
        if self.binding.is_none() {
            self.gate.foreground_is(self.pty.foreground());
        }
        if self.gate.may_show_dialog() {
            self.gate.shows_dialog(self.harness.startup_dialog(&mut self.screen));
        }
        if let Some(job) = self.gate.unexplained_failure()
            && let Some(reason) = self.harness.reason_for_failure(self.started.elapsed())
        {
            self.gate.fail(job, &reason);
        }
    }

    fn take_back_input(&mut self) {
        let is_cut = self.pty.unread() > 0;
        let first = self.pty.discard_input();
        let is_untouched = !first.is_empty() && self.typed.as_bytes().starts_with(&first);
        if is_untouched || mem::replace(&mut self.entered, true) {
            return;
        }
        // Whoever has read the start of a paste takes every key for part of it until it ends.
        if is_cut && self.typed.starts_with(PASTE_START) {
            self.pty.write(PASTE_END.as_bytes());
        }
        // A shell that has read as little as the opening `(` would swallow the next command.
        if self.pty.foreground().is_some_and(binding::is_interactive_shell) {
            let lines = vec![ERASE_LINE; self.typed.lines().count()];
            self.pty.write(lines.join(ERASE_NEWLINE).as_bytes());
        }
    }

    fn look(&mut self) -> Facts {
        let unread = self.pty.unread();
        let input_box = match self.binding {
            Some(_) => self.harness.input_box(&mut self.screen, &self.typed),
            None => InputBox::Other,
        };
        Facts {
            input_box,
            now: self.started.elapsed(),
            wall: tabmesh_protocol::now(),
            unread,
            presence: self.binding.as_ref().map_or(Presence::Gone, |it| it.presence(&self.pty)),
            line_mode: self.pty.line_mode(),
            bracketed_paste: self.screen.bracketed_paste(),
        }
    }
}
