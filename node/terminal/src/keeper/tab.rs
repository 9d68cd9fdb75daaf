//! A tab without its connections: the terminal, the screen and the gate, kept in step.

use std::{
    mem,
    time::{Duration, Instant},
};

use tabmesh_protocol::{Result, Size};

use super::{
    binding::{self, Binding},
    pty::Pty,
};
use crate::{
    gate::{Effect, Facts, Gate, Key, Presence},
    keys::{PASTE_END, PASTE_START},
    screen::{self, Output, Screen},
    wire::{Declared, Declarer, HookEvent, Launch},
};

/// With this much input waiting, viewers are not read until the program catches up.
const INPUT_PAUSE: usize = 64 << 10;
/// With this much, a program that asks and never reads gets no more answers.
const MAX_INPUT: usize = 1 << 20;
/// How long the facts may serve for reports while the gate is at rest. Finding them takes longer
/// than echoing a key.
const FRESH: Duration = Duration::from_millis(5);

pub struct Tab {
    pub pty: Pty,
    pub screen: Screen,
    pub gate: Gate,
    pub binding: Option<Binding>,
    /// The zero of the gate's clock.
    pub started: Instant,
    /// The screen has been laid out afresh, and viewers have yet to be told.
    pub resized: bool,
    /// The last thing that the gate typed was a paste.
    pasted: bool,
    /// Those on which the gate last acted.
    facts: Option<Facts>,
    buffer: Box<[u8]>,
}

impl Tab {
    pub fn open(launch: &Launch) -> Result<Self> {
        Ok(Self {
            pty: Pty::spawn(launch)?,
            screen: Screen::new(launch.size),
            gate: Gate::default(),
            binding: None,
            started: Instant::now(),
            resized: false,
            pasted: false,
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
        }
        Some((length, output))
    }

    pub fn takes_input(&self) -> bool {
        self.pty.queued() < INPUT_PAUSE
    }

    /// Passes on a person's input, in which the viewer's parser found `keys`.
    pub fn input(&mut self, input: &[u8], keys: impl IntoIterator<Item = Key>) {
        // Any flush that is due comes first, so that it spares these keys.
        let facts = self.step();
        keys.into_iter().for_each(|key| self.gate.key(key, &facts));
        self.pty.write(input);
    }

    pub fn resize(&mut self, size: Size) {
        if screen::fit(size) != self.screen.size() {
            self.screen.resize(size);
            self.pty.resize(self.screen.size());
            self.resized = true;
        }
    }

    pub fn declare(&mut self, who: Declarer, caller: u32) -> Result<Declared> {
        self.step();
        let binding = Binding::new(who, caller, &self.pty, self.binding.as_ref())?;
        self.gate.declare(binding.reader, binding.process.group);
        self.gate.warm_up(self.started.elapsed());
        self.forget_facts();
        Ok(self.binding.insert(binding).declared())
    }

    pub fn hook(&mut self, event: &HookEvent, caller: u32) -> Result<Option<String>> {
        let facts = self.look();
        let current = self.binding.as_ref().filter(|_| facts.presence != Presence::Gone);
        let job = binding::hooked_job(caller, &self.pty, current)?;
        if *event == HookEvent::SessionStart {
            self.gate.warm_up(facts.now);
        }
        Ok(self.gate.hook(job, event, &facts))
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
                (facts, self.gate.deadline(&facts))
            }
        };
        (facts, next.map(|at| self.started + at))
    }

    /// The declared process is another, or has ended.
    pub fn forget_facts(&mut self) {
        self.facts = None;
    }

    /// Lets the gate act until it rests, and returns the facts on which it did.
    pub fn step(&mut self) -> Facts {
        loop {
            let facts = self.look();
            self.gate.asks_for_secret(
                facts.line_mode && self.screen.is_mid_line() && self.pty.hides_lines(),
            );
            let effect = self.gate.poll(&facts);
            self.binding.take_if(|_| facts.presence == Presence::Gone);
            match effect {
                Some(Effect::Type(text)) => {
                    self.pasted = text.starts_with(PASTE_START);
                    self.pty.write(text.as_bytes());
                }
                Some(Effect::Flush) => self.take_back_input(),
                None => return *self.facts.insert(facts),
            }
        }
    }

    fn take_back_input(&mut self) {
        let first = self.pty.discard_input();
        // Whoever has read the start of a paste takes every key for part of it until it ends.
        if mem::take(&mut self.pasted) && !first.starts_with(PASTE_START.as_bytes()) {
            self.pty.write(PASTE_END.as_bytes());
        }
    }

    fn look(&self) -> Facts {
        let unread = self.pty.unread();
        Facts {
            now: self.started.elapsed(),
            wall: tabmesh_protocol::now(),
            unread,
            presence: self.binding.as_ref().map_or(Presence::Gone, |it| it.presence(&self.pty)),
            line_mode: self.pty.line_mode(),
            bracketed_paste: self.screen.bracketed_paste(),
        }
    }
}
