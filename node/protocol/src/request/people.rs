//! People, owners and consent. `who` is a person, or any of their nodes.

use crate::reply;

requests! {
    Persons:
    /// This node's person first.
    People {} -> Vec<reply::Person>, allow [Agent, Browser];
    /// Lets a person's mail, mentions, tasks, personas and notes reach this person's agents.
    Accept {
        pub who: String,
        /// For these and any that were named before, and no others. If empty, for all.
        pub agents: Vec<String>,
        /// Withdraw that consent, or refuse it.
        pub undo: bool,
    } -> reply::Person, allow [Browser], action "accept a person";
    /// Makes a person an owner of the mesh, for good.
    Promote { pub who: String } -> reply::Person, action "name an owner";
}
