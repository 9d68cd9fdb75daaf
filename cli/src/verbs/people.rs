use tabmesh_protocol::request::{People, Promote};

use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a person an owner of the mesh, for good
    Promote {
        /// A person, or any of their nodes
        who: String,
    },
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    match action {
        None => cx.print(&cx.call(People {})?, |people| render::people(people)),
        Some(Action::Promote { who }) => cx.print(&cx.call(Promote { who })?, render::person),
    }
}
