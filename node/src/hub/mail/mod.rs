//! Writing and reading messages, direct and in channels.

mod address;
mod channels;
mod log;
mod mentions;
mod offers;
mod posts;
mod questions;
mod read;
mod retract;
mod search;
#[cfg(test)]
mod tests;
mod write;

use tabmesh_protocol::{MessageId, request};
use tabmesh_sync::mail::{Message, Party};

use super::{
    caller::Caller,
    context::Context,
    error::Result,
    outcome::{Outcome, done},
    presence::View,
};

/// For the answer to a question.
#[derive(Debug)]
pub struct Wait {
    question: MessageId,
    reader: Party,
}

/// All its state is replicated, so one is made for each request.
pub struct Mail<'a> {
    cx: &'a mut Context,
    agents: View<'a>,
}

impl<'a> Mail<'a> {
    pub fn new(cx: &'a mut Context, agents: View<'a>) -> Self {
        Self { cx, agents }
    }

    fn is_own_plugins(&self, message: &Message) -> bool {
        message.is_from_a_plugin() && message.from == Party::Operator(self.cx.me())
    }

    pub fn serve_channels(
        &mut self,
        caller: &Caller,
        request: &request::Channels,
    ) -> Result<Outcome<Wait>> {
        use request::Channels::*;
        match request {
            Post(call) => self.post(caller, call),
            Log(call) => self.log(caller, call),
            ChannelList(_) => Ok(self.channels(&caller.party)?.into()),
            ChannelCreate(call) => self.create_channel(caller, call),
            ChannelReaders(call) => self.set_readers(caller, call),
            ChannelSet(call) if call.read && caller.is_plugin => {
                caller.must_be_a_person("mark its person's channels as read").and(done())
            }
            ChannelSet(call) => self.set_channel(caller, call),
        }
    }
}
