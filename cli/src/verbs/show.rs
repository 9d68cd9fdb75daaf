use tabmesh_protocol::request::Show;
use tabmesh_terminal::text::safe;

use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique prefix
    id: String,
}

pub fn run(cx: &Context, Args { id }: Args) -> Outcome {
    let message = cx.call(Show { id, peek: false })?;
    cx.print(&message, |message| format!("{}\n\n{}", render::heading(message), safe(&message.body)))
}
