use tabmesh_protocol::request::Interrupt;

use crate::{context::Context, failure::Outcome, render::inline};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    name: String,
}

pub fn run(cx: &Context, Args { name }: Args) -> Outcome {
    let reply = cx.call(Interrupt { name: name.clone() })?;
    cx.print(&reply, |reply| match reply.interrupted {
        true => format!("interrupted {}", inline(&name)),
        false => format!("{} is in no turn", inline(&name)),
    })
}
