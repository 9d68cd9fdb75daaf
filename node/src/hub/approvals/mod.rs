//! Harnesses' permission requests. Each lives on its tab's node, which tells the nodes that may
//! control it, takes the one answer, and keeps the log.

mod always;
mod judge;
mod log;
mod sharing;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use rand::RngExt;
use tabmesh_protocol::{
    ApprovalId, Code, EventKind, Listing, Remedy, TabId, hint, limits,
    reply::{Approval, Decision, Verdict},
    request::{Decide, Dialog, Permit},
};
use tabmesh_sync::{self as sync, AgentId, NodeId, mail::Party};
use tabmesh_terminal::wire::Activity;

use self::judge::{Judgement, judge};
pub use self::{always::in_project, log::decisions};
use super::{
    caller::Caller,
    code_job::{Always, Job, NewRule},
    context::Context,
    error::{Result, refuse},
    event::Event,
    io::{ClientId, Response},
    outcome::{Outcome, done},
    peers::Peers,
    plugins::Opinion,
    tab_record::Kind,
    tabs::{Tab, Tabs},
    validate::clip,
};

/// Open on one node. Past that, harnesses ask in their own dialogs alone.
const MAX_OPEN: usize = 256;
const NO_VERDICT: Option<Verdict> = None;

/// For the answer to a permission request.
#[derive(Debug)]
pub struct Wait;

#[derive(Default)]
pub struct Approvals {
    open: Vec<Open>,
    links: BTreeMap<NodeId, sharing::Shared>,
}

struct Open {
    approval: Approval,
    tab: TabId,
    agent: AgentId,
    always: Option<Always>,
    /// The hook that waits for the answer.
    hook: Option<ClientId>,
    /// The tab's, at the last look.
    activity: Option<Activity>,
}

impl Approvals {
    pub fn permit(
        &mut self,
        cx: &mut Context,
        tabs: &Tabs,
        caller: &Caller,
        call: &Permit,
        opinion: Opinion,
    ) -> Result<Outcome<Wait>> {
        let Some(tab) = caller.agent().and_then(|agent| tabs.of(agent)) else {
            return Ok(NO_VERDICT.into());
        };
        let (agent, patience) = (tab.record.agent, patience(tab, call));
        let always = always::offer(cx, agent, call, &opinion).filter(|_| patience.is_some());
        let approval = Approval {
            id: ApprovalId::from_bits(cx.rng.random()),
            agent: cx.names().label(&Party::Agent(agent)),
            node: cx.names().here(),
            tool: clip(&call.tool, 4 * limits::NAME),
            subject: clip(&call.subject, limits::APPROVAL_TEXT),
            input: clip(&call.input, limits::APPROVAL_TEXT),
            at: cx.now.wall,
            answerable: patience.is_some(),
            always_in: always.as_ref().map(|it| it.project.clone()),
        };
        match judge(call, opinion) {
            Judgement::Rule { allow, by, reason } => {
                let verdict = verdict(allow, &by, reason.as_deref());
                log::append(cx, approval, Some(&verdict), by)?;
                cx.publish(Event::PermissionAnswered(tab.id));
                return Ok(Some(verdict).into());
            }
            // A harness logs these itself, and there is one for each file that it reads.
            Judgement::Routine => return Ok(Some(verdict(true, "its mode", None)).into()),
            Judgement::Person => {}
        }
        if call.rules_only || self.open.len() >= MAX_OPEN {
            return Ok(NO_VERDICT.into());
        }
        cx.emit(&EventKind::ApprovalOpened { approval: approval.clone() })?;
        cx.mark_dirty(agent);
        let hook = patience.map(|_| caller.client);
        self.open.push(Open {
            approval,
            tab: tab.id,
            agent,
            always,
            hook,
            activity: tab.activity(),
        });
        Ok(patience.map_or(NO_VERDICT.into(), |patience| Outcome::Wait(Wait, patience)))
    }

    /// The harness has its answer already, so whoever waits is given none.
    pub fn answered(&mut self, cx: &mut Context, caller: &Caller, allow: bool) -> Result<Outcome> {
        // It may have been answered from elsewhere at the same moment.
        if let Some(at) = self.open.iter().rposition(|open| caller.agent() == Some(open.agent)) {
            let (mut open, by) = (self.open.remove(at), "the dialog in its tab");
            if let Some(hook) = open.hook.take() {
                cx.publish(Event::Answer(hook, Response::ok(NO_VERDICT)));
            }
            open.close(cx, Some(verdict(allow, by, None)), by.into())?;
        }
        done()
    }

    pub fn poll_wait(is_late: bool) -> Outcome<Wait> {
        if is_late { NO_VERDICT.into() } else { Outcome::Pending }
    }

    /// Those of this node and of the nodes that it may control, oldest first.
    pub fn list(&self, cx: &Context) -> Vec<Approval> {
        let mut all = Vec::from_iter(self.known(cx).map(|(_, approval)| approval.clone()));
        all.sort_by_key(|approval| (approval.at, approval.id));
        all
    }

    /// Why a tab's mail waits, if that is a request which a person can answer from anywhere.
    pub fn hold(&self, tab: TabId) -> Option<String> {
        let id = self.open.iter().find(|it| it.tab == tab && it.approval.answerable)?.approval.id;
        Some(format!("it asks for a permission; `tabmesh approve {id}` or `deny` answers"))
    }

    pub fn decide(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        caller: &Caller,
        call: &Decide,
    ) -> Result<Outcome> {
        let (node, approval) = self.find(cx, &call.id)?;
        let (id, is_for_good) = (approval.id, call.allow && call.always);
        if is_for_good && approval.always_in.is_none() {
            let message = "no rule can allow that for good: the agent is in no project, or an \
                           `ask` rule or a plugin wants a person each time";
            return refuse(Code::Invalid, message, "allow it once");
        }
        if node != cx.me() {
            return peers.forward(
                cx,
                caller,
                node,
                Decide { id: id.to_string(), ..call.clone() },
                None,
            );
        }
        let by = format!("operator@{}", cx.names().node(caller.via.unwrap_or(node)));
        let verdict = verdict(call.allow, &by, call.reason.as_deref());
        let open = self.open.extract_if(.., |open| open.approval.id == id).next();
        let Some(mut open) = open else { return Ok(None::<Decision>.into()) };
        Ok(match open.always.take().filter(|_| is_for_good) {
            Some(always) => {
                let by = format!("{by}, always in {}", always.project);
                Job::Rule(NewRule { always, decision: open.close(cx, Some(verdict), by)? }).into()
            }
            None => open.close(cx, Some(verdict), by)?.into(),
        })
    }

    /// A hook is not told that the dialog was answered, but the tab's state shows it.
    pub fn handle_report(
        &mut self,
        cx: &mut Context,
        tab: TabId,
        now: Activity,
    ) -> sync::Result<()> {
        self.close_if(cx, |open| {
            open.tab == tab && {
                let was = open.activity.replace(now);
                was != Some(now) && (was == Some(Activity::Blocked) || now == Activity::Idle)
            }
        })
    }

    pub fn handle_end(&mut self, cx: &mut Context, tab: TabId) -> sync::Result<()> {
        self.close_if(cx, |open| open.tab == tab)
    }

    pub fn handle_request_ended(&mut self, cx: &mut Context, client: ClientId) -> sync::Result<()> {
        self.close_if(cx, |open| open.hook == Some(client))
    }

    /// Closes requests that their harnesses no longer ask.
    fn close_if(
        &mut self,
        cx: &mut Context,
        is_over: impl FnMut(&mut Open) -> bool,
    ) -> sync::Result<()> {
        let mut over = self.open.extract_if(.., is_over);
        over.try_for_each(|open| open.close(cx, None, "the harness".into()).map(drop))
    }

    fn known(&self, cx: &Context) -> impl Iterator<Item = (NodeId, &Approval)> {
        let (me, links) = (cx.me(), self.links.iter());
        let heard = links.flat_map(|(&peer, link)| link.heard.values().map(move |it| (peer, it)));
        self.open.iter().map(move |open| (me, &open.approval)).chain(heard)
    }

    fn find(&self, cx: &Context, typed: &str) -> Result<(NodeId, &Approval)> {
        let (ids, shown) = (ApprovalId::prefix(typed), clip(typed.trim(), 32));
        let is_named = |it: &Approval| ids.as_ref().is_some_and(|ids| ids.contains(&it.id));
        match Vec::from_iter(self.known(cx).filter(|(_, it)| is_named(it)))[..] {
            [(_, Approval { answerable: false, agent, .. })] => {
                let message = format!("only {agent}'s own dialog can answer that request");
                refuse(Code::Invalid, message, hint!("{} shows it", Remedy::attach(agent)))
            }
            [(node, approval)] => Ok((node, approval)),
            [] => {
                let hint = hint!(
                    "it may have been answered; {} lists the open ones",
                    Remedy::list(Listing::Approvals)
                );
                refuse(Code::NotFound, format!("no open request has the id {shown:?}"), hint)
            }
            _ => refuse(
                Code::Ambiguous,
                format!("several ids start with {shown:?}"),
                "give more of it",
            ),
        }
    }
}

impl Open {
    fn close(
        self,
        cx: &mut Context,
        verdict: Option<Verdict>,
        by: String,
    ) -> sync::Result<Decision> {
        cx.mark_dirty(self.agent);
        if let Some(hook) = self.hook {
            cx.publish(Event::Answer(hook, Response::ok(&verdict)));
        }
        if verdict.is_some() {
            cx.publish(Event::PermissionAnswered(self.tab));
        }
        cx.emit(&EventKind::ApprovalClosed { id: self.approval.id })?;
        log::append(cx, self.approval, verdict.as_ref(), by)
    }
}

/// How long the hook waits for an answer, if it can take one.
fn patience(tab: &Tab, call: &Permit) -> Option<Duration> {
    match (tab.record.kind(), call.dialog) {
        // Nobody is to allow what they cannot read to its end.
        _ if call.subject.len().max(call.input.len()) > limits::APPROVAL_TEXT => None,
        // Waiting would keep the dialog from the person who started it.
        (Some(Kind::Manual { .. }), Dialog::AfterHook) | (_, Dialog::Only) => None,
        (Some(Kind::Driven { approval_seconds, .. }), _) => {
            Some(Duration::from_secs(approval_seconds))
        }
        _ => Some(Duration::MAX),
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
