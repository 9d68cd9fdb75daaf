//! A night, compressed: nobody is there while three harnesses on three hosts work through a graph
//! of tasks, and meet a usage limit, an API error, a budget and a reboot.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;
use tabmesh_chaos_tests::{
    Host, Lan,
    clis::{CLAUDE, CODEX, NATIVE, Project},
    model::Turn,
    until_true, within,
};
use tabmesh_protocol::reply::{AgentReport, AgentState, Doing, Report, Task};

use crate::{
    AGENT, Witness,
    usage::{assert_counts, served_by},
};

const NIGHT: Duration = Duration::from_secs(300);
const BUDGET: u64 = 50_000;

/// Plays one agent's model. It takes each task that it is offered, and meets its trouble in the first.
struct Worker<'a> {
    project: &'a Project<'a>,
    trouble: Option<fn(&Project, Turn)>,
    task: Option<String>,
    has_written: bool,
}

impl<'a> Worker<'a> {
    fn new(project: &'a Project<'a>, trouble: fn(&Project, Turn)) -> Self {
        Self { project, trouble: Some(trouble), task: None, has_written: false }
    }

    fn answer(&mut self, titles: &BTreeMap<String, &str>) {
        let Some(mut turn) = self.project.model.next(Duration::from_millis(50)) else { return };
        let is_offer = |id: &&String| turn.text.contains(&format!("`next` and the id {id}"));
        if let Some(id) = titles.keys().find(is_offer).filter(|&id| self.task.as_ref() != Some(id))
        {
            self.task = Some(id.clone());
            return turn.calls("task", json!({ "action": "next", "id": id }));
        }
        let Some(id) = self.task.clone() else { return turn.says("Done.") };
        if let Some(trouble) = self.trouble.take() {
            return trouble(self.project, turn);
        }
        self.has_written |= turn.text.contains("created test.sh");
        if self.project.cli.name == NATIVE.name && !self.has_written {
            return turn.uses((NATIVE.write)("test.sh".as_ref()));
        }
        if titles[&id] == "design" {
            turn.tokens.output = BUDGET;
        }
        let (action, note) =
            if titles[&id] == "port" { ("fail", "no compiler") } else { ("done", "") };
        self.task = None;
        turn.calls("task", json!({ "action": action, "id": id, "text": note }));
    }
}

fn api_error(project: &Project, turn: Turn) {
    turn.fails();
    until_true("the turn to fail", || {
        project.model.next(Duration::ZERO).into_iter().for_each(Turn::fails);
        project.host.agents().iter().any(|it| it.name == "planner" && it.error.is_some())
    });
}

fn usage_limit(_: &Project, turn: Turn) {
    turn.is_limited_for(Duration::from_secs(10));
}

fn reboot(project: &Project, _unanswered: Turn) {
    project.host.reboot(&["tester"]);
}

fn add(laptop: &Host, title: &str, role: &str, after: &[&String]) -> String {
    let mut add = laptop.verb(&["--json", "task", "add", title, "--role", role]);
    add.args(after.iter().flat_map(|id| ["--after", id])).current_dir(laptop.path("user/project"));
    serde_json::from_str::<Task>(&laptop.output(&mut add).ok()).unwrap().id.to_string()
}

#[test]
#[ignore = "needs root and the agent CLIs"]
fn in_the_morning_every_task_is_done_or_explained_and_every_token_is_counted() {
    let [laptop, desk, build_box] = Lan::mesh(["laptop", "desk", "box"]);
    let _witness = Witness(&laptop);
    let claude = laptop.project(&CLAUDE);
    desk.sh(&format!("git clone -q '{}' project", claude.folder.display()));
    let (codex, native) = (desk.install(&CODEX), build_box.install(&NATIVE).at_login());
    claude.run("planner", &["--harness", "claude", "--role", "plan"]);
    codex.run(AGENT, &["--harness", "codex", "--role", "build"]);
    let tester =
        ["run", "tester", "-d", "--on=box", "--worktree", "--harness=native", "--role=test"];
    laptop.output(&mut claude.verb(&tester)).ok();
    for name in [AGENT, "tester"] {
        laptop.await_agent(name, AgentState::Idle);
    }
    laptop.ok(&["budget", "planner", "--tokens", &BUDGET.to_string()]);

    let design = add(&laptop, "design", "plan", &[]);
    let build = add(&laptop, "build", "build", &[&design]);
    let test = add(&laptop, "test", "test", &[&build]);
    let port = add(&laptop, "port", "build", &[&test]);
    let docs = add(&laptop, "docs", "plan", &[&test]);
    let ship = add(&laptop, "ship", "build", &[&port, &docs]);
    let titles = ["design", "build", "test", "port", "docs", "ship"];
    let titles =
        BTreeMap::from_iter([design, build, test, port, docs, ship].into_iter().zip(titles));

    let mut workers = [
        Worker::new(&claude, api_error),
        Worker::new(&codex, usage_limit),
        Worker::new(&native, reboot),
    ];
    let morning = within(NIGHT, || {
        workers.iter_mut().for_each(|worker| worker.answer(&titles));
        let report = laptop.json::<Report>(&["report"]);
        let finished: usize = report.agents.iter().map(|agent| agent.finished.len()).sum();
        (finished == 4 && report.agents.iter().all(|it| it.state == AgentState::Idle)).then_some(())
    });
    assert!(morning.is_some(), "{}", laptop.run(&["report"]));
    assert!(workers.iter().all(|worker| worker.trouble.is_none()));

    let served = served_by(&[&claude.model, &codex.model, &native.model]);
    assert_counts(&laptop, served.clone());
    // A host tells where the time went a little later.
    let has_worked =
        |it: &AgentReport| it.timeline.iter().rev().skip(1).any(|it| it.doing == Doing::Working);
    until_true("the last of the night", || {
        laptop.json::<Report>(&["report"]).agents.iter().all(has_worked)
    });
    let screen = laptop.ok(&["screen", "tester"]);
    build_box.link().cut();
    laptop.await_offline(&build_box);
    let (report, text) = (laptop.json::<Report>(&["report"]), laptop.ok(&["report"]));
    assert_eq!(report.used.output, Some(served.values().map(|it| it.output).sum()));

    let why = |title: &str| {
        let task = report.tasks.iter().find(|task| task.title == title).expect(&text);
        task.why.as_ref().unwrap().reason.clone()
    };
    assert_eq!(report.tasks.len(), 3, "{text}");
    assert!(why("port").contains("no compiler") && why("docs").contains("budget"), "{text}");
    assert!(why("ship").contains("waits"), "{text}");

    let agent = |name: &str| report.agents.iter().find(|agent| agent.name == name).unwrap();
    for (name, done, trouble) in [
        ("planner", "design", Doing::Failing),
        ("planner", "design", Doing::Budget),
        (AGENT, "build", Doing::UsageLimit),
        ("tester", "test", Doing::Working),
    ] {
        assert!(agent(name).finished.iter().any(|it| it.title == done && !it.failed), "{text}");
        assert!(agent(name).time.iter().any(|it| it.doing == trouble), "{name}: {trouble}\n{text}");
    }
    assert!(agent("tester").to_land.iter().any(|it| it.title == "test"), "{text}{screen}");
    assert!(claude.model.next(Duration::ZERO).is_none(), "nothing wakes an agent past its budget");
}
