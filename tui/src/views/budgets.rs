//! Budgets and pauses: setting them, and saying why an agent is not woken.

use ratatui::text::Span;
use tabmesh_protocol::{
    Code,
    reply::{Action as Act, Agent, Budget, BudgetScope, Pauses, Suspension, SuspensionCause},
    request::{BudgetSet, Pause, Resume, Tokens},
};

use super::dialog::Choice;
use crate::{
    action::Action,
    app::{App, choose},
    text,
};

pub fn holder(scope: BudgetScope, name: Option<&str>) -> String {
    match scope {
        BudgetScope::All => "all your agents".into(),
        _ => format!("{scope} {}", text::opening(name.unwrap_or_default())),
    }
}

pub fn standing(Budget { tokens, used, is_spent, .. }: &Budget) -> String {
    let whole = tokens.map_or("an unknown number".into(), text::tokens);
    format!("{} of {whole}{}", text::tokens(*used), if *is_spent { ", used up" } else { "" })
}

/// For where there is room for one word.
pub fn suspension_word(suspension: &Suspension) -> &'static str {
    match suspension.cause {
        SuspensionCause::Paused => "paused",
        SuspensionCause::Budget => "budget",
        SuspensionCause::UsageLimit => "limit",
        SuspensionCause::Private => "held",
    }
}

/// Why its mail is held, unless that is only its suspension over again.
pub fn other_hold(agent: &Agent) -> Option<&String> {
    agent.held.as_ref().filter(|&why| agent.suspended.as_ref().is_none_or(|it| it.reason != *why))
}

impl App {
    fn suspension(&self, Suspension { cause, until, .. }: &Suspension) -> String {
        let words = match cause {
            SuspensionCause::Paused => "paused",
            SuspensionCause::Budget => "over budget",
            SuspensionCause::UsageLimit => "at its usage limit",
            SuspensionCause::Private => "held by its person",
        };
        until.map_or(words.into(), |at| format!("{words} until {}", self.clock(at)))
    }

    /// Follows an agent's state.
    pub(super) fn suspension_mark(&self, agent: &Agent) -> Option<Span<'static>> {
        let words = self.suspension(agent.suspended.as_ref()?);
        Some(Span::styled(format!(", {words}"), self.theme.warning()))
    }

    /// With the key that gets past it, where the node offers that.
    pub(super) fn suspension_note(&self, agent: &Agent) -> Option<String> {
        let suspension = agent.suspended.as_ref()?;
        let mut note = self.suspension(suspension);
        let (act, key, effect) = match suspension.cause {
            SuspensionCause::Paused => (Act::Resume, Action::Resume, "resumes it"),
            SuspensionCause::UsageLimit => (Act::Deliver, Action::Deliver, "tries now"),
            SuspensionCause::Budget => {
                note += &format!(": {}", suspension.refusal(Code::Denied).message);
                (Act::Budget, Action::Budget, "changes it")
            }
            SuspensionCause::Private => return Some(note),
        };
        if choose(&agent.actions, &[act], &agent.name).allows() {
            note += &format!("; {} {effect}", self.chord(key));
        }
        Some(note)
    }

    pub fn pause(&mut self, name: String) {
        let told = format!("paused {name}");
        self.request(Pause { names: vec![name], all: false }, |app, it| app.confirm(told, it));
    }

    pub fn resume(&mut self, name: String) {
        let told = format!("resumed {name}");
        self.request(Resume { names: vec![name], all: false }, |app, it| app.confirm(told, it));
    }

    pub fn pause_all(&mut self) {
        let about = "Nothing wakes them, nor any that you start meanwhile. Their mail keeps, and \
            your own typing still works.";
        let pause = Choice::new('y', "Pause them", |app| {
            let call = Pause { names: Vec::new(), all: true };
            app.request(call, |app, it| app.confirm("paused all your agents".into(), it));
        });
        self.menu("Pause all your agents?", about, vec![pause]);
    }

    pub fn resume_all(&mut self) {
        let resume = Choice::new('y', "Resume them", |app| {
            let call = Resume { names: Vec::new(), all: true };
            app.request(call, |app, it| app.confirm("resumed all your agents".into(), it));
        });
        self.menu("Resume all your agents?", "Budgets and usage limits still hold.", vec![resume]);
    }

    fn confirm(&mut self, told: String, Pauses { offline, notes, .. }: Pauses) {
        self.mesh.invalidate_agents();
        let late = |node| format!("{node} is out of reach, and hears of it when it is back");
        match &Vec::from_iter(notes.into_iter().chain(offline.iter().map(late)))[..] {
            [] => self.tell(told),
            warnings => self.warn(Some(format!("{told}; {}", warnings.join("; ")))),
        }
    }

    /// Offers those that could apply to the selected agent.
    pub fn choose_budget(&mut self) {
        let own = |it: &&Agent| choose(&it.actions, &[Act::Budget], &it.name).allows();
        let agent = self.selected().agent.filter(own);
        let named = [
            ('a', BudgetScope::Agent, agent.map(|it| it.name.clone())),
            ('p', BudgetScope::Project, agent.and_then(|it| it.project.clone())),
        ];
        let holders = named.into_iter().filter(|it| it.2.is_some());
        let choices = holders.chain([('e', BudgetScope::All, None)]).map(|(key, scope, name)| {
            let now = self.mesh.budget(scope, name.as_deref()).map_or("none".into(), standing);
            let label = format!("Of {}: {now}", holder(scope, name.as_deref()));
            Choice::new(key, label, move |app| app.edit_budget(scope, name))
        });
        let choices = choices.collect();
        self.menu("Set a budget", "", choices);
    }

    pub fn edit_budget(&mut self, scope: BudgetScope, name: Option<String>) {
        let (whose, budget) =
            (holder(scope, name.as_deref()), self.mesh.budget(scope, name.as_deref()));
        let about = format!(
            "Input and output tokens a day, such as 500k or 2M. Past it, nothing wakes an agent \
            until midnight.\n\n{}",
            budget.map(|it| format!("Today: {}", standing(it))).unwrap_or_default()
        );
        let old = budget.and_then(|it| it.tokens).map(|it| it.to_string()).unwrap_or_default();
        let (title, fields) = (format!("Budget of {whose}"), [("Tokens", &*old, "no budget")]);
        self.form_about(&title, &title, &about, fields, move |app, [tokens]| {
            let tokens = text::given(tokens).map(Tokens::Text);
            let call = BudgetSet {
                agent: name.clone().filter(|_| scope == BudgetScope::Agent),
                in_project: scope == BudgetScope::Project,
                all: scope == BudgetScope::All,
                remove: tokens.is_none(),
                tokens,
            };
            let told =
                format!("{} the budget of {whose}", if call.remove { "removed" } else { "set" });
            let project = name.clone().filter(|_| call.in_project);
            app.in_project(project, |app| app.request(call, |app, _| app.tell(told)));
        });
    }
}
