//! `run`: from a request to a tab whose agent is on the roster.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rand::RngExt;
use tabmesh_protocol::{
    Code, Error, Name, Remedy, TabId, hint, is_commit, limits,
    reply::Launched,
    request::{Checkout, Run},
};
use tabmesh_sync::{
    self as sync, AgentId, Document,
    mail::Party,
    roster::{Agent, Tenure},
};

use super::{
    Tab, Tabs, Wait, conversations,
    recipe::{self, Recipe},
    version,
};
use crate::hub::{
    caller::Caller,
    context::Context,
    departures::{self, Stage},
    directory::{self, COMMONS, MESH, OPERATOR},
    error::{self, Result, refuse},
    event::Event,
    io::{self, ClientId, Effect, Launch, Response, Site, Started},
    outcome::Outcome,
    peers::Peers,
    personas, scope,
    tab_record::TabRecord,
};

const MAX_TABS: usize = 512;
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
/// For one that may have to write a repository's files, and to run its `setup`.
pub const LONGEST_LAUNCH: Duration = Duration::from_secs(60 * 60);

/// A launch that is under way.
pub struct Start {
    recipe: Recipe,
    /// It is the agent's last recipe again, and so takes up its conversation.
    resumes: bool,
    /// It is to run where it last did.
    stays: bool,
    persona: Option<personas::Key>,
    harness: Option<Name>,
    /// The request that waits for it, unless it is a restart.
    client: Option<ClientId>,
}

impl Tabs {
    pub fn run(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &Run,
    ) -> Result<Outcome<Wait>> {
        let call = &in_named_project(cx, call)?;
        let node = call.on.as_ref().map(|name| cx.names().find_node(name)).transpose()?;
        if let Some(node) = node.map(|node| node.id).filter(|&node| node != cx.me()) {
            // A folder of the other node's own may be in any project.
            cx.scope.take_if(|_| call.cwd.is_some());
            let clones = cx.scope.as_ref().map(|root| scope::clones(cx, root)).transpose()?;
            let folder = call.caller_cwd.clone().or(clones.into_iter().flatten().next());
            let remote = Run { on: None, caller_cwd: None, caller_env: None, ..call.clone() };
            return peers.forward(cx, caller, node, remote, folder.filter(|_| call.cwd.is_none()));
        }
        let named = cx.names().lookup_agent(&directory::tidy(&call.name)?);
        if call.takeover
            && named.is_some_and(|it| cx.names().is_in_scope(it.root()))
            && runs_elsewhere(cx, cx.names().find_own_agent(&call.name)?)
        {
            caller.must_be_a_person("take over another agent")?;
        }
        if let Some(agent) = existing(cx, &call.name)? {
            caller.must_match(&version(agent, None), &agent.label)?;
            if call.keep_host && !call.takeover {
                must_not_leave_its_host(cx, agent)?;
            }
        }
        let agent = self.launch(cx, call.clone(), caller.is_agent, Some(caller.client))?;
        self.supervisor.begin(cx, agent, call.caller_env.clone())?;
        let recipe = self.of(agent).and_then(|tab| Some(&tab.start.as_ref()?.recipe));
        let is_long = recipe.is_some_and(|it| it.worktree || !it.preferred.is_empty());
        Ok(Outcome::Wait(Wait::Launch, if is_long { LONGEST_LAUNCH } else { PATIENCE }))
    }

    pub fn handle_launched(
        &mut self,
        cx: &mut Context,
        id: TabId,
        result: Result<Started, Error>,
    ) -> sync::Result<()> {
        let Some(tab) = self.open.get_mut(&id) else { return Ok(()) };
        let (agent, start) = (tab.record.agent, tab.start.take());
        let reply = match result {
            Ok(Started { pid, mut notes }) => {
                tab.pid = Some(pid);
                notes.extend(namesake_note(cx, &tab.record));
                notes.extend(left_behind_note(cx, agent));
                tab.notes.clone_from(&notes);
                self.place(cx, id)?;
                start.as_ref().map_or(Ok(()), |start| start.remember(cx, agent))?;
                cx.publish(Event::TabStarted(agent));
                let (name, node) = (cx.names().label(&Party::Agent(agent)), cx.names().here());
                Ok(io::reply(Launched { name, node, pid, notes }))
            }
            Err(mut error) => {
                self.supervisor.handle_failed_launch(cx, agent, &error.message)?;
                // The caller's own machine may well have it.
                if error.code == Code::NotFound {
                    error.message += &format!(" (on {})", cx.names().here());
                }
                self.open.remove(&id);
                self.save(cx)?;
                Err(error)
            }
        };
        if let Some(client) = start.and_then(|start| start.client) {
            cx.publish(Event::Answer(client, Response::Reply(reply)));
        }
        Ok(())
    }

    pub fn handle_site(&mut self, cx: &mut Context, id: TabId, site: Site) -> sync::Result<()> {
        let Some(tab) = self.open.get_mut(&id) else { return Ok(()) };
        tab.start.iter_mut().for_each(|start| start.harness.clone_from(&site.harness));
        recipe::set_folder(cx, tab.record.agent, site.folder, site.head)?;
        let Some(repository) = site.repository else { return Ok(()) };
        scope::handle_start(cx, &repository)?;
        self.change_record(cx, id, |record| {
            record.project.get_or_insert(repository.root_commit);
        })
    }

    pub fn is_about_to_restart(&self, agent: AgentId) -> bool {
        self.supervisor.is_due(agent)
    }

    pub(super) fn restart_due_agents(&mut self, cx: &mut Context) -> sync::Result<()> {
        while let Some((id, caller_env)) = self.supervisor.take_due(cx)? {
            let agent =
                cx.replica.agents().get(id).filter(|it| it.host == cx.me() && !it.is_forgotten());
            let Some(agent) = agent.filter(|_| self.of(id).is_none()) else { continue };
            let call = Run { name: agent.label.clone(), caller_env, ..Run::default() };
            let is_agent = Recipe::load(cx, id)?.automated;
            if let Err(error) = error::split(self.launch(cx, call, is_agent, None))? {
                self.supervisor.plan_restart(cx, id, &error.message)?;
            }
        }
        Ok(())
    }

    pub(super) fn new_record(&self, cx: &mut Context, call: &Run) -> Result<TabRecord> {
        if call.roles.len() > limits::ROLES {
            let message = format!("an agent has at most {} roles", limits::ROLES);
            return refuse(Code::TooLarge, message, "give it fewer");
        }
        if self.open.len() >= MAX_TABS {
            let message = format!("a node has at most {MAX_TABS} tabs");
            return refuse(Code::TooLarge, message, "stop some first");
        }
        let mut roles =
            call.roles.iter().map(|role| role.parse()).collect::<Result<Vec<Name>, _>>()?;
        let (agent, seed, name) = match existing(cx, &call.name)? {
            Some(agent) => {
                self.must_be_free(cx, agent, call.takeover)?;
                if roles.is_empty() {
                    roles.clone_from(&agent.place.roles);
                }
                (agent.id, None, agent.name.clone())
            }
            None => {
                let seed = cx.fresh_seed();
                (AgentId::new(seed, cx.me()), Some(seed), new_name(&directory::tidy(&call.name)?)?)
            }
        };
        let mut starting = self.all().map(|tab| &tab.record).filter(|it| !it.placed);
        if starting.any(|it| it.name == name && cx.names().is_in_scope(it.project.as_deref())) {
            let hint = hint!("{} shows it", Remedy::attach(&name));
            return refuse(Code::Conflict, format!("{name} is starting already"), hint);
        }
        roles.sort();
        roles.dedup();
        Ok(TabRecord {
            agent,
            seed,
            name,
            project: cx.scope.clone().filter(|_| seed.is_some()),
            roles,
            automated: false,
            placed: false,
            displaced: false,
            told: false,
            supervised: false,
            shell_of: None,
            external: None,
        })
    }

    /// `is_agent` says that no person has asked for it.
    fn launch(
        &mut self,
        cx: &mut Context,
        mut call: Run,
        is_agent: bool,
        client: Option<ClientId>,
    ) -> Result<AgentId> {
        cx.names().must_be_a_member()?;
        let named = call.persona.as_ref().map(|name| personas::named(cx, name)).transpose()?;
        call.roles.extend(named.iter().flat_map(|(_, persona)| persona.roles.clone()));
        let record = self.new_record(cx, &call)?;
        let (id, agent) = (TabId::from_bits(cx.rng.random()), record.agent);
        named.iter().try_for_each(|(key, _)| personas::must_reach(cx, key, agent))?;

        // A persona's harness is the default where the agent has run nothing, or another persona.
        let (last, remembered) = (Recipe::load(cx, agent)?, personas::of_agent(cx, agent)?);
        let is_new = named.is_some() && named != remembered || !last.is_program();
        let (key, persona) = named.or(remembered).unzip();
        if call.command.first().map_or(is_new, |word| word.starts_with('-')) {
            call.harness = call.harness.or(persona.as_ref().and_then(|it| it.harness.clone()));
        }
        let listed = cx.replica.agents().get(agent);
        if call.command.first().is_none_or(|word| word.starts_with('-')) && !last.is_program() {
            call.harness =
                call.harness.or(listed.and_then(|it| Some(it.harness.as_ref()?.to_string())));
        }
        let project = listed.and_then(Agent::root).or(cx.scope.as_deref());
        let clones = project.map(|root| scope::clones(cx, root)).transpose()?.unwrap_or_default();
        let model = persona.as_ref().and_then(personas::model);
        let start = Start { persona: key, client, ..plan_start(cx, is_agent, &call, last)? };

        let Recipe { command, harness, cwd, preferred, worktree, automated, setup, .. } =
            start.recipe.clone();
        let label = cx.replica.agents().get(agent).map(|agent| agent.short_label().into());
        let record =
            TabRecord { automated: automated || harness.is_some(), supervised: true, ..record };
        cx.effect(Effect::Launch(Box::new(Launch {
            tab: id,
            agent: label.unwrap_or_else(|| record.name.to_string()),
            command,
            harness,
            model,
            conversation: conversations::last_conversation(cx, agent)?.filter(|_| start.resumes),
            cwd,
            preferred,
            clones: if start.stays { clones } else { Vec::new() },
            worktree,
            is_new: record.seed.is_some(),
            is_unattended: client.is_none(),
            start: call.start.filter(|commit| is_commit(commit)),
            setup,
            env: call.caller_env,
            size: call.size.unwrap_or_default(),
        })));
        self.open.insert(id, Tab { start: Some(start), ..Tab::new(id, record) });
        self.save(cx)?;
        Ok(agent)
    }

    fn must_be_free(&self, cx: &Context, agent: &Agent, takeover: bool) -> Result<()> {
        let (name, host) = (&agent.label, cx.names().node(agent.host));
        if self.of(agent.id).is_some() {
            let hint =
                hint!("{} shows it, and {} ends it", Remedy::attach(name), Remedy::stop(name));
            return refuse(Code::Conflict, format!("{name} is running on {host} already"), hint);
        }
        let leaving =
            departures::of(cx, agent.id)?.filter(|it| matches!(it.stage, Stage::Stopped(_)));
        if let Some(to) =
            leaving.map(|it| it.to).or(agent.handover.map(|it| it.to)).filter(|_| !takeover)
        {
            let to = cx.names().node(to);
            let hint = hint!(
                "it starts there by itself; if {to} is gone, use {}",
                Remedy::retry("takeover")
            );
            return refuse(Code::Conflict, format!("{name} is moving to {to}"), hint);
        }
        if runs_elsewhere(cx, agent) && !takeover {
            let hint = hint!(
                "end it with {}, or displace it with {}",
                Remedy::stop(name),
                Remedy::retry("takeover")
            );
            return refuse(Code::Conflict, format!("{name} is running on {host}"), hint);
        }
        Ok(())
    }
}

impl Start {
    fn remember(&self, cx: &mut Context, agent: AgentId) -> sync::Result<()> {
        self.persona.iter().try_for_each(|key| personas::assign(cx, agent, key))?;
        self.recipe.save(cx, agent)?;
        if cx.replica.agents().get(agent).is_some_and(|it| it.harness != self.harness) {
            cx.replica.set(&Document::Agent(agent), Agent::HARNESS, &self.harness)?;
        }
        if self.resumes { Ok(()) } else { conversations::forget(cx, agent) }
    }
}

/// For a new agent whose name has so far meant another person's.
fn namesake_note(cx: &Context, record: &TabRecord) -> Option<String> {
    let other = cx.names().lookup_agent(record.name.as_str()).filter(|_| record.seed.is_some())?;
    other.root().zip(record.project.as_deref()).is_none_or(|(a, b)| a == b).then_some(())?;
    let (person, host) = (cx.names().other_person(other.person)?, cx.names().node(other.host));
    let name = &record.name;
    Some(format!("this is a new agent of your own; {person}'s of that name is now {name}@{host}"))
}

/// For an agent that is run here, and was not moved.
fn left_behind_note(cx: &Context, agent: AgentId) -> Option<String> {
    let agent = cx.replica.agents().get(agent).filter(|it| it.host != cx.me())?;
    let (name, host) = (&agent.name, cx.names().node(agent.host));
    agent.root().map(|_| {
        format!("any work that {name} did on {host} stays there; only `tabmesh move` brings it")
    })
}

/// The agent that a name means to one who would start it. Another person's is not theirs to start,
/// and one of another project is another agent.
pub fn existing<'a>(cx: &'a Context, name: &str) -> Result<Option<&'a Agent>> {
    let (names, address) = (cx.names(), directory::tidy(name)?);
    let is_meant = |agent: &&Agent| {
        address.contains(['@', '/'])
            || cx.replica.roster().is_own(agent.person) && names.is_in_scope(agent.root())
    };
    let is_known = names.candidates(&address).iter().any(is_meant);
    is_known.then(|| names.find_own_agent(&address)).transpose()
}

/// `PROJECT/NAME` is `NAME` in that project. If the caller is not in it, this machine's clone stands
/// in for the caller's folder.
fn in_named_project(cx: &mut Context, call: &Run) -> Result<Run> {
    let mut call = call.clone();
    if let Some((project, name)) = directory::tidy(&call.name)?.split_once('/') {
        (cx.scope, call.name) = (Some(cx.names().find_project(project)?), name.into());
    }
    if cx.scope.is_none() && call.on.is_some() && call.checkout.is_none() {
        cx.scope = existing(cx, &call.name)?.and_then(Agent::root).map(Into::into);
    }
    let is_elsewhere =
        |root: &&String| call.checkout.as_ref().is_none_or(|it| it.root_commit != **root);
    if let Some(root) = cx.scope.as_ref().filter(is_elsewhere).filter(|_| call.cwd.is_none()) {
        call.caller_cwd = None;
        call.checkout = Some(Checkout { root_commit: root.clone(), folder: PathBuf::new() });
    }
    Ok(call)
}

/// One that is running, or moving, is refused for that.
fn must_not_leave_its_host(cx: &Context, agent: &Agent) -> Result<()> {
    let is_settled = agent.place.tenure == Tenure::Stopped && agent.handover.is_none();
    if agent.host == cx.me() || !is_settled || !cx.replica.members().contains(agent.host) {
        return Ok(());
    }
    let (name, host, here) = (&agent.label, cx.names().node(agent.host), cx.names().here());
    let hint = hint!(
        "{} starts it there, {} brings them to {here}, and {} starts it on {here} without them",
        Remedy::start_on(name, &host),
        Remedy::move_to(name, &here),
        Remedy::retry("takeover")
    );
    let message = format!("{name} is stopped on {host}, which has its work and its conversation");
    refuse(Code::Conflict, message, hint)
}

fn runs_elsewhere(cx: &Context, agent: &Agent) -> bool {
    agent.host != cx.me() && agent.place.tenure == Tenure::Running
}

fn new_name(address: &str) -> Result<Name> {
    if address.contains('@') {
        let hint = hint!("give the name alone, and the node with {}", Remedy::give("on", "on"));
        return refuse(Code::Invalid, format!("no agent named {address:?}"), hint);
    }
    if [OPERATOR, MESH, COMMONS].contains(&address) {
        return refuse(Code::Invalid, format!("{address:?} is a reserved name"), "choose another");
    }
    Ok(address.parse()?)
}

/// What the caller gave, and for the rest, how the agent `last` ran here.
fn plan_start(cx: &Context, is_agent: bool, call: &Run, last: Recipe) -> Result<Start> {
    let again = call.command.is_empty() && call.harness.is_none();
    let has_run = last.is_program() || last.cwd != Path::new("") || !last.preferred.is_empty();
    let stays = again && call.cwd.is_none() && has_run && (last.worktree || !call.worktree);
    let resumes = stays && last.is_program();
    let mut recipe = Recipe { automated: is_agent, ..last };
    recipe.worktree = call.worktree || again && call.cwd.is_none() && recipe.worktree;
    if !stays || call.start.is_some() {
        recipe.setup.clone_from(&call.setup);
    }
    if again {
        recipe.restart = call.restart.or(recipe.restart);
    } else {
        (recipe.command, recipe.harness) = (call.command.clone(), call.harness.clone());
        recipe.restart = call.restart;
    }
    match (&call.cwd, &call.caller_cwd) {
        _ if stays => {}
        (None, None) => {
            let mut preferred = Vec::new();
            if let Some(Checkout { root_commit, folder }) = &call.checkout {
                let clones = scope::clones(cx, root_commit)?.into_iter();
                preferred.extend(clones.flat_map(|clone| [clone.join(folder), clone]));
            }
            let last = std::mem::take(&mut recipe.cwd);
            preferred
                .extend(recipe.preferred.first().cloned().or(last.is_absolute().then_some(last)));
            if let Some(checkout) = call.checkout.as_ref().filter(|_| preferred.is_empty()) {
                let (here, project) =
                    (cx.names().here(), cx.names().project(&checkout.root_commit));
                let hint = hint!(
                    "start it from a clone, or name a folder with {}",
                    Remedy::give("cwd", "cwd")
                );
                return refuse(Code::NotFound, format!("{here} knows no clone of {project}"), hint);
            }
            recipe.preferred = preferred;
        }
        (cwd, from) => {
            // A form has no shell to expand `~`, which the launch then does.
            let is_at_home = cwd.as_ref().is_some_and(|cwd| cwd.starts_with("~"));
            recipe.cwd = from.iter().filter(|_| !is_at_home).chain(cwd).collect();
            recipe.preferred.clear();
        }
    }
    Ok(Start { recipe, resumes, stays, persona: None, harness: None, client: None })
}
