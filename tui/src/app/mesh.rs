//! A copy of what the node knows. Events say what has changed, and requests say how.

use serde_json::Value;
use tabmesh_protocol::{
    ApprovalId, Call, Code, Error, Event, EventKind, MessageId, TaskId, limits,
    reply::{
        self, Agent, Approval, Budget, BudgetScope, Channel, Claim, ConsentRequest, Extensions,
        Inbox, Kind, Message, Needs, Person, Report, Status, Task,
    },
    request::{self, Agents, Budgets, ChannelList, Claims, Events, Peek, People, TaskList},
};

use super::{App, Effect, Freshness, Subject, Ticket, View, decode};
use crate::{
    text,
    views::{chat::Chat, list::List, people::whose},
};

/// How the node names its own person.
pub const OPERATOR: &str = "operator";
/// Milliseconds. Round trips and warnings change without an event.
const STATUS_EVERY: u64 = 5_000;
/// The same for the report, in which time passes even if nothing happens.
const REPORT_EVERY: u64 = 60_000;

#[derive(Default)]
pub struct Mesh {
    pub status: Held<Option<Status>>,
    /// By project. Within one, this node's first, and then by node and name.
    pub agents: Held<Vec<Agent>>,
    pub inbox: Held<Option<Inbox>>,
    pub channels: Held<Vec<Channel>>,
    /// The latest, oldest first.
    pub tasks: Held<Vec<Task>>,
    /// How many the person has asked for beyond the usual number.
    older_tasks: usize,
    pub claims: Held<Vec<Claim>>,
    pub needs: Held<Needs>,
    pub people: Held<Vec<Person>>,
    pub budgets: Held<Vec<Budget>>,
    /// Fetched only while it shows.
    pub report: Held<Option<Report>>,
    /// The milliseconds that it covers, if the person has chosen.
    period: Option<u64>,
    /// When it was last asked for, and after which event.
    reported: (u64, Option<u64>),
    pub extensions: Extensions,
    /// Why the node cannot be reached.
    pub outage: Option<String>,
    pub(super) events: Option<Ticket>,
    cursor: Option<u64>,
    polled: u64,
    /// The needs that the person has been told of.
    pub raised: Vec<Subject>,
}

#[derive(Default)]
pub struct Held<T> {
    value: T,
    freshness: Freshness,
}

impl<T> Held<T> {
    pub fn is_settled(&self) -> bool {
        self.freshness.is_settled()
    }
}

impl<T> std::ops::Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Something that waits for a person.
pub struct Need {
    pub subject: Subject,
    pub who: String,
    pub what: String,
}

impl Mesh {
    pub fn is_linked(&self) -> bool {
        self.events.is_some()
    }

    pub fn node(&self) -> &str {
        self.status.as_ref().map_or("", |status| &status.node)
    }

    pub fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.name == name)
    }

    /// Each heading with its agents. Empty if no agent has a project.
    pub fn projects(&self) -> Vec<(&str, &[Agent])> {
        let any = self.agents.iter().any(|agent| agent.project.is_some());
        let groups = self.agents.chunk_by(|a, b| a.project == b.project).filter(|_| any);
        groups.map(|it| (it[0].project.as_deref().unwrap_or("No project"), it)).collect()
    }

    pub fn approval(&self, id: ApprovalId) -> Option<&Approval> {
        self.needs.approvals.iter().find(|approval| approval.id == id)
    }

    pub fn request(&self, person: &str) -> Option<&ConsentRequest> {
        self.needs.requests.iter().find(|request| request.person == person)
    }

    pub fn person(&self, name: &str) -> Option<&Person> {
        self.people.iter().find(|person| person.name == name)
    }

    pub fn is_owner(&self) -> bool {
        self.people.iter().any(|person| person.you && person.owner)
    }

    pub fn channel(&self, name: &str) -> Option<&Channel> {
        self.channels.iter().find(|channel| channel.name == name)
    }

    pub fn task(&self, id: TaskId) -> Option<&Task> {
        let reported = self.report.iter().flat_map(|report| &report.tasks);
        self.tasks.iter().chain(reported).find(|task| task.id == id)
    }

    pub fn budget(&self, scope: BudgetScope, name: Option<&str>) -> Option<&Budget> {
        self.budgets.iter().find(|it| it.scope == scope && it.name.as_deref() == name)
    }

    pub fn report_on(&mut self, period: u64) {
        self.period = Some(period);
        self.invalidate_report();
    }

    pub fn invalidate_report(&mut self) {
        self.report.freshness.invalidate();
    }

    fn most_tasks(&self) -> usize {
        limits::TASKS + self.older_tasks
    }

    pub fn may_have_older_tasks(&self) -> bool {
        self.tasks.len() >= self.most_tasks()
    }

    pub fn ask_for_older_tasks(&mut self) {
        if self.may_have_older_tasks() {
            self.older_tasks += limits::TASKS;
            self.tasks.freshness.invalidate();
        }
    }

    pub fn mail(&self) -> impl Iterator<Item = &Message> {
        let listed = self.inbox.iter().flat_map(|inbox| {
            [&inbox.to_answer, &inbox.to_consume, &inbox.unread, &inbox.waiting_on]
                .into_iter()
                .flatten()
        });
        listed.chain(&self.needs.mail)
    }

    pub fn message(&self, id: MessageId) -> Option<&Message> {
        self.mail().find(|message| message.id == id)
    }

    /// Most urgent first.
    pub fn needs(&self) -> Vec<Need> {
        let approvals =
            self.needs.approvals.iter().map(|Approval { id, agent, tool, subject, .. }| Need {
                subject: Subject::Approval(*id),
                who: agent.clone(),
                what: format!(
                    "asks to use {}",
                    text::opening(&format!("{tool}: {}", Approval::escaped(subject)))
                ),
            });
        let dialogs = self.extensions.dialogs.iter().map(|dialog| Need {
            subject: Subject::Dialog(dialog.id),
            who: format!("plugin {}", text::opening(&dialog.plugin)),
            what: format!("has a question: {}", text::opening(&dialog.title)),
        });
        let stalled = self.needs.stalled.iter().map(|agent| Need {
            subject: Subject::Stalled(agent.name.clone()),
            who: agent.name.clone(),
            what: format!(
                "on {}: {}",
                agent.node,
                text::opening(agent.stalled.as_deref().unwrap_or_default())
            ),
        });
        let requests = self.needs.requests.iter().map(|request| Need {
            subject: Subject::Request(request.person.clone()),
            who: request.person.clone(),
            what: format!(
                "is another person, and has {} held for {}",
                text::count(request.held, "message"),
                request.agents.join(", ")
            ),
        });
        let mail =
            self.needs.mail.iter().map(|Message { id, from, kind, body, person, .. }| Need {
                subject: Subject::Message(*id),
                who: format!("{from}{}", whose(person)),
                what: format!(
                    "{}: {}",
                    if *kind == Kind::Ask { "asks" } else { "says" },
                    text::opening(body)
                ),
            });
        approvals.chain(dialogs).chain(stalled).chain(requests).chain(mail).collect()
    }

    pub fn invalidate_agents(&mut self) {
        self.agents.freshness.invalidate();
        self.needs.freshness.invalidate();
    }

    pub fn invalidate_mail(&mut self) {
        self.inbox.freshness.invalidate();
        self.channels.freshness.invalidate();
    }

    pub fn invalidate_work(&mut self) {
        self.tasks.freshness.invalidate();
        self.claims.freshness.invalidate();
    }

    pub(super) fn tick(&mut self, now: u64, shows_changes: bool) {
        if !self.is_linked() || now.abs_diff(self.polled) >= STATUS_EVERY {
            self.polled = now;
            self.status.freshness.invalidate();
            // It is much to work out, so a run of events makes for one request.
            if self.reported.1 != self.cursor || now.abs_diff(self.reported.0) >= REPORT_EVERY {
                self.invalidate_report();
            }
            // No event says that a day has ended.
            if shows_changes && !self.budgets.is_empty() {
                self.budgets.freshness.invalidate();
            }
            // During a turn, a host looks at an agent's files only when somebody lists the agents.
            if shows_changes && self.agents.iter().any(|agent| agent.project.is_some()) {
                self.agents.freshness.invalidate();
            }
            // An arbiter is ready some time after its link is, and no event says when.
            if self
                .tasks
                .iter()
                .any(|it| it.actions.contains_key(&reply::Action::TakeProvisionally))
            {
                self.tasks.freshness.invalidate();
            }
        }
    }
}

impl App {
    pub(super) fn settle_mesh(&mut self) {
        if self.mesh.status.freshness.due() {
            self.out.call(request::Status {}, |app, status| {
                app.mesh.status.freshness.answered();
                match status {
                    Ok(status) => app.link(status),
                    Err(error) => app.unlink(&error),
                }
            });
        }
        if self.mesh.is_linked() {
            self.refresh(request::Needs {}, |mesh| &mut mesh.needs);
            self.refresh(Agents {}, |mesh| &mut mesh.agents);
            self.refresh(People {}, |mesh| &mut mesh.people);
            self.refresh(Peek {}, |mesh| &mut mesh.inbox);
            self.refresh(ChannelList {}, |mesh| &mut mesh.channels);
            let last = Some(self.mesh.most_tasks());
            self.refresh(TaskList { last, ..TaskList::default() }, |mesh| &mut mesh.tasks);
            self.refresh(Claims::default(), |mesh| &mut mesh.claims);
            self.refresh(Budgets::default(), |mesh| &mut mesh.budgets);
            if self.sides.contains(&View::List(List::Report)) && self.mesh.report.freshness.is_due()
            {
                self.mesh.reported = (self.now, self.mesh.cursor);
                let since = self.mesh.period.map(|period| self.now.saturating_sub(period));
                self.refresh(request::Report { since }, |mesh| &mut mesh.report);
            }
        }
    }

    fn refresh<C: Call, T: From<C::Reply> + 'static>(
        &mut self,
        call: C,
        held: fn(&mut Mesh) -> &mut Held<T>,
    ) {
        if held(&mut self.mesh).freshness.due() {
            self.out.call(call, move |app, reply| {
                held(&mut app.mesh).freshness.answered();
                match reply {
                    Ok(reply) => held(&mut app.mesh).value = reply.into(),
                    Err(error) if error.code == Code::NodeDown => app.unlink(&error),
                    Err(error) => app.complain(&error),
                }
                app.take_stock();
            });
        }
    }

    pub(super) fn take_stock(&mut self) {
        let here = self.mesh.node().to_owned();
        let place = |Agent { project, node, name, .. }: &Agent| {
            (project.is_none(), project.clone(), *node != here, node.clone(), name.clone())
        };
        self.mesh.agents.value.sort_by_cached_key(place);
        let needs = self.mesh.needs();
        if let Some(new) = needs.iter().find(|need| !self.mesh.raised.contains(&need.subject)) {
            self.out.push(Effect::Notify(format!("{} {}", new.who, new.what)));
        }
        self.mesh.raised = needs.into_iter().map(|need| need.subject).collect();
    }

    /// Follows events from the last one seen, and reads everything afresh.
    fn link(&mut self, status: Status) {
        let mesh = &mut self.mesh;
        if !mesh.is_linked() {
            let since = Some(*mesh.cursor.get_or_insert(status.cursor));
            mesh.events = Some(self.out.follow(Events { since, follow: true }));
            mesh.outage = None;
            mesh.budgets.freshness.invalidate();
            mesh.invalidate_report();
            mesh.invalidate_agents();
            mesh.invalidate_mail();
            mesh.people.freshness.invalidate();
            mesh.invalidate_work();
            self.chats.values_mut().for_each(Chat::reconnect);
        }
        mesh.status.value = Some(status);
    }

    pub(super) fn unlink(&mut self, error: &Error) {
        self.out.hang_up(self.mesh.events.take());
        self.mesh.outage = Some(if error.code == Code::NodeDown {
            "the node is down; this resumes when it is back (`tabmesh up`)".into()
        } else {
            // The cursor may be of another store, or of events that are no longer kept.
            self.mesh.cursor = None;
            self.explain(error, None)
        });
    }

    pub(super) fn event(&mut self, event: Value) {
        let Ok(Event { cursor, what, .. }) = decode(event) else { return };
        let mesh = &mut self.mesh;
        mesh.cursor = Some(cursor);
        self.chats.values_mut().for_each(|chat| chat.hear(&what));
        match what {
            EventKind::Message { kind: Kind::Post, .. }
            | EventKind::Changed { subject: reply::Subject::Channel, .. } => mesh.invalidate_mail(),
            EventKind::Message { .. }
            | EventKind::Delivery { .. }
            | EventKind::Settled { .. }
            | EventKind::Retracted { .. } => {
                mesh.inbox.freshness.invalidate();
                mesh.invalidate_agents();
            }
            EventKind::Agent { .. } => {
                // Why a task is not done depends on how the agents are.
                if self.sides.contains(&View::List(List::Tasks)) {
                    mesh.tasks.freshness.invalidate();
                }
                mesh.inbox.freshness.invalidate();
                mesh.invalidate_agents();
            }
            EventKind::Changed { subject: reply::Subject::Branch, .. } => {
                mesh.agents.freshness.invalidate()
            }
            EventKind::Changed { subject: reply::Subject::Usage, .. }
                if mesh.budgets.is_empty() => {}
            EventKind::Changed { subject: reply::Subject::Usage, .. } => {
                mesh.budgets.freshness.invalidate()
            }
            EventKind::Changed { subject: reply::Subject::Budgets, .. } => {
                mesh.budgets.freshness.invalidate();
                mesh.invalidate_agents();
            }
            EventKind::ApprovalOpened { .. } | EventKind::ApprovalClosed { .. } => {
                mesh.needs.freshness.invalidate()
            }
            // What is offered depends on which nodes are in reach.
            EventKind::Peer { .. } => {
                mesh.invalidate_agents();
                mesh.invalidate_work();
                mesh.status.freshness.invalidate();
                mesh.people.freshness.invalidate();
            }
            // Consent also decides what is held, and the members whose each thing is.
            EventKind::Changed { subject: reply::Subject::People, .. } => {
                mesh.people.freshness.invalidate();
                mesh.invalidate_agents();
                mesh.invalidate_mail();
                mesh.invalidate_work();
            }
            EventKind::Changed {
                subject: reply::Subject::Claims | reply::Subject::Task, ..
            } => mesh.invalidate_work(),
            _ => {}
        }
    }
}
