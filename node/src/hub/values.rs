//! `store`: JSON values by key.

use std::collections::BTreeMap;

use rand::RngExt;
use tabmesh_protocol::{
    Code, Listing, Remedy, hint, limits,
    reply::{Action, Stored},
    request::{StoreList, StoreSet},
};
use tabmesh_sync::{
    self as sync, NodeId,
    work::{Entry, Value, Write, WriteId},
};

use super::{
    caller::Caller,
    claims::{self, Claims, PATIENCE},
    context::Context,
    error::{Result, refuse},
    idempotency,
    io::ClientId,
    offers::Offers,
    outcome::Outcome,
    peers::Peers,
    validate,
    wire::Note,
};

/// For the arbiter to make a write, or to refuse it.
#[derive(Debug)]
pub struct Wait {
    client: ClientId,
    key: String,
}

#[derive(Default)]
pub struct Values {
    /// The conditional writes that requests have sent to the arbiter.
    swaps: BTreeMap<ClientId, Swap>,
}

struct Swap {
    id: WriteId,
    is_refused: bool,
}

impl Values {
    pub fn set(
        &mut self,
        cx: &mut Context,
        peers: &Peers,
        claims: &Claims,
        caller: &Caller,
        call: &StoreSet,
    ) -> Result<Outcome<Wait>> {
        cx.names().must_be_a_member()?;
        let key = validate::label("key", &call.key)?;
        let json = (!call.delete).then(|| checked_json(call)).transpose()?;
        // The arbiter may have made the write of a request that got no answer.
        let id = WriteId(caller.key.as_ref().map_or_else(|| cx.rng.random(), |it| it.bits() as _));
        if cx.replica.values().knows(id)? {
            return Ok(present_key(cx, &key)?.into());
        }
        if call.if_version.is_some()
            && let Some(wait) = claims.await_arbiter(
                cx,
                peers,
                "`--if-version` needs it; a plain write does not",
            )?
        {
            return Ok(wait);
        }
        let held = cx.replica.values().get(&key)?;
        caller.must_match(&version(&held), format_args!("{key:?}"))?;
        if call.only_new && is_set(&held) {
            let message = format!("the key {key:?} exists already");
            return refuse(Code::Conflict, message, "nothing was written; edit it instead");
        }
        if call.if_version.is_some_and(|version| version != held.version) {
            return stale(cx, &key);
        }
        let (client, arbiter) = (caller.client, cx.replica.claims().term()?.arbiter);
        let write = Write { id, key: key.clone(), json, replaces: held.ids() };
        if call.if_version.is_some() && arbiter != cx.me() {
            claims::send_note(cx, arbiter, Note::Swap(write))?;
            self.swaps.insert(client, Swap { id, is_refused: false });
            return Ok(Outcome::Wait(Wait { client, key }, PATIENCE));
        }
        cx.replica.append_work(Entry::Write(write))?;
        Ok(present_key(cx, &key)?.into())
    }

    pub fn poll_wait(
        &self,
        cx: &Context,
        Wait { client, key }: &Wait,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        match self.swaps.get(client) {
            Some(swap) if cx.replica.values().knows(swap.id)? => Ok(present_key(cx, key)?.into()),
            Some(swap) if swap.is_refused => stale(cx, key),
            _ if is_late => {
                let hint = "the write may or may not have been made; get the key to see";
                refuse(Code::TimedOut, "the arbiter did not answer in time", hint)
            }
            _ => Ok(Outcome::Pending),
        }
    }

    pub fn handle_swap_refused(&mut self, id: WriteId) {
        self.swaps.values_mut().for_each(|swap| swap.is_refused |= swap.id == id);
    }

    pub fn handle_request_ended(&mut self, client: ClientId) {
        self.swaps.remove(&client);
    }
}

pub fn get(cx: &Context, key: &str) -> Result<Outcome> {
    let key = validate::label("key", key)?;
    let value = cx.replica.values().get(&key)?;
    if !is_set(&value) {
        let version = value.version;
        let hint =
            hint!("it is at version {version}; {} lists the keys", Remedy::list(Listing::Store));
        return refuse(Code::NotFound, format!("the store has no value for {key:?}"), hint);
    }
    Ok(present(cx, value)?.into())
}

pub fn list(cx: &Context, StoreList { prefix, after }: &StoreList) -> Result<Outcome> {
    Ok(cx
        .replica
        .values()
        .keys(prefix.trim(), after.as_deref().unwrap_or_default(), limits::KEYS)?
        .into())
}

/// As the arbiter, makes a peer's conditional write.
pub fn handle_swap(
    cx: &mut Context,
    peers: &Peers,
    claims: &Claims,
    peer: NodeId,
    write: Write,
) -> sync::Result<()> {
    if claims.own_term(cx, peers)?.is_none() {
        Ok(())
    } else if cx.replica.values().get(&write.key)?.ids() == write.replaces {
        cx.replica.append_work(Entry::Write(write))
    } else {
        claims::send_note(cx, peer, Note::Stale(write.id))
    }
}

fn stale(cx: &Context, key: &str) -> Result<Outcome<Wait>> {
    let message = format!("{key:?} is at version {}", cx.replica.values().get(key)?.version);
    refuse(Code::Conflict, message, "nothing was written; get it again, and start from that")
}

fn checked_json(call: &StoreSet) -> Result<String> {
    let json = match &call.json {
        Some(json) => json.trim().into(),
        None => sync::canonical_json(call.value.clone()),
    };
    if json.len() > limits::VALUE {
        let hint = "use a shared file, or an attachment";
        return refuse(Code::TooLarge, "a value holds at most 1 MiB of JSON", hint);
    }
    let written =
        call.json.is_some().then(|| serde_json::from_str(&json)).transpose().or_else(|error| {
            let hint = "correct it, or put it in double quotes to store it as text";
            refuse(Code::Invalid, format!("the value is not JSON: {error}"), hint)
        })?;
    validate::nesting(written.as_ref().unwrap_or(&call.value))?;
    Ok(json)
}

/// It holds something other than a deletion.
fn is_set(value: &Value) -> bool {
    value.writes.iter().any(|(_, json)| json.is_some())
}

/// What an edit is offered for. Unlike the count of writes, it needs no arbiter to mean one thing.
fn version(value: &Value) -> String {
    idempotency::hash(&value.ids())
}

fn present_key(cx: &Context, key: &str) -> sync::Result<Stored> {
    present(cx, cx.replica.values().get(key)?)
}

fn present(cx: &Context, held: Value) -> sync::Result<Stored> {
    let mut offers = Offers::default();
    for action in [Action::Edit, Action::Delete].into_iter().filter(|_| cx.offered_to.is_some()) {
        offers.add_for(&version(&held), action, cx.names().must_be_a_member())?;
    }
    // A value that its deleter had not seen is kept, and the deletion shows as null beside it.
    let (mut texts, deleted): (Vec<_>, Vec<_>) =
        held.writes.into_iter().map(|(_, json)| json).partition(Option::is_some);
    texts.extend(deleted.into_iter().take(1));
    let read = |json: String| Some((serde_json::from_str(&json).ok()?, json));
    let null = || (serde_json::Value::Null, "null".to_owned());
    let mut all = texts.into_iter().map(|json| json.and_then(read).unwrap_or_else(null));
    let (value, text) = all.next().unwrap_or_else(null);
    let (conflicts, others): (_, Vec<_>) = all.filter(|(_, other)| *other != text).unzip();
    let json = [text].into_iter().chain(others).collect();
    Ok(Stored { value, version: held.version, conflicts, json, actions: offers.0 })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hub::testing::*;

    fn set(cx: &mut Context, fields: serde_json::Value) -> Result<Outcome<Wait>> {
        let (peers, mut claims) = (Peers::default(), Claims::default());
        claims.poll(cx, &peers).unwrap();
        let caller = operator(cx);
        Values::default().set(cx, &peers, &claims, &caller, &call(fields))
    }

    #[test]
    fn a_conditional_write_needs_the_present_version() {
        let mut cx = context();
        let Stored { version, .. } = reply(set(&mut cx, json!({ "key": "k", "value": 1 })));
        let swap = |value| json!({ "key": "k", "value": value, "if_version": version });
        assert_eq!(reply::<Stored>(set(&mut cx, swap(2))).value, 2);
        assert_eq!(refusal(set(&mut cx, swap(3))), Code::Conflict);
        assert_eq!(reply::<Stored>(get(&cx, "k")).value, 2);
    }

    #[test]
    fn a_deleted_key_is_free_again() {
        let mut cx = context();
        let create = json!({ "key": "k", "value": null, "only_new": true });
        set(&mut cx, create.clone()).unwrap();
        assert_eq!(refusal(set(&mut cx, create.clone())), Code::Conflict);
        set(&mut cx, json!({ "key": "k", "delete": true })).unwrap();
        assert_eq!(refusal(get(&cx, "k")), Code::NotFound);
        set(&mut cx, create).unwrap();
    }
}
