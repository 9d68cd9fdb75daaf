use tabmesh_protocol::request::Retract;

use crate::{context::Context, failure::Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique prefix
    id: String,
}

pub fn run(cx: &Context, Args { id }: Args) -> Outcome {
    let done = cx.call(Retract { id })?;
    output::note(
        "this hides the message and does not erase it: every member still stores its text, and it may have been read; if it held a secret, change that",
    );
    cx.print(&done, |_| "retracted".into())
}
