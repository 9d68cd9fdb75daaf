//! `run`: from a request to a tab whose agent is on the roster.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rand::RngExt;
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, Name, TabId, limits, reply::Launched, request::Run};
use tabmesh_sync::{
    self as sync, AgentId,
    roster::{Agent, Tenure},
};

use super::{Tab, TabRecord};
use crate::hub::{
    Effect, Hub, Launch, Response, Result, Started,
    address::{self, COMMONS, MESH, OPERATOR},
    caller::Caller,
    io, refuse,
    requests::{Outcome, Wait},
};

const MAX_TABS: usize = 512;
const PATIENCE: Duration = Duration::from_secs(30);

/// How an agent last ran here. Its environment is left out, since that holds secrets.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Recipe {
    command: Vec<String>,
    harness: Option<String>,
    cwd: PathBuf,
}

fn recipe_key(agent: AgentId) -> String {
    format!("recipe/{:x}", agent.0)
}

fn checkout_key(root_commit: &str) -> String {
    format!("checkout/{root_commit}")
}

impl Hub {
    pub(in crate::hub) fn run(&mut self, caller: &Caller, call: &Run) -> Result<Outcome> {
        if let Some(node) = &call.on {
            let node = self.find_node(node)?.id;
            if node != self.replica.me() {
                let remote = Run { on: None, caller_cwd: None, caller_env: None, ..call.clone() };
                return self.forward(caller, node, remote.into(), call.caller_cwd.clone());
            }
        }
        self.must_be_a_member()?;
        let record = self.new_record(caller, call)?;
        let last: Recipe = self.store().local(&recipe_key(record.agent))?.unwrap_or_default();
        let (command, harness) = match (&call.command[..], &call.harness) {
            ([], None) => (last.command, last.harness),
            _ => (call.command.clone(), call.harness.clone()),
        };
        let mut preferred = Vec::new();
        let cwd = match (&call.cwd, &call.caller_cwd) {
            (Some(cwd), from) => from.clone().unwrap_or_default().join(cwd),
            (None, Some(from)) => from.clone(),
            (None, None) => {
                if let Some(checkout) = &call.checkout
                    && let Some(clone) =
                        self.store().local::<PathBuf>(&checkout_key(&checkout.root_commit))?
                {
                    preferred = vec![clone.join(&checkout.folder), clone];
                }
                preferred.extend(Some(last.cwd).filter(|cwd| cwd.is_absolute()));
                PathBuf::new()
            }
        };

        let id = TabId::from_bits(self.rng.random());
        let recipe =
            Recipe { command: command.clone(), harness: harness.clone(), cwd: cwd.clone() };
        let agent = self
            .replica
            .agents()
            .get(record.agent)
            .map_or_else(|| record.name.to_string(), |a| a.label.clone());
        let record = TabRecord { automated: caller.is_agent || harness.is_some(), ..record };
        self.tabs.open.insert(id, Tab { recipe: Some(recipe), ..Tab::new(id, record) });
        self.tabs.save(self.replica.store())?;
        let (env, size) = (call.caller_env.clone(), call.size.unwrap_or_default());
        self.effects.push(Effect::Launch(Box::new(Launch {
            tab: id,
            agent,
            command,
            harness,
            cwd,
            preferred,
            env,
            size,
        })));
        Ok(Outcome::Wait(Wait::Launch(id), PATIENCE))
    }

    fn new_record(&mut self, caller: &Caller, call: &Run) -> Result<TabRecord> {
        if call.roles.len() > limits::ROLES {
            return refuse(
                Code::TooLarge,
                format!("an agent has at most {} roles", limits::ROLES),
                "give it fewer",
            );
        }
        if self.tabs.open.len() >= MAX_TABS {
            return refuse(
                Code::TooLarge,
                format!("a node has at most {MAX_TABS} tabs"),
                "`tabmesh stop` some first",
            );
        }
        let mut roles =
            call.roles.iter().map(|role| role.parse()).collect::<Result<Vec<Name>, _>>()?;
        let address = address::tidy(&call.name)?;
        let (agent, name) = match self.lookup_agent(&address) {
            Some(agent) => {
                self.must_be_free(caller, agent, call.takeover)?;
                if roles.is_empty() {
                    roles.clone_from(&agent.place.roles);
                }
                (agent.id, agent.name.clone())
            }
            None if address.contains('@') => {
                return refuse(
                    Code::Invalid,
                    format!("no agent named {address:?}"),
                    "to start one elsewhere: `tabmesh run NAME --on NODE`",
                );
            }
            None if [OPERATOR, MESH, COMMONS].contains(&address.as_str()) => {
                return refuse(
                    Code::Invalid,
                    format!("{address:?} is a reserved name"),
                    "choose another",
                );
            }
            None => (AgentId(self.rng.random()), address.parse()?),
        };
        if self.tabs.all().any(|tab| !tab.record.placed && tab.record.name == name) {
            return refuse(
                Code::Conflict,
                format!("{name} is starting already"),
                format!("`tabmesh attach {name}` shows it"),
            );
        }
        roles.sort();
        roles.dedup();
        Ok(TabRecord {
            agent,
            name,
            roles,
            automated: false,
            placed: false,
            displaced: false,
            told: false,
        })
    }

    fn must_be_free(&self, caller: &Caller, agent: &Agent, takeover: bool) -> Result<()> {
        let (name, host) = (&agent.label, self.replica.members().name(agent.host));
        if self.tabs.of(agent.id).is_some() {
            let hint =
                format!("`tabmesh attach {name}` shows it, and `tabmesh stop {name}` ends it");
            return refuse(Code::Conflict, format!("{name} is running on {host} already"), hint);
        }
        if agent.host == self.replica.me() || agent.place.tenure != Tenure::Running {
            return Ok(());
        }
        if !takeover {
            let hint = format!("`tabmesh stop {name}` first, or add `--takeover` to displace it");
            return refuse(Code::Conflict, format!("{name} is running on {host}"), hint);
        }
        caller.must_be_a_person("take over another agent")
    }

    pub(in crate::hub) fn launched(
        &mut self,
        id: TabId,
        result: Result<Started, Error>,
    ) -> sync::Result<()> {
        let Some(agent) = self.tabs.get(id).map(|tab| tab.record.agent) else { return Ok(()) };
        let reply = match result {
            Ok(Started { pid, notes }) => {
                self.place(id)?;
                if let Some(tab) = self.tabs.open.get_mut(&id) {
                    tab.pid = Some(pid);
                    if let Some(recipe) = tab.recipe.take() {
                        self.store().set_local(&recipe_key(agent), &recipe)?;
                    }
                }
                self.reset_depth(agent)?;
                let name = self.label(&sync::mail::Party::Agent(agent));
                Ok(io::reply(Launched {
                    name,
                    node: self.replica.members().name(self.replica.me()),
                    pid,
                    notes,
                }))
            }
            Err(error) => {
                self.tabs.open.remove(&id);
                self.tabs.save(self.replica.store())?;
                Err(error)
            }
        };
        let asker = self
            .waiting
            .iter()
            .find(|(_, waiting)| matches!(waiting.wait, Wait::Launch(tab) if tab == id));
        if let Some(client) = asker.map(|(&client, _)| client) {
            self.waiting.remove(&client);
            self.respond(client, Response::Reply(reply));
        }
        Ok(())
    }

    pub(in crate::hub) fn remember_checkout(
        &self,
        root_commit: &str,
        path: &Path,
    ) -> sync::Result<()> {
        self.store().set_local(&checkout_key(root_commit), &path)
    }

    pub(super) fn forget_recipe(&self, agent: AgentId) -> sync::Result<()> {
        self.store().remove_local(&recipe_key(agent))
    }
}
