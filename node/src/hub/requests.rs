//! From a request to its one response, now or after a wait.

use std::time::Duration;

use serde::Serialize;
use tabmesh_protocol::{
    Code, Envelope, Error, MessageId, Request, TabId, VERSION, reply,
    request::{Channels, Mesh, Tabs},
};
use tabmesh_sync::{self as sync, NodeId, mail::Party};

use super::{
    ClientId, Fault, Hub, Origin, Response, Result,
    io::{self, Cursor, Resume},
    refuse, work,
};

/// Requests that may wait at once.
const MAX_WAITING: usize = 4_096;

pub(super) enum Outcome {
    Done(Response),
    /// Look again after each step, and for the last time after this long.
    Wait(Wait, Duration),
    /// Make the whole request again after each step, and fail like this after this long.
    Retry(Error, Duration),
    /// Nothing has changed since the last look.
    Pending,
}

impl<T: Serialize> From<T> for Outcome {
    fn from(reply: T) -> Self {
        Self::Done(Response::Reply(Ok(io::reply(reply))))
    }
}

pub(super) fn done() -> Result<Outcome> {
    Ok(reply::Done {}.into())
}

pub(super) struct Waiting {
    pub wait: Wait,
    pub deadline: Option<Duration>,
}

pub(super) enum Wait {
    Retry {
        origin: Origin,
        envelope: Box<Envelope>,
    },
    Stream(Cursor),
    Answer {
        question: MessageId,
        reader: Party,
    },
    /// For an agent to be idle, blocked or gone.
    Agent(sync::AgentId),
    Work(work::Wait),
    Launch(TabId),
    TabEnd(TabId),
    LastTabEnd,
    /// For the inviter's answer.
    Knock(Box<tabmesh_net::Ticket>),
    /// For reason to give a guest a turn.
    Turn(TabId),
    /// For the answer to a permission request.
    Verdict,
    /// For the roster, after that answer.
    Roster {
        inviter: NodeId,
    },
    /// For peers to take in that this node has left.
    Farewell,
}

impl Hub {
    pub(super) fn begin(
        &mut self,
        client: ClientId,
        origin: Origin,
        envelope: Envelope,
    ) -> sync::Result<()> {
        let outcome = self.serve(client, origin, &envelope);
        let retry = Wait::Retry { origin, envelope: Box::new(envelope) };
        self.conclude(client, Waiting { wait: retry, deadline: None }, outcome)
    }

    pub(super) fn follow(&mut self, client: ClientId, resume: Resume) -> sync::Result<()> {
        let waiting = Waiting { wait: Wait::Stream(resume.0), deadline: None };
        self.conclude(client, waiting, Ok(Outcome::Pending))
    }

    fn serve(&mut self, client: ClientId, origin: Origin, envelope: &Envelope) -> Result<Outcome> {
        if envelope.v > VERSION && !is_vital(&envelope.request) {
            return Err(Error::newer_request(envelope.v).into());
        }
        if let Some(outcome) = self.unready(origin, &envelope.request) {
            return Ok(outcome);
        }
        let caller = self.caller(origin, envelope)?;
        match &envelope.request {
            Request::Mesh(request) => self.serve_mesh(client, &caller, request),
            Request::Tabs(request) => self.serve_tabs(&caller, request),
            Request::Sessions(request) => self.serve_sessions(client, &caller, request),
            Request::Panes(request) => self.serve_panes(&caller, request),
            Request::Mail(request) => self.serve_mail(&caller, request),
            Request::Channels(request) => self.serve_channels(&caller, request),
            Request::Transfers(request) => self.serve_transfers(&caller, request),
            Request::Work(request) => self.serve_work(&caller, request),
            Request::Shared(request) => self.serve_shared(&caller, request),
            Request::Project(request) => self.serve_project(&caller, request),
        }
    }

    /// Holds back a request that would be answered from a picture that is about to fill in.
    fn unready(&self, origin: Origin, request: &Request) -> Option<Outcome> {
        let reads = matches!(
            request,
            Request::Tabs(Tabs::Agents(_))
                | Request::Channels(Channels::Log(_))
                | Request::Mesh(Mesh::Events(_))
        );
        match &self.outage {
            _ if is_vital(request) => None,
            Some(_) if reads => None,
            Some(outage) => Some(Outcome::Retry(outage.refusal(), super::RETRY_STORE)),
            None => self.tabs.is_settling(origin, self.now.steady - self.started).then(|| {
                let error =
                    Error::new(Code::TimedOut, "the tab has not finished starting", "try again");
                Outcome::Retry(error, Duration::from_secs(10))
            }),
        }
    }

    pub(super) fn poll_waiting(&mut self) -> sync::Result<()> {
        self.poll(|wait| !matches!(wait, Wait::Stream(_) | Wait::Turn(_)))
    }

    /// Streams and waits for a turn come last in a step, so that they see all of it.
    pub(super) fn poll_streams(&mut self) -> sync::Result<()> {
        self.poll(|wait| matches!(wait, Wait::Stream(_) | Wait::Turn(_)))
    }

    fn poll(&mut self, chosen: fn(&Wait) -> bool) -> sync::Result<()> {
        let clients = self.waiting.iter().filter(|(_, waiting)| chosen(&waiting.wait));
        for client in clients.map(|(&client, _)| client).collect::<Vec<_>>() {
            let Some(mut waiting) = self.waiting.remove(&client) else { continue };
            let late = self.is_late(&waiting);
            let outcome = match &mut waiting.wait {
                Wait::Retry { origin, envelope } => self.serve(client, *origin, envelope),
                Wait::Stream(cursor) => self.next_page(cursor),
                Wait::Answer { question, reader } => self.poll_answer(*question, reader, late),
                Wait::Agent(agent) => self.poll_agent(*agent, late),
                Wait::Work(wait) => self.poll_work(wait, late),
                Wait::TabEnd(tab) => self.poll_tab_end(Some(*tab), late),
                Wait::LastTabEnd => self.poll_tab_end(None, late),
                Wait::Turn(tab) => self.poll_turn(*tab),
                Wait::Verdict => Self::poll_verdict(late),
                Wait::Roster { inviter } => self.poll_roster(*inviter, late),
                Wait::Farewell => self.poll_farewell(late),
                Wait::Launch(_) | Wait::Knock(_) if late => refuse(
                    Code::TimedOut,
                    "the node got no answer in time",
                    "`tabmesh status` shows where things stand",
                ),
                Wait::Launch(_) | Wait::Knock(_) => Ok(Outcome::Pending),
            };
            self.conclude(client, waiting, outcome)?;
        }
        Ok(())
    }

    fn is_late(&self, waiting: &Waiting) -> bool {
        waiting.deadline.is_some_and(|deadline| deadline <= self.now.steady)
    }

    pub(super) fn conclude(
        &mut self,
        client: ClientId,
        mut waiting: Waiting,
        outcome: Result<Outcome>,
    ) -> sync::Result<()> {
        let failure = |error| Some(Response::Reply(Err(error)));
        let response = match outcome {
            Err(Fault::Store(error)) => return Err(error),
            Err(Fault::Refused(error)) => failure(error),
            Ok(Outcome::Done(response)) => Some(response),
            Ok(Outcome::Retry(error, _)) if self.is_late(&waiting) => failure(error),
            Ok(_) if self.waiting.len() >= MAX_WAITING => {
                let message = format!("{MAX_WAITING} requests are waiting already");
                failure(Error::new(Code::TooLarge, message, "end some clients that wait or follow"))
            }
            Ok(Outcome::Retry(_, patience)) => {
                waiting.deadline.get_or_insert(self.now.steady + patience);
                None
            }
            Ok(Outcome::Wait(wait, patience)) => {
                waiting = Waiting { wait, deadline: self.now.steady.checked_add(patience) };
                None
            }
            Ok(Outcome::Pending) => None,
        };
        match response {
            Some(response) => self.respond(client, response),
            None => drop(self.waiting.insert(client, waiting)),
        }
        Ok(())
    }
}

/// Any version may look at the node and end it, in any state, or it could not be upgraded.
fn is_vital(request: &Request) -> bool {
    matches!(request, Request::Mesh(Mesh::Status(_) | Mesh::Down(_)))
}
