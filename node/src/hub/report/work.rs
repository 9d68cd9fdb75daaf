//! What agents have finished, and what of it has yet to land.

use std::collections::BTreeMap;

use tabmesh_protocol::reply::{Attachment, Finished, Unlanded};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::Party,
    roster::Agent,
    work::{Outcome, Task},
};

use crate::hub::{attachments, code_job::Summary, context::Context, landing, parcels, tabs};

/// By agent, oldest first. A task that has been reopened since was finished all the same.
pub fn finished(cx: &Context, since: u64) -> sync::Result<BTreeMap<AgentId, Vec<Finished>>> {
    let (tasks, mut all) = (cx.replica.tasks(), BTreeMap::<_, Vec<_>>::new());
    for id in tasks.finished_since(since)? {
        let Some(task) = tasks.get(id)? else { continue };
        for (_, finish) in tasks.earlier_finishes(&task)?.into_iter().chain(task.finishes) {
            if let Party::Agent(agent) = finish.by
                && finish.at >= since
            {
                all.entry(agent).or_default().push(Finished {
                    task: id,
                    title: task.about.title.clone(),
                    failed: finish.failed,
                    note: finish.note,
                    at: finish.at,
                });
            }
        }
    }
    all.values_mut().for_each(|finished| finished.sort_by_key(|it| it.at));
    Ok(all)
}

/// Of the tasks that it has `finished`, and then of its folder.
pub fn unlanded(
    cx: &Context,
    agent: &Agent,
    finished: &[Finished],
    Summary { branch, changes }: Summary,
) -> sync::Result<Vec<Unlanded>> {
    let entry = |name: String, task, title, changes| {
        let command = format!("tabmesh land {name}");
        Unlanded { name, task, title, changes, command }
    };
    let mut all = Vec::new();
    for &Finished { task: id, at, ref title, .. } in finished {
        if let Some(task) = cx.replica.tasks().get(id)?
            && task.outcome == Outcome::Done
            && task.finishes.iter().any(|(_, it)| it.at == at && !it.failed)
            && !landing::has_landed(cx, &task, agent.id, at)?
            && let Some(work) = parcels::snapshot_of(&code_of(cx, &task)?)
            && changes.as_ref().is_none_or(|it| it.base != work.work)
        {
            all.push(entry(id.to_string(), Some(id), title.clone(), None));
        }
    }
    // In a checkout of this machine's, the changes are anybody's, and are at home already.
    let is_apart = agent.host != cx.me() || tabs::has_its_own_tree(cx, agent.id)?;
    if let Some(changes) = changes.filter(|it| it.files > 0 && is_apart && !agent.is_forgotten()) {
        let name = cx.names().address(agent).into();
        all.push(entry(name, None, branch.unwrap_or_default(), Some(changes)));
    }
    Ok(all)
}

fn code_of(cx: &Context, task: &Task) -> sync::Result<Vec<Attachment>> {
    let mail = cx.replica.mail();
    Ok(match attachments::work_of_task(task).map(|id| mail.get(id)).transpose()?.flatten() {
        Some(message) => mail.content_of(&message)?.attachments,
        None => attachments::of_task(task).map(|(_, attached)| attached).unwrap_or_default(),
    })
}
