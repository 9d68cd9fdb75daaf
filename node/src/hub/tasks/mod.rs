//! `task`: work that agents share out. Holding a task is a claim on it.

pub mod attempts;
mod edit;
mod finish;
mod offers;
mod show;
mod why;

use tabmesh_protocol::{Code, Hint, Listing, Remedy, TaskId, hint, reply::TaskState, request};
use tabmesh_sync::{
    self as sync,
    mail::Party,
    work::{self, Claim, Entry, Resource, Task},
};

pub use self::{
    finish::paths_held_for,
    why::{can_claim, why},
};
use super::{
    caller::Caller,
    claims::{self, Claims, PATIENCE, PendingBid, Verdict},
    consent,
    context::Context,
    error::{Result, refuse},
    event::Event,
    io::ClientId,
    outcome::Outcome,
    peers::Peers,
    validate,
};

/// For the verdict on a bid for a task.
#[derive(Debug)]
pub struct Wait {
    bid: PendingBid,
    task: TaskId,
    /// If any task will do.
    search: Option<Search>,
}

#[derive(Debug, Clone)]
struct Search {
    project: Option<String>,
    /// Those that have been bid for so far.
    tried: Vec<TaskId>,
}

impl Wait {
    pub fn holder(&self) -> &Party {
        &self.bid.holder
    }
}

/// All its state is replicated, so one is made for each request.
pub struct Tasks<'a> {
    cx: &'a mut Context,
    peers: &'a Peers,
    claims: &'a mut Claims,
    /// Who is shown the reply.
    reader: Party,
}

impl<'a> Tasks<'a> {
    pub fn new(
        cx: &'a mut Context,
        peers: &'a Peers,
        claims: &'a mut Claims,
        reader: &Party,
    ) -> Self {
        Self { cx, peers, claims, reader: reader.clone() }
    }

    pub fn next(&mut self, caller: &Caller, call: &request::TaskNext) -> Result<Outcome<Wait>> {
        if let Some(wait) = self
            .claims
            .await_arbiter(self.cx, self.peers, take_anyway())?
            .filter(|_| !call.provisional)
        {
            return Ok(wait);
        }
        let Some(id) = &call.id else {
            let search = Search { project: self.cx.scope.clone(), tried: Vec::new() };
            return self.bid_for_best(caller.client, &caller.party, !call.provisional, search);
        };
        let found = find(self.cx, id)?;
        self.must_be_accepted(&found)?;
        self.must_match_state(caller, &found)?;
        let task = self.show(found.id)?;
        let (id, resource) = (task.id, Resource::task(task.id));
        match task.state {
            TaskState::Claimed
                if claims::own_claim(self.cx, &caller.party, &resource)?.is_some() =>
            {
                Ok(task.into())
            }
            TaskState::Ready | TaskState::Claimed => {
                let bid = self.claims.bid(
                    self.cx,
                    caller.client,
                    &caller.party,
                    vec![resource],
                    !call.provisional,
                )?;
                Ok(Outcome::Wait(Wait { bid, task: id, search: None }, PATIENCE))
            }
            state => refuse_unready(id, state),
        }
    }

    pub fn poll_wait(
        &mut self,
        Wait { bid, task, search }: &Wait,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        match (self.claims.poll_bid(self.cx, self.peers, bid, is_late)?, search) {
            (None, _) => Ok(Outcome::Pending),
            // Word of a finish can come while the bid waits.
            (Some(Verdict::Won), _) if get(self.cx, *task)?.outcome != work::Outcome::Open => {
                let resource = Resource::task(*task);
                if let Some(claim) = claims::own_claim(self.cx, &bid.holder, &resource)? {
                    self.claims.give_up(
                        self.cx,
                        self.peers,
                        &bid.holder,
                        vec![(resource, claim)],
                    )?;
                }
                let Some(search) = search else {
                    return refuse_unready(*task, self.show(*task)?.state);
                };
                self.bid_for_best(bid.client, &bid.holder, bid.must_be_confirmed, search.clone())
            }
            (Some(Verdict::Won), _) => {
                attempts::note_taken(self.cx, *task, &bid.holder)?;
                if let Party::Agent(agent) = bid.holder {
                    self.cx.publish(Event::TaskTaken(agent));
                }
                Ok(self.show(*task)?.into())
            }
            (Some(Verdict::Lost(_)), Some(search)) => {
                self.bid_for_best(bid.client, &bid.holder, bid.must_be_confirmed, search.clone())
            }
            (Some(Verdict::Lost(ending)), None) => claims::conflict(self.cx, &ending),
            (Some(Verdict::Unconfirmed(why)), _) => refuse(Code::Unreachable, why, take_anyway()),
        }
    }

    fn bid_for_best(
        &mut self,
        client: ClientId,
        holder: &Party,
        must_be_confirmed: bool,
        mut search: Search,
    ) -> Result<Outcome<Wait>> {
        let Some(task) = best_of(self.cx, holder, &search)? else {
            let hint = hint!("{} shows what the others wait for", Remedy::list(Listing::Tasks));
            return refuse(Code::NotFound, "no task is ready for you", hint);
        };
        search.tried.push(task);
        let bid = self.claims.bid(
            self.cx,
            client,
            holder,
            vec![Resource::task(task)],
            must_be_confirmed,
        )?;
        Ok(Outcome::Wait(Wait { bid, task, search: Some(search) }, PATIENCE))
    }

    pub fn release(
        &mut self,
        caller: &Caller,
        call: &request::TaskRelease,
    ) -> Result<Outcome<Wait>> {
        let id = find(self.cx, &call.id)?.id;
        let resources = [Resource::task(id)];
        if let Some(node) = claims::releaser(self.cx, caller, &resources)? {
            return self.peers.forward(self.cx, caller, node, call.clone(), None);
        }
        self.claims.release_resources(self.cx, self.peers, caller, &resources)?;
        Ok(self.show(id)?.into())
    }

    pub fn reopen(&mut self, caller: &Caller, id: &str) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let task @ Task { id, round, outcome, .. } = find(self.cx, id)?;
        self.must_match_state(caller, &task)?;
        if outcome != work::Outcome::Open {
            self.cx
                .replica
                .append_work(Entry::Reopen { task: id, round: round.saturating_add(1) })?;
        }
        self.offer_afresh(caller, id)?;
        Ok(self.show(id)?.into())
    }

    /// Only a person starts the counts again, or agents could try a task for ever.
    fn offer_afresh(&mut self, caller: &Caller, task: TaskId) -> sync::Result<()> {
        let is_a_person = !caller.is_agent && caller.agent().is_none();
        if is_a_person { attempts::reset(self.cx, task) } else { Ok(()) }
    }

    fn must_match_state(&self, caller: &Caller, task: &Task) -> Result<()> {
        caller.must_match(&offers::state_version(self.cx, task)?, format_args!("task {}", task.id))
    }
}

fn take_anyway() -> Hint {
    hint!(
        "{} takes a task all the same, at the risk of doing it twice",
        Remedy::retry("provisional")
    )
}

pub fn find(cx: &Context, id: &str) -> Result<Task> {
    let tasks = cx.replica.tasks();
    let found = TaskId::prefix(id).map(|ids| tasks.within(ids, 3)).transpose()?;
    get(
        cx,
        validate::only(
            "task",
            id,
            found.unwrap_or_default(),
            hint!("{} lists them", Remedy::list(Listing::Tasks)),
        )?,
    )
}

fn get(cx: &Context, id: TaskId) -> Result<Task> {
    let task = cx.replica.tasks().get(id)?;
    task.map_or_else(
        || {
            refuse(
                Code::NotFound,
                format!("task {id} is gone"),
                "this node has left the mesh that it was in",
            )
        },
        Ok,
    )
}

fn refuse_deleted<T>(id: TaskId) -> Result<T> {
    refuse(
        Code::NotFound,
        format!("task {id} has been deleted"),
        hint!("{} lists the rest", Remedy::list(Listing::Tasks)),
    )
}

fn refuse_unready<T>(id: TaskId, state: TaskState) -> Result<T> {
    let hint = hint!("{} shows which are ready", Remedy::list(Listing::Tasks));
    refuse(Code::Conflict, format!("task {id} is {state}"), hint)
}

pub fn claim_on(cx: &Context, task: TaskId) -> sync::Result<Option<Claim>> {
    let claims = cx.replica.claims().overlapping(&Resource::task(task))?.into_iter();
    let held = claims.map(|(_, claim)| claim).filter(Claim::is_held);
    Ok(held.reduce(Claim::better))
}

fn best_of(cx: &Context, holder: &Party, search: &Search) -> sync::Result<Option<TaskId>> {
    let agent = match holder {
        Party::Agent(agent) => cx.replica.agents().get(*agent),
        _ => None,
    };
    let roles = agent.map_or(&[][..], |agent| &agent.place.roles);
    cx.replica.tasks().best(search.project.as_deref(), roles, &search.tried, |author| {
        consent::reaches(cx, author, holder)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tabmesh_protocol::reply;

    use super::*;
    use crate::hub::testing::*;

    #[test]
    fn a_task_is_ready_once_its_prerequisite_is_done_and_no_cycle_is_let_in() {
        let (mut cx, peers, mut claims) = (context(), Peers::default(), Claims::default());
        let caller = operator(&cx);
        claims.poll(&mut cx, &peers).unwrap();
        let mut tasks = Tasks::new(&mut cx, &peers, &mut claims, &caller.party);
        let first = reply::<reply::Task>(tasks.add(&call(json!({ "title": "a" })))).id;
        let second: reply::Task =
            reply(tasks.add(&call(json!({ "title": "b", "after": [first] }))));
        assert_eq!(second.state, TaskState::Blocked);
        let cycle = call(json!({ "id": first, "after": second.id }));
        assert_eq!(refusal(tasks.link(&caller, &cycle)), Code::Invalid);

        let finish = call(json!({ "id": first }));
        assert_eq!(refusal(tasks.finish(&caller, &finish, None)), Code::Conflict);
        assert_eq!(wait(tasks.next(&caller, &request::TaskNext::default())).task, first);
        tasks.claims.mark_dirty();
        tasks.claims.poll(tasks.cx, &peers).unwrap();
        tasks.finish(&caller, &finish, None).unwrap();
        assert_eq!(tasks.show(second.id).unwrap().state, TaskState::Ready);
    }
}
