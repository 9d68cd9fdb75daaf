use tabmesh_protocol::request::Retract;

use crate::{context::Context, failure::Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique prefix
    id: String,
}

pub fn run(cx: &Context, Args { id }: Args) -> Outcome {
    let retracted = cx.call(Retract { id })?;
    output::note(&format!(
        "tabmesh cannot erase it from {}; if it held a secret, replace that",
        retracted.out_of_reach.join("; ")
    ));
    cx.print(&retracted, |_| "retracted".into())
}
