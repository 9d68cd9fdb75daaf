//! The work of an agent or a finished task: reading it, landing it, and moving with it.

use tabmesh_protocol::{
    Result, TaskId,
    reply::{self, Action as Act, Agent, Landed, Offer, Pane},
    request::{Close, Diff, Focus, Land, Layout, Move, Open},
};

use super::dialog::Choice;
use crate::{
    action::Action,
    app::{App, Report, Subject, View},
    text,
};

/// Starts the title of the panel that shows an agent's whole work. Its base follows.
const PANEL: &str = "work since ";

/// An agent's branch, and how much it has changed.
pub fn progress(agent: &Agent) -> String {
    let (branch, changes) = (agent.branch.as_deref().map(text::opening), agent.changes.as_ref());
    Vec::from_iter(branch.into_iter().chain(changes.map(ToString::to_string))).join(" · ")
}

fn withheld(paths: &[String]) -> String {
    match paths {
        [] => String::new(),
        _ => format!("\n\nLeft out, as credentials or repositories: {}", paths.join(", ")),
    }
}

impl App {
    pub fn show_work(&mut self) {
        match (self.this_task(), self.this_agent()) {
            (Some(id), _) => self.show_patch(id.to_string(), format!("Task {id}")),
            (None, Some(name)) => match self.mesh.agent(&name).and_then(|it| it.changes.clone()) {
                Some(changes) => self.review_work(name, changes.base),
                // A panel needs the base, which its node has yet to report.
                None => self.show_patch(name.clone(), name),
            },
            (None, None) => self.tell("select an agent or a finished task first"),
        }
    }

    fn show_patch(&mut self, name: String, subject: String) {
        self.request_for_dialog(Diff { name, stat: false, colour: true }, move |app, it| {
            let title = format!("{subject}: {}", it.changes);
            app.read_patch(&title, &(it.patch + &withheld(&it.withheld)), &it.lines);
        });
    }

    /// The tab shows only once its panel has the keyboard, or keys meant for the diff would reach
    /// the agent.
    fn review_work(&mut self, name: String, base: String) {
        let agent = Some(name.clone());
        if self.opening.contains(&name) {
            return;
        }
        self.opening.push(name.clone());
        let (title, from) = (format!("{PANEL}{base:.8}"), self.view().clone());
        self.out.call(Layout { agent: agent.clone() }, move |app, layout| {
            let panes = match layout {
                Ok(reply::Layout { panes, .. }) => panes,
                Err(error) => return app.enter_panel(name, from, Err(error)),
            };
            if let Some(pane) = panes.iter().find(|pane| pane.title == title) {
                return app.enter_panel(name, from, Ok(pane.id));
            }
            // Landing moves the base, and a panel from before would show landed work as new.
            for Pane { id, .. } in panes.iter().filter(|pane| pane.title.starts_with(PANEL)) {
                app.out.call(Close { agent: agent.clone(), pane: id.to_string() }, |_, _| {});
            }
            let open = Open { agent, diff: Some(base), title: Some(title), ..Open::default() };
            app.out.call(open, |app, it| app.enter_panel(name, from, it.map(|it| it.pane)));
        });
    }

    pub(super) fn enter_panel(&mut self, name: String, from: View, pane: Result<u32>) {
        self.opening.retain(|it| *it != name);
        let pane = match pane {
            Ok(pane) => pane,
            Err(error) => return self.complain(&error),
        };
        // A tab that is shown for the first time takes its focus from the node.
        self.request(Focus { agent: Some(name.clone()), pane: pane.to_string() }, move |app, _| {
            if *app.view() == from {
                app.tabs.get_mut(&name).into_iter().for_each(|tab| tab.enter(pane));
                app.show(View::Tab(name));
            }
        });
    }

    pub fn land(&mut self) {
        let Some(name) = self.this_task().map(|id| id.to_string()).or(self.this_agent()) else {
            return self.tell("select an agent or a finished task first");
        };
        let land = Land { name, caller_env: Some(self.origin.env.clone()), ..Land::default() };
        self.request_for_dialog(Land { dry_run: true, ..land.clone() }, |app, plan| {
            let Landed { name, folder, branch, check, .. } = plan;
            let about = format!(
                "Folder  {}\nBranch  {}\nCheck   {}",
                text::shown(&folder.to_string_lossy()),
                text::shown(&branch),
                check.as_deref().unwrap_or("none; it lands unchecked")
            );
            let title = format!("Land the work of {name}?");
            let go = Choice::new('y', "Land it", move |app| {
                app.job(format!("landing {name}"), format!("{name} did not land"), land, landed);
            });
            app.menu(&title, &about, vec![go]);
        });
    }

    pub fn move_agent(&mut self, name: String) {
        let nodes = match self.mesh.offer(Act::Move, &name).cloned() {
            Some(Offer { refusal: Some(refusal), .. }) => return self.decline(&refusal),
            Some(offer) => offer.choices,
            None => return self.tell(format!("{name} has no other machine to move to")),
        };
        let only = if let [only] = &nodes[..] { only } else { "" };
        let about = format!(
            "It goes with its work and its conversation once its turn has ended. It can go \
            to: {}.",
            nodes.join(", ")
        );
        let title = format!("Move {name}");
        self.form_about(&title, &title, &about, [("To", only, "")], move |app, [to]| {
            let caller_env = Some(app.origin.env.clone());
            let call = Move { name: name.clone(), to, fresh: false, caller_env };
            app.job(format!("moving {name}"), format!("{name} did not move"), call, |it| Report {
                title: format!("Moved {}", it.name),
                text: format!("It now runs on {}.\n\n{}", it.node, it.notes.join("\n\n")),
            });
        });
    }

    /// Whether the selection has work to read and land.
    pub(super) fn is_on_work(&self) -> bool {
        self.selected().verdict(Action::Diff).allows()
    }

    pub(super) fn this_task(&self) -> Option<TaskId> {
        let View::List(list) = self.view() else { return None };
        match self.selection(*list)? {
            Subject::Task(id) | Subject::Finished(id, _) => Some(id),
            Subject::Unlanded(name) => self.unlanded_task(&name),
            _ => None,
        }
    }

    fn unlanded_task(&self, name: &str) -> Option<TaskId> {
        let agents = &self.mesh.report.as_ref()?.agents;
        agents.iter().flat_map(|it| &it.to_land).find(|it| it.name == name)?.task
    }
}

fn landed(it: Landed) -> Report {
    let Landed { name, folder, branch, commit, changes, check, .. } = &it;
    let (title, text) = if it.landed {
        let checked = if check.is_some() { "The check passed" } else { "There was no check" };
        let place = format!("{branch} is now at {commit:.12} in {}", folder.display());
        (format!("Landed {name}"), format!("{changes}. {checked}.\n{place}"))
    } else {
        ("Nothing to land".into(), format!("{branch} has all the work of {name} already."))
    };
    Report { title, text: text + &withheld(&it.withheld) }
}
