//! `diff` and `land`: whose work is meant, where it is, and what goes back to its author.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, Listing, MessageId, Remedy, hint, reply::Kind, request};
use tabmesh_sync::{
    self as sync, AgentId, Document, Local,
    mail::{Entry, Party},
    work::{self, Task},
};

use super::{
    caller::Caller,
    code_job::{Author, Host, Job, Landing, Return, Source, Subject},
    context::Context,
    error::{Fault, Result, refuse},
    mail::Mail,
    outcome::{Outcome, done},
    parcels,
    peers::Peers,
    presence::View,
    scope, tabs, tasks, transfers,
};

/// How the last landing of each agent's or task's work ended here.
const LAST: Local<Last> = Local::new("landing");
/// In an agent's document, the wall time at which its work last landed.
const LANDED_AT: &str = "landed";

#[derive(Serialize, Deserialize)]
enum Last {
    Returned { question: MessageId, cause: String },
    Landed(String),
}

impl Subject {
    fn last(self) -> Local<Last> {
        match self {
            Self::Agent(agent) => LAST.of_agent(agent),
            Self::Task(id, round) => LAST.of(format_args!("{id}/{round}")),
        }
    }
}

/// The work of an agent or of a finished task.
struct Work {
    subject: Subject,
    name: String,
    title: String,
    project: Option<String>,
    author: Option<AgentId>,
    /// `None` if it is whatever its author has now.
    source: Option<Source>,
}

pub fn diff(
    cx: &mut Context,
    peers: &Peers,
    caller: &Caller,
    call: &request::Diff,
) -> Result<Outcome> {
    let work = find(cx, &caller.party, &call.name)?;
    let source = match (work.source, work.author) {
        (Some(source), _) => source,
        (None, author) => match host_of(cx, author)? {
            Host::Peer(node, agent) => {
                let name = cx.replica.agents().get(agent).map(|it| it.short_label().into());
                cx.scope = work.project;
                let call = request::Diff { name: name.unwrap_or_default(), ..call.clone() };
                return peers.forward(cx, caller, node, call, None);
            }
            here => Source::Host(here),
        },
    };
    Ok(Job::Diff { source, stat: call.stat, colour: call.colour }.into())
}

pub fn land(
    cx: &Context,
    peers: &Peers,
    caller: &Caller,
    folder: Option<PathBuf>,
    call: &request::Land,
) -> Result<Outcome> {
    if let Some(check) = &call.check {
        caller.must_be_a_person("choose the check")?;
        if check.trim().is_empty() {
            return refuse(
                Code::Invalid,
                "that check is empty",
                "`--check true` lands without one",
            );
        }
    }
    let lander =
        caller.agent().and_then(|agent| cx.replica.agents().get(agent)).filter(|_| caller.is_agent);
    if lander.is_none() {
        caller.must_be_a_person("land work")?;
    }
    let Work { subject, name, title, project, author, source } =
        find(cx, &caller.party, &call.name)?;
    let source = source.map_or_else(|| host_of(cx, author).map(Source::Host), Ok)?;
    if let Source::Host(Host::Peer(node, _)) = source
        && let Some(retry) = peers.await_link(cx, node)
    {
        return Ok(retry);
    }
    let author = author.and_then(|agent| {
        let name = cx.names().label(&Party::Agent(agent));
        Some(Author { agent, name, host: host_of(cx, Some(agent)).ok()? })
    });
    let project = cx.scope.clone().or(project);
    let project =
        project.map(|root| scope::clones(cx, &root).map(|clones| (root, clones))).transpose()?;
    let (call, agent, lander) =
        (call.clone(), lander.map(|it| it.name.clone()), caller.party.clone());
    Ok(Job::Land(Landing {
        call,
        name,
        title,
        subject,
        source,
        author,
        folder,
        project,
        lander,
        agent,
    })
    .into())
}

fn host_of(cx: &Context, author: Option<AgentId>) -> Result<Host> {
    match author.and_then(|agent| cx.replica.agents().get(agent)) {
        Some(agent) if agent.host != cx.me() => Ok(Host::Peer(agent.host, agent.id)),
        Some(agent) => Ok(Host::Here(tabs::must_have_a_workplace(cx, agent.id)?)),
        None => {
            let hint = hint!("{} lists the rest", Remedy::list(Listing::Agents));
            refuse(Code::NotFound, "that work's agent is gone", hint)
        }
    }
}

fn find(cx: &Context, reader: &Party, name: &str) -> Result<Work> {
    let agent = match cx.names().find_agent(name) {
        Err(Fault::Refused(error @ Error { code: Code::NotFound, .. })) => {
            return match tasks::find(cx, name) {
                Err(Fault::Refused(Error { code: Code::NotFound, .. })) => Err(error.into()),
                task => of_task(cx, reader, task?),
            };
        }
        found => found?,
    };
    Ok(Work {
        subject: Subject::Agent(agent.id),
        name: cx.names().address(agent).into(),
        title: format!("Land the work of {}", agent.name),
        project: agent.root().map(Into::into),
        author: Some(agent.id),
        source: None,
    })
}

fn of_task(cx: &Context, reader: &Party, task: Task) -> Result<Work> {
    let (id, subject) = (task.id, Subject::Task(task.id, task.round));
    let finish = task.finishes.iter().find(|(_, finish)| !finish.failed);
    let Some((_, finish)) = finish.filter(|_| task.outcome == work::Outcome::Done) else {
        let hint = "land the agent's work as it stands instead";
        return refuse(Code::Invalid, format!("task {id} is not done"), hint);
    };
    let author = match finish.by {
        Party::Agent(agent) => Some(agent),
        _ => None,
    };
    let source = match subject.last().get(cx.store())? {
        Some(Last::Landed(commit)) => Some(Source::Commit(commit)),
        // Its author has mended it. If that answer has no code, its host has.
        Some(Last::Returned { question, .. })
            if let Some(answer) = cx.replica.mail().answer(question)?
                && answer.message.kind == Kind::Reply =>
        {
            parcels::of_message(cx, answer.message.id)?.map(Box::new).map(Source::Parcel)
        }
        _ if finish.work.is_none() && finish.attachments.is_empty() => {
            let hint = "land the agent's work as it stands instead";
            return refuse(Code::NotFound, format!("no work was kept with task {id}"), hint);
        }
        _ => Some(Source::Parcel(transfers::parcel(cx, reader, &id.to_string())?.into())),
    };
    let title = format!("Land task {id}: {}", task.about.title);
    Ok(Work {
        subject,
        name: format!("task {id}"),
        title,
        project: task.about.project,
        author,
        source,
    })
}

pub fn send_back(cx: &mut Context, agents: View, what: &Return) -> Result<Outcome> {
    if let Some(Last::Returned { question, cause }) = what.subject.last().get(cx.store())?
        && cause == what.cause
        && cx.replica.mail().get(question)?.is_some_and(|it| it.is_owed())
    {
        return Ok(question.into());
    }
    let question =
        Mail::new(cx, agents).ask_agent(&what.lander, what.author, &what.text, &what.code)?;
    withdraw(cx, what.subject)?;
    what.subject.last().set(cx.store(), &Last::Returned { question, cause: what.cause.clone() })?;
    Ok(question.into())
}

pub fn handle_landed(cx: &mut Context, subject: Subject, commit: &str) -> Result<Outcome> {
    withdraw(cx, subject)?;
    match subject {
        Subject::Agent(agent) => {
            subject.last().remove(cx.store())?;
            if cx
                .replica
                .agents()
                .get(agent)
                .is_some_and(|it| cx.replica.roster().is_own(it.person))
            {
                cx.replica.set(&Document::Agent(agent), LANDED_AT, &cx.now.wall)?
            }
        }
        Subject::Task(id, round) => {
            subject.last().set(cx.store(), &Last::Landed(commit.into()))?;
            cx.replica.set(&Document::Task(id), work::About::LANDED, &round)?
        }
    }
    done()
}

/// Whether the work of a task has landed on any machine: by itself, or with all the work of its
/// `author`, who finished it `at` this wall time.
pub fn has_landed(cx: &Context, task: &Task, author: AgentId, at: u64) -> sync::Result<bool> {
    let round = cx.replica.fields(&Document::Task(task.id))?.get(work::About::LANDED);
    let last = Subject::Task(task.id, task.round).last().get(cx.store())?;
    Ok(round == Some(task.round)
        || matches!(last, Some(Last::Landed(_)))
        || cx.replica.fields(&Document::Agent(author))?.get(LANDED_AT) >= Some(at))
}

/// The last question about this work has been overtaken.
fn withdraw(cx: &mut Context, subject: Subject) -> sync::Result<()> {
    match subject.last().get(cx.store())? {
        Some(Last::Returned { question: id, .. })
            if cx.replica.mail().get(id)?.is_some_and(|it| it.is_owed()) =>
        {
            cx.replica.append(Entry::Resolve { id })
        }
        _ => Ok(()),
    }
}
