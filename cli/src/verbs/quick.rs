//! The verbs that a message or a tool call waits for. A parser that knows only these is built in
//! a fraction of the time, and whatever it cannot take goes to the whole one.

use super::{Verb, ask, hook, reply, send};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Quick {
    Ask(ask::Args),
    Hook(hook::Args),
    Reply(reply::Args),
    Send(send::Args),
}

impl From<Quick> for Verb {
    fn from(verb: Quick) -> Self {
        match verb {
            Quick::Ask(args) => Self::Ask(args),
            Quick::Hook(args) => Self::Hook(args),
            Quick::Reply(args) => Self::Reply(args),
            Quick::Send(args) => Self::Send(args),
        }
    }
}
