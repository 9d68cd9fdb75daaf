//! `budget`, `pause` and `resume`, and the budgets of a `tabmesh.toml`.

use std::time::Duration;

use tabmesh_protocol::{
    Code, Name,
    reply::{self, Pauses, SuspensionCause},
    request::{BudgetSet, Caps, Tokens},
};
use tabmesh_sync::{self as sync, AgentId, roster::Agent};

use super::{
    Suspensions,
    budgets::{self, Holder, own_agents},
    rules::{Key, Rules},
};
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    outcome::Outcome,
    peers::Peers,
};

impl Suspensions {
    pub fn serve(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        request: &Caps,
    ) -> Result<Outcome> {
        match request {
            Caps::Budgets(call) => {
                let agent = call.agent.as_ref().map(|name| cx.names().find_own_agent(name));
                Ok(list(cx, agent.transpose()?)?.into())
            }
            Caps::BudgetSet(call) => {
                set_budget(cx, call)?;
                self.refresh(cx)?;
                Ok(list(cx, None)?.into())
            }
            Caps::Pause(call) => {
                for agent in chosen(cx, &call.names, call.all)? {
                    Rules::pause(cx, agent)?;
                }
                Ok(self.pauses(cx, peers)?.into())
            }
            Caps::Resume(call) => {
                let (chosen, before) = (chosen(cx, &call.names, call.all)?, Rules::read(cx)?);
                for &agent in &chosen {
                    Rules::read(cx)?.resume(cx, agent)?;
                }
                let pauses = self.pauses(cx, peers)?;
                Ok(Pauses { notes: resumed_in_vain(cx, &before, &chosen), ..pauses }.into())
            }
            Caps::Suspended(call) => Ok(match caller.agent().and_then(|it| cx.suspension(it)) {
                Some(it) if call.wait => {
                    Outcome::Retry(it.refusal(Code::TimedOut), Duration::from_hours(24))
                }
                suspension => suspension.into(),
            }),
        }
    }

    fn pauses(&mut self, cx: &mut Context, peers: &Peers) -> Result<Pauses> {
        self.refresh(cx)?;
        let paused = own_agents(cx).filter(|agent| self.rules.is_paused(agent));
        let machines = cx.names().machines(cx.me()).into_iter();
        let others = machines.filter(|&it| it != cx.me() && cx.replica.members().contains(it));
        let offline = others.filter(|&it| !peers.is_linked(it));
        Ok(Pauses {
            all: self.rules.are_all_paused(),
            paused: paused.map(|agent| agent.label.clone()).collect(),
            offline: offline.map(|it| cx.names().node(it)).collect(),
            notes: Vec::new(),
        })
    }
}

/// Says that none of the chosen was paused, or which were not, and what else holds any back.
fn resumed_in_vain(cx: &Context, before: &Rules, chosen: &[Option<AgentId>]) -> Vec<String> {
    let (mut notes, is_all) = (Vec::new(), chosen == [None]);
    if is_all && !before.are_all_paused() && !own_agents(cx).any(|it| before.is_paused(it)) {
        notes.push("there was no pause to end".into());
    }
    for agent in own_agents(cx).filter(|it| is_all || chosen.contains(&Some(it.id))) {
        if !is_all && !before.is_paused(agent) {
            notes.push(format!("{} was not paused", agent.label));
        }
        if let Some(suspension) = cx.suspension(agent.id) {
            notes.push(format!("{} still waits: {}", agent.label, suspension.reason));
        }
    }
    notes
}

/// `None` stands for all.
fn chosen(cx: &Context, names: &[String], all: bool) -> Result<Vec<Option<AgentId>>> {
    match (names, all) {
        ([], true) => Ok(vec![None]),
        ([_, ..], false) => {
            names.iter().map(|name| Ok(Some(cx.names().find_own_agent(name)?.id))).collect()
        }
        _ => refuse(Code::Invalid, "it is not clear which agents", "give either names or `--all`"),
    }
}

fn list(cx: &Context, agent: Option<&Agent>) -> sync::Result<Vec<reply::Budget>> {
    let rules = Rules::read(cx)?;
    let all = budgets::all(cx, &rules)?.into_iter();
    let chosen = all.filter(|budget| agent.is_none_or(|agent| budget.holder.covers(agent)));
    Ok(chosen.map(|budget| budget.listed).collect())
}

fn set_budget(cx: &mut Context, call: &BudgetSet) -> Result<()> {
    if call.tokens.is_some() == call.remove {
        let hint = "give either `--tokens N` or `--remove`";
        return refuse(Code::Invalid, "it is not clear what the budget is to be", hint);
    }
    let tokens = call.tokens.as_ref().map(Tokens::count).transpose()?;
    let agent = call.agent.as_ref().map(|name| cx.names().find_own_agent(name).cloned());
    let (agent, root) = (agent.transpose()?, cx.scope.clone());
    let holder = match (&agent, call.in_project, call.all) {
        (Some(agent), false, false) => Holder::Agent(agent),
        (None, true, false) if let Some(root) = &root => Holder::Project(root),
        (None, false, true) => Holder::All,
        _ => {
            let hint = "give one of an agent's name, `--project P` and `--all`";
            return refuse(Code::Invalid, "it is not clear whose budget that is", hint);
        }
    };
    let (rules, (set, declared)) = (Rules::read(cx)?, holder.keys());
    let mut keys = [set].into_iter().chain(declared.filter(|_| call.remove));
    Ok(keys.try_for_each(|key| rules.set_cap(cx, key, tokens))?)
}

/// Takes on the budgets of a trusted `tabmesh.toml`, of the request's project. An agent may start
/// a team too, perhaps from an older copy of the file, so only a person raises or removes one.
pub fn declare<'a>(
    cx: &mut Context,
    caller: &Caller,
    project: Option<&'a Tokens>,
    agents: impl Iterator<Item = (&'a Name, Option<&'a Tokens>)>,
) -> Result<()> {
    let (rules, root) = (Rules::read(cx)?, cx.scope.clone());
    if project.is_some() && root.is_none() {
        let hint = "make a first commit, or give each agent a `budget` of its own";
        return refuse(
            Code::Invalid,
            "the file sets a project's budget, but is in no project",
            hint,
        );
    }
    let agents = agents.map(|(name, it)| (Key::DeclaredAgent(root.as_deref(), name), it));
    let project = root.as_deref().map(|root| (Key::DeclaredProject(root), project));
    let count = |(key, it): (_, Option<&Tokens>)| Ok((key, it.map(Tokens::count).transpose()?));
    let named = agents.chain(project).map(count).collect::<Result<Vec<_>>>()?;
    // Outside a project, the declared budgets may be another file's.
    let earlier = root.as_deref().map(|root| rules.declared_agents(root)).unwrap_or_default();
    let gone = earlier.iter().map(|name| Key::DeclaredAgent(root.as_deref(), name));
    let gone = gone.filter(|key| named.iter().all(|(it, _)| it.to_string() != key.to_string()));
    for (key, tokens) in gone.map(|key| (key, None)).chain(named.clone()) {
        let is_stricter = tokens.is_some() && rules.cap(key).is_none_or(|cap| tokens < cap.tokens);
        if is_stricter || !caller.is_agent {
            rules.set_cap(cx, key, tokens)?;
        }
    }
    Ok(())
}

/// `deliver` tries a usage limit at once, but gets past no pause and no budget.
pub fn must_allow_delivery(cx: &Context, caller: &Caller, agent: &Agent) -> Result<()> {
    match cx.suspension(agent.id).filter(|it| it.cause != SuspensionCause::UsageLimit) {
        Some(_) if caller.via.is_some_and(|node| !cx.replica.roster().is_own(node)) => {
            refuse(Code::Denied, format!("mail for {} waits", agent.label), "ask its person")
        }
        Some(suspension) => Err(suspension.refusal(Code::Denied).into()),
        None => Ok(()),
    }
}
