use tabmesh_protocol::request::Resolve;

use crate::{context::Context, failure::Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// The question's id, or a unique prefix
    id: String,
}

pub fn run(cx: &Context, Args { id }: Args) -> Outcome {
    cx.print(&cx.call(Resolve { id })?, |question| format!("resolved {}", question.id))
}
