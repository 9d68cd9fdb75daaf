use tabmesh_protocol::request::Stop;

use crate::{context::Context, failure::Outcome, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    name: String,
}

pub fn run(cx: &Context, Args { name }: Args) -> Outcome {
    let done = cx.call(Stop { name: name.clone() })?;
    cx.print(&done, |_| format!("stopped {}", inline(&name)))
}
