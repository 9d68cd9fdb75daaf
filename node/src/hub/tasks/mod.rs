//! `task`: work that agents share out. Holding a task is a claim on it.

mod edit;
mod finish;

use tabmesh_protocol::{
    Code, TaskId, limits,
    reply::{self, ClaimStatus, TaskState},
    request,
};
use tabmesh_sync::{
    self as sync, AgentId, NodeId,
    mail::Party,
    roster::Agent,
    work::{self, Claim, Entry, Finish, Resource, Task},
};

use super::{
    attachments,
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

const DEFAULT_LIST: usize = 1_000;
const TAKE_ANYWAY: &str =
    "`--provisional` takes a task all the same, at the risk of doing it twice";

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

    pub fn show_named(&self, id: &str) -> Result<Outcome<Wait>> {
        Ok(self.show(find(self.cx, id)?.id)?.into())
    }

    fn show(&self, id: TaskId) -> Result<reply::Task> {
        let (task, claim) = (get(self.cx, id)?, claim_on(self.cx, id)?);
        let state = match task.outcome {
            work::Outcome::Deleted => return refuse_deleted(id),
            work::Outcome::Done => TaskState::Done,
            work::Outcome::Failed => TaskState::Failed,
            work::Outcome::Open if claim.is_some() => TaskState::Claimed,
            work::Outcome::Open if task.is_blocked => TaskState::Blocked,
            work::Outcome::Open => TaskState::Ready,
        };
        let status = claim
            .as_ref()
            .map(|claim| self.claims.status(self.cx, self.peers, claim))
            .transpose()?;
        let reaches = |author| consent::reaches(self.cx, author, &self.reader);
        let attachments = attachments::of_task(&task).filter(|(author, _)| reaches(*author));
        let work = attachments::work_of_task(&task);
        let person = task.authors.iter().find_map(|&author| self.cx.names().other_person(author));
        let project = task.about.project.as_ref().map(|root| self.cx.names().project(root));
        let (title, details, role) = match self.unaccepted_author(&task) {
            Some(author) => (consent::withheld(self.cx, author), String::new(), None),
            None => (task.about.title, task.about.details, task.about.role),
        };
        let edges = |ignored| {
            task.edges.iter().filter(|edge| edge.1 == ignored).map(|edge| edge.0).collect()
        };
        let finished = task.finishes.into_iter().map(
            |(node, Finish { by, failed, note, commit, fence, at, .. })| reply::Finish {
                by: self.cx.names().label(&by),
                node: self.cx.names().node(node),
                failed,
                note: if reaches(node) { note } else { consent::withheld(self.cx, node) },
                commit: commit.filter(|_| reaches(node)),
                fence,
                at,
            },
        );
        Ok(reply::Task {
            id,
            state,
            holder: claim.as_ref().map(|claim| self.cx.names().label(&claim.holder)),
            status,
            fence: claim
                .and_then(|claim| claim.fence)
                .filter(|_| status == Some(ClaimStatus::Confirmed)),
            after: edges(false),
            ignored: edges(true),
            finished: finished.collect(),
            earlier: Vec::new(),
            actions: Default::default(),
            attachments: attachments.map(|(_, attachments)| attachments).unwrap_or_default(),
            work,
            title,
            details,
            role: role.map(|role| role.to_string()),
            project,
            person,
        })
    }

    fn unaccepted_author(&self, task: &Task) -> Option<NodeId> {
        task.authors.iter().copied().find(|&it| !consent::reaches(self.cx, it, &self.reader))
    }

    pub fn list(&self, call: &request::TaskList) -> Result<Outcome<Wait>> {
        let (project, most) = (self.cx.scope.as_deref(), call.last.unwrap_or(DEFAULT_LIST));
        let project = project.filter(|_| !call.all);
        let ids = self.cx.replica.tasks().last(project, call.unfinished, most.min(limits::LOG))?;
        let brief = |id| Ok(reply::Task { details: String::new(), ..self.show(id)? });
        Ok(ids.into_iter().map(brief).collect::<Result<Vec<_>>>()?.into())
    }

    pub fn next(&mut self, caller: &Caller, call: &request::TaskNext) -> Result<Outcome<Wait>> {
        if let Some(wait) = self
            .claims
            .await_arbiter(self.cx, self.peers, TAKE_ANYWAY)?
            .filter(|_| !call.provisional)
        {
            return Ok(wait);
        }
        let Some(id) = &call.id else {
            let search = Search { project: self.cx.scope.clone(), tried: Vec::new() };
            return self.bid_for_best(caller.client, &caller.party, !call.provisional, search);
        };
        let found = find(self.cx, id)?;
        if let Some(author) = self.unaccepted_author(&found) {
            return consent::refuse_unaccepted(self.cx, &format!("task {}", found.id), author);
        }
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
                if let Party::Agent(agent) = bid.holder {
                    self.cx.publish(Event::TaskTaken(agent));
                }
                Ok(self.show(*task)?.into())
            }
            (Some(Verdict::Lost(_)), Some(search)) => {
                self.bid_for_best(bid.client, &bid.holder, bid.must_be_confirmed, search.clone())
            }
            (Some(Verdict::Lost(ending)), None) => claims::conflict(self.cx, &ending),
            (Some(Verdict::Unconfirmed(why)), _) => refuse(Code::Unreachable, why, TAKE_ANYWAY),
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
            let hint = "`tabmesh task list` shows what the others wait for";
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

    pub fn release(&mut self, caller: &Caller, id: &str) -> Result<Outcome<Wait>> {
        let id = find(self.cx, id)?.id;
        self.claims.release_resources(self.cx, self.peers, caller, &[Resource::task(id)])?;
        Ok(self.show(id)?.into())
    }

    pub fn reopen(&mut self, id: &str) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let Task { id, round, outcome, .. } = find(self.cx, id)?;
        if outcome != work::Outcome::Open {
            self.cx
                .replica
                .append_work(Entry::Reopen { task: id, round: round.saturating_add(1) })?;
        }
        Ok(self.show(id)?.into())
    }
}

pub fn find(cx: &Context, id: &str) -> Result<Task> {
    let tasks = cx.replica.tasks();
    let found = TaskId::prefix(id).map(|ids| tasks.within(ids, 3)).transpose()?;
    get(
        cx,
        validate::only("task", id, found.unwrap_or_default(), "`tabmesh task list` lists them")?,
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
        "`tabmesh task list` lists the rest",
    )
}

fn refuse_unready<T>(id: TaskId, state: TaskState) -> Result<T> {
    let hint = "`tabmesh task next` takes one that is ready";
    refuse(Code::Conflict, format!("task {id} is {state}"), hint)
}

fn claim_on(cx: &Context, task: TaskId) -> sync::Result<Option<Claim>> {
    let claims = cx.replica.claims().overlapping(&Resource::task(task))?.into_iter();
    let held = claims.map(|(_, claim)| claim).filter(Claim::is_held);
    Ok(held.reduce(Claim::better))
}

/// The task that `task next` would now try for.
pub fn best(cx: &Context, agent: AgentId) -> sync::Result<Option<TaskId>> {
    let project = cx.replica.agents().get(agent).and_then(Agent::root).map(Into::into);
    best_of(cx, &Party::Agent(agent), &Search { project, tried: Vec::new() })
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
        assert_eq!(refusal(tasks.link(&cycle)), Code::Invalid);

        let finish = call(json!({ "id": first }));
        assert_eq!(refusal(tasks.finish(&caller, &finish, None)), Code::Conflict);
        assert_eq!(wait(tasks.next(&caller, &request::TaskNext::default())).task, first);
        tasks.claims.mark_dirty();
        tasks.claims.poll(tasks.cx, &peers).unwrap();
        tasks.finish(&caller, &finish, None).unwrap();
        assert_eq!(tasks.show(second.id).unwrap().state, TaskState::Ready);
    }
}
