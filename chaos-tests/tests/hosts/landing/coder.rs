//! What a scripted agent does with a task, and with work that comes back to it.

use std::{collections::BTreeSet, fs, path::PathBuf};

use tabmesh_chaos_tests::{
    Host,
    agent::{FakeAgent, folder_of},
};
use tabmesh_protocol::{
    Code, MessageId, TaskId,
    reply::{AgentState, Applied, Sent, Task},
};

/// A task's title is a kind and a number, as in `port 7`. Each is one edit:
///
/// - a port takes the lowest number that looks free, so two merge cleanly and fail the check;
/// - an entry is a new last line of one file, so two conflict;
/// - a page is a file of its own.
pub const KINDS: [&str; 3] = ["port", "entry", "page"];

pub struct Coder<'a> {
    host: &'a Host,
    agent: FakeAgent,
    tree: PathBuf,
    /// Others leave all their work uncommitted.
    commits: bool,
    task: Option<Task>,
    /// The titles of the ports that it has chosen.
    ports: Vec<String>,
    answered: BTreeSet<MessageId>,
}

impl<'a> Coder<'a> {
    /// Starts it from the folder `repo` of `caller`.
    pub fn start(caller: &Host, host: &'a Host, name: &str, commits: bool) -> Self {
        let agent = FakeAgent::new(name);
        let command = agent.command();
        let mut run = vec!["run", name, "--on", &host.name, "--worktree", "--detach", "--"];
        run.extend(command.iter().map(|word| word.to_str().unwrap()));
        let tree = folder_of(&caller.json_in("repo", &run));
        agent.await_start();
        host.await_agent(name, AgentState::Idle);
        Self { host, agent, tree, commits, task: None, ports: vec![], answered: BTreeSet::new() }
    }

    /// Does one thing, if there is any to do.
    pub fn step(&mut self) -> bool {
        self.finish() || self.mend() || self.take().is_some()
    }

    pub fn take(&mut self) -> Option<TaskId> {
        match self.agent.try_json(&["task", "next"]) {
            Ok(task) => self.task = Some(task),
            Err(error) => {
                let usual = [Code::NotFound, Code::Conflict, Code::Unreachable];
                assert!(usual.contains(&error.code), "{error:?}");
            }
        }
        self.task.as_ref().map(|task| task.id)
    }

    pub fn finish(&mut self) -> bool {
        let Some(Task { id, title, .. }) = self.task.take() else { return false };
        match title.split(' ').next().unwrap() {
            "port" => {
                self.choose_port(&title, 8000);
                self.ports.push(title);
            }
            "entry" => self.write("log", &format!("{}{title}\n", self.read("log"))),
            _ => self.write(&title, &format!("{title}\n")),
        }
        self.commit();
        self.agent.try_json::<Task>(&["task", "done", &id.to_string()]).unwrap();
        true
    }

    /// Answers the oldest question that has been typed into its terminal.
    fn mend(&mut self) -> bool {
        let mut questions = self.agent.letters().into_iter().filter(|it| it.kind == "ask");
        let Some(question) = questions.find(|it| self.answered.insert(it.id)) else { return false };
        let id = question.id.to_string();
        if let Err(error) = self.agent.try_json::<Applied>(&["apply", &id]) {
            let log = self.read("log");
            assert!(error.code == Code::Conflict && log.contains("<<<<<<<"), "{error:?}\n{log}");
            let mut seen = BTreeSet::new();
            let both = log.lines().filter(|line| line.starts_with("entry") && seen.insert(*line));
            self.write("log", &String::from_iter(both.map(|line| format!("{line}\n"))));
        }
        for title in &self.ports {
            if self.ports_but(title).contains(&port_in(&self.read(title))) {
                // A range for each task, or all who mend at once would clash again.
                let number: u32 = title.split(' ').nth(1).unwrap().parse().unwrap();
                self.choose_port(title, 9000 + 10 * number);
            }
        }
        self.commit();
        self.agent.try_json::<Sent>(&["reply", &id, "Mended.", "--code"]).unwrap();
        true
    }

    fn choose_port(&self, title: &str, lowest: u32) {
        let taken = self.ports_but(title);
        let port = (lowest..u32::MAX).find(|port| !taken.contains(port)).unwrap();
        self.write(title, &format!("{title}\n{port}\n"));
    }

    fn ports_but(&self, title: &str) -> Vec<u32> {
        let files = fs::read_dir(&self.tree).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let others = names.filter(|name| name.starts_with("port ") && name != title);
        others.map(|name| port_in(&self.read(&name))).collect()
    }

    fn commit(&self) {
        if self.commits {
            self.host
                .sh(&format!("cd {:?}; git add .; git commit --allow-empty -m work", self.tree));
        }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.tree.join(file)).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.tree.join(file), text).unwrap();
    }
}

fn port_in(file: &str) -> u32 {
    file.lines().nth(1).and_then(|line| line.parse().ok()).unwrap_or_else(|| panic!("{file:?}"))
}
