//! Each budget beside what has been used of it.

use std::collections::BTreeSet;

use tabmesh_protocol::reply::{self, BudgetScope, Suspension, SuspensionCause};
use tabmesh_sync::{self as sync, roster::Agent};

use super::rules::{Cap, Key, Rules};
use crate::hub::{
    context::Context,
    usage::{self, Scope},
};

#[derive(Clone, Copy)]
pub enum Holder<'a> {
    All,
    Project(&'a str),
    Agent(&'a Agent),
}

impl<'a> Holder<'a> {
    /// Those whose budgets apply to an agent.
    pub fn around(agent: &'a Agent) -> impl Iterator<Item = Self> {
        [Self::All, Self::Agent(agent)].into_iter().chain(agent.root().map(Self::Project))
    }

    /// Where `budget` sets its budget, and where a `tabmesh.toml` does.
    pub fn keys(self) -> (Key<'a>, Option<Key<'a>>) {
        match self {
            Self::All => (Key::All, None),
            Self::Project(root) => (Key::Project(root), Some(Key::DeclaredProject(root))),
            Self::Agent(agent) => {
                (Key::Agent(agent.id), Some(Key::DeclaredAgent(agent.root(), &agent.name)))
            }
        }
    }

    pub fn cap(self, rules: &Rules) -> Option<&Cap> {
        let (set, declared) = self.keys();
        rules.cap(set).or_else(|| rules.cap(declared?))
    }

    pub fn covers(self, agent: &Agent) -> bool {
        match self {
            Self::All => true,
            Self::Project(root) => agent.root() == Some(root),
            Self::Agent(it) => it.id == agent.id,
        }
    }
}

pub struct Budget<'a> {
    pub holder: Holder<'a>,
    pub cap: &'a Cap,
    pub listed: reply::Budget,
}

pub fn own_agents(cx: &Context) -> impl Iterator<Item = &Agent> {
    cx.replica.agents().current().filter(|agent| cx.replica.roster().is_own(agent.person))
}

/// The widest first.
fn holders<'a>(cx: &'a Context, projects: BTreeSet<&'a str>) -> impl Iterator<Item = Holder<'a>> {
    let projects = projects.into_iter().map(Holder::Project);
    [Holder::All].into_iter().chain(projects).chain(own_agents(cx).map(Holder::Agent))
}

/// The names of those whose budgets have been set or removed.
pub fn changed(cx: &Context, before: &Rules, now: &Rules) -> Vec<String> {
    let all = holders(cx, &before.projects() | &now.projects());
    let name = |holder| match holder {
        Holder::All => "all agents".into(),
        Holder::Project(root) => format!("project {}", cx.names().project(root)),
        Holder::Agent(agent) => format!("agent {}", agent.label),
    };
    all.filter(|holder| holder.cap(before) != holder.cap(now)).map(name).collect()
}

pub fn all<'a>(cx: &'a Context, rules: &'a Rules) -> sync::Result<Vec<Budget<'a>>> {
    let (holders, mut budgets) = (holders(cx, rules.projects()), Vec::new());
    for (holder, cap) in holders.filter_map(|holder| Some((holder, holder.cap(rules)?))) {
        let (scope, name, counted) = match holder {
            Holder::All => (BudgetScope::All, None, Scope::Person),
            Holder::Project(root) => {
                (BudgetScope::Project, Some(cx.names().project(root)), Scope::Project(root))
            }
            Holder::Agent(agent) => {
                (BudgetScope::Agent, Some(agent.label.clone()), Scope::Agent(agent.id))
            }
        };
        let (tokens, used) = (cap.tokens, usage::today(cx, counted)?);
        let is_spent = tokens.is_none_or(|tokens| used >= tokens);
        let is_declared = rules.cap(holder.keys().0).is_none();
        let listed = reply::Budget { scope, name, tokens, used, is_spent, is_declared };
        budgets.push(Budget { holder, cap, listed });
    }
    Ok(budgets)
}

impl Budget<'_> {
    /// For one that is spent. It leaves out what is used, which would make news of every token.
    pub fn suspension(&self, day_ends: u64) -> Suspension {
        let name = self.listed.name.as_deref().unwrap_or_default();
        let (whose, option) = match self.holder {
            Holder::All => ("all your agents".into(), "--all".into()),
            Holder::Project(_) => (format!("the project {name}"), format!("--project {name}")),
            Holder::Agent(_) => (name.to_owned(), name.to_owned()),
        };
        let set = format!("`tabmesh budget {option} --tokens N`");
        let reason = match self.cap.tokens {
            Some(tokens) => format!(
                "the budget of {tokens} tokens a day for {whose} is used up; \
                 mail and tasks wait until midnight, or until {set} raises it"
            ),
            None => format!(
                "the key to the budget for {whose} has yet to come from your other machines; \
                 mail and tasks wait for that, or until {set} sets it again"
            ),
        };
        Suspension {
            cause: SuspensionCause::Budget,
            until: self.cap.tokens.and(Some(day_ends)),
            reason,
        }
    }
}
