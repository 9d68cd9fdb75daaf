//! Which part serves each request, and which takes it up again if it has to wait.

use std::{path::PathBuf, time::Duration};

use tabmesh_protocol::{
    Code, Envelope, Error, Request, VERSION, reply,
    request::{self, Channels, Transfers},
};
use tabmesh_sync::mail::Party;

use super::{
    agent_offers,
    approvals::{self, Approvals},
    auth, briefing,
    caller::Caller,
    claims,
    code_job::{Step, Summary},
    context::Context,
    error::Result,
    event_log, files,
    idempotency::Answer,
    io::{self, ClientId, Cursor, Origin, PAGE, Response, Resume},
    landing,
    mail::{self, Mail},
    membership, moves,
    outcome::{Outcome, done},
    panes,
    parts::Parts,
    peers::Peers,
    people, personas,
    plugins::{self, Consultation, Progress},
    presence, project, pruning, report, repositories, scope, sessions, suspensions, tabs,
    tasks::{self, Tasks},
    transfers, usage, values,
};

/// After a failed commit, the store is left alone for this long.
pub const OUTAGE: Duration = Duration::from_secs(1);
const TAB_START: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Wait {
    /// To be served afresh.
    Retry(Origin, Box<Envelope>),
    Step(Box<Step>),
    Stream(Cursor),
    Membership(membership::Wait),
    Tabs(tabs::Wait),
    Turn(sessions::Wait),
    Count(usage::Wait),
    Plugins(plugins::Wait),
    Rules(Box<Consultation>),
    Approval(approvals::Wait),
    Agent(presence::Wait),
    Mail(mail::Wait),
    Claim(claims::Wait),
    Task(tasks::Wait),
    Value(values::Wait),
    Prune(pruning::Wait),
    Report(Box<report::Wait>),
}

type Served = Result<Outcome<Wait>>;

impl Wait {
    /// Whether it is polled at the end of a step, so that it sees all of it. The others come
    /// before mail is offered, so that an answer which someone is waiting for is not typed too.
    pub fn comes_last(&self) -> bool {
        matches!(self, Self::Stream(_) | Self::Turn(_) | Self::Count(_) | Self::Report(_))
    }
}

/// For a request whose key has been used, or is in use.
fn answer_repeat(
    cx: &mut Context,
    peers: &Peers,
    caller: &Caller,
    request: &Request,
) -> Result<Option<Outcome<Wait>>> {
    let Some(key) = &caller.key else { return Ok(None) };
    match key.recall(cx.store())? {
        Some(Answer::Reply(reply)) => return Ok(Some(reply.into())),
        Some(Answer::File { name, versions }) => {
            return Ok(Some(files::present(cx, name, versions)?.widen()));
        }
        Some(Answer::Forwarded(node)) => {
            return peers.forward(cx, caller, node, request.clone(), None).map(Some);
        }
        None => {}
    }
    if cx.keys.iter().any(|(client, other)| *client != caller.client && other.id == key.id) {
        let message = "an earlier try of this request is still under way";
        let error = Error::new(Code::TimedOut, message, "try again");
        return Ok(Some(Outcome::Retry(error, tabs::LONGEST_LAUNCH)));
    }
    cx.keys.insert(caller.client, key.clone());
    Ok(None)
}

impl Parts {
    pub fn serve(
        &mut self,
        cx: &mut Context,
        client: ClientId,
        origin: Origin,
        envelope: &Envelope,
    ) -> Served {
        if let Some(outcome) = self.hold_back(cx, origin, envelope)? {
            return Ok(outcome);
        }
        let served = self.serve_in_scope(cx, client, origin, envelope);
        (cx.scope, cx.offered_to, cx.is_for_plugin) = (None, None, false);
        served
    }

    fn serve_in_scope(
        &mut self,
        cx: &mut Context,
        client: ClientId,
        origin: Origin,
        envelope: &Envelope,
    ) -> Served {
        scope::enter(cx, envelope)?;
        let caller = &auth::admit(cx, &self.membership, &self.tabs, client, origin, envelope)?;
        if let Some(outcome) = answer_repeat(cx, &self.peers, caller, &envelope.request)? {
            return Ok(outcome);
        }
        scope::follow_caller(cx, caller, envelope)?;
        cx.offered_to = envelope.actions.then(|| caller.clone());
        cx.is_for_plugin = caller.is_plugin;
        match &envelope.request {
            Request::Mesh(request) => self.serve_mesh(cx, caller, request),
            Request::Persons(request) => Ok(people::serve(cx, request)?.widen()),
            Request::Caps(request) => {
                Ok(self.suspensions.serve(cx, &self.peers, caller, request)?.widen())
            }
            Request::Tabs(request) => self.serve_tabs(cx, caller, request),
            Request::Sessions(request) => self.serve_sessions(cx, caller, request),
            Request::Mail(request) => {
                self.timekeeper.handle_request(cx, caller, request);
                self.serve_mail(cx, caller, request)
            }
            Request::Work(request) => self.serve_work(cx, caller, request),
            Request::Shared(request) => self.serve_shared(cx, caller, request),
            Request::Channels(request) => {
                Ok(self.mail(cx).serve_channels(caller, request)?.map(Wait::Mail))
            }
            Request::Panes(request) => {
                Ok(panes::serve(cx, self.agents(), &self.plugins, caller, request)?.widen())
            }
            Request::Plugins(request) => {
                Ok(self.plugins.serve(cx, &self.peers, caller, request)?.map(Wait::Plugins))
            }
            Request::Spending(request) => self.serve_spending(cx, caller, request),
            Request::Project(request) => Ok(project::serve(cx, caller, request)?.widen()),
            Request::Transfers(request) => {
                // Before any bytes are read.
                let to = match request {
                    Transfers::Import(request::Import { to: Some(to), .. }) => {
                        Some(self.mail(cx).addressee(to, &caller.party)?)
                    }
                    _ => None,
                };
                Ok(transfers::serve(cx, &self.peers, &self.fetches, (caller, to), request)?.widen())
            }
            Request::Branches(request) => {
                let folder = envelope.folder.clone().filter(|_| envelope.project.is_none());
                Ok(self.serve_branches(cx, caller, folder, request)?.widen())
            }
        }
    }

    pub fn poll_wait(
        &mut self,
        cx: &mut Context,
        client: ClientId,
        wait: &mut Wait,
        is_late: bool,
    ) -> Served {
        let Self { peers, claims, values, tabs, membership, delivery, sessions, .. } = self;
        Ok(match wait {
            Wait::Retry(origin, envelope) => self.serve(cx, client, *origin, envelope)?,
            Wait::Step(step) => self.serve_step(cx, client, step)?,
            Wait::Stream(cursor) => self.next_page(cx, client, cursor)?,
            Wait::Membership(wait) => {
                membership.poll_wait(cx, peers, tabs, wait, is_late)?.map(Wait::Membership)
            }
            Wait::Tabs(wait) => tabs.poll_wait(wait, is_late)?.map(Wait::Tabs),
            Wait::Turn(wait) => sessions.poll_wait(cx, tabs, delivery, wait)?.map(Wait::Turn),
            Wait::Count(wait) => self.meter.poll_wait(wait, is_late)?.map(Wait::Count),
            Wait::Plugins(wait) => {
                self.plugins.poll_wait(cx, client, wait, is_late)?.map(Wait::Plugins)
            }
            Wait::Rules(consultation) => self.permit(cx, consultation, is_late)?,
            Wait::Approval(_) => Approvals::poll_wait(is_late).map(Wait::Approval),
            Wait::Agent(wait) => wait.poll(cx, self.agents(), is_late)?.map(Wait::Agent),
            Wait::Mail(wait) => self.mail(cx).poll_wait(wait, is_late)?.map(Wait::Mail),
            Wait::Claim(wait) => claims.poll_wait(cx, peers, wait, is_late)?.map(Wait::Claim),
            Wait::Task(wait) => Tasks::new(cx, peers, claims, wait.holder())
                .poll_wait(wait, is_late)?
                .map(Wait::Task),
            Wait::Value(wait) => values.poll_wait(cx, wait, is_late)?.map(Wait::Value),
            Wait::Prune(_) => Outcome::Pending,
            Wait::Report(_) if !is_late && !report::Wait::is_ready(cx, &self.surveys) => {
                Outcome::Pending
            }
            Wait::Report(wait) => wait.in_scope(cx, |cx| self.report(cx, wait))?.into(),
        })
    }

    /// For a request that would fail, or be answered from a picture that is about to fill in.
    fn hold_back(
        &self,
        cx: &Context,
        origin: Origin,
        envelope: &Envelope,
    ) -> Result<Option<Outcome<Wait>>> {
        use request::Mesh::{Down, Events, Status};
        let only_reads = matches!(
            envelope.request,
            Request::Tabs(request::Tabs::Agents(_))
                | Request::Channels(Channels::Log(_))
                | Request::Mesh(Events(_))
        );
        Ok(match &cx.outage {
            // Any version may look at the node and end it, in any state, or it could not be upgraded.
            _ if matches!(envelope.request, Request::Mesh(Status(_) | Down(_))) => None,
            _ if envelope.v > VERSION => return Err(Error::newer_request(envelope.v).into()),
            Some(outage) => (!only_reads).then(|| Outcome::Retry(outage.clone(), OUTAGE)),
            None => self.tabs.is_settling(cx, origin).then(|| {
                let message = "the tab has not finished starting";
                Outcome::Retry(Error::new(Code::TimedOut, message, "try again"), TAB_START)
            }),
        })
    }

    fn serve_mesh(&mut self, cx: &mut Context, caller: &Caller, request: &request::Mesh) -> Served {
        use request::Mesh::*;
        let Self { peers, tabs, membership, pruning, .. } = self;
        let outcome = match request {
            Status(_) => membership.status(cx, peers, tabs),
            Person(call) => caller.must_be_a_person(&call.action).and_then(|()| done()),
            Invite(call) => membership.invite(cx, call),
            Join(call) => membership.join(cx, peers, caller.client, call),
            Add(call) => membership.add(cx, call),
            Tunnel(call) => membership.tunnel(cx, caller, call),
            Remove(call) => membership.remove(cx, peers, &call.node),
            Leave(call) => membership.leave(cx, peers, call),
            Allow(call) => membership.grant(cx, &call.node, true),
            Disallow(call) => membership.grant(cx, &call.node, false),
            Events(call) => event_log::follow(cx, call).map(Outcome::widen),
            Former(_) => Ok(Outcome::Stream(Cursor::Former(0))),
            Prune(call) => return Ok(pruning.prune(caller.client, call)?.map(Wait::Prune)),
            Down(call) => {
                let outcome = tabs.down(cx, caller, call)?;
                cx.ended_by = matches!(outcome, Outcome::Done(_)).then_some(caller.client);
                if cx.outage.is_none() {
                    self.timekeeper.handle_down(cx)?;
                }
                return Ok(outcome.map(Wait::Tabs));
            }
        };
        Ok(outcome?.map(Wait::Membership))
    }

    fn serve_tabs(&mut self, cx: &mut Context, caller: &Caller, request: &request::Tabs) -> Served {
        use request::Tabs::*;
        let Self { peers, tabs, .. } = self;
        let outcome = match request {
            Run(call) => tabs.run(cx, peers, caller, call),
            Agents(_) => {
                self.surveys.handle_listing(cx, peers);
                let listed = self.agents().list(cx, |agent, listed| {
                    let Summary { branch, changes } = self.surveys.of(agent);
                    let (name, you) =
                        (cx.names().address(agent).into(), caller.agent() == Some(agent.id));
                    let actions = agent_offers::of(cx, self.agents(), agent, &listed)?;
                    Ok(reply::Agent { name, you, branch, changes, actions, ..listed })
                });
                Ok(listed?.into())
            }
            Shell(call) => tabs.shell(cx, peers, caller, call),
            Deliver(call) => {
                if let Ok(agent) = cx.names().find_agent(&call.name) {
                    suspensions::must_allow_delivery(cx, caller, agent)?;
                }
                tabs.deliver(cx, peers, caller, call)
            }
            Attach(call) => tabs.attach(cx, peers, caller, call),
            Screen(call) => tabs.screen(cx, peers, caller, call),
            Stop(call) => tabs.stop(cx, peers, caller, call),
            Interrupt(call) => tabs.interrupt(cx, peers, caller, call),
            Forget(call) => tabs.forget(cx, caller, &call.name).map(Outcome::widen),
        };
        Ok(outcome?.map(Wait::Tabs))
    }

    fn serve_sessions(
        &mut self,
        cx: &mut Context,
        caller: &Caller,
        request: &request::Sessions,
    ) -> Served {
        use request::Sessions::*;
        let Self { peers, claims, tabs, delivery, sessions, approvals, .. } = self;
        let brief = |cx: &Context, agent| briefing::compose(cx, peers, claims, agent);
        Ok(match request {
            Enrol(call) => tabs.enrol(cx, call)?.widen(),
            Arrive(call) => tabs.arrive(cx, caller, call)?.widen(),
            Drive(call) => tabs.drive(cx, call)?.widen(),
            Hook(call) => sessions.hook(cx, tabs, delivery, caller, call, brief)?.widen(),
            AwaitTurn(_) => sessions.await_turn(cx, tabs, caller)?.map(Wait::Turn),
            BeginTurn(_) => sessions.begin_turn(cx, tabs, delivery, caller)?.widen(),
            EndTurn(call) => sessions.end_turn(cx, tabs, caller, call)?.widen(),
            DialogAnswered(call) => approvals.answered(cx, caller, call.allow)?.widen(),
            Permit(call) => {
                let call = approvals::in_project(cx, caller, call);
                self.permit(cx, &mut Consultation::new(caller, &call), false)?
            }
            Approvals(_) => approvals.list(cx).into(),
            Decide(call) => approvals.decide(cx, peers, caller, call)?.widen(),
            Decisions(call) => approvals::decisions(cx, call.last)?.into(),
        })
    }

    fn serve_spending(
        &mut self,
        cx: &mut Context,
        caller: &Caller,
        request: &request::Spending,
    ) -> Served {
        use request::Spending::*;
        Ok(match request {
            Usage(call) => usage::rows(cx, call)?.into(),
            Report(call) => {
                report::Wait::begin(cx, (&self.peers, &mut self.surveys), caller, call)?
                    .map(|wait| Wait::Report(wait.into()))
            }
            CountUsage(call) => {
                let is_capped = caller.agent().is_some_and(|it| self.suspensions.is_capped(cx, it));
                self.meter.count(cx, &self.tabs, caller, call, is_capped)?.map(Wait::Count)
            }
        })
    }

    fn report(&mut self, cx: &mut Context, wait: &report::Wait) -> Result<reply::Report> {
        let report = wait.compose(cx, self.agents(), &self.surveys, &self.timekeeper)?;
        let needs = self.mail(cx).list_needs(&wait.caller)?;
        let (tasks, has_more_tasks) =
            Tasks::new(cx, &self.peers, &mut self.claims, &wait.caller.party).unfinished()?;
        Ok(reply::Report { tasks, has_more_tasks, needs, ..report })
    }

    /// Plugins' rules are asked first.
    fn permit(&mut self, cx: &mut Context, it: &mut Consultation, is_late: bool) -> Served {
        Ok(match self.plugins.consult(cx, it, is_late) {
            Progress::Done(opinion) => self
                .approvals
                .permit(cx, &self.tabs, &it.caller, &it.call, opinion)?
                .map(Wait::Approval),
            Progress::Wait(patience) => Outcome::Wait(Wait::Rules(it.clone().into()), patience),
            Progress::Pending => Outcome::Pending,
        })
    }

    fn serve_mail(&self, cx: &mut Context, caller: &Caller, request: &request::Mail) -> Served {
        use request::Mail as Op;
        let mut mail = self.mail(cx);
        let outcome = match request {
            Op::Send(call) => mail.send(caller, call),
            Op::Ask(call) => mail.ask(caller, call),
            Op::Answer(call) => mail.await_answer(caller, call),
            Op::Reply(call) => mail.reply(caller, call),
            Op::Resolve(call) => mail.resolve(caller, &call.id),
            Op::Show(call) => mail.show(caller, call),
            Op::Inbox(_) => mail.inbox(caller),
            Op::Peek(_) => mail.peek(caller),
            Op::Needs(_) => mail.needs(caller),
            Op::Conversation(call) => mail.conversation(&caller.party, call),
            Op::Reassign(call) => mail.reassign(caller, call),
            Op::Retract(call) => mail.retract(caller, &call.id),
            Op::Search(call) => mail.search(caller, call),
            Op::Wait(call) => return Ok(presence::Wait::begin(cx, caller, call)?.map(Wait::Agent)),
        };
        Ok(outcome?.map(Wait::Mail))
    }

    fn serve_work(&mut self, cx: &mut Context, caller: &Caller, request: &request::Work) -> Served {
        use request::Work::*;
        let Self { peers, claims, values, .. } = self;
        let you = &caller.party;
        let task = match request {
            Claim(call) => return Ok(claims.claim(cx, peers, caller, call)?.map(Wait::Claim)),
            Release(call) => return Ok(claims.release(cx, peers, caller, call)?.widen()),
            Claims(call) => {
                return Ok(claims.list(cx, peers, &caller.party, &call.resources)?.into());
            }
            Arbiter(call) => return Ok(claims.arbiter(cx, peers, caller, call)?.widen()),
            StoreGet(call) => return Ok(values::get(cx, &call.key)?.widen()),
            StoreSet(call) => {
                return Ok(values.set(cx, peers, claims, caller, call)?.map(Wait::Value));
            }
            StoreList(call) => return Ok(values::list(cx, call)?.widen()),
            TaskAdd(call) => Tasks::new(cx, peers, claims, you).add(call),
            TaskEdit(call) => Tasks::new(cx, peers, claims, you).edit(caller, call),
            TaskDelete(call) => Tasks::new(cx, peers, claims, you).delete(caller, &call.id),
            TaskLink(call) => Tasks::new(cx, peers, claims, you).link(caller, call),
            TaskNext(call) => Tasks::new(cx, peers, claims, you).next(caller, call),
            TaskFinish(call) => Tasks::new(cx, peers, claims, you).finish(caller, call, None),
            TaskRelease(call) => Tasks::new(cx, peers, claims, you).release(caller, call),
            TaskReopen(call) => Tasks::new(cx, peers, claims, you).reopen(caller, &call.id),
            TaskShow(call) => Tasks::new(cx, peers, claims, you).show_named(&call.id),
            TaskList(call) => Tasks::new(cx, peers, claims, you).list(call),
        };
        Ok(task?.map(Wait::Task))
    }

    fn serve_shared(&self, cx: &mut Context, caller: &Caller, request: &request::Shared) -> Served {
        use request::Shared::*;
        Ok(match request {
            PersonaList(_) => personas::list(cx, &caller.party)?.into(),
            PersonaGet(call) => personas::get(cx, &caller.party, &call.name)?.into(),
            PersonaSet(call) => personas::set(cx, caller, call)?.widen(),
            PersonaImport(call) => personas::import(cx, caller, call)?.widen(),
            PersonaExport(call) => personas::export(cx, caller, &call.name)?.widen(),
            PersonaRemove(call) => personas::remove(cx, caller, &call.name)?.widen(),
            Note(call) => self.mail(cx).note(caller, call)?.map(Wait::Mail),
            Notes(call) => self.mail(cx).notes(caller, call)?.map(Wait::Mail),
            FileGet(call) => files::get(cx, caller, call)?.widen(),
            FilePut(call) => files::put(cx, caller, call)?.widen(),
            FileList(_) => files::list(cx)?.widen(),
            FileHistory(call) => files::history(cx, call)?.widen(),
        })
    }

    fn serve_branches(
        &mut self,
        cx: &mut Context,
        caller: &Caller,
        folder: Option<PathBuf>,
        request: &request::Branches,
    ) -> Result<Outcome> {
        use request::Branches::*;
        let Self { peers, tabs, fetches, moves, .. } = self;
        match request {
            Diff(call) => landing::diff(cx, peers, caller, call),
            Land(call) => landing::land(cx, peers, caller, folder, call),
            Commit(call) => repositories::commit(cx, caller, call),
            Move(call) => moves::begin(cx, peers, caller, call),
            WorktreeList(call) => {
                repositories::trees(cx, (peers, tabs, fetches), caller, call.on.as_deref(), None)
            }
            WorktreeRemove(call) => repositories::trees(
                cx,
                (peers, tabs, fetches),
                caller,
                call.on.as_deref(),
                Some(&call.name),
            ),
            CommitsHeld(call) => repositories::held(cx, call),
            History(call) => repositories::history(cx, caller, call),
            Provide(call) => repositories::provide(cx, caller, call),
            TakeWork(call) => repositories::give_work(cx, call),
            WorkLanded(call) => repositories::work_landed(cx, call),
            Depart(call) => moves.departures.begin(cx, tabs, fetches, caller, call),
        }
    }

    /// For a driver, which acts for a caller that has been admitted already.
    pub fn serve_step(&mut self, cx: &mut Context, client: ClientId, step: &Step) -> Served {
        if let Some(outage) = &cx.outage {
            return Ok(Outcome::Retry(outage.clone(), OUTAGE));
        }
        let caller = |party: &Party| Caller::new(client, party.clone(), true);
        let outcome = match step {
            Step::Commands { paths, contents } => {
                Ok(project::commands(cx, paths, contents)?.into())
            }
            Step::Guard { party, places } => {
                self.claims.guard(cx, &self.peers, party, places).and(done())
            }
            Step::Finish { party, call, work } => {
                let mut tasks = Tasks::new(cx, &self.peers, &mut self.claims, party);
                return Ok(tasks.finish(&caller(party), call, Some(work))?.map(Wait::Task));
            }
            Step::Return(what) => landing::send_back(cx, self.agents(), what),
            Step::Landed { subject, commit } => landing::handle_landed(cx, *subject, commit),
            Step::Fetched(fetched) => self.fetches.add(cx, fetched.clone()).map(|()| done())?,
            Step::Touched(agent) => {
                self.surveys.touch(*agent);
                done()
            }
            Step::Move(agent, step) => {
                let is_at_rest = self.agents().is_at_rest(*agent);
                self.moves.step(cx, &mut self.tabs, (*agent, is_at_rest), step)
            }
        };
        Ok(outcome?.widen())
    }

    fn next_page(&mut self, cx: &mut Context, client: ClientId, cursor: &mut Cursor) -> Served {
        let (items, has_more) = match cursor {
            Cursor::Events { after, follow } => {
                let items = event_log::next_page(cx, after)?;
                let is_full = items.len() == PAGE;
                (items, *follow || is_full)
            }
            Cursor::Posts(posts) => {
                cx.offered_to = posts.offered_to.clone().map(|it| Caller::new(client, it, false));
                let items = self.mail(cx).posts_after(posts);
                cx.offered_to = None;
                (items?, posts.follow.is_some() || !posts.backlog.is_empty())
            }
            Cursor::Former(after) => {
                let lines = cx.replica.set_aside_after(*after, PAGE)?;
                *after = lines.last().map_or(*after, |(number, _)| *number);
                let items = lines.iter().flat_map(|(_, json)| serde_json::from_str(json));
                (items.collect(), lines.len() == PAGE)
            }
            Cursor::Invocations(host) => {
                let invocations = self.plugins.next_invocations(*host);
                (invocations.iter().flatten().map(io::reply).collect(), invocations.is_some())
            }
            Cursor::Extensions(seen) => {
                (Vec::from_iter(self.plugins.next_extensions(seen).map(io::reply)), true)
            }
        };
        if items.is_empty() && has_more {
            return Ok(Outcome::Pending);
        }
        Ok(Outcome::Done(Response::Page { items, next: has_more.then(|| Resume(cursor.clone())) }))
    }

    fn mail<'a>(&'a self, cx: &'a mut Context) -> Mail<'a> {
        Mail::new(cx, self.agents())
    }
}
