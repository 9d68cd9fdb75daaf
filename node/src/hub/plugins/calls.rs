//! The work that the host has been given: at most one invocation for each request.

use std::{collections::BTreeMap, mem};

use serde_json::Value;
use tabmesh_protocol::{
    Code, Error,
    reply::{Invocation, Work},
};
use tabmesh_sync::roster::Agent;

use crate::hub::io::ClientId;

const MOST_OPEN: usize = 256;
/// Every ping has this id, and no other invocation does.
pub const PING: u64 = 0;

pub enum Answer {
    Value(Value),
    /// The plugin's own error.
    Raised(String),
    /// The host has gone.
    Lost(Error),
    Late,
}

#[derive(Default)]
pub struct Calls {
    last: u64,
    open: BTreeMap<ClientId, Call>,
    /// What the host has yet to be sent.
    queue: Vec<Invocation>,
}

struct Call {
    id: u64,
    answer: Option<Answer>,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn begin(
        &mut self,
        client: ClientId,
        agent: Option<&Agent>,
        work: Work,
    ) -> Result<(), Error> {
        if self.open.len() >= MOST_OPEN {
            let message = format!("{MOST_OPEN} requests are waiting for plugins already");
            return Err(Error::new(Code::TooLarge, message, "try again once some have ended"));
        }
        self.last += 1;
        self.open.insert(client, Call { id: self.last, answer: None });
        self.queue.push(Invocation {
            id: self.last,
            agent_id: agent.map(|agent| format!("{:016x}", agent.id.0)),
            harness: agent.and_then(|agent| Some(agent.harness.as_ref()?.to_string())),
            work,
        });
        Ok(())
    }

    pub fn ping(&mut self) {
        self.signal(PING, Work::Ping);
    }

    pub fn take_queue(&mut self) -> Vec<Invocation> {
        mem::take(&mut self.queue)
    }

    /// An answer that nobody waits for any more is dropped.
    pub fn settle(&mut self, id: u64, answer: Answer) {
        if let Some(call) = self.open.values_mut().find(|call| call.id == id) {
            call.answer.get_or_insert(answer);
        }
    }

    pub fn fail_all(&mut self, error: &Error) {
        self.queue.clear();
        for call in self.open.values_mut() {
            call.answer.get_or_insert_with(|| Answer::Lost(error.clone()));
        }
    }

    /// `None` while it is still to come.
    pub fn take_answer(&mut self, client: ClientId, is_late: bool) -> Option<Answer> {
        let is_open = self.open.get(&client).is_some_and(|call| call.answer.is_none());
        (is_late || !is_open).then(|| self.end(client).unwrap_or(Answer::Late))
    }

    /// Work that has no answer yet is called off.
    pub fn end(&mut self, client: ClientId) -> Option<Answer> {
        let Call { id, answer } = self.open.remove(&client)?;
        if answer.is_none() && self.queue.extract_if(.., |queued| queued.id == id).count() == 0 {
            self.signal(id, Work::Cancel);
        }
        answer
    }

    fn signal(&mut self, id: u64, work: Work) {
        self.queue.push(Invocation { id, agent_id: None, harness: None, work });
    }
}
