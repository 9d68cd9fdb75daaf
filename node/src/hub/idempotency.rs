//! Requests that take effect once, however often they are made.
//!
//! A reply is kept in the commit that holds its request's effect, so a crash leaves both or neither.
//! The node that serves a request keeps it, which for a forwarded one is the other node.

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Envelope, RevisionId};
use tabmesh_sync::{self as sync, Local, NodeId, Store, mail::Party};

use super::error::{Result, refuse};

/// How many of the latest replies are kept, of those up to `SMALL` bytes and of the rest.
const MOST_SMALL: u64 = 4_096;
const MOST_LARGE: u64 = 16;
const SMALL: usize = 16 << 10;

/// By key.
const KEPT: Local<Kept> = Local::new("reply");
/// By ring: how many replies have gone into it. By ring and slot: the key that is there.
const COUNT: Local<u64> = Local::new("replies");
const SLOT: Local<String> = Local::new("reply-slot");

#[derive(Serialize, Deserialize)]
struct Kept {
    request: String,
    answer: Answer,
}

/// What a repeat is answered with.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Reply(serde_json::Value),
    /// A shared file whose text was not ready, and follows from its versions.
    File {
        name: String,
        versions: Vec<RevisionId>,
    },
    /// This node has served it or refused it, and is the one to ask again.
    Forwarded(NodeId),
}

/// Hashes of a caller's key, and of the request that came with it.
#[derive(Debug, Clone)]
pub struct Key {
    pub id: String,
    request: String,
}

impl Key {
    pub fn of(caller: &Party, project: Option<&str>, envelope: &Envelope) -> Option<Self> {
        let key = envelope.conditions.idempotency_key.as_ref()?;
        let request = Some(&envelope.request).filter(|request| request.takes_a_key())?;
        let mut request = serde_json::to_value(request).ok()?;
        // These describe the caller, and may differ between its tries.
        request.as_object_mut()?.retain(|field, _| !["caller_env", "size"].contains(&&**field));
        request.sort_all_objects();
        Some(Self { id: hash(&(caller, key)), request: hash(&(project, request)) })
    }

    /// The reply that this request has had already.
    pub fn recall(&self, store: &Store) -> Result<Option<Answer>> {
        match KEPT.of(&self.id).get(store)? {
            Some(Kept { request, answer: Answer::Forwarded(_) }) if request != self.request => {
                Ok(None)
            }
            Some(kept) if kept.request != self.request => refuse(
                Code::Conflict,
                "a different request with that key has taken effect",
                "look at what it did, and use a new key for a new request",
            ),
            kept => Ok(kept.map(|kept| kept.answer)),
        }
    }

    pub fn keep(&self, store: &Store, answer: Answer) -> sync::Result<()> {
        let is_small = !matches!(&answer, Answer::Reply(it) if it.to_string().len() > SMALL);
        let (ring, slots) = if is_small { ("small", MOST_SMALL) } else { ("large", MOST_LARGE) };
        let count = COUNT.of(ring).get_or_default(store)?;
        let slot = SLOT.of(ring).of(count % slots);
        slot.get(store)?.map_or(Ok(()), |oldest| KEPT.of(oldest).remove(store))?;
        COUNT.of(ring).set(store, &(count + 1))?;
        slot.set(store, &self.id)?;
        KEPT.of(&self.id).set(store, &Kept { request: self.request.clone(), answer })
    }

    /// The same for each try of this request, for an id that must be so too.
    pub fn bits(&self) -> u64 {
        let hash = blake3::hash(format!("{}{}", self.id, self.request).as_bytes());
        u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
    }
}

/// 128 bits, in hex.
pub fn hash(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("it is plain data");
    blake3::hash(&json).to_hex()[..32].into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hub::testing::*;

    fn key(caller: u64, key: u64, title: &str) -> Key {
        let key = key.to_string();
        let fields = json!({ "v": 1, "op": "task_add", "title": title, "idempotency_key": key });
        Key::of(&agent(caller), None, &call(fields)).unwrap()
    }

    #[test]
    fn a_key_is_one_callers_and_for_one_request() {
        let cx = context();
        key(1, 1, "a").keep(cx.store(), Answer::Reply(json!(7))).unwrap();
        assert_eq!(key(1, 1, "a").recall(cx.store()).unwrap(), Some(Answer::Reply(json!(7))));
        assert_eq!(key(2, 1, "a").recall(cx.store()).unwrap(), None);
        assert_eq!(refusal(key(1, 1, "b").recall(cx.store())), Code::Conflict);
    }

    #[test]
    fn large_replies_push_out_only_each_other() {
        let cx = context();
        key(1, 0, "a").keep(cx.store(), Answer::Reply(json!(7))).unwrap();
        for number in 1..=MOST_LARGE + 1 {
            key(1, number, "a").keep(cx.store(), Answer::Reply(json!("x".repeat(SMALL)))).unwrap();
        }
        let is_kept = |number| key(1, number, "a").recall(cx.store()).unwrap().is_some();
        assert_eq!([0, 1, 2].map(is_kept), [true, false, true]);
    }
}
