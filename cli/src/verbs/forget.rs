use tabmesh_protocol::request::Forget;

use crate::{context::Context, failure::Outcome, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    name: String,
}

pub fn run(cx: &Context, Args { name }: Args) -> Outcome {
    let done = cx.call(Forget { name: name.clone() })?;
    cx.print(&done, |_| format!("forgot {}; its messages stay in the history", inline(&name)))
}
