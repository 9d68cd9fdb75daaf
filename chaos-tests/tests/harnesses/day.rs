//! A person's day at one harness, in a seeded order, while mail comes from another host. All of it
//! must reach the model once and in order, with no `deliver`, and leave the person's drafts,
//! menus and dialogs alone.

use std::{
    collections::BTreeSet,
    env, thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tabmesh_chaos_tests::{
    Host, Lan, PATIENCE, Terminal,
    clis::{CODEX, COPILOT, Cli, DEAF_AT_FIRST, ESCAPE, GROK, Project, QWEN},
    model::Turn,
};
use tabmesh_protocol::{
    MessageId,
    reply::{Agent, AgentState, Delivery, Sent},
};

use crate::{AGENT, Witness};

/// Long enough for mail to be typed, if it is going to be.
const A_WHILE: Duration = Duration::from_millis(2_500);
/// Two Escapes that come sooner open a menu of earlier prompts.
const BETWEEN_ESCAPES: Duration = Duration::from_millis(1_200);

type Scene = fn(&mut Day);

for_each_cli!(play);

fn play(cli: &Cli) {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse::<u64>().unwrap());
    let (seed, rounds) = (setting("TABMESH_DAY_SEED", 1), setting("TABMESH_DAY_ROUNDS", 1));
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let (project, _witness) = (desk.project(cli), Witness(&desk));
    laptop.ok(&["run", "colleague", "--detach", "--", "cat"]);
    project.run(AGENT, &[&["--", cli.name], cli.habits.options].concat());
    laptop.await_agent(AGENT, AgentState::Idle);
    let mut day = Day {
        project: &project,
        laptop: &laptop,
        terminal: desk.attach(AGENT),
        rng: StdRng::seed_from_u64(seed),
        script: Script::default(),
        sent: Vec::new(),
        keys: 0,
        commands: 0,
    };
    let mut scenes: Vec<(&str, Scene)> = vec![
        ("idle keys", |day| day.idle_keys()),
        ("a draft, sent", |day| day.draft(true)),
        ("a draft, erased", |day| day.draft(false)),
        ("a race", |day| day.race()),
        ("clear", |day| day.command_between_mail(day.project.cli.habits.clear)),
        ("compact", |day| day.command_between_mail(day.project.cli.habits.compact)),
        ("a menu", |day| day.menu()),
        ("a dialog", |day| day.dialog()),
        ("an interruption", |day| day.interruption()),
    ];
    day.burst();
    for _ in 0..rounds {
        scenes.shuffle(&mut day.rng);
        for (name, scene) in &scenes {
            eprintln!("seed {seed}: {name}");
            scene(&mut day);
            day.mail();
            day.settle();
        }
    }
    for &id in &day.sent {
        laptop.await_delivery(id, Delivery::Received);
    }
    let Day { keys, commands, sent, .. } = day;
    eprintln!(
        "{}: {keys} keys, {commands} commands and prompts, {} messages",
        cli.name,
        sent.len()
    );
}

/// What the model has heard, and what it does next.
#[derive(Default)]
struct Script {
    /// The numbers of the messages, in the order in which they came.
    heard: Vec<usize>,
    /// Drafts that the person has not submitted, and prompts that the model has yet to hear.
    drafts: BTreeSet<String>,
    prompts: BTreeSet<String>,
    /// The model answers this prompt by running this command, or with none, never.
    cue: Option<(String, Option<String>)>,
    stalled: Option<Turn>,
}

struct Day<'a> {
    project: &'a Project<'a>,
    laptop: &'a Host,
    terminal: Terminal,
    rng: StdRng,
    script: Script,
    sent: Vec<MessageId>,
    keys: usize,
    commands: usize,
}

/// The scenes. Each starts with an idle agent and an empty box.
impl Day<'_> {
    fn burst(&mut self) {
        (0..100).for_each(|_| self.mail_from(&["--as", "colleague"]));
        self.settle();
    }

    fn idle_keys(&mut self) {
        let mut keys = vec!["\x1b[5~", "\x1b[6~", "\x1b[C", "\x1b[F", "\x7f", "\x15", "\x05"];
        keys.shuffle(&mut self.rng);
        // Grok makes a draft of its suggestion at the right arrow.
        keys.extend((self.project.cli.name == GROK.name).then_some("\x15"));
        // The conversation is left scrolled back.
        keys.extend(["\x1b[5~"; 3]);
        keys.extend(vec!["\x1b[Z"; self.project.cli.habits.modes]);
        keys.into_iter().for_each(|key| self.press(key));
        self.pass(BETWEEN_ESCAPES);
        self.press(ESCAPE);
    }

    fn draft(&mut self, is_sent: bool) {
        let draft = self.type_draft();
        if self.rng.random() {
            self.press("\x01");
        }
        self.mail();
        self.pass(A_WHILE);
        self.await_state(AgentState::Idle);
        assert!(self.screen().contains(&draft), "{draft} is lost");
        self.press("\x05");
        match self.rng.random_range(0..3) {
            _ if is_sent => self.submit(draft),
            0 => self.press("\x15"),
            1 => self.press("\x03"),
            _ => draft.chars().for_each(|_| self.press("\x7f")),
        }
    }

    /// The person starts to type just as mail comes.
    fn race(&mut self) {
        self.mail();
        thread::sleep(Duration::from_millis(self.rng.random_range(0..250)));
        let draft = self.type_draft();
        self.pass(A_WHILE);
        self.await_state(AgentState::Idle);
        self.submit(draft);
    }

    fn command_between_mail(&mut self, command: &str) {
        self.command(command);
        if self.rng.random() {
            self.pass(A_WHILE);
        }
    }

    fn menu(&mut self) {
        let (command, text) = self.project.cli.habits.menu;
        self.command(command);
        self.until(text, |day| day.screen().contains(text));
        self.mail();
        self.pass(A_WHILE);
        assert!(self.screen().contains(text), "the menu has been answered");
        self.press(ESCAPE);
    }

    fn dialog(&mut self) {
        let (cli, name) = (self.project.cli, format!("made{}", self.keys));
        self.prompt_with_cue(Some(format!("touch {name}")));
        if cli.name == CODEX.name {
            self.until("the hook", |day| day.screen().contains("press a key to answer here"));
            self.press(" ");
        }
        // Its dialog is out of sight while the conversation is scrolled back.
        if cli.name == QWEN.name {
            self.await_state(AgentState::Blocked);
            self.press("\x1b[1;5F");
        }
        self.until("the dialog", |day| day.screen().contains(cli.habits.permission));
        self.mail();
        self.pass(DEAF_AT_FIRST);
        let made = self.project.folder.join(name);
        assert!(!made.exists() && self.screen().contains(cli.habits.permission));
        let allows = self.rng.random();
        self.press(if allows { "\r" } else { cli.habits.interrupt[0] });
        self.settle();
        assert_eq!(made.exists(), allows);
    }

    fn interruption(&mut self) {
        self.prompt_with_cue(None);
        self.until("the stalled turn", |day| day.script.stalled.is_some());
        for (pressed, key) in self.project.cli.habits.interrupt.iter().enumerate() {
            // Two Escapes that a busy harness reads at once are one key to it.
            if pressed > 0 && self.project.cli.name == COPILOT.name {
                self.until("its hint", |day| day.screen().contains("esc again"));
            }
            self.press(key);
        }
        // These report nothing, so only an empty box shows that the turn is over.
        if ![COPILOT.name, QWEN.name].contains(&self.project.cli.name) {
            self.await_state(AgentState::Idle);
        }
        // Some put the prompt back in the box.
        self.pass(BETWEEN_ESCAPES);
        self.press("\x15");
        self.await_state(AgentState::Idle);
        self.script.stalled = None;
    }
}

/// What scenes are made of. The model is played whenever the person waits.
impl Day<'_> {
    fn mail(&mut self) {
        let is_colleagues = self.rng.random();
        self.mail_from(if is_colleagues { &["--as", "colleague"] } else { &[] });
    }

    fn mail_from(&mut self, sender: &[&str]) {
        let text = body(self.sent.len());
        self.sent.push(self.laptop.json::<Sent>(&[&["send", AGENT, &text], sender].concat()).id);
    }

    fn press(&mut self, key: &str) {
        self.keys += 1;
        self.terminal.press(key);
        // Quicker keys pass for a paste.
        let pause = self.rng.random_range(70..160);
        self.pass(Duration::from_millis(pause));
    }

    fn type_out(&mut self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string()));
        self.until(text, |day| day.screen().contains(text));
    }

    fn type_draft(&mut self) -> String {
        let draft = format!("qz{}x", self.keys);
        self.script.drafts.insert(draft.clone());
        self.type_out(&draft);
        draft
    }

    fn enter(&mut self) {
        self.commands += 1;
        self.pass(Duration::from_millis(400));
        self.press("\r");
    }

    fn command(&mut self, command: &str) {
        self.type_out(command);
        self.enter();
    }

    fn submit(&mut self, draft: String) {
        self.script.prompts.extend(self.script.drafts.take(&draft));
        self.enter();
    }

    fn prompt_with_cue(&mut self, command: Option<String>) {
        let draft = self.type_draft();
        self.script.cue = Some((draft.clone(), command));
        self.submit(draft);
    }

    fn screen(&self) -> String {
        self.project.host.ok(&["screen", AGENT])
    }

    fn await_state(&mut self, state: AgentState) {
        let is_so = |agent: &Agent| agent.name == AGENT && agent.state == state;
        self.until(&state.to_string(), |day| day.project.host.agents().iter().any(is_so));
    }

    /// Waits until the model has heard all that was sent or submitted, and is done with it.
    fn settle(&mut self) {
        self.until("all mail and prompts", |day| {
            day.script.heard.len() == day.sent.len() && day.script.prompts.is_empty()
        });
        self.await_state(AgentState::Idle);
    }

    fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !holds(self) {
            assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
            self.pass(Duration::from_millis(100));
        }
    }

    fn pass(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while let Some(turn) =
            self.project.model.next(end.saturating_duration_since(Instant::now()))
        {
            self.answer(turn);
        }
    }

    fn answer(&mut self, turn: Turn) {
        let Script { heard, drafts, prompts, cue, stalled } = &mut self.script;
        for draft in drafts.iter() {
            assert!(!turn.knows(draft), "the draft {draft} was submitted:\n{}", turn.text);
        }
        prompts.retain(|prompt| !turn.text.contains(prompt));
        // When it compacts, Copilot CLI quotes the earlier prompts before its summary.
        let is_copilot = self.project.cli.name == COPILOT.name;
        let after_summary = turn.text.rsplit_once("</summary>").filter(|_| is_copilot);
        let new = after_summary.map_or(&*turn.text, |(_, new)| new);
        let place = |number| new.find(&body(number)).map(|at| (at, number));
        for (_, number) in BTreeSet::from_iter((0..self.sent.len()).filter_map(place)) {
            assert!(
                turn.count(&body(number)) == 1 && !heard.contains(&number),
                "{number} came twice:\n{}",
                turn.text
            );
            assert_eq!(number, heard.len(), "mail is out of order");
            heard.push(number);
        }
        match cue.take_if(|(prompt, _)| turn.text.contains(&*prompt)) {
            Some((_, Some(command))) => turn.uses((self.project.cli.shell)(&command)),
            Some((_, None)) => *stalled = Some(turn),
            None => turn.says("Done."),
        }
    }
}

fn body(number: usize) -> String {
    format!("Is Vec<T{number}> & Co. ready?")
}
