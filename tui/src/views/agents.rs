//! Starting and stopping an agent, and opening a shell beside it.

use tabmesh_protocol::{
    Result, Size, command,
    request::{Run, Shell, Stop},
};

use super::{dialog::Choice, tab::Tab};
use crate::{
    app::{App, View},
    text::{self, given},
};

impl App {
    /// With a name, it is that stopped agent's form.
    pub fn start(&mut self, name: &str, node: &str) {
        let fields = [
            ("Name", name, "a stopped agent's name resumes it"),
            ("Harness", "", "such as claude, codex or native"),
            ("Command", "", "the harness, its last one or a shell; or just --model NAME"),
            ("Node", node, "this one"),
            ("Folder", "", "this one"),
            ("Work tree", "", "no; yes gives it one of its own"),
            ("Roles", "", "none"),
            ("Persona", "", "none"),
        ];
        let title = if name.is_empty() { "Start an agent" } else { &format!("Start {name} again") };
        self.form(title, fields, |app, fields| match run(fields) {
            Ok(run) => app.launch(run),
            Err(error) => app.reject(&error),
        });
        if let Some(form) = self.top_form() {
            form.fold_after(2);
        }
    }

    pub fn start_on(&mut self, name: String, on: Option<String>) {
        let on = on.or_else(|| Some(self.mesh.agent(&name)?.node.clone()));
        self.launch(Run { name, on, ..Run::default() });
    }

    fn launch(&mut self, run: Run) {
        self.tell(format!("starting {}…", run.name));
        let run = Run {
            keep_host: true,
            caller_cwd: self.origin.cwd.clone(),
            caller_env: Some(self.origin.env.clone()),
            size: Some(self.tab_size()),
            ..run
        };
        self.request(run, |app, launched| {
            app.tell(format!("started {} on {}", launched.name, launched.node));
            app.mesh.invalidate_agents();
            app.tabs.get_mut(&launched.name).into_iter().for_each(Tab::revive);
            app.show(View::Tab(launched.name));
            if !launched.notes.is_empty() {
                app.read("What to expect", &launched.notes.join("\n\n"));
            }
        });
    }

    /// Keys wait for the shell meanwhile, or they would go to the agent.
    pub fn open_shell(&mut self, name: String) {
        self.tell(format!("opening a shell beside {name}…"));
        self.typed_ahead = Some(Vec::new());
        let (caller_env, size) = (Some(self.origin.env.clone()), Some(self.tab_size()));
        self.request(Shell { name: name.clone(), caller_env, size }, move |app, shell| {
            app.mesh.invalidate_agents();
            let Some(typed) = app.typed_ahead.take() else {
                return app.tell(format!("{} is open", shell.name));
            };
            app.notice = None;
            let tab = app.tabs.entry(shell.name.clone());
            tab.or_insert_with(|| Tab::new(shell.name.clone())).become_shell(typed);
            app.show(View::Tab(name));
            app.show_beside(View::Tab(shell.name));
        });
    }

    pub fn stop(&mut self, name: String) {
        let (title, told) = (format!("Stop {name}?"), format!("stopped {name}"));
        let stop = Choice::new('y', "Stop it", |app| {
            app.request(Stop { name }, |app, _| app.tell(told));
        });
        self.menu(&title, "Its program ends. It keeps its name and its mail.", vec![stop]);
    }

    fn tab_size(&self) -> Size {
        let room = self.body();
        Size { cols: room.width, rows: room.height }
    }
}

fn run([name, harness, words, on, cwd, worktree, roles, persona]: [String; 8]) -> Result<Run> {
    Ok(Run {
        name: name.trim().into(),
        command: command::words(&words)?,
        harness: given(harness),
        on: given(on),
        persona: given(persona),
        cwd: given(cwd).map(Into::into),
        worktree: text::yes_or_no("Work tree", &worktree)?,
        roles: text::words(&roles),
        ..Run::default()
    })
}
