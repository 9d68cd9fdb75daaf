//! `task`: work that agents share out. Holding a task is a claim on it.

use rand::RngExt;
use tabmesh_protocol::{
    Code, TaskId, limits,
    reply::{self, ClaimStatus, TaskState},
    request,
};
use tabmesh_sync::{
    self as sync, Document, NodeId,
    mail::{Attached, Party},
    work::{self, About, Claim, Entry, Finish, Resource, Task},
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
    /// If any task will do: those that have been bid for so far.
    tried: Option<Vec<TaskId>>,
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
        let person = task.authors.iter().find_map(|&author| self.cx.names().other_person(author));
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
            attachments: attachments.map(|(_, attachments)| attachments).unwrap_or_default(),
            title,
            details,
            role: role.map(|role| role.to_string()),
            person,
        })
    }

    fn unaccepted_author(&self, task: &Task) -> Option<NodeId> {
        task.authors.iter().copied().find(|&it| !consent::reaches(self.cx, it, &self.reader))
    }

    pub fn list(&self, call: &request::TaskList) -> Result<Outcome<Wait>> {
        let ids = self
            .cx
            .replica
            .tasks()
            .last(call.unfinished, call.last.unwrap_or(DEFAULT_LIST).min(limits::LOG))?;
        let brief = |id| Ok(reply::Task { details: String::new(), ..self.show(id)? });
        Ok(ids.into_iter().map(brief).collect::<Result<Vec<_>>>()?.into())
    }

    pub fn add(&mut self, call: &request::TaskAdd) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        check_prerequisites(call.after.len())?;
        let about = About {
            title: validate::label("title", &call.title)?,
            details: validate::prose("details", &call.details)?,
            role: call.role.as_deref().map(validate::role).transpose()?,
            project: None,
        };
        let edges = call.after.iter().map(|id| Ok(About::edge(find(self.cx, id)?.id)));
        let edges = edges.collect::<Result<Vec<_>>>()?;
        let fields = about.fields().into_iter().chain(edges.iter().map(|it| (&**it, true.into())));
        let id = TaskId::from_bits(self.cx.rng.random());
        self.cx.replica.set_all(&Document::Task(id), fields)?;
        Ok(self.show(id)?.into())
    }

    pub fn link(&mut self, call: &request::TaskLink) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let (Task { id, edges, .. }, after) =
            (find(self.cx, &call.id)?, find(self.cx, &call.after)?.id);
        if edges.iter().any(|(known, _)| *known == after) == call.remove {
            if !call.remove {
                check_prerequisites(edges.len() + 1)?;
                if self.cx.replica.tasks().would_cycle(id, after)? {
                    let message =
                        format!("{id} cannot come after {after}, which would make a cycle");
                    return refuse(Code::Invalid, message, "`tabmesh task tree` shows the graph");
                }
            }
            self.cx.replica.set(&Document::Task(id), &About::edge(after), &!call.remove)?;
        }
        Ok(self.show(id)?.into())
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
            return self.bid_for_best(caller.client, &caller.party, !call.provisional, Vec::new());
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
                Ok(Outcome::Wait(Wait { bid, task: id, tried: None }, PATIENCE))
            }
            state => refuse_unready(id, state),
        }
    }

    pub fn poll_wait(
        &mut self,
        Wait { bid, task, tried }: &Wait,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        match (self.claims.poll_bid(self.cx, self.peers, bid, is_late)?, tried) {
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
                let Some(tried) = tried else {
                    return refuse_unready(*task, self.show(*task)?.state);
                };
                self.bid_for_best(bid.client, &bid.holder, bid.must_be_confirmed, tried.clone())
            }
            (Some(Verdict::Won), _) => {
                if let Party::Agent(agent) = bid.holder {
                    self.cx.publish(Event::TaskTaken(agent));
                }
                Ok(self.show(*task)?.into())
            }
            (Some(Verdict::Lost(_)), Some(tried)) => {
                self.bid_for_best(bid.client, &bid.holder, bid.must_be_confirmed, tried.clone())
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
        mut tried: Vec<TaskId>,
    ) -> Result<Outcome<Wait>> {
        let Some(task) = best(self.cx, holder, &tried)? else {
            let hint = "`tabmesh task list` shows what the others wait for";
            return refuse(Code::NotFound, "no task is ready for you", hint);
        };
        tried.push(task);
        let bid = self.claims.bid(
            self.cx,
            client,
            holder,
            vec![Resource::task(task)],
            must_be_confirmed,
        )?;
        Ok(Outcome::Wait(Wait { bid, task, tried: Some(tried) }, PATIENCE))
    }

    pub fn finish(&mut self, caller: &Caller, call: &request::TaskFinish) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let Task { id, round, finishes, .. } = find(self.cx, &call.id)?;
        let Some(claim) = claims::own_claim(self.cx, &caller.party, &Resource::task(id))? else {
            if finishes
                .iter()
                .any(|(_, finish)| finish.by == caller.party && finish.failed == call.failed)
            {
                return Ok(self.show(id)?.into());
            }
            let task = self.show(id)?;
            let now =
                task.holder.map_or(task.state.to_string(), |holder| format!("held by {holder}"));
            let hint = format!(
                "nothing was recorded; `tabmesh task take {id}` claims a task that is ready"
            );
            return refuse(
                Code::Conflict,
                format!("you do not hold task {id}, which is {now}"),
                hint,
            );
        };
        let is_confirmed =
            self.claims.status(self.cx, self.peers, &claim)? == ClaimStatus::Confirmed;
        let finish = Finish {
            by: caller.party.clone(),
            failed: call.failed,
            note: validate::prose("note", &call.note)?,
            commit: call
                .commit
                .as_ref()
                .map(|commit| validate::label("commit", commit))
                .transpose()?,
            fence: claim.fence.filter(|_| is_confirmed),
            at: self.cx.now.wall,
            attachments: call.attachments.iter().cloned().map(Attached::from).collect(),
        };
        attachments::check(self.cx, &call.attachments)?;
        self.cx.replica.append_work(Entry::Finish { task: id, round, finish })?;
        self.claims.give_up(
            self.cx,
            self.peers,
            &caller.party,
            vec![(Resource::task(id), claim)],
        )?;
        Ok(self.show(id)?.into())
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
pub fn best(cx: &Context, holder: &Party, except: &[TaskId]) -> sync::Result<Option<TaskId>> {
    let agent = match holder {
        Party::Agent(agent) => cx.replica.agents().get(*agent),
        _ => None,
    };
    let roles = agent.map_or(&[][..], |agent| &agent.place.roles);
    cx.replica.tasks().best(roles, except, |author| consent::reaches(cx, author, holder))
}

fn check_prerequisites(count: usize) -> Result<()> {
    if count > limits::PREREQUISITES {
        let message = format!("a task comes after at most {} others", limits::PREREQUISITES);
        return refuse(Code::TooLarge, message, "gather some of them behind a task of their own");
    }
    Ok(())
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
        assert_eq!(refusal(tasks.finish(&caller, &finish)), Code::Conflict);
        assert_eq!(wait(tasks.next(&caller, &request::TaskNext::default())).task, first);
        tasks.claims.mark_dirty();
        tasks.claims.poll(tasks.cx, &peers).unwrap();
        tasks.finish(&caller, &finish).unwrap();
        assert_eq!(tasks.show(second.id).unwrap().state, TaskState::Ready);
    }
}
