use tabmesh_protocol::{
    Change, Client, Code, Event, EventKind, Result, reply::Subject, request::Events,
};

use crate::{
    context::Context,
    failure::{Failure, Outcome},
    render,
};

#[derive(clap::Args)]
pub struct Args {
    /// Start after this cursor [default: the oldest event kept or, with --follow, now]
    #[arg(long, value_name = "CURSOR")]
    since: Option<u64>,
    /// Keep printing events as they happen, across restarts of the node
    #[arg(long, short)]
    follow: bool,
}

pub fn run(cx: &Context, Args { mut since, follow }: Args) -> Outcome {
    let began = tabmesh_protocol::now();
    let mut client = cx.client()?;
    loop {
        let printed = client.stream(Events { since, follow }).map_err(Failure::from).and_then(
            |mut events| {
                events.try_for_each(|event| {
                    let event = event?;
                    since = Some(event.cursor);
                    cx.print(&event, describe)
                })
            },
        );
        match printed {
            Err(Failure::Error(error)) if follow && error.code == Code::NodeDown => {}
            ended => return ended,
        }
        client = cx.across_restarts(None, |mut client| {
            if since.is_none() {
                since = Some(cursor_at(&mut client, began)?);
            }
            Ok(client)
        })?;
    }
}

/// Where to resume if the node went away before the first event gave a cursor.
fn cursor_at(client: &mut Client, moment: u64) -> Result<u64> {
    client.stream(Events::default())?.try_fold(0, |cursor, event| {
        event.map(|event| if event.at < moment { event.cursor } else { cursor })
    })
}

fn describe(event: &Event) -> String {
    let what = match &event.what {
        EventKind::Message { id, kind, from, to } => format!("{id} {kind} from {from} to {to}"),
        EventKind::Delivery { id, delivery } => format!("{id} {delivery}"),
        EventKind::Settled { id } => format!("{id} settled"),
        EventKind::Retracted { id } => format!("{id} retracted"),
        EventKind::Agent { name, node, state, was, held, error, .. } => {
            let was = was.filter(|was| was != state).map(|was| format!(" (was {was})"));
            let error = error.as_ref().map(|why| format!("; error: {why}")).unwrap_or_default();
            let held = held.as_ref().map(|why| format!("; held: {why}")).unwrap_or_default();
            format!("agent {name} on {node} is {state}{}{error}{held}", was.unwrap_or_default())
        }
        EventKind::Peer { name, online: true } => format!("node {name} is online"),
        EventKind::Peer { name, online: false } => format!("node {name} is offline"),
        EventKind::Changed { subject, name, change } => {
            let how = change.as_ref().and_then(|change| in_words(*subject, name, change));
            how.unwrap_or_else(|| format!("changed: {subject} {name}"))
        }
        EventKind::ApprovalOpened { approval } => {
            format!("{} {} asks to use {}", approval.id, approval.agent, approval.tool)
        }
        EventKind::ApprovalClosed { id } => format!("{id} is no longer asked"),
        EventKind::Unknown => "an event from a later version of tabmesh".into(),
    };
    format!("{:<6} {:>7}  {}", event.cursor, render::age(event.at), render::inline(&what))
}

fn in_words(subject: Subject, name: &str, change: &Change) -> Option<String> {
    let it = format!("{subject} {name}");
    let claim = |resources: &[String]| match subject {
        Subject::Claims => format!("claims: {}", resources.join(", ")),
        _ => it.clone(),
    };
    Some(match change {
        Change::Added { node } => format!("{it} added on {node}"),
        Change::Edited { fields, node } if fields.is_empty() => format!("{it} edited on {node}"),
        Change::Edited { fields, node } => format!("{it} edited on {node}: {}", fields.join(", ")),
        Change::Deleted { node } => format!("{it} deleted on {node}"),
        Change::Offered { to } => {
            format!("{it} is on offer to {}", to.as_deref().unwrap_or("nobody"))
        }
        Change::Done { by } => format!("{it} done by {by}"),
        Change::Failed { by } => format!("{it} failed by {by}"),
        Change::Reopened { node } => format!("{it} reopened on {node}"),
        Change::Landed { node } => format!("{it} landed on {node}"),
        Change::Requested { holder, resources } => {
            format!("{} requested by {holder}", claim(resources))
        }
        Change::Claimed { holder, resources, provisional } => {
            let how = if *provisional { ", provisionally" } else { "" };
            format!("{} claimed by {holder}{how}", claim(resources))
        }
        Change::Released { holder, resources } => {
            format!("{} released by {holder}", claim(resources))
        }
        Change::Lost { holder, resources, to } => {
            let to = to.as_ref().map(|to| format!(" to {to}")).unwrap_or_default();
            format!("{} lost by {holder}{to}", claim(resources))
        }
        Change::Arbiter { node } => format!("the arbiter is now {node}"),
        Change::Written { version, deleted: false } => format!("{it} is at version {version}"),
        Change::Written { version, deleted: true } => format!("{it} deleted in version {version}"),
        Change::Revised { revision, by } => format!("{it} revised by {by}, as {revision}"),
        Change::Branch { branch, changes } => {
            let changes = changes.as_ref().map(|it| format!(", with {it}")).unwrap_or_default();
            format!("{name} is on branch {}{changes}", branch.as_deref().unwrap_or("(none)"))
        }
        Change::Used { input, cached, output } => {
            format!("{name} used {input} tokens in, {cached} cached, {output} out")
        }
        Change::People { joined, left, changed } => {
            listed("people", [(joined, "joined"), (left, "left"), (changed, "changed")])?
        }
        Change::Limits { paused, resumed, budgets, holders } => {
            let budgets = Vec::from_iter(budgets.then(|| match &holders[..] {
                [] => "a budget".into(),
                _ => format!("the budget of {}", holders.join(" and of ")),
            }));
            listed("budgets", [(paused, "paused"), (resumed, "resumed"), (&budgets, "changed")])?
        }
        Change::Restored => "the store has been replaced".into(),
        Change::Unknown => return None,
    })
}

/// Such as `people: ann, bob joined; eve left`.
fn listed(heading: &str, groups: [(&Vec<String>, &str); 3]) -> Option<String> {
    let groups = groups.iter().filter(|(names, _)| !names.is_empty());
    let groups = Vec::from_iter(groups.map(|(names, verb)| format!("{} {verb}", names.join(", "))));
    (!groups.is_empty()).then(|| format!("{heading}: {}", groups.join("; ")))
}
