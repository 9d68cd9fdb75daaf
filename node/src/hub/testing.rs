//! What the tests of single parts share. None of them has a hub.

use std::{iter, time::Duration};

use serde::de::DeserializeOwned;
use tabmesh_protocol::{Code, MessageId, TabId, reply::Kind, request::Run};
use tabmesh_sync::{
    AgentId, Identity, NodeId, Store,
    mail::{Content, Message, Party},
    roster::{Admission, Agent, Contact},
};
use tabmesh_terminal::wire::{Activity, Report};

use super::{
    approvals::Approvals,
    caller::Caller,
    config::Config,
    context::Context,
    delivery::Delivery,
    envelope,
    error::{Fault, Result},
    event::Event,
    io::{ClientId, Effect, Now, Response, Started},
    outcome::Outcome,
    peers::Peers,
    presence::Sources,
    sessions::Sessions,
    tabs::Tabs,
    wire::Frame,
};

pub const SECOND: Duration = Duration::from_secs(1);

/// A lone node named desk, which has been up for a minute.
pub fn context() -> Context {
    let store = Store::new(rusqlite::Connection::open_in_memory().unwrap()).unwrap();
    let mut cx = Context::open(store, Config::default(), Now::default()).unwrap();
    cx.replica.describe("desk".parse().unwrap(), Contact::default()).unwrap();
    pass(&mut cx, 60 * SECOND);
    cx
}

pub fn pass(cx: &mut Context, time: Duration) {
    cx.now = Now { steady: cx.now.steady + time, wall: cx.now.wall + time.as_millis() as u64 };
}

pub fn operator(cx: &Context) -> Caller {
    Caller::new(ClientId(1), Party::Operator(cx.me()), false)
}

/// A request as a client writes it, with the defaults of all other fields.
pub fn call<C: DeserializeOwned>(fields: serde_json::Value) -> C {
    serde_json::from_value(fields).unwrap()
}

pub fn as_agent(agent: &Agent) -> Caller {
    Caller::new(ClientId(2), Party::Agent(agent.id), true)
}

/// Admits a node that never says anything.
pub fn add_member(cx: &mut Context, name: &str) -> NodeId {
    let node = Identity::lone(*blake3::hash(name.as_bytes()).as_bytes()).founder;
    let (name, contact) = (name.parse().unwrap(), Contact::default());
    cx.replica.admit(Admission { node, name, contact, bond: None, agents: Vec::new() }).unwrap();
    node
}

pub fn agent(number: u64) -> Party {
    Party::Agent(AgentId(number))
}

/// Puts on the roster an agent that has never run.
pub fn add_agent(cx: &mut Context, number: u64) -> Party {
    cx.replica.create_agent(AgentId(number), None, format!("a{number}").parse().unwrap()).unwrap();
    agent(number)
}

/// The parts that `presence` reads, with nothing in any but the tabs.
#[derive(Default)]
pub struct IdleParts(Peers, Delivery, Sessions, Approvals);

impl IdleParts {
    pub fn beside<'a>(&'a self, tabs: &'a Tabs) -> Sources<'a> {
        let Self(peers, delivery, sessions, approvals) = self;
        Sources { peers, tabs, delivery, sessions, approvals }
    }
}

/// Starts an agent, whose keeper has yet to report.
pub fn start_agent(cx: &mut Context, tabs: &mut Tabs, call: &Run) -> (TabId, Agent) {
    tabs.run(cx, &Peers::default(), &operator(cx), call).unwrap();
    let tab = launched(cx).unwrap();
    tabs.handle_launched(cx, tab, Ok(Started { pid: 7, notes: Vec::new() })).unwrap();
    (tab, cx.names().find_agent(&call.name).unwrap().clone())
}

pub fn run(name: &str) -> Run {
    Run { name: name.into(), command: vec!["cat".into()], ..Run::default() }
}

/// The tab that the drivers have been asked to start, if any.
pub fn launched(cx: &mut Context) -> Option<TabId> {
    cx.take_effects().into_iter().find_map(|effect| match effect {
        Effect::Launch(launch) => Some(launch.tab),
        _ => None,
    })
}

pub fn report(activity: Activity) -> Report {
    let (hold, ledger, trouble, conversation, unfinished) = Default::default();
    let (pid, offer, turn, human_turn) = (7, 0, 0, 0);
    Report {
        pid,
        activity,
        hold,
        ledger,
        offer,
        turn,
        human_turn,
        trouble,
        conversation,
        unfinished,
    }
}

/// Writes a message from the operator, as `change` leaves it.
pub fn write(cx: &mut Context, to: &Agent, change: impl FnOnce(&mut Message)) -> MessageId {
    let (seed, from) = (cx.fresh_seed(), Party::Operator(cx.me()));
    let mut message = envelope::new(cx, seed, Kind::Message, from, Party::Agent(to.id)).unwrap();
    change(&mut message);
    let id = seed.message_id(&message.from);
    cx.replica.send(seed, Message { id, ..message }, &Content::text("hello")).unwrap();
    id
}

/// The text of each notice that a party has been sent.
pub fn notices(cx: &Context, to: &Party) -> Vec<String> {
    let mail = cx.replica.mail();
    let notices = mail.last_direct(&Party::Mesh, to, None, usize::from(u8::MAX)).unwrap();
    notices.iter().map(|notice| mail.body(notice.message.id).unwrap()).collect()
}

pub fn events(cx: &mut Context) -> Vec<Event> {
    iter::from_fn(|| cx.next_event()).collect()
}

pub fn frames(cx: &mut Context) -> Vec<(NodeId, Frame)> {
    let sent = cx.take_effects().into_iter().filter_map(|effect| match effect {
        Effect::Send(peer, bytes) => Some((peer, postcard::from_bytes(&bytes).unwrap())),
        _ => None,
    });
    sent.collect()
}

#[track_caller]
pub fn reply<R: DeserializeOwned>(outcome: Result<Outcome<impl std::fmt::Debug>>) -> R {
    match outcome {
        Ok(Outcome::Done(Response::Reply(Ok(reply)) | Response::Reading { reply, .. })) => {
            serde_json::from_value(reply).unwrap()
        }
        other => panic!("no reply: {other:?}"),
    }
}

#[track_caller]
pub fn wait<W: std::fmt::Debug>(outcome: Result<Outcome<W>>) -> W {
    match outcome {
        Ok(Outcome::Wait(wait, _)) => wait,
        other => panic!("no wait: {other:?}"),
    }
}

#[track_caller]
pub fn refusal<T: std::fmt::Debug>(result: Result<T>) -> Code {
    match result {
        Err(Fault::Refused(error)) => error.code,
        other => panic!("no refusal: {other:?}"),
    }
}
