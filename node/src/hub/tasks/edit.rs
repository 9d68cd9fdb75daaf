//! Adding, changing and deleting tasks.

use rand::RngExt;
use serde_json::json;
use tabmesh_protocol::{Code, TaskId, limits, request};
use tabmesh_sync::{
    self as sync, Document,
    work::{About, Claim, Task},
};

use super::{Tasks, Wait, attempts, claim_on, find, get, offers};
use crate::hub::{
    caller::Caller,
    error::{Result, refuse},
    notices,
    outcome::{Outcome, done},
    validate,
};

impl Tasks<'_> {
    pub fn add(&mut self, call: &request::TaskAdd) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        check_prerequisites(call.after.len())?;
        let about = About {
            title: validate::label("title", &call.title)?,
            details: validate::prose("details", &call.details)?,
            role: call.role.as_deref().map(validate::role).transpose()?,
            project: self.cx.scope.clone(),
        };
        let edges = call.after.iter().map(|id| Ok(About::edge(find(self.cx, id)?.id)));
        let edges = edges.collect::<Result<Vec<_>>>()?;
        let fields = about.fields().into_iter().chain(edges.iter().map(|it| (&**it, true.into())));
        let id = TaskId::from_bits(self.cx.rng.random());
        self.cx.replica.set_all(&Document::Task(id), fields)?;
        let depth = attempts::next_depth(self.cx, &self.reader)?;
        attempts::update(self.cx, id, |it| it.depth = depth)?;
        Ok(self.show(id)?.into())
    }

    pub fn edit(&mut self, caller: &Caller, call: &request::TaskEdit) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let task = find(self.cx, &call.id)?;
        caller.must_match(&offers::text_version(&task), format_args!("task {}", task.id))?;
        let (Task { id, about: old, .. }, mut fields) = (task, Vec::new());
        if let Some(title) = &call.title {
            fields.push(("title", json!(validate::label("title", title)?)));
        }
        if let Some(details) = &call.details {
            fields.push(("details", json!(validate::prose("details", details)?)));
        }
        if let Some(role) = &call.role {
            let role = (!role.trim().is_empty()).then(|| validate::role(role)).transpose()?;
            fields.push(("role", json!(role)));
        }
        self.cx.replica.set_all(&Document::Task(id), fields)?;
        if get(self.cx, id)?.about != old {
            self.offer_afresh(caller, id)?;
            self.tell_holder(
                id,
                "edited; read it again with the task tool or `tabmesh task show`",
            )?;
        }
        Ok(self.show(id)?.into())
    }

    pub fn delete(&mut self, caller: &Caller, id: &str) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let task @ Task { id, .. } = find(self.cx, id)?;
        self.must_match_state(caller, &task)?;
        self.tell_holder(id, "deleted; stop working on it")?;
        self.cx.replica.set(&Document::Task(id), About::DELETED, &true)?;
        done()
    }

    fn tell_holder(&mut self, id: TaskId, news: &str) -> sync::Result<()> {
        let claim = claim_on(self.cx, id)?.filter(|claim| claim.holder != self.reader);
        let Some(Claim { holder, .. }) = claim else { return Ok(()) };
        let cause = ("task changed", id, self.cx.fresh_seed());
        notices::send(
            self.cx,
            holder,
            &cause,
            format!("Task {id}, which you hold, has been {news}."),
        )
    }

    pub fn link(&mut self, caller: &Caller, call: &request::TaskLink) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let (task, after) = (find(self.cx, &call.id)?, find(self.cx, &call.after)?.id);
        caller.must_match(&offers::edges_version(&task), format_args!("task {}", task.id))?;
        let Task { id, edges, .. } = task;
        if edges.iter().any(|(known, _)| *known == after) == call.remove {
            if !call.remove {
                check_prerequisites(edges.len() + 1)?;
                if self.cx.replica.tasks().would_cycle(id, after)? {
                    let message =
                        format!("{id} cannot come after {after}, which would make a cycle");
                    return refuse(
                        Code::Invalid,
                        message,
                        format!("remove a link that puts {after} after {id} first"),
                    );
                }
            }
            self.cx.replica.set(&Document::Task(id), &About::edge(after), &!call.remove)?;
        }
        Ok(self.show(id)?.into())
    }
}

fn check_prerequisites(count: usize) -> Result<()> {
    if count > limits::PREREQUISITES {
        let message = format!("a task comes after at most {} others", limits::PREREQUISITES);
        return refuse(Code::TooLarge, message, "gather some of them behind a task of their own");
    }
    Ok(())
}
