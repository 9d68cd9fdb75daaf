//! The parts, and which of them hears each input and each event.
//!
//! A part may call those above it in [`Parts`]. It tells those below it by an [`Event`].

use std::time::Duration;

use tabmesh_protocol::{
    Change,
    reply::{Kind, Subject},
};
use tabmesh_sync::{
    self as sync, AgentId, NodeId, ViewChange,
    mail::{Message, Party},
};
use tabmesh_terminal::wire::Activity;

use super::{
    approvals::Approvals,
    blobs, changes, channels,
    claims::{self, Claims},
    context::Context,
    debts::{self, Debts},
    delivery::{self, Delivery},
    dispatch::Dispatcher,
    event::Event,
    fetched::Fetches,
    io::{Erasure, Input},
    membership::Membership,
    moves::Moves,
    panes,
    peers::Peers,
    people::People,
    plugins::Plugins,
    presence::{Monitor, Sources, View},
    pruning::Pruning,
    receipts,
    recovery::RecoveryFileWriter,
    report::Timekeeper,
    revisions, scope,
    sessions::Sessions,
    surveys::Surveys,
    suspensions::{Overruns, Suspensions},
    tabs::{Tab, Tabs},
    usage::Meter,
    values::{self, Values},
    wire::Frame,
};

/// Those with state of their own. Mail, tasks, personas, files, panes and blobs keep all of
/// theirs in the store.
pub struct Parts {
    pub peers: Peers,
    pub people: People,
    pub claims: Claims,
    pub values: Values,
    pub tabs: Tabs,
    pub meter: Meter,
    pub membership: Membership,
    pub delivery: Delivery,
    pub suspensions: Suspensions,
    pub overruns: Overruns,
    pub sessions: Sessions,
    pub plugins: Plugins,
    pub approvals: Approvals,
    pub monitor: Monitor,
    pub surveys: Surveys,
    pub fetches: Fetches,
    pub moves: Moves,
    pub debts: Debts,
    pub dispatcher: Dispatcher,
    pub timekeeper: Timekeeper,
    pub pruning: Pruning,
    pub recovery: RecoveryFileWriter,
}

impl Parts {
    /// At the start, and again after a step that has failed. It writes nothing.
    pub fn load(cx: &Context) -> sync::Result<Self> {
        let tabs = Tabs::load(cx)?;
        Ok(Self {
            peers: Peers::load(cx)?,
            people: People::default(),
            claims: Claims::default(),
            values: Values::default(),
            meter: Meter::load(cx)?,
            membership: Membership::load(cx)?,
            delivery: Delivery::load(cx, &tabs)?,
            suspensions: Suspensions::load(cx)?,
            overruns: Overruns::default(),
            sessions: Sessions::load(cx, &tabs)?,
            plugins: Plugins::load(cx)?,
            approvals: Approvals::default(),
            monitor: Monitor::default(),
            surveys: Surveys::default(),
            fetches: Fetches::load(cx)?,
            moves: Moves::load(cx)?,
            debts: Debts::load(cx),
            dispatcher: Dispatcher::load(cx)?,
            timekeeper: Timekeeper::default(),
            pruning: Pruning::default(),
            recovery: RecoveryFileWriter::default(),
            tabs,
        })
    }

    /// Asks for new connections to the tabs, on which each keeper says all that it knows, and for
    /// a new plugin host.
    pub fn connect(&mut self, cx: &mut Context) {
        self.tabs.connect(cx);
        self.sessions.connect(cx);
        self.plugins.connect(cx);
    }

    pub fn agents(&self) -> View<'_> {
        let Self { peers, tabs, delivery, sessions, approvals, .. } = self;
        self.monitor.view(Sources { peers, tabs, delivery, sessions, approvals })
    }

    /// For all but a client's inputs.
    pub fn handle_input(&mut self, cx: &mut Context, input: Input) -> sync::Result<()> {
        let Self { peers, tabs, membership, delivery, sessions, .. } = self;
        match input {
            Input::Listening(_) => membership.handle_listening(),
            Input::Incompatible { peer, is_behind } => peers.handle_incompatible(peer, is_behind),
            Input::Disowned(peer) => peers.handle_disowned(peer),
            // Links and keepers repeat what they say, on the connections that end an outage.
            _ if cx.outage.is_some() => {}
            Input::LoginRefused(node, why) => Membership::handle_login_refused(cx, node, &why)?,
            Input::LinkUp(peer) => peers.handle_link_up(cx, peer)?,
            Input::LinkDown(peer) => peers.handle_link_down(cx, peer)?,
            Input::Frame(peer, bytes) => self.handle_frame(cx, peer, &bytes)?,
            Input::JoinAnswered { client, answer } => membership.handle_join_answer(client, answer),
            Input::Read { ids, seen } => delivery.handle_read(cx, &ids, seen)?,
            Input::Fetched(hash) => blobs::handle_fetched(cx, hash)?,
            Input::Imported(imported) => blobs::handle_imported(cx, &imported)?,
            Input::Lost(blob) => blobs::handle_lost(cx, blob)?,
            Input::Erased(erasure) => blobs::handle_erased(cx, &erasure)?,
            Input::Launched { tab, result } => tabs.handle_launched(cx, tab, result)?,
            Input::Site { tab, site } => {
                if let Some(agent) = tabs.get(tab).map(|tab| tab.record.agent) {
                    self.surveys.handle_start(cx, peers, agent, site.branch.clone())?;
                }
                tabs.handle_site(cx, tab, *site)?
            }
            Input::Surveyed(agent, summary) => {
                self.surveys.handle_surveyed(cx, peers, agent, summary)?
            }
            Input::Tidied(path) => self.fetches.handle_tidied(cx, &path)?,
            Input::Clone { root_commit, path } => scope::remember_clone(cx, &root_commit, path)?,
            // A keeper whose program is a driver knows nothing of the agent.
            Input::Report { tab, .. }
                if tabs.get(tab).is_some_and(|it| it.record.external.is_some()) => {}
            Input::Report { tab, first, report } => tabs.handle_report(cx, tab, first, report)?,
            Input::TurnEnded { tab, turn, error } => {
                sessions.handle_turn_ended(cx, tabs, tab, &turn, error)?
            }
            Input::LimitRead { tab, agent, reset } => {
                delivery.handle_limit(cx, tabs, tab, (agent, reset))?
            }
            Input::Counted(counted) => {
                let tab = counted.round.tab;
                let is_working = tabs.get(tab).and_then(Tab::activity) == Some(Activity::Working);
                self.meter.handle_counted(cx, counted, is_working || sessions.has_subagent(tab))?
            }
            Input::Missed(missed) => self.meter.handle_missed(cx, tabs, missed)?,
            Input::TabEnded { tab, exit } => cx.publish(Event::TabEnded { tab, exit }),
            Input::Host(id, news) => self.plugins.handle_news(cx, id, news)?,
            Input::Request { .. }
            | Input::Resume { .. }
            | Input::ClientGone(_)
            | Input::Panes { .. }
            | Input::Step { .. }
            | Input::JoinRequest { .. } => {}
        }
        Ok(())
    }

    pub fn handle_event(&mut self, cx: &mut Context, event: Event) -> sync::Result<()> {
        let Self { peers, claims, values, tabs, membership, delivery, sessions, approvals, .. } =
            self;
        match event {
            Event::View(change) => self.handle_view_change(cx, change)?,
            Event::Answer(..) => {}
            Event::RequestEnded(client) => {
                claims.handle_request_ended(client);
                values.handle_request_ended(client);
                membership.handle_request_ended(client);
                approvals.handle_request_ended(cx, client)?;
                self.plugins.handle_request_ended(cx, client);
                self.timekeeper.handle_request_ended(cx, client);
            }
            Event::Link { peer, is_up } => {
                claims.handle_link(peer);
                membership.handle_link(cx, peer, is_up)?;
                approvals.handle_link(cx, peer, is_up)?;
                self.monitor.handle_link(cx, peer, is_up);
                self.dispatcher.handle_mesh_change(cx);
                if is_up {
                    self.surveys.handle_link(cx, peer);
                }
            }
            Event::Twin => claims.mark_dirty(),
            Event::LeftMesh { hosted, held } => {
                match hosted {
                    Some(hosted) => tabs.handle_left_mesh(cx, &hosted)?,
                    None => tabs.handle_left_as_copy(cx)?,
                }
                self.suspensions.handle_left_mesh(cx)?;
                self.timekeeper = Timekeeper::default();
                claims::handle_left_mesh(cx, held)?;
                revisions::forget_bases(cx)?;
                blobs::erase_orphans(cx)?;
            }
            Event::TabStarted(agent) => {
                self.meter.handle_start(cx, tabs, agent)?;
                delivery::handle_tab_started(cx, agent)?;
            }
            Event::ExternalBound(tab) => sessions.report(cx, tabs, tab)?,
            Event::Reported { tab, is_first, report } => {
                self.meter.handle_report(cx, tabs, tab, is_first)?;
                delivery.handle_report(cx, tabs, tab, is_first, &report)?;
                approvals.handle_report(cx, tab, report.activity)?;
            }
            Event::TabEnded { tab, exit } => {
                delivery.handle_end(cx, tabs, tab, exit.as_ref())?;
                approvals.handle_end(cx, tab)?;
                sessions.handle_end(cx, tab)?;
                self.meter.handle_end(cx, tab)?;
                tabs.handle_end(cx, tab, exit.as_ref())?;
            }
            Event::Reading(ids) => delivery.handle_reading(&ids),
            Event::Released { agent, tab } => delivery.handle_release(cx, agent, tab)?,
            Event::PermissionAnswered(tab) => sessions.handle_permission_answered(cx, tabs, tab)?,
            Event::UsageLimit => self.suspensions.mark_dirty(),
            Event::TaskTaken(agent) => delivery::handle_task_taken(cx, agent)?,
            Event::UsageFileNamed(tab, file) => {
                if let Some(tab) = tabs.get(tab) {
                    self.meter.follow(cx, tab, file, cx.now.wall)?;
                }
            }
            Event::Usage(agent) => {
                self.suspensions.handle_usage();
                cx.mark_dirty(agent)
            }
            Event::SwapRequested(peer, write) => {
                values::handle_swap(cx, peers, claims, peer, write)?
            }
            Event::SwapRefused(id) => values.handle_swap_refused(id),
        }
        Ok(())
    }

    /// Does what is due by the clock, or has waited for records.
    pub fn poll(&mut self, cx: &mut Context) -> sync::Result<()> {
        self.suspensions.poll(cx)?;
        self.overruns.poll(cx, &self.tabs)?;
        self.peers.poll(cx);
        self.membership.poll(cx, &self.peers)?;
        self.moves.poll(cx, &mut self.tabs, &mut self.claims)?;
        self.tabs.poll(cx, &self.peers)?;
        if self.people.poll(cx)? {
            blobs::review_carried(cx)?;
        }
        self.delivery.poll(cx);
        self.meter.poll(cx)?;
        self.plugins.poll(cx)?;
        self.monitor.poll(cx);
        self.debts.poll(cx)?;
        self.dispatcher.poll(cx, &self.peers, &self.claims, &mut self.surveys)?;
        self.surveys.poll(cx)?;
        self.timekeeper.poll(cx)?;
        let Self { peers, tabs, delivery, sessions, approvals, monitor, fetches, .. } = self;
        fetches.poll(cx, monitor.view(Sources { peers, tabs, delivery, sessions, approvals }))?;
        self.pruning.poll(cx, &self.peers)
    }

    /// Brings every part up to date with an agent whose state or mail may have changed.
    pub fn refresh(&mut self, cx: &mut Context, agent: AgentId) -> sync::Result<()> {
        let Self { peers, tabs, delivery, sessions, approvals, monitor, debts, .. } = self;
        let Some(before) = cx.replica.agents().get(agent).cloned() else { return Ok(()) };
        tabs.tell_of_namesakes(cx, &before)?;
        delivery.refresh(cx, peers, tabs, &before)?;
        sessions.refresh(cx, tabs, agent)?;

        // This node may just have said that it runs the agent no more.
        let agent = cx.replica.agents().get(agent).cloned().unwrap_or(before);
        let sources = Sources { peers, tabs, delivery, sessions, approvals };
        monitor.refresh(cx, sources, &agent)?;
        debts.refresh(cx, monitor.view(sources), &agent)?;
        self.surveys.refresh(cx, &agent, monitor.view(sources).presence(cx, &agent).state);
        self.dispatcher.refresh(cx, monitor.view(sources), &agent);
        self.timekeeper.refresh(cx, monitor.view(sources), &agent)?;
        self.fetches.mark_dirty();
        panes::refresh(cx, peers, &agent)
    }

    /// The last words of a step, which see all of it.
    pub fn finish_step(&mut self, cx: &mut Context) -> sync::Result<()> {
        let Self { peers, tabs, membership, approvals, recovery, .. } = self;
        approvals.share(cx, membership);
        peers.share_control(cx, |cx, peer| membership.may_control(cx, peer));
        membership.plan_network(cx, peers);
        recovery.save(cx, peers, membership, tabs);
        self.meter.note_tasks(cx)
    }

    pub fn next_wake(&self, cx: &Context) -> Option<Duration> {
        let wakes = [
            self.peers.next_wake(),
            self.claims.next_wake(cx.now.steady),
            self.tabs.next_wake(&self.peers),
            self.membership.next_wake(cx, &self.peers),
            self.plugins.next_wake(),
            self.meter.next_wake(),
            self.monitor.next_wake(),
            self.suspensions.next_wake(cx),
            self.overruns.next_wake(),
            self.surveys.next_wake(),
            self.fetches.next_wake(cx.now.steady),
            self.moves.next_wake(cx.now.steady),
            self.debts.next_wake(),
            self.timekeeper.next_wake(),
            self.dispatcher.next_wake(cx, &self.surveys),
            self.people.next_wake(cx),
            self.pruning.next_wake(cx),
        ];
        wakes.into_iter().flatten().min()
    }

    fn handle_frame(&mut self, cx: &mut Context, peer: NodeId, bytes: &[u8]) -> sync::Result<()> {
        let frame = postcard::from_bytes(bytes).ok().filter(|_| self.peers.is_linked(peer));
        match frame {
            Some(Frame::Hello { run, version, wall }) => {
                self.peers.handle_hello(cx, peer, run, &version, wall)?
            }
            Some(Frame::Sync(frame)) => self.peers.handle_sync(cx, peer, frame)?,
            Some(Frame::Presence(agent, presence)) => {
                self.monitor.handle_frame(cx, peer, agent, presence)
            }
            Some(Frame::Approval(id, approval)) => {
                self.approvals.handle_frame(cx, peer, id, approval)?
            }
            Some(Frame::Arbiter(frontier, note)) => self.claims.handle_note(peer, frontier, note),
            Some(Frame::Twin { run }) => self.peers.handle_twin(cx, run)?,
            Some(Frame::Branch(agent, summary)) => {
                self.surveys.handle_frame(cx, peer, agent, summary)?
            }
            Some(Frame::Control(allows)) => self.peers.handle_control(cx, peer, allows)?,
            Some(Frame::Listing) => self.surveys.handle_interest(cx),
            Some(Frame::Comments(agent, json)) => panes::handle_comments(cx, peer, agent, &json)?,
            Some(Frame::CommentsStored(agent, hash)) => {
                panes::handle_comments_stored(cx, peer, agent, hash)?
            }
            None => {}
        }
        Ok(())
    }

    fn handle_view_change(&mut self, cx: &mut Context, change: ViewChange) -> sync::Result<()> {
        self.fetches.handle_view_change(&change);
        match change {
            ViewChange::Message { .. }
            | ViewChange::Envelope { .. }
            | ViewChange::Stage { .. }
            | ViewChange::Settled { .. }
            | ViewChange::Inquiry { .. } => receipts::handle_view_change(cx, &change)?,
            ViewChange::Retracted { ref message, ref blobs } => {
                receipts::handle_view_change(cx, &change)?;
                self.erase_traces(cx, message, blobs.clone())?;
                debts::tell_of_retraction(cx, message)?;
            }
            ViewChange::Gate(agent) => {
                cx.mark_dirty(agent);
                self.people.mark_dirty();
            }
            ViewChange::Blobs(owner) => blobs::review(cx, owner)?,
            ViewChange::Claim(id) => {
                self.claims.handle_claim_change(id);
                self.meter.handle_claim_change();
                changes::handle_claim(cx, id)?;
            }
            ViewChange::Usage { author, .. } if !cx.replica.roster().is_own(author) => {}
            ViewChange::Usage { agent, tokens: [input, cached, output], .. } => {
                let name = cx.names().label(&Party::Agent(agent));
                changes::emit(cx, Subject::Usage, name, Change::Used { input, cached, output })?;
                cx.publish(Event::Usage(agent));
            }
            ViewChange::Changed { subject, name, cause } => {
                self.claims.mark_dirty();
                match (subject, name.parse()) {
                    (Subject::Channel, _) => channels::note_namesakes(cx)?,
                    (Subject::Task, Ok(task)) => {
                        self.claims.handle_task_change(cx, task)?;
                        self.dispatcher.handle_task_change(task);
                    }
                    (Subject::Claims, _) => self.dispatcher.handle_mesh_change(cx),
                    _ => {}
                }
                changes::handle_change(cx, subject, name, cause)?;
            }
            ViewChange::Person => self.suspensions.mark_dirty(),
            ViewChange::Roster => {
                self.suspensions.mark_dirty();
                self.peers.handle_roster_change(cx)?;
                self.claims.handle_roster_change();
                self.tabs.handle_roster_change();
                self.membership.handle_roster_change();
                self.dispatcher.handle_mesh_change(cx);
                cx.mark_all_dirty(Vec::from_iter(cx.replica.agents().ever().map(|agent| agent.id)));
                self.people.mark_dirty();
                channels::note_namesakes(cx)?;
            }
        }
        Ok(())
    }

    /// What a retracted message has left outside the store's own record of it.
    fn erase_traces(
        &self,
        cx: &mut Context,
        message: &Message,
        blobs: Vec<String>,
    ) -> sync::Result<()> {
        let is_own = |party| cx.replica.roster().speaks_for(cx.me(), party);
        if message.kind == Kind::Post || is_own(&message.from) || is_own(&message.to) {
            self.tabs.handle_retraction(cx)?;
        }
        blobs::erase(cx, Erasure { blobs, saved: Some(message.id) })?;
        blobs::review_carried(cx)
    }
}
