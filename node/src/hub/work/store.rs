//! `store`: JSON values by key.

use rand::RngExt;
use tabmesh_protocol::{Code, limits, reply::Stored, request::StoreSet};
use tabmesh_sync::{
    self as sync, NodeId,
    work::{Entry, Value, Write, WriteId},
};

use super::{Note, PATIENCE, Wait};
use crate::hub::{
    Hub, Result, given, refuse,
    requests::{self, Outcome},
};

const MOST_KEYS: usize = 10_000;
/// JSON readers stop at some depth (serde_json at 128), and a reply wraps the value in more.
const MOST_LEVELS: usize = 100;

fn levels(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(levels).max().unwrap_or(0),
        serde_json::Value::Object(fields) => 1 + fields.values().map(levels).max().unwrap_or(0),
        _ => 0,
    }
}

/// Something other than a deletion stands.
fn is_set(value: &Value) -> bool {
    value.writes.iter().any(|(_, json)| json.is_some())
}

fn present(Value { version, writes }: Value) -> Stored {
    // A value that its deleter had not seen stands, and the deletion shows as null beside it.
    let (mut values, deleted): (Vec<_>, Vec<_>) =
        writes.into_iter().map(|(_, json)| json).partition(Option::is_some);
    values.extend(deleted.into_iter().take(1));
    let mut values = values
        .into_iter()
        .map(|json| json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default());
    let value = values.next().unwrap_or_default();
    Stored { conflicts: values.filter(|other| *other != value).collect(), value, version }
}

impl Hub {
    pub(super) fn store_get(&self, key: &str) -> Result<Outcome> {
        let key = given::label("key", key)?;
        let value = self.replica.values().get(&key)?;
        if !is_set(&value) {
            let hint =
                format!("it is at version {}; `tabmesh store list` lists the keys", value.version);
            return refuse(Code::NotFound, format!("the store has no value for {key:?}"), hint);
        }
        Ok(present(value).into())
    }

    pub(super) fn store_list(&self, prefix: &str) -> Result<Outcome> {
        Ok(self.replica.values().keys(prefix.trim(), MOST_KEYS)?.into())
    }

    pub(super) fn store_set(&mut self, call: &StoreSet) -> Result<Outcome> {
        self.must_be_a_member()?;
        let (key, json) =
            (given::label("key", &call.key)?, (!call.delete).then(|| call.value.to_string()));
        if json.as_ref().is_some_and(|json| json.len() > limits::VALUE) {
            return refuse(
                Code::TooLarge,
                "a value holds at most 1 MiB of JSON",
                "use a shared file, or an attachment",
            );
        }
        if levels(&call.value) > MOST_LEVELS {
            let message = format!("a value is nested at most {MOST_LEVELS} deep");
            return refuse(Code::Invalid, message, "flatten it, or store it as a string");
        }
        if call.if_version.is_some()
            && let Some(wait) =
                self.await_arbiter("`--if-version` needs it; a plain write does not")?
        {
            return Ok(wait);
        }
        let held = self.replica.values().get(&key)?;
        if call.only_new && is_set(&held) {
            let message = format!("the key {key:?} exists already");
            return refuse(Code::Conflict, message, "nothing was written; edit it instead");
        }
        if call.if_version.is_some_and(|version| version != held.version) {
            return self.stale(&key);
        }
        let (id, arbiter) = (WriteId(self.rng.random()), self.replica.claims().seat()?.arbiter);
        let write = Write { id, key: key.clone(), json, replaces: held.ids() };
        if call.if_version.is_some() && arbiter != self.replica.me() {
            self.send_note(arbiter, Note::Swap(write))?;
            return Ok(Outcome::Wait(requests::Wait::Work(Wait::Swap { id, key }), PATIENCE));
        }
        self.replica.append_work(Entry::Write(write))?;
        Ok(present(self.replica.values().get(&key)?).into())
    }

    fn stale(&self, key: &str) -> Result<Outcome> {
        let message = format!("{key:?} is at version {}", self.replica.values().get(key)?.version);
        refuse(Code::Conflict, message, "nothing was written; get it again, and start from that")
    }

    pub(super) fn swap_for(&mut self, peer: NodeId, write: Write) -> sync::Result<()> {
        if self.own_seat()?.is_none() {
            Ok(())
        } else if self.replica.values().get(&write.key)?.ids() == write.replaces {
            self.replica.append_work(Entry::Write(write))
        } else {
            self.send_note(peer, Note::Stale(write.id))
        }
    }

    pub(super) fn write_refused(&mut self, refused: WriteId) {
        let awaits = |wait: &requests::Wait| match wait {
            requests::Wait::Work(Wait::Swap { id, .. }) => *id == refused,
            _ => false,
        };
        if self.waiting.values().any(|waiting| awaits(&waiting.wait)) {
            self.work.stale_writes.insert(refused);
        }
    }

    pub(super) fn poll_swap(&mut self, id: WriteId, key: &str, late: bool) -> Result<Outcome> {
        if self.replica.values().knows(id)? {
            Ok(present(self.replica.values().get(key)?).into())
        } else if self.work.stale_writes.remove(&id) {
            self.stale(key)
        } else if late {
            let hint = "the write may or may not have been made; get the key to see";
            refuse(Code::TimedOut, "the arbiter did not answer in time", hint)
        } else {
            Ok(Outcome::Pending)
        }
    }
}
