//! Claims, tasks, the store and personas.

use std::collections::{BTreeMap, BTreeSet};

use tabmesh_protocol::{
    TaskId,
    reply::{Claim, ClaimStatus, Finish, Persona, Stored, Task, TaskState, Why, WhyCause},
};
use tabmesh_terminal::text::safe;

use super::{age, attachments, indent, inline, people::whose, table};
use crate::output::to_json;

/// A deeper task is drawn no further to the right.
const DEEPEST: usize = 20;

/// Why an edit was refused, for the model.
pub fn claimed(Claim { resource, holder, node, .. }: &Claim) -> String {
    inline(&format!(
        "(tabmesh) {resource} is claimed by {holder} on {node}, so this edit was not made. Ask {holder} to release it or to make the change; do not edit it another way."
    ))
}

pub fn claims(claims: &[Claim]) -> String {
    if claims.is_empty() {
        return "no claims".into();
    }
    table(claims.iter().map(|claim| {
        let holder =
            format!("{}{} on {}", claim.holder, if claim.you { " (you)" } else { "" }, claim.node);
        let status = claim
            .fence
            .map_or(claim.status.to_string(), |fence| format!("{}, fence {fence}", claim.status));
        [
            claim.resource.clone(),
            holder,
            status,
            claim.project.as_ref().map(|name| format!("in {name}")).unwrap_or_default(),
        ]
    }))
}

/// Claims that have just been granted.
pub fn granted(granted: &[Claim]) -> String {
    let is_provisional = granted.iter().any(|claim| claim.status == ClaimStatus::Provisional);
    let warning = "the arbiter has not confirmed this; you are told if it is lost\n";
    claims(granted) + if is_provisional { warning } else { "" }
}

pub fn released(claims: &[Claim]) -> String {
    match Vec::from_iter(claims.iter().map(|claim| inline(&claim.resource))).join(", ") {
        names if names.is_empty() => "you held nothing to release".into(),
        names => format!("released {names}"),
    }
}

fn standing(task: &Task) -> String {
    let finishers = Vec::from_iter(task.finished.iter().map(|finish| finish.by.as_str()));
    let mut text = match (&task.holder, finishers.len()) {
        (_, 2..) => {
            format!("{} {} times, by {}", task.state, finishers.len(), finishers.join(" and "))
        }
        (_, 1) => format!("{} by {}", task.state, finishers[0]),
        (Some(holder), _) if task.status == Some(ClaimStatus::Provisional) => {
            format!("claimed by {holder}, provisionally")
        }
        (Some(holder), _) => format!("claimed by {holder}"),
        (None, _) => task.state.to_string(),
    };
    let has_been_tried = |why: &&Why| {
        !matches!(why.cause, WhyCause::Failed | WhyCause::NoAgent | WhyCause::Unavailable)
    };
    if task.why.as_ref().filter(has_been_tried).is_some_and(|why| why.needs_you) {
        text += "; needs you";
    }
    if !task.ignored.is_empty() {
        text += "; a cycle is broken here";
    }
    text
}

pub fn tasks(tasks: &[Task]) -> String {
    if tasks.is_empty() {
        return "no tasks".into();
    }
    let has_several = BTreeSet::from_iter(tasks.iter().flat_map(|task| &task.project)).len() > 1;
    table(tasks.iter().map(|task| {
        let project = task.project.clone().filter(|_| has_several).unwrap_or_default();
        let role = task.role.as_ref().map(|role| format!("role:{role}")).unwrap_or_default();
        [
            task.id.to_string(),
            project,
            standing(task),
            role,
            task.title.clone() + &whose(&task.person),
        ]
    }))
}

fn ids(words: &str, ids: &[TaskId]) -> Option<String> {
    (!ids.is_empty()).then(|| {
        format!("{words} {}\n", Vec::from_iter(ids.iter().map(TaskId::to_string)).join(", "))
    })
}

/// Whoever takes a task is told of an agent that held it before.
pub fn task(task: &Task) -> String {
    task_with(task, |why| task.state == TaskState::Claimed && why.agents.len() > 1)
}

/// With why it is not done, unless the rest says so.
pub fn task_and_why(task: &Task) -> String {
    use WhyCause::{Failed, HolderIdle, InProgress, NoRole, Waits};
    task_with(task, |why| match why.cause {
        Waits | Failed | NoRole => false,
        InProgress | HolderIdle => why.needs_you || why.agents.len() > 1,
        _ => true,
    })
}

fn task_with(task: &Task, is_shown: impl Fn(&Why) -> bool) -> String {
    let mut text = tasks(std::slice::from_ref(task)) + &indent(&safe(&task.details));
    text.extend(task.why.iter().filter(|why| is_shown(why)).map(|why| inline(&why.reason) + "\n"));
    text.extend(
        ids("after", &task.after)
            .into_iter()
            .chain(ids("not, which would be a cycle, after", &task.ignored)),
    );
    let earlier = task.earlier.iter().map(|finish| (finish, ", and reopened since"));
    for (finish, since) in earlier.chain(task.finished.iter().map(|finish| (finish, ""))) {
        let Finish { by, node, failed, note, commit, at, .. } = finish;
        let commit =
            commit.as_ref().map(|commit| format!(", commit {commit:.12}")).unwrap_or_default();
        text += &inline(&format!(
            "{} by {by} on {node}, {}{commit}{since}",
            if *failed { "failed" } else { "done" },
            age(*at)
        ));
        text += &format!("\n{}", indent(&safe(note)));
    }
    text.extend(task.work.map(|_| format!("its work is kept, for `tabmesh land {}`\n", task.id)));
    text + &attachments(&task.attachments)
}

/// Each task once, under the last of those that it comes after.
pub fn tree(tasks: &[Task]) -> String {
    let places =
        BTreeMap::from_iter(tasks.iter().enumerate().map(|(place, task)| (task.id, place)));
    let mut under = BTreeMap::<_, Vec<_>>::new();
    for task in tasks.iter().rev() {
        let listed = task.after.iter().filter(|id| places.contains_key(id));
        under.entry(listed.max_by_key(|id| places[id])).or_default().push(task);
    }
    let mut stack =
        Vec::from_iter(under.remove(&None).into_iter().flatten().map(|task| (0, None, task)));
    let mut text = String::new();
    while let Some((depth, parent, task)) = stack.pop() {
        let others = Vec::from_iter(task.after.iter().copied().filter(|&id| Some(id) != parent));
        let others = ids("; also after", &others).unwrap_or_default();
        let line = inline(&format!(
            "{} {} ({}{})",
            task.id,
            task.title,
            standing(task),
            others.trim_end()
        ));
        text += &format!("{}{line}\n", "  ".repeat(DEEPEST.min(depth)));
        stack.extend(
            under
                .remove(&Some(&task.id))
                .into_iter()
                .flatten()
                .map(|later| (depth + 1, Some(task.id), later)),
        );
    }
    if text.is_empty() { "no tasks".into() } else { text }
}

/// What there is to say of a key beyond its value.
pub fn version(Stored { version, conflicts, .. }: &Stored) -> String {
    match conflicts.len() {
        0 => format!("version {version}"),
        _ => format!(
            "version {version}; written at the same time, until the next write replaces them all: {}",
            to_json(conflicts)
        ),
    }
}

pub fn conflicts(count: usize) -> Option<String> {
    (count > 0).then(|| format!("edits of the same lines conflict in {count} places; both stand between <<<<<<< and >>>>>>> until someone chooses"))
}

/// A line for each field that was set twice while apart, with all its values.
pub fn other_values(persona: &Persona) -> String {
    let line = |(field, others): (&String, &Vec<String>)| {
        let shown = match field.as_str() {
            "description" => persona.description.clone(),
            "roles" => persona.roles.join(", "),
            "harness" => persona.harness.clone().unwrap_or_default(),
            _ => persona.model.clone().unwrap_or_default(),
        };
        let values = Vec::from_iter([&shown].into_iter().chain(others).map(|it| format!("{it:?}")));
        inline(&format!("its {field} is {} until someone sets it", values.join(" or "))) + "\n"
    };
    persona.other_values.iter().map(line).collect()
}

pub fn personas(personas: &[Persona]) -> String {
    if personas.is_empty() {
        return "no personas; `tabmesh persona import FILE` makes one".into();
    }
    table(personas.iter().map(|persona| {
        let roles = Vec::from_iter(persona.roles.iter().map(|role| format!("role:{role}")));
        let is_disputed = persona.conflicts > 0 || !persona.other_values.is_empty();
        let flag = if is_disputed { "in conflict" } else { "" };
        let (harness, model) = (
            persona.harness.clone().unwrap_or_default(),
            persona.model.clone().unwrap_or_default(),
        );
        [
            persona.name.clone() + &whose(&persona.person),
            persona.project.as_ref().map(|name| format!("in {name}")).unwrap_or_default(),
            harness,
            model,
            roles.join(" "),
            flag.into(),
            persona.description.chars().take(60).collect(),
        ]
    }))
}
