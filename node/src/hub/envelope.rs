//! A message's id, and what it carries so that it is delivered in order.

use serde::Serialize;
use tabmesh_protocol::{MessageId, reply::Kind};
use tabmesh_sync::{
    self as sync, Seed,
    mail::{Follows, Message, Party, Stored},
    roster::Term,
};

use super::context::Context;

/// The number that `cause` always gives, on any node.
pub fn derived_id(cause: &impl Serialize) -> MessageId {
    MessageId::from_bits(derived_seed(cause).0)
}

/// For a message's id, so that saying it twice says it once.
pub fn derived_seed(cause: &impl Serialize) -> Seed {
    let hash = blake3::hash(&postcard::to_stdvec(cause).expect("plain data always serialises"));
    Seed(hash.as_bytes().first_chunk().copied().map_or(0, u64::from_le_bytes))
}

/// The message that was written with a derived seed, which gives `id`. In format 1, the seed was
/// the id itself. Anyone can foresee both, so another person's message does not count.
pub fn written_with(cx: &Context, seed: Seed, id: MessageId) -> sync::Result<Option<Stored>> {
    let is_ours = |it: &Stored| it.is_local || cx.replica.roster().is_own(it.author);
    match cx.replica.mail().get(id)?.filter(is_ours) {
        None => Ok(cx.replica.mail().get(MessageId::from_bits(seed.0))?.filter(is_ours)),
        found => Ok(found),
    }
}

/// At depth 0, and in reply to nothing.
pub fn new(cx: &Context, seed: Seed, kind: Kind, from: Party, to: Party) -> sync::Result<Message> {
    let (mut term, mut follows) = (Term(0), Follows::default());
    if let Party::Agent(agent) = to {
        term = cx.replica.agents().get(agent).map_or(term, |agent| agent.place.term);
        follows = predecessors(cx, &from, &to)?;
    }
    let id = if kind == Kind::Notice { seed.notice_id(&to) } else { seed.message_id(&from) };
    Ok(Message { id, kind, from, to, re: None, depth: 0, term, follows, sent_at: cx.now.wall })
}

/// What the recipient's node must hold first: the sender's last message to it from any node,
/// and a person's last from this one.
fn predecessors(cx: &Context, from: &Party, to: &Party) -> sync::Result<Follows> {
    let mut lasts = Vec::new();
    for alias in cx.names().aliases(from) {
        lasts.extend(cx.replica.mail().last_between(&alias, to)?);
    }
    let latest = lasts.iter().map(Stored::order).max();
    lasts.retain(|last| Some(last.order()) == latest || last.author == cx.me());
    let tips = lasts.iter().flat_map(|last| {
        cx.replica.tips_beside(last.author, last.clock).map(|tip| (last.author, tip))
    });
    Ok(Follows(tips.collect()))
}

/// That of the post which repeats a reply in its channel.
pub fn echo_seed(reply: MessageId) -> Seed {
    derived_seed(&("echo", reply))
}

/// That of a reply's echo, and the one that it had in format 1.
pub fn echo_ids(reply: &Message) -> [MessageId; 2] {
    let seed = echo_seed(reply.id);
    [seed.message_id(&reply.from), MessageId::from_bits(seed.0)]
}
