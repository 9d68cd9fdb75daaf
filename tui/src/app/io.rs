//! What goes into the reducer, and what comes out.

use std::{collections::HashMap, mem};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tabmesh_protocol::{
    Call, Code, Conditions, Error, FromViewer, Request, Result, Size, ToViewer,
};

use super::App;
use crate::{input::Gesture, text};

/// Ties what the node says to the request that it answers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

#[derive(Debug)]
pub enum Input {
    Gesture(Gesture),
    Resize(Size),
    /// Milliseconds since the Unix epoch, about twice a second.
    Tick(u64),
    /// To a call. A stream that ends comes as one array.
    Reply(Ticket, Result<Value>),
    /// From a followed stream.
    Item(Ticket, Value),
    /// From an attached tab.
    Shown(Ticket, ToViewer),
    /// A followed stream or an attached tab is over.
    Ended(Ticket, Error),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// In the project that it names, if it names one.
    Call(Ticket, Box<Request>, Conditions, Option<String>),
    /// Makes a request whose connection lasts.
    Follow(Ticket, Box<Request>),
    Send(Ticket, FromViewer),
    HangUp(Ticket),
    Copy(Vec<u8>),
    Notify(String),
    Bell,
    Quit,
}

/// One try at a request. Its retry has the same key, so the two have one effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    key: String,
    /// Not the request itself, which may hold an environment, since a draft goes to disk.
    digest: u64,
}

impl Attempt {
    /// Whether both ask for the same.
    pub fn is_like(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

type Then = Box<dyn FnOnce(&mut App, Result<Value>)>;

/// Effects that have yet to be carried out, and what to do with each reply.
pub struct Outbox {
    /// Starts each idempotency key.
    run: String,
    /// Of the calls that are being made just now.
    pub(super) project: Option<String>,
    effects: Vec<Effect>,
    waiting: HashMap<Ticket, Then>,
    last: Ticket,
}

impl Outbox {
    pub fn new(run: String) -> Self {
        Self {
            run,
            project: None,
            effects: Vec::new(),
            waiting: HashMap::new(),
            last: Ticket::default(),
        }
    }

    pub fn push(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn call<C: Call>(
        &mut self,
        call: C,
        then: impl FnOnce(&mut App, Result<C::Reply>) + 'static,
    ) {
        self.call_for(call, then);
    }

    /// For a reply of another type than the request's own, such as a whole stream.
    pub fn call_for<T: DeserializeOwned>(
        &mut self,
        request: impl Into<Request>,
        then: impl FnOnce(&mut App, Result<T>) + 'static,
    ) {
        let request = request.into();
        let attempt = self.attempt(&request, None);
        self.call_if(request, &attempt, None, |app, reply| then(app, reply.and_then(decode)));
    }

    /// `earlier` again if that was at the same request, or else a new one.
    pub fn attempt(&mut self, request: &Request, earlier: Option<Attempt>) -> Attempt {
        let digest = text::digest(serde_json::to_string(request).ok());
        let number = self.issue().0;
        let new = Attempt { key: format!("{}-{number}", self.run), digest };
        earlier.filter(|earlier| earlier.is_like(&new)).unwrap_or(new)
    }

    pub fn call_if(
        &mut self,
        request: Request,
        attempt: &Attempt,
        if_match: Option<String>,
        then: impl FnOnce(&mut App, Result<Value>) + 'static,
    ) {
        let ticket = self.issue();
        let idempotency_key = request.takes_a_key().then(|| attempt.key.clone());
        self.waiting.insert(ticket, Box::new(then));
        self.push(Effect::Call(
            ticket,
            Box::new(request),
            Conditions { idempotency_key, if_match },
            self.project.clone(),
        ));
    }

    pub fn follow(&mut self, request: impl Into<Request>) -> Ticket {
        let ticket = self.issue();
        self.push(Effect::Follow(ticket, Box::new(request.into())));
        ticket
    }

    pub fn hang_up(&mut self, ticket: Option<Ticket>) {
        self.effects.extend(ticket.map(Effect::HangUp));
    }

    pub(super) fn take_effects(&mut self) -> Vec<Effect> {
        mem::take(&mut self.effects)
    }

    pub(super) fn take_waiting(&mut self, ticket: Ticket) -> Option<Then> {
        self.waiting.remove(&ticket)
    }

    fn issue(&mut self) -> Ticket {
        self.last.0 += 1;
        self.last
    }
}

pub fn decode<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|cause| {
        let message = format!("cannot read the node's answer: {cause}");
        Error::new(Code::Version, message, "after an upgrade, run `tabmesh restart`")
    })
}

/// Keeps one request for a thing in flight, however often the thing changes.
#[derive(Debug, Default)]
pub struct Freshness {
    fresh: bool,
    asking: bool,
}

impl Freshness {
    pub fn invalidate(&mut self) {
        self.fresh = false;
    }

    /// Whether to ask now. If so, [`Self::answered`] must follow.
    pub fn due(&mut self) -> bool {
        let due = self.is_due();
        if due {
            (self.fresh, self.asking) = (true, true);
        }
        due
    }

    pub fn is_due(&self) -> bool {
        !self.fresh && !self.asking
    }

    pub fn is_settled(&self) -> bool {
        self.fresh && !self.asking
    }

    pub fn answered(&mut self) {
        self.asking = false;
    }
}
