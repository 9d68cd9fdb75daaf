//! From a request to its one response, now or after a wait.

use std::{collections::BTreeMap, mem, time::Duration};

use tabmesh_protocol::{Code, Error};
use tabmesh_sync as sync;

use super::{
    context::Context,
    error::{self, Result},
    event::Event,
    io::{ClientId, Effect, Response},
    outcome::Outcome,
    routes::Wait,
};

/// Requests that may wait at once.
const MAX_WAITING: usize = 4_096;

#[derive(Default)]
pub struct Requests {
    waiting: BTreeMap<ClientId, Waiting>,
    /// They follow the step's other effects, so a client finds those under way when it is answered.
    responses: Vec<Effect>,
}

pub struct Waiting {
    pub wait: Wait,
    deadline: Option<Duration>,
}

impl Waiting {
    pub fn new(wait: Wait) -> Self {
        Self { wait, deadline: None }
    }

    pub fn is_late(&self, cx: &Context) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= cx.now.steady)
    }
}

impl Requests {
    pub fn clients(&self, chosen: impl Fn(&Wait) -> bool) -> Vec<ClientId> {
        self.waiting.iter().filter(|(_, it)| chosen(&it.wait)).map(|(&client, _)| client).collect()
    }

    pub fn take(&mut self, client: ClientId) -> Option<Waiting> {
        self.waiting.remove(&client)
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.waiting.values().filter_map(|waiting| waiting.deadline).min()
    }

    /// Answers a request, or keeps it for the next poll.
    pub fn conclude(
        &mut self,
        cx: &mut Context,
        client: ClientId,
        mut waiting: Waiting,
        outcome: Result<Outcome<Wait>>,
    ) -> sync::Result<()> {
        let refusal = |error| Some(Response::Reply(Err(error)));
        let response = match error::split(outcome)? {
            Err(error) => refusal(error),
            Ok(Outcome::Done(response)) => Some(response),
            Ok(Outcome::Retry(error, _)) if waiting.is_late(cx) => refusal(error),
            Ok(_) if self.waiting.len() >= MAX_WAITING => {
                let message = format!("{MAX_WAITING} requests are waiting already");
                refusal(Error::new(Code::TooLarge, message, "end some clients that wait or follow"))
            }
            Ok(Outcome::Retry(_, patience)) => {
                waiting.deadline.get_or_insert(cx.now.steady + patience);
                None
            }
            Ok(Outcome::Wait(wait, patience)) => {
                waiting = Waiting { wait, deadline: cx.now.steady.checked_add(patience) };
                None
            }
            Ok(Outcome::Stream(cursor)) => {
                waiting = Waiting::new(Wait::Stream(cursor));
                None
            }
            Ok(Outcome::Pending) => None,
        };
        match response {
            Some(response) => self.respond(cx, client, response)?,
            None => drop(self.waiting.insert(client, waiting)),
        }
        Ok(())
    }

    pub fn respond(
        &mut self,
        cx: &mut Context,
        client: ClientId,
        response: Response,
    ) -> sync::Result<()> {
        if let Some(key) = cx.keys.get(&client)
            && let Some(answer) = response.answer()
        {
            key.keep(cx.store(), answer)?;
        }
        self.responses.push(Effect::Respond(client, response));
        self.end(cx, client);
        Ok(())
    }

    /// A tab starts or stops whether or not anyone waits, so with a key, a retry is to learn how that went.
    pub fn handle_client_gone(&mut self, cx: &mut Context, client: ClientId) {
        let goes_on = self.waiting.get(&client).is_some_and(|it| matches!(it.wait, Wait::Tabs(_)));
        if !(goes_on && cx.keys.contains_key(&client)) {
            self.end(cx, client);
        }
    }

    fn end(&mut self, cx: &mut Context, client: ClientId) {
        self.waiting.remove(&client);
        cx.keys.remove(&client);
        cx.publish(Event::RequestEnded(client));
    }

    pub fn take_responses(&mut self) -> Vec<Effect> {
        mem::take(&mut self.responses)
    }
}
