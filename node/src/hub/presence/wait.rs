//! `wait`: until an agent is idle, blocked or gone.

use std::time::Duration;

use tabmesh_protocol::{Code, Listing, Remedy, hint, reply::AgentState, request};
use tabmesh_sync::{
    AgentId,
    mail::{List, Party},
};

use super::View;
use crate::hub::{
    caller::Caller,
    context::Context,
    error::{Result, refuse},
    outcome::Outcome,
    validate,
};

#[derive(Debug)]
pub struct Wait(AgentId);

impl Wait {
    pub fn begin(cx: &Context, caller: &Caller, call: &request::Wait) -> Result<Outcome<Self>> {
        let agent = cx.names().find_agent(&call.name)?.id;
        if caller.is_agent && caller.agent() == Some(agent) {
            return refuse(Code::Invalid, "an agent cannot wait for itself", "name another");
        }
        Ok(Outcome::Wait(Self(agent), call.seconds.map_or(Ok(Duration::MAX), validate::seconds)?))
    }

    pub fn poll(&self, cx: &Context, agents: View, is_late: bool) -> Result<Outcome<Self>> {
        let Some(agent) = cx.replica.agents().get(self.0) else {
            let hint = hint!("{} lists those that are", Remedy::list(Listing::Agents));
            return refuse(Code::NotFound, "that agent is no longer in the mesh", hint);
        };
        let (presence, stall) = (agents.presence(cx, agent), agents.stall(cx, agent)?);
        let held = agents.held(cx, agent)?.map(|hold| format!("its mail is held: {hold}"));
        let (name, state) = (&agent.label, presence.state);
        // That may last for hours. With no work left undone, the agent is simply idle.
        let has_work = held.is_some() || presence.trouble.error.is_some();
        let suspension = agents.suspension(cx, agent).filter(|_| has_work);
        let stall = stall.or(suspension.map(|it| it.reason));
        let is_over = match state {
            AgentState::Working if !presence.trouble.unsure => false,
            AgentState::Working | AgentState::Undeclared => stall.is_some(),
            // Mail that is on its way is about to start a turn, and most holds end by themselves.
            AgentState::Idle if stall.is_none() => match presence.hold {
                Some(_) => held.is_none(),
                None => cx.replica.mail().first(List::Waking, &Party::Agent(self.0), 1)?.is_empty(),
            },
            _ => true,
        };
        if !is_over {
            let why = held.map(|held| format!(", and {held}")).unwrap_or_default();
            let hint = "wait again, or look with `tabmesh screen`";
            let message = format!("{name} is still {state}{why}");
            return if is_late {
                refuse(Code::TimedOut, message, hint)
            } else {
                Ok(Outcome::Pending)
            };
        }

        // A permission request is one of the things to wait for.
        let is_request = state == AgentState::Blocked && !presence.trouble.starting;
        if let Some(fault) = stall.filter(|_| !is_request).or(held) {
            let (cause, fix) =
                fault.split_once("; ").unwrap_or((&fault, "`tabmesh doctor` says more"));
            return refuse(Code::Failed, format!("{name} is {state}, and {cause}"), fix);
        }
        if agent.is_forgotten() {
            let message = format!("{name} has been forgotten");
            return refuse(
                Code::NotFound,
                message,
                hint!("{} lists the others", Remedy::list(Listing::Agents)),
            );
        }
        Ok(agents.describe(cx, agent)?.into())
    }
}
