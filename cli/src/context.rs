//! What every verb is given: the global options, and the ways to reach the node.

use std::{
    collections::BTreeMap,
    env, thread,
    time::{Duration, Instant},
};

use serde::Serialize;
use tabmesh_protocol::{Call, Client, Code, Conditions, Home, Result, TabId, request::Person};

use crate::{daemon, failure::Outcome, output};

/// How often a waiting verb looks for a node that went away.
const RECONNECT_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Context {
    pub json: bool,
    pub acting_as: Option<String>,
    pub project: Option<String>,
}

#[derive(Default, clap::Args)]
pub struct Key {
    /// Makes it safe to repeat: the same key twice has one effect
    #[arg(long)]
    key: Option<String>,
}

impl Key {
    pub fn is_given(&self) -> bool {
        self.key.is_some()
    }
}

impl Context {
    /// Connects, starting the node if it is not running.
    pub fn client(&self) -> Result<Client> {
        Ok(self.place(daemon::connect(&Home::from_env()?)?))
    }

    /// Connects only to a node that is running.
    pub fn running_client(&self) -> Result<Client> {
        Ok(self.place(Client::connect(&Home::from_env()?)?))
    }

    fn place(&self, client: Client) -> Client {
        client.acting_as(self.acting_as.clone()).in_project(self.project.clone())
    }

    pub fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        self.client()?.call(call)
    }

    /// With a key, the same call twice has one effect.
    pub fn call_once<C: Call>(&self, call: C, Key { key }: Key) -> Result<C::Reply> {
        self.client()?.call_if(call, Conditions { idempotency_key: key, if_match: None })
    }

    /// For verbs that work on the home's files. They go on if the node is past answering, since
    /// that is when they are needed.
    pub fn must_be_a_person(&self, action: &str) -> Result<()> {
        let is_marked = tab().is_some() || env::var_os(Client::PLUGIN_VARIABLE).is_some();
        let client = if is_marked { self.client() } else { self.running_client() };
        match client.and_then(|client| {
            client.patient_for(Client::MOMENT).call(Person { action: action.into() })
        }) {
            Err(error) if error.code == Code::Denied => Err(error),
            _ => Ok(()),
        }
    }

    /// Repeats `attempt` for as long as the node is away, up to `deadline`. It never starts
    /// the node, or `down` could not keep one down while some verb waits.
    pub fn across_restarts<T>(
        &self,
        deadline: Option<Instant>,
        mut attempt: impl FnMut(Client) -> Result<T>,
    ) -> Result<T> {
        loop {
            let result = self.running_client().and_then(&mut attempt);
            let away = result.as_ref().is_err_and(|error| error.code == Code::NodeDown);
            if !away || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return result;
            }
            thread::sleep(RECONNECT_EVERY);
        }
    }

    /// Prints `value` as JSON, or as `text` words it.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Outcome {
        output::line(if self.json { output::to_json(value) } else { text(value) })
    }
}

/// The tab that this process runs in.
pub fn tab() -> Option<TabId> {
    env::var(Client::TAB_VARIABLE).ok()?.parse().ok()
}

/// This process's environment, for a tab to start with.
pub fn environment() -> BTreeMap<String, String> {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Makes one request safe to repeat when the node goes away before it answers.
pub fn fresh_key() -> String {
    format!("{:032x}", rand::random::<u128>())
}
