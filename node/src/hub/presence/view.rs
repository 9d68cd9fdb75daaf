//! An agent's state, and why its mail waits.

use tabmesh_protocol::reply::{self, AgentState, Kind, Suspension, SuspensionCause};
use tabmesh_sync::{
    self as sync, AgentId,
    mail::{List, Party, Stage, Stored},
    roster::{Agent, Tenure},
};
use tabmesh_terminal::wire::{Activity, Report};

use super::{Sources, View};
use crate::hub::{
    consent, context::Context, delivery, tab_record, tabs::Tab, wire::Presence, worker::Intake,
};

const DIRECT: [Kind; 6] =
    [Kind::Message, Kind::Fyi, Kind::Ask, Kind::Reply, Kind::Decline, Kind::Notice];

/// All that other people are told of a pause, a budget or a usage limit.
pub const WITHHELD: &str = "it takes no mail for now; mail follows when it does";

fn intake(tab: &Tab) -> Intake {
    let is_mute = |it: &Report| it.activity == Activity::Undeclared && !it.trouble.starting;
    match tab.record.kind() {
        Some(tab_record::Kind::Driven { .. }) => Intake::Driven,
        Some(tab_record::Kind::Manual { queue: false, .. }) => Intake::None,
        _ if tab.report.as_ref().is_some_and(is_mute) => Intake::None,
        _ => Intake::ByRole,
    }
}

impl Sources<'_> {
    pub(super) fn of_tab(self, tab: &Tab) -> Presence {
        let intake = intake(tab);
        let state = match tab.activity() {
            None | Some(Activity::Undeclared) => AgentState::Undeclared,
            Some(Activity::Idle) if !self.sessions.has_subagent(tab.id) => AgentState::Idle,
            Some(Activity::Idle | Activity::Working) => AgentState::Working,
            Some(Activity::Blocked) => AgentState::Blocked,
        };
        // A harness may say that it is working while its hook waits for the answer.
        let (state, hold) = match (self.approvals.hold(tab.id), &tab.report) {
            (Some(hold), _) => (AgentState::Blocked, Some(hold)),
            (None, Some(report)) => (state, report.hold.clone()),
            (None, None) => (state, Some("its tab has not reported yet".into())),
        };
        let trouble = tab.report.as_ref().map(|report| report.trouble.clone()).unwrap_or_default();
        let hold = self.delivery.hold(tab.id).cloned().or(hold);
        let is_provisional = tab.report.is_none();
        Presence { pid: tab.pid, trouble, intake, is_provisional, ..Presence::new(state, hold) }
    }

    /// A usage limit needs nobody, so its error shows only while it lasts. Until the cause of a
    /// failure is known, the turn counts as under way.
    fn as_shown(self, cx: &Context, tab: &Tab) -> Presence {
        let mut presence = self.of_tab(tab);
        if !self.delivery.has_fault(tab.id) && cx.suspension(tab.record.agent).is_none() {
            presence.trouble.error = None;
            if self.delivery.is_reading_failure(tab.id) {
                (presence.state, presence.is_provisional) = (AgentState::Working, true);
            }
        }
        presence
    }

    /// What peers are told, who may be other people.
    pub(super) fn for_peers(self, cx: &Context, tab: &Tab) -> Presence {
        let presence = self.as_shown(cx, tab);
        let Some(suspension) = cx.suspension(tab.record.agent) else { return presence };
        let hold = if presence.is_at_a_dialog() { presence.hold } else { Some(WITHHELD.into()) };
        let resets_at =
            suspension.until.filter(|_| suspension.cause == SuspensionCause::UsageLimit);
        Presence { hold, is_suspended: true, resets_at, ..presence }
    }
}

impl View<'_> {
    pub fn presence(self, cx: &Context, agent: &Agent) -> Presence {
        let presence = self.as_reported(cx, agent);
        let is_away = matches!(presence.state, AgentState::Stopped | AgentState::Unreachable);
        match self.suspension(cx, agent).filter(|_| !is_away && !presence.is_at_a_dialog()) {
            Some(Suspension { reason, .. }) => Presence { hold: Some(reason), ..presence },
            None => presence,
        }
    }

    /// Why nothing wakes an agent, of any person and on any node.
    pub fn suspension(self, cx: &Context, agent: &Agent) -> Option<Suspension> {
        if let Some(known) = cx.suspension(agent.id) {
            return Some(known.clone());
        }
        let reported = self.monitor.reported.get(&agent.host)?.get(&agent.id)?;
        if cx.replica.roster().is_own(agent.person) {
            return Some(delivery::at_usage_limit(cx, agent, reported.resets_at?));
        }
        let cause = SuspensionCause::Private;
        reported.is_suspended.then(|| Suspension { cause, until: None, reason: WITHHELD.into() })
    }

    fn as_reported(self, cx: &Context, agent: &Agent) -> Presence {
        use AgentState::{Stopped, Undeclared, Unreachable};
        let Sources { peers, tabs, .. } = self.parts;
        let (name, host, is_here) =
            (&agent.label, cx.names().node(agent.host), agent.host == cx.me());
        if let Some(tab) = tabs.of(agent.id).filter(|_| is_here) {
            return self.parts.as_shown(cx, tab);
        }
        let (state, hold) = match agent.place.tenure {
            Tenure::Forgotten => (Stopped, format!("{name} has been forgotten")),
            Tenure::Running if peers.is_incompatible(agent.host) => (
                Unreachable,
                format!(
                    "{host} runs another version of tabmesh; mail goes once the older is upgraded"
                ),
            ),
            Tenure::Running if !is_here && !peers.is_linked(agent.host) => (
                Unreachable,
                format!("{host} is out of reach; mail goes by itself when it is back"),
            ),
            Tenure::Running if !is_here => {
                match self.monitor.reported.get(&agent.host).and_then(|it| it.get(&agent.id)) {
                    Some(reported) => return reported.clone(),
                    None => (Undeclared, format!("{host} has not reported on it yet")),
                }
            }
            _ if let Some(person) = cx.names().other_person(agent.person) => {
                match cx.replica.members().machines(agent.person).is_empty() {
                    true => (
                        Stopped,
                        format!(
                            "{person} has left the mesh; `tabmesh forget {name}` drops their agent"
                        ),
                    ),
                    false => (Stopped, format!("{name} is stopped; {person} can start it")),
                }
            }
            _ if !is_here && !cx.replica.members().contains(agent.host) => {
                let hold = format!(
                    "its node has left the mesh; `tabmesh run {name}` adopts it here, \
                     and `tabmesh forget {name}` drops it"
                );
                (Stopped, hold)
            }
            _ if let Some(handover) = agent.handover => (
                Stopped,
                format!(
                    "{name} is moving to {}; mail follows it there",
                    cx.names().node(handover.to)
                ),
            ),
            _ if tabs.is_about_to_restart(agent.id) => {
                (Stopped, format!("{name} is about to be restarted"))
            }
            _ => (Stopped, format!("{name} is stopped; `tabmesh run {name}` starts it")),
        };
        Presence { is_provisional: state != Stopped, ..Presence::new(state, Some(hold)) }
    }

    /// Whether it can be stopped with no turn cut short and no message half given.
    pub fn is_at_rest(self, agent: AgentId) -> bool {
        self.parts.tabs.of(agent).is_none_or(|tab| {
            let Presence { state, trouble, .. } = self.parts.of_tab(tab);
            let is_in_no_turn =
                trouble.starting || !matches!(state, AgentState::Working | AgentState::Blocked);
            tab.report.is_some() && is_in_no_turn && self.parts.delivery.is_clear(tab.id)
        })
    }

    /// Why mail waits for an agent, if any does.
    pub fn held(self, cx: &Context, agent: &Agent) -> sync::Result<Option<String>> {
        let (Some(hold), mut waits) = (self.presence(cx, agent).hold, false) else {
            return Ok(None);
        };
        cx.replica.mail().scan(List::Waking, &Party::Agent(agent.id), |stored| {
            waits = self.is_waiting(&stored, agent);
            Ok(!waits)
        })?;
        Ok(waits.then_some(hold))
    }

    /// Why one message waits, if it does.
    pub fn hold_on(self, cx: &Context, stored: &Stored) -> Option<String> {
        let Party::Agent(agent) = stored.message.to else { return None };
        let agent =
            cx.replica.agents().get(agent).filter(|agent| self.is_waiting(stored, agent))?;
        if stored.is_gated && !agent.is_forgotten() {
            return Some(consent::hold(cx, stored));
        }
        let fyi = || format!("an FYI wakes nobody; it goes with {}'s next message", agent.label);
        self.presence(cx, agent).hold.or_else(|| (stored.message.kind == Kind::Fyi).then(fyi))
    }

    /// `agents`, by project. `complete` adds what is particular to the request.
    pub fn list(
        self,
        cx: &Context,
        complete: impl Fn(&Agent, reply::Agent) -> sync::Result<reply::Agent>,
    ) -> sync::Result<Vec<reply::Agent>> {
        let mut listed = Vec::new();
        for agent in cx.replica.agents().current() {
            listed.push(complete(agent, self.describe(cx, agent)?)?);
        }
        listed.sort_by(|a, b| (&a.project, &a.name).cmp(&(&b.project, &b.name)));
        Ok(listed)
    }

    pub(super) fn describe(self, cx: &Context, agent: &Agent) -> sync::Result<reply::Agent> {
        let count = |list| cx.replica.mail().count(list, &Party::Agent(agent.id));
        let unread = DIRECT.map(List::Unread).map(count).into_iter().sum::<sync::Result<_>>()?;
        Ok(reply::Agent { unread, owes: count(List::Owed)?, ..self.summary(cx, agent)? })
    }

    /// Without the counts of its mail.
    pub(super) fn summary(self, cx: &Context, agent: &Agent) -> sync::Result<reply::Agent> {
        let (presence, stalled) = (self.presence(cx, agent), self.stall(cx, agent)?);
        Ok(reply::Agent {
            name: agent.label.clone(),
            project: agent.project.as_ref().map(|project| project.name.to_string()),
            branch: None,
            changes: None,
            node: cx.names().node(agent.host),
            state: presence.state,
            held: self.held(cx, agent)?,
            error: presence.trouble.error,
            needs_you: stalled.is_some() && cx.replica.roster().is_own(agent.person),
            stalled,
            suspended: self.suspension(cx, agent),
            pid: presence.pid,
            roles: agent.place.roles.iter().map(ToString::to_string).collect(),
            unread: 0,
            owes: 0,
            you: false,
            actions: reply::Actions::new(),
            person: cx.names().other_person(agent.person),
        })
    }

    /// Whether a message has yet to be typed, or to be typed again.
    fn is_waiting(self, stored: &Stored, agent: &Agent) -> bool {
        // A driver gives again what was in a turn that failed.
        let external = self.parts.tabs.of(agent.id).filter(|tab| tab.record.external.is_some());
        let has_returned =
            external.is_some_and(|tab| !self.parts.sessions.is_in_turn(tab.id, stored.message.id));
        let is_in_hand = agent.place.tenure == Tenure::Running && !has_returned;
        stored.stage < (if is_in_hand { Stage::Unconfirmed } else { Stage::Typed })
            && !stored.settled
    }
}
