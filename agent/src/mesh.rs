//! What a runtime needs of its node.

use std::{path::Path, rc::Rc};

use tabmesh_protocol::reply::Verdict;

use crate::{
    conversation::{Conversation, Ending},
    event::Request,
    tools::{OffLimits, Tool},
};

/// None of these fails: an agent whose node is away works on, with less.
#[allow(async_fn_in_trait, reason = "the runtime has one thread")]
pub trait Mesh {
    /// A conversation starts, or has lost its context. Returns the agent's briefing.
    async fn brief(&self, conversation: &Conversation) -> Option<String>;

    /// Gives the receipt for any mail in a prompt. False if the model has had that already.
    fn accept(&self, prompt: &str) -> bool;

    /// A turn begins in this conversation, which now has a file.
    async fn begin(&self, conversation: &Conversation);

    /// Mail that has come during the turn. It counts as received.
    async fn mail(&self) -> Option<String>;

    async fn end(&self, ending: &Ending);

    /// The mesh's tools, and those of plugins.
    async fn tools(&self) -> Vec<Rc<dyn Tool>>;

    /// Why the agent may not change this file, if another has claimed it.
    async fn claim_on(&self, path: &Path) -> Option<String>;

    /// The files that rules keep from being read unasked, which a search then leaves out.
    fn off_limits(&self, cwd: &Path) -> OffLimits;

    /// What rules and the mode say. `None` leaves it to a person.
    async fn rule(&self, request: &Request) -> Option<Verdict>;

    /// Asks the agent's person, on all their machines. `None` if no answer can come any more.
    async fn ask(&self, request: &Request) -> Option<Verdict>;

    /// The person has answered at the agent's own screen, while [`Self::ask`] waits.
    async fn answered(&self, allow: bool);
}
