//! `task show` and `task list`.

use tabmesh_protocol::{
    TaskId, limits,
    reply::{self, ClaimStatus, TaskState},
    request,
};
use tabmesh_sync::{
    NodeId,
    work::{self, Finish, Task},
};

use super::{Tasks, Wait, claim_on, find, get, refuse_deleted, why::why};
use crate::hub::{attachments, consent, error::Result, outcome::Outcome};

impl Tasks<'_> {
    pub fn show_named(&self, id: &str) -> Result<Outcome<Wait>> {
        Ok(self.show(find(self.cx, id)?.id)?.into())
    }

    pub(super) fn show(&self, id: TaskId) -> Result<reply::Task> {
        let (task, claim) = (get(self.cx, id)?, claim_on(self.cx, id)?);
        let state = state_of(&task, claim.is_some())?;
        let status = claim
            .as_ref()
            .map(|claim| self.claims.status(self.cx, self.peers, claim))
            .transpose()?;
        let reaches = |author| consent::reaches(self.cx, author, &self.reader);
        let attachments = attachments::of_task(&task).filter(|(author, _)| reaches(*author));
        let work = attachments::work_of_task(&task);
        let person = task.authors.iter().find_map(|&author| self.cx.names().other_person(author));
        let project = task.about.project.as_ref().map(|root| self.cx.names().project(root));
        let (actions, earlier) =
            (self.offers(&task, state)?, self.cx.replica.tasks().earlier_finishes(&task)?);
        let why = why(self.cx, self.peers, &task, &self.reader)?;
        let why = why.filter(|_| self.unaccepted_author(&task).is_none());
        let (title, details, role) = match self.unaccepted_author(&task) {
            Some(author) => (consent::withheld(self.cx, author), String::new(), None),
            None => (task.about.title, task.about.details, task.about.role),
        };
        let edges = |ignored| {
            task.edges.iter().filter(|edge| edge.1 == ignored).map(|edge| edge.0).collect()
        };
        let finish = |(node, Finish { by, failed, note, commit, fence, at, .. })| reply::Finish {
            by: self.cx.names().label(&by),
            node: self.cx.names().node(node),
            failed,
            note: if reaches(node) { note } else { consent::withheld(self.cx, node) },
            commit: commit.filter(|_| reaches(node)),
            fence,
            at,
        };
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
            finished: task.finishes.into_iter().map(finish).collect(),
            earlier: earlier.into_iter().map(finish).collect(),
            actions,
            attachments: attachments.map(|(_, attachments)| attachments).unwrap_or_default(),
            work,
            title,
            details,
            role: role.map(|role| role.to_string()),
            project,
            why,
            person,
        })
    }

    pub(super) fn must_be_accepted(&self, task: &Task) -> Result<()> {
        let refusal = |it| consent::refuse_unaccepted(self.cx, &format!("task {}", task.id), it);
        self.unaccepted_author(task).map_or(Ok(()), refusal)
    }

    fn unaccepted_author(&self, task: &Task) -> Option<NodeId> {
        task.authors.iter().copied().find(|&it| !consent::reaches(self.cx, it, &self.reader))
    }

    pub fn list(&self, call: &request::TaskList) -> Result<Outcome<Wait>> {
        let (project, most) = (self.cx.scope.as_deref(), call.last.unwrap_or(limits::TASKS));
        let project = project.filter(|_| !call.all);
        let before = call.before.as_ref().map(|id| find(self.cx, id)).transpose()?.map(|it| it.id);
        let ids = self.cx.replica.tasks().last(
            project,
            call.unfinished,
            before,
            most.min(limits::LOG),
        )?;
        Ok(self.briefs(&ids)?.into())
    }

    /// The latest of every project that are not done, and whether there are more.
    pub fn unfinished(&self) -> Result<(Vec<reply::Task>, bool)> {
        let ids = self.cx.replica.tasks().last(None, true, None, limits::TASKS + 1)?;
        let has_more = ids.len() > limits::TASKS;
        Ok((self.briefs(&ids[usize::from(has_more)..])?, has_more))
    }

    fn briefs(&self, ids: &[TaskId]) -> Result<Vec<reply::Task>> {
        let brief =
            |id| Ok(reply::Task { details: String::new(), earlier: Vec::new(), ..self.show(id)? });
        ids.iter().copied().map(brief).collect()
    }
}

pub fn state_of(task: &Task, is_held: bool) -> Result<TaskState> {
    Ok(match task.outcome {
        work::Outcome::Deleted => return refuse_deleted(task.id),
        work::Outcome::Done => TaskState::Done,
        work::Outcome::Failed => TaskState::Failed,
        work::Outcome::Open if is_held => TaskState::Claimed,
        work::Outcome::Open if task.is_blocked => TaskState::Blocked,
        work::Outcome::Open => TaskState::Ready,
    })
}
