//! Clients of a node: its people and agents, peers that forward a request, and strangers that
//! join request.

use std::{mem, time::Duration};

use tabmesh_net::Ticket;
use tabmesh_node::hub::{ClientId, Effect, Input, Origin, Reply, Response};
use tabmesh_protocol::{self as protocol, Code, Envelope, Error, Request, TabId, request::Mesh};
use tabmesh_sync::NodeId;

use super::{Event, Host, Observation, World};
use crate::timeline::Brief;

const JOIN_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Debug, Clone)]
pub struct Call {
    pub host: Host,
    /// The tab that it comes from; without one, the caller is the operator.
    pub tab: Option<TabId>,
    /// The agent that `--as` names.
    pub acting_as: Option<&'static str>,
    pub request: Request,
    /// When it was made.
    pub at: Duration,
}

#[allow(clippy::large_enum_variant, reason = "nearly every client is a caller")]
pub enum Client {
    Caller(Call),
    Knocker { host: Host, run: u64, client: ClientId },
}

fn error(code: Code, message: &str) -> Error {
    Error::new(code, message, "try again")
}

impl World {
    pub fn as_operator(&self, host: Host, request: impl Into<Request>) -> Call {
        Call { host, tab: None, acting_as: None, request: request.into(), at: self.now }
    }

    pub fn as_agent(&self, tab: TabId, request: impl Into<Request>) -> Call {
        Call { tab: Some(tab), ..self.as_operator(self.keepers[&tab].host, request) }
    }

    /// The reply comes as an [`Observation::Answered`]. A tab that has ended makes no calls.
    pub fn call(&mut self, call: Call) {
        if call.tab.is_some_and(|tab| !self.keepers[&tab].is_open()) {
            return;
        }
        let Call { host, tab, ref request, .. } = call;
        let who = tab.map_or_else(|| "operator".into(), |tab| self.keepers[&tab].to_string());
        self.note(host, format_args!("{who} asks {}", Brief(request)));
        let (request, acting_as) = (request.clone(), call.acting_as.map(Into::into));
        let envelope = Envelope { acting_as, ..Envelope::new(request) };
        self.submit(host, Origin::Local(tab), Box::new(envelope), Call { at: self.now, ..call });
    }

    pub fn call_after(&mut self, delay: Duration, call: Call) {
        self.at(self.now + delay, call.host, Event::Call(Box::new(call)));
    }

    /// The reply to a request, if its node is running and gives one at once.
    pub fn try_query<C: protocol::Call>(&mut self, call: Call) -> Option<Result<C::Reply, Error>> {
        let (host, request, known) = (call.host, call.request.clone(), self.observations.len());
        let machine = &self.machines[host];
        machine.run.filter(|_| machine.resumes_at <= self.now)?;
        self.call(call);
        self.step(host);
        let reply = self.observations.range(known..).find_map(|observed| match observed {
            Observation::Answered { call, reply } if call.request == request => Some(reply.clone()),
            _ => None,
        });
        Some(
            reply?.map(|reply| {
                serde_json::from_value(reply).expect("a reply has its request's type")
            }),
        )
    }

    /// The reply to a request of the operator's that must succeed at once.
    pub fn look<C: protocol::Call>(&mut self, host: Host, request: C) -> C::Reply {
        match self.try_query::<C>(self.as_operator(host, request)) {
            Some(Ok(reply)) => reply,
            Some(Err(error)) => fail!("a healthy node answers", "n{host}: {error}"),
            None => fail!("local work never waits", "n{host} did not answer at once"),
        }
    }

    /// How long a call has waited since its node was last able to run.
    pub fn waited(&self, call: &Call) -> Duration {
        self.now.saturating_sub(call.at.max(self.machines[call.host].resumes_at))
    }

    pub fn unanswered(&self) -> Option<&Call> {
        let mut clients = self.machines.iter().flat_map(|machine| machine.clients.values());
        clients.find_map(|client| match client {
            Client::Caller(call) => Some(call),
            Client::Knocker { .. } => None,
        })
    }

    fn submit(&mut self, host: Host, origin: Origin, envelope: Box<Envelope>, call: Call) {
        if self.machines[host].run.is_none() {
            return self.answer(call, Err(error(Code::NodeDown, "the node is down")));
        }
        let client = ClientId(self.serial());
        self.machines[host].clients.insert(client, Client::Caller(call));
        self.tell(host, Input::Request { client, origin, envelope });
    }

    fn answer(&mut self, call: Call, reply: Result<Reply, Error>) {
        match &reply {
            Ok(reply) => self.note(call.host, format_args!("answers {}", Brief(reply))),
            Err(error) => self.note(call.host, format_args!("refuses: {error}")),
        }
        if let (Request::Mesh(Mesh::Invite(invite)), Ok(reply)) = (&call.request, &reply) {
            let ticket = reply["ticket"].as_str().and_then(|it| it.parse::<Ticket>().ok());
            self.accepting_tickets.extend(ticket.filter(|_| invite.accept).map(|it| it.secret));
        }
        self.observe(Observation::Answered { call, reply });
    }

    pub(super) fn respond(&mut self, host: Host, client: ClientId, response: Response) {
        let call = match self.machines[host].clients.remove(&client) {
            Some(Client::Caller(call)) => call,
            Some(knocker) => return self.answer_knock(host, knocker, Some(response)),
            None => fail!("one request gets one reply", "n{host} answered twice: {response:?}"),
        };
        match response {
            Response::Reply(reply) => self.answer(call, reply),
            Response::Status(status) => self.answer(call, Ok(serde_json::json!(status))),
            Response::Page { items, .. } => self.answer(call, Ok(items.into())),
            Response::Reading { reply, ids } => {
                // The reader may be slow, and may have gone.
                let (delay, seen) = (self.dice.any_scale(2_000), !self.dice.one_in(4));
                self.tell_after(delay, host, Input::Read { ids: ids.clone(), seen });
                if seen {
                    self.observe(Observation::Read { ids });
                }
                self.answer(call, if seen { Ok(reply) } else { Err(error(Code::Failed, "gone")) });
            }
            Response::Forward { node, envelope, .. } => match self.reach(host, node) {
                Some(peer) => {
                    self.count("forwarded request");
                    self.submit(peer, Origin::Peer(self.replica(host).me()), envelope, call)
                }
                None => self.answer(call, Err(error(Code::Unreachable, "the link failed"))),
            },
            other => panic!("no workload asks for {other:?}"),
        }
    }

    /// The machine on which a node listens, if packets pass both ways now.
    fn reach(&self, host: Host, node: NodeId) -> Option<Host> {
        let passes = |&peer: &Host| self.passable_at(host, peer).max(self.passable_at(peer, host));
        self.network.host_of(node).filter(|peer| passes(peer) <= self.now)
    }

    /// An effect that a crash has kept from being carried out.
    pub(super) fn swallow(&mut self, host: Host, effect: Effect) {
        if let Effect::Respond(client, Response::Reply(Ok(_))) = effect
            && let Some(Client::Caller(call)) = self.machines[host].clients.get(&client)
        {
            self.observe(Observation::Swallowed { call: call.clone() });
        }
    }

    pub(super) fn drop_clients(&mut self, host: Host) {
        for client in mem::take(&mut self.machines[host].clients).into_values() {
            match client {
                Client::Caller(call) => {
                    self.answer(call, Err(error(Code::NodeDown, "the node went away")))
                }
                knocker => self.answer_knock(host, knocker, None),
            }
        }
    }

    pub(super) fn request_join(
        &mut self,
        host: Host,
        client: ClientId,
        ticket: &Ticket,
        bytes: Vec<u8>,
    ) {
        let Some(run) = self.machines[host].run else { return };
        self.note_join(host, client, ticket);
        let knocker = Client::Knocker { host, run, client };
        let Some(inviter) = self.reach(host, NodeId(ticket.node)) else {
            return self.answer_knock(host, knocker, None);
        };
        let (client, from) = (ClientId(self.serial()), self.replica(host).me());
        self.machines[inviter].clients.insert(client, knocker);
        let delay = self.latency(host, inviter);
        let join = Input::JoinRequest { client, from, secret: ticket.secret, request: bytes };
        self.tell_after(delay, inviter, join);
    }

    /// What the two operators have said of each other, whatever comes of the request.
    fn note_join(&mut self, host: Host, client: ClientId, ticket: &Ticket) {
        let (node, inviter) = (self.replica(host).me(), NodeId(ticket.node));
        if ticket.mine {
            self.people.bond(node, inviter);
        }
        if self.accepting_tickets.contains(&ticket.secret) {
            self.accepted_at_joining.push((inviter, node));
        }
        if let Some(Client::Caller(call)) = self.machines[host].clients.get(&client)
            && matches!(&call.request, Request::Mesh(Mesh::Join(join)) if join.accept)
        {
            self.accepted_at_joining.push((node, inviter));
        }
    }

    /// What a node answers to a stranger that is none of the world's machines.
    #[cfg(test)]
    pub fn answer_to_knock(
        &mut self,
        host: Host,
        from: NodeId,
        secret: [u8; 16],
        request: Vec<u8>,
    ) -> Vec<u8> {
        let client = ClientId(self.serial());
        // No run has this number, so the answer goes no further.
        self.machines[host].clients.insert(client, Client::Knocker { host, run: 0, client });
        self.tell(host, Input::JoinRequest { client, from, secret, request });
        self.step(host);
        let mut effects = self.machines[host].effects.iter().flatten();
        let answer = effects.find_map(|(_, effect)| match effect {
            Effect::Respond(to, Response::JoinAnswer(answer)) if *to == client => {
                Some(answer.clone())
            }
            _ => None,
        });
        answer.unwrap_or_else(|| fail!("one request gets one reply", "none to a join request"))
    }

    fn answer_knock(&mut self, inviter: Host, knocker: Client, response: Option<Response>) {
        let Client::Knocker { host, run, client } = knocker else { return };
        let (delay, answer) = match response {
            Some(Response::JoinAnswer(answer)) if self.passable_at(inviter, host) <= self.now => {
                (self.latency(inviter, host), Ok(answer))
            }
            _ => (JOIN_TIMEOUT, Err(error(Code::Unreachable, "the join request was not answered"))),
        };
        let input = Box::new(Input::JoinAnswered { client, answer });
        self.at(self.now + delay, host, Event::Tell { run, input });
    }
}
