//! How far each message has come, on record and in the event log.

use tabmesh_protocol::{EventKind, MessageId, reply::Kind};
use tabmesh_sync::{
    self as sync, ViewChange,
    mail::{Entry, Message, Party, Stage},
};

use super::context::Context;

/// Writes a receipt, if it says anything new.
pub fn advance(cx: &mut Context, id: MessageId, stage: Stage) -> sync::Result<()> {
    match cx.replica.mail().get(id)? {
        Some(stored) if stored.stage < stage => cx.replica.append(Entry::Receipt { id, stage }),
        _ => Ok(()),
    }
}

/// Writes the first receipt, if this is the recipient's node.
pub fn note_arrival(cx: &mut Context, message: &Message) -> sync::Result<()> {
    let is_home = match message.to {
        Party::Agent(agent) => cx.replica.agents().get(agent).is_some_and(|it| it.host == cx.me()),
        _ => cx.names().is_same(&Party::Operator(cx.me()), &message.to),
    };
    if is_home { advance(cx, message.id, Stage::Arrived) } else { Ok(()) }
}

pub fn handle_view_change(cx: &mut Context, change: &ViewChange) -> sync::Result<()> {
    match *change {
        ViewChange::Message { ref message, .. } => {
            let (from, to) = (cx.names().sender(message), cx.names().label(&message.to));
            cx.emit(&EventKind::Message { id: message.id, kind: message.kind, from, to })?;
            mark_dirty(cx, &message.to);
            if message.kind == Kind::Ask {
                mark_dirty(cx, &message.from);
            }
            note_arrival(cx, message)
        }
        ViewChange::Envelope { ref to, .. } => {
            mark_dirty(cx, to);
            Ok(())
        }
        ViewChange::Inquiry { id, stage, settled } => answer_inquiry(cx, id, stage, settled),
        ViewChange::Stage { id, ref to, was, stage } => {
            mark_dirty(cx, to);
            let delivery = stage.delivery();
            if delivery == was.delivery() {
                Ok(())
            } else {
                cx.emit(&EventKind::Delivery { id, delivery })
            }
        }
        ViewChange::Settled { id, ref to } => {
            mark_dirty(cx, to);
            let question = cx.replica.mail().get(id)?.filter(|it| it.message.kind == Kind::Ask);
            let Some(question) = question else { return Ok(()) };
            mark_dirty(cx, &question.message.from);
            cx.emit(&EventKind::Settled { id })
        }
        ViewChange::Retracted { ref message, .. } => {
            mark_dirty(cx, &message.to);
            cx.emit(&EventKind::Retracted { id: message.id })
        }
        _ => Ok(()),
    }
}

/// Publishes what this node knew of a message in format 1, if another knows less.
fn answer_inquiry(
    cx: &mut Context,
    id: MessageId,
    stage: Stage,
    settled: bool,
) -> sync::Result<()> {
    let Some(known) = cx.replica.mail().get(id)?.filter(|it| it.is_local) else { return Ok(()) };
    let [is_senders, is_recipients] = [&known.message.from, &known.message.to]
        .map(|party| cx.replica.roster().speaks_for(cx.me(), party));
    if is_recipients && known.stage > stage {
        cx.replica.append(Entry::Receipt { id, stage: known.stage })?;
    }
    if (is_senders || is_recipients) && known.settled && !settled {
        cx.replica.append(Entry::Resolve { id })?;
    }
    Ok(())
}

/// The recipient's mail has changed.
pub fn mark_dirty(cx: &mut Context, recipient: &Party) {
    if let Party::Agent(agent) = *recipient {
        cx.mark_dirty(agent);
    }
}
