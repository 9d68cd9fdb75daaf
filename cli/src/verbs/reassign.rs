use tabmesh_protocol::request::Reassign;

use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    /// The question's id, or a unique prefix
    id: String,
    /// Whom to ask instead
    to: String,
}

pub fn run(cx: &Context, Args { id, to }: Args) -> Outcome {
    cx.print(&cx.call(Reassign { id, to })?, render::sent)
}
