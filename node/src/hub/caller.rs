//! Who is asking, and what they may do.

use tabmesh_protocol::{
    Client, Code, Envelope, Request, TabId,
    request::{Sessions, Tabs, Transfers},
};
use tabmesh_sync::{AgentId, NodeId, mail::Party};

use super::{Hub, Origin, Result, refuse};

pub(super) struct Caller {
    /// In whose name it writes and reads mail.
    pub party: Party,
    /// A program acting by itself, and so kept from what only a person may decide.
    pub is_agent: bool,
    /// The node that forwarded the request.
    pub via: Option<NodeId>,
}

impl Caller {
    pub fn operator(node: NodeId) -> Self {
        Self { party: Party::Operator(node), is_agent: false, via: None }
    }

    pub fn agent(&self) -> Option<AgentId> {
        match self.party {
            Party::Agent(agent) => Some(agent),
            _ => None,
        }
    }

    pub fn must_be_a_person(&self, action: &str) -> Result<()> {
        if self.is_agent {
            let hint = "ask the operator, who can do it from a terminal outside any agent";
            return refuse(Code::Denied, format!("an agent cannot {action}"), hint);
        }
        Ok(())
    }
}

impl Hub {
    pub(super) fn caller(&self, origin: Origin, envelope: &Envelope) -> Result<Caller> {
        let ancestor = match origin {
            Origin::Peer(peer) => return self.remote_caller(peer, envelope),
            Origin::Local(ancestor) => ancestor,
        };
        // The variable covers processes that have left their parents, as daemons do.
        let named = envelope.tab.as_ref().and_then(|tab| tab.parse::<TabId>().ok());
        let driven = envelope.tab.as_ref().and_then(|tab| tab.strip_prefix(Client::DRIVEN_MARK));
        let tab = [ancestor, named].into_iter().flatten().find_map(|tab| self.tabs.get(tab));
        let tab = tab.or_else(|| self.tabs.of(self.lookup_agent(driven?)?.id));
        let is_automated = driven.is_some() || ancestor.is_some_and(|id| self.is_stranger(id));
        if is_automated
            && tab.is_none()
            && speaks_as_agent(&envelope.request)
            && !matches!(envelope.request, Request::Sessions(Sessions::Arrive(_)))
        {
            let message = "this comes from a harness that is none of this node's running agents";
            let hint = "an agent cannot act as the operator; `tabmesh setup` one more agent for it";
            return refuse(Code::Denied, message, hint);
        }
        let mut caller = Caller {
            party: tab
                .map_or(Party::Operator(self.replica.me()), |tab| Party::Agent(tab.record.agent)),
            is_agent: is_automated || tab.is_some_and(|tab| tab.is_an_agents()),
            via: None,
        };
        if let Some(tab) =
            tab.filter(|tab| tab.record.displaced && speaks_as_agent(&envelope.request))
        {
            let message = format!(
                "{} has been taken over, so this tab no longer speaks for it",
                tab.record.name
            );
            return refuse(
                Code::Conflict,
                message,
                "finish up here; `tabmesh agents` shows where it runs now",
            );
        }
        if let Some(name) = &envelope.acting_as {
            let agent = self.find_agent(name)?;
            if caller.agent() != Some(agent.id) && !self.share_a_process(caller.agent(), agent.id) {
                caller.must_be_a_person("act as another")?;
            }
            if agent.host != self.replica.me() {
                let host = self.replica.members().name(agent.host);
                let message = format!("{} is an agent of {host}, not of this node", agent.label);
                return refuse(Code::Denied, message, format!("use `--as` on {host}"));
            }
            caller.party = Party::Agent(agent.id);
        }
        Ok(caller)
    }

    fn remote_caller(&self, peer: NodeId, envelope: &Envelope) -> Result<Caller> {
        use Tabs::{Attach, Deliver, Interrupt, Run, Screen, Stop};
        let members = self.replica.members();
        let (here, there) = (members.name(self.replica.me()), members.name(peer));
        // Attachments are history, which all members share.
        if matches!(envelope.request, Request::Transfers(Transfers::Fetch(_) | Transfers::Blobs(_)))
            && members.contains(peer)
        {
            return Ok(Caller { party: Party::Operator(peer), is_agent: true, via: Some(peer) });
        }
        if !matches!(
            envelope.request,
            Request::Panes(_)
                | Request::Tabs(
                    Run(_) | Attach(_) | Screen(_) | Stop(_) | Deliver(_) | Interrupt(_)
                )
                | Request::Sessions(Sessions::Decide(_))
        ) {
            return refuse(
                Code::Denied,
                format!("{here} takes that request only from its own machine"),
                format!("make it on {here}"),
            );
        }
        if !self.may_control(peer) {
            let message = format!("{here} does not let {there} control its tabs");
            return refuse(
                Code::Denied,
                message,
                format!("on {here}, run `tabmesh allow {there}`"),
            );
        }
        Ok(Caller {
            party: Party::Operator(peer),
            is_agent: envelope.tab.is_some(),
            via: Some(peer),
        })
    }

    /// Every party whose mail is this one's: for a person, that of each of their machines.
    pub(super) fn aliases(&self, party: &Party) -> Vec<Party> {
        let Party::Operator(node) = *party else { return vec![party.clone()] };
        let members = self.replica.members();
        let machines = members
            .ever()
            .map(|member| member.id)
            .filter(|&id| members.share_an_operator(node, id));
        let mut aliases: Vec<_> = machines.map(Party::Operator).collect();
        if aliases.contains(&Party::Operator(self.replica.me())) {
            aliases.extend(self.mesh.past.operators.iter().copied().map(Party::Operator));
        }
        aliases.sort();
        aliases.dedup();
        aliases
    }

    pub(super) fn is_same(&self, a: &Party, b: &Party) -> bool {
        a == b
            || matches!((a, b), (Party::Operator(_), Party::Operator(_)))
                && self.aliases(a).contains(b)
    }
}

fn speaks_as_agent(request: &Request) -> bool {
    !matches!(request, Request::Mesh(_) | Request::Panes(_) | Request::Tabs(_))
}
