//! Harnesses' permission requests. Each lives on its tab's node, which tells the nodes that may
//! control it, takes the one answer, and keeps the log.

mod sharing;

use std::time::Duration;

use rand::RngExt;
use tabmesh_protocol::{
    ApprovalId, Code, Happening, TabId, limits,
    reply::{Approval, Decision, Resolution, Verdict},
    request::{Decide, Dialog, Permit},
};
use tabmesh_sync::{self as sync, NodeId, mail::Party};
use tabmesh_terminal::wire::Activity;

pub(in crate::hub) use self::sharing::Shared;
use super::{Tab, guests::Kind};
use crate::hub::given::clip;
use crate::hub::{
    ClientId, Hub, Response, Result,
    caller::Caller,
    io, refuse,
    requests::{Outcome, Wait},
};

/// Open on one node. Past that, harnesses ask in their own dialogs alone.
const MAX_OPEN: usize = 256;
const DEFAULT_LOG: u64 = 50;
/// The key of the number of decisions, and the start of each one's.
const LOG: &str = "decisions";
const NO_VERDICT: Option<Verdict> = None;

pub(super) struct Open {
    approval: Approval,
    /// The hook that waits for the answer.
    hook: Option<ClientId>,
    /// The tab's, at the last look.
    activity: Option<Activity>,
}

impl Open {
    pub fn hold(&self) -> Option<String> {
        let Approval { id, answerable, .. } = self.approval;
        answerable
            .then(|| format!("it asks for a permission; `tabmesh approve {id}` or `deny` answers"))
    }
}

impl Tab {
    pub(super) fn activity(&self) -> Option<Activity> {
        self.report.as_ref().map(|report| report.activity)
    }
}

impl Hub {
    pub(super) fn permit(
        &mut self,
        client: ClientId,
        caller: &Caller,
        call: &Permit,
    ) -> Result<Outcome> {
        let Some(tab) = caller.agent().and_then(|agent| self.tabs.of(agent)) else {
            return Ok(NO_VERDICT.into());
        };
        let (id, agent, activity) = (tab.id, tab.record.agent, tab.activity());
        let patience = match (tab.record.guest.map(|guest| guest.kind), call.dialog) {
            // Waiting would keep the dialog from the person who started it.
            (Some(Kind::Visitor { .. }), Dialog::AfterHook) | (_, Dialog::Only) => None,
            (Some(Kind::Driver { approval_seconds, .. }), _) => {
                Some(Duration::from_secs(approval_seconds))
            }
            _ => Some(Duration::MAX),
        };
        // Nobody is to allow what they cannot read to its end.
        let patience =
            patience.filter(|_| call.subject.len().max(call.input.len()) <= limits::APPROVAL_TEXT);
        let approval = Approval {
            id: ApprovalId::from_bits(self.rng.random()),
            agent: self.label(&Party::Agent(agent)),
            node: self.replica.members().name(self.replica.me()),
            tool: clip(&call.tool, 4 * limits::NAME),
            subject: clip(&call.subject, limits::APPROVAL_TEXT),
            input: clip(&call.input, limits::APPROVAL_TEXT),
            at: self.now.wall,
            answerable: patience.is_some(),
        };
        if let Some(ruling) = call.ruling.as_ref().filter(|_| call.dialog != Dialog::Only) {
            let by = format!("the rule {}", ruling.rule);
            let verdict = verdict(ruling.allow, &by, None);
            self.log_decision(approval, Some(&verdict), by)?;
            self.change_session(id, |session| session.activity = Some(Activity::Working))?;
            return Ok(Some(verdict).into());
        }
        if self.open_approvals().count() >= MAX_OPEN {
            return Ok(NO_VERDICT.into());
        }
        self.emit(&Happening::ApprovalOpened { approval: approval.clone() })?;
        let wait = patience.map(|patience| Outcome::Wait(Wait::Verdict, patience));
        if let Some(tab) = self.tabs.open.get_mut(&id) {
            tab.approvals.push(Open { approval, hook: patience.map(|_| client), activity });
        }
        self.dirty.insert(agent);
        Ok(wait.unwrap_or(NO_VERDICT.into()))
    }

    pub(in crate::hub) fn poll_verdict(late: bool) -> Result<Outcome> {
        Ok(if late { NO_VERDICT.into() } else { Outcome::Pending })
    }

    fn open_approvals(&self) -> impl Iterator<Item = (&Tab, &Open)> {
        self.tabs.all().flat_map(|tab| tab.approvals.iter().map(move |open| (tab, open)))
    }

    fn known_approvals(&self) -> impl Iterator<Item = (NodeId, &Approval)> {
        let own = self.open_approvals().map(|(_, open)| (self.replica.me(), &open.approval));
        let links = self.shared_approvals.iter();
        own.chain(links.flat_map(|(&peer, link)| link.heard.values().map(move |it| (peer, it))))
    }

    pub(super) fn list_approvals(&self) -> Outcome {
        let mut all = Vec::from_iter(self.known_approvals().map(|(_, approval)| approval));
        all.sort_by_key(|approval| (approval.at, approval.id));
        all.into()
    }

    pub(super) fn decide(&mut self, caller: &Caller, call: &Decide) -> Result<Outcome> {
        caller.must_be_a_person("answer a permission request")?;
        let (ids, shown) = (ApprovalId::prefix(&call.id), clip(call.id.trim(), 32));
        let named = |id| ids.as_ref().is_some_and(|ids| ids.contains(id));
        let found = Vec::from_iter(self.known_approvals().filter(|(_, it)| named(&it.id)));
        let (node, id) = match found[..] {
            [(_, Approval { answerable: false, agent, .. })] => {
                let message = format!("only {agent}'s own dialog can answer that request");
                return refuse(
                    Code::Invalid,
                    message,
                    format!("`tabmesh attach {agent}` shows it"),
                );
            }
            [(node, approval)] => (node, approval.id),
            [] => {
                let hint = "it may have been answered; `tabmesh approvals` lists the open ones";
                return refuse(
                    Code::NotFound,
                    format!("no open request has the id {shown:?}"),
                    hint,
                );
            }
            _ => {
                let message = format!("several ids start with {shown:?}");
                return refuse(Code::Ambiguous, message, "give more of it");
            }
        };
        if node != self.replica.me() {
            let call = Decide { id: id.to_string(), ..call.clone() };
            return self.forward(caller, node, call.into(), None);
        }
        let by = self.replica.members().name(caller.via.unwrap_or(node));
        let by = format!("operator@{by}");
        let verdict = verdict(call.allow, &by, call.reason.as_deref());
        Ok(self.close_approval(id, Some(verdict), by)?.into())
    }

    fn close_approval(
        &mut self,
        id: ApprovalId,
        verdict: Option<Verdict>,
        by: String,
    ) -> sync::Result<Option<Decision>> {
        let taken = self.tabs.open.values_mut().find_map(|tab| {
            let open = tab.approvals.extract_if(.., |open| open.approval.id == id).next()?;
            Some((tab.id, tab.record.agent, open))
        });
        let Some((tab, agent, Open { approval, hook, .. })) = taken else { return Ok(None) };
        self.dirty.insert(agent);
        if let Some(hook) = hook.filter(|hook| self.waiting.remove(hook).is_some()) {
            self.respond(hook, Response::Reply(Ok(io::reply(&verdict))));
        }
        if verdict.is_some() {
            self.change_session(tab, |session| session.activity = Some(Activity::Working))?;
        }
        self.emit(&Happening::ApprovalClosed { id })?;
        self.log_decision(approval, verdict.as_ref(), by).map(Some)
    }

    /// Closes the requests that their harnesses no longer ask, or all of a tab that is `ending`.
    pub(in crate::hub) fn close_stale_approvals(
        &mut self,
        ending: Option<TabId>,
    ) -> sync::Result<()> {
        let mut stale = Vec::new();
        for tab in self.tabs.open.values_mut() {
            let now = tab.activity();
            for Open { approval, hook, activity } in &mut tab.approvals {
                // A hook is not told that the dialog was answered, but the tab's state shows it.
                let was = std::mem::replace(activity, now);
                let moved_on =
                    was != now && (was == Some(Activity::Blocked) || now == Some(Activity::Idle));
                let gave_up = hook.is_some_and(|hook| !self.waiting.contains_key(&hook));
                if moved_on || gave_up || ending == Some(tab.id) {
                    stale.push(approval.id);
                }
            }
        }
        stale
            .into_iter()
            .try_for_each(|id| self.close_approval(id, None, "the harness".into()).map(drop))
    }

    fn log_decision(
        &self,
        approval: Approval,
        verdict: Option<&Verdict>,
        by: String,
    ) -> sync::Result<Decision> {
        let resolution = match verdict {
            Some(Verdict { allow: true, .. }) => Resolution::Allowed,
            Some(_) => Resolution::Denied,
            None => Resolution::Closed,
        };
        let decision = Decision { approval, resolution, by, decided_at: self.now.wall };
        let count: u64 = self.store().local(LOG)?.unwrap_or(0);
        self.store().set_local(&format!("{LOG}/{count}"), &decision)?;
        self.store().set_local(LOG, &(count + 1)).map(|()| decision)
    }

    pub(super) fn decisions(&self, last: Option<u64>) -> Result<Outcome> {
        let (count, last) = (self.store().local(LOG)?.unwrap_or(0), last.unwrap_or(DEFAULT_LOG));
        if last > limits::DECISIONS {
            let message = format!("a reply holds at most {} decisions", limits::DECISIONS);
            return refuse(Code::TooLarge, message, "ask for fewer");
        }
        let read = |number| self.store().local::<Decision>(&format!("{LOG}/{number}")).transpose();
        let log = (u64::saturating_sub(count, last)..count).filter_map(read);
        Ok(log.collect::<sync::Result<Vec<_>>>()?.into())
    }
}

fn verdict(allow: bool, by: &str, reason: Option<&str>) -> Verdict {
    let reason =
        reason.map(|it| format!(": {}", clip(it, limits::APPROVAL_TEXT))).unwrap_or_default();
    Verdict {
        allow,
        reason: format!("{} by {by}{reason}", if allow { "Allowed" } else { "Denied" }),
    }
}
