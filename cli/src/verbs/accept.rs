use tabmesh_protocol::request::Accept;

use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    /// A person, or any of their nodes
    who: String,
    /// For this agent of yours, and not for all; repeatable
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// Withdraw your consent, or refuse it; their mail is then held without a word
    #[arg(long)]
    undo: bool,
}

pub fn run(cx: &Context, Args { who, agent, undo }: Args) -> Outcome {
    cx.print(&cx.call(Accept { who, agents: agent, undo })?, render::person)
}
