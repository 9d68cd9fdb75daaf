use tabmesh_protocol::request::{WorktreeList, WorktreeRemove};

use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Those of this node [default: this one, or the named agent's]
    #[arg(long, value_name = "NODE", global = true)]
    on: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, and what would keep each from being removed
    List,
    /// Remove one with its branch; exit 3 if it is in use, or holds work that has not landed
    #[command(alias = "rm")]
    Remove {
        /// Its agent, or its whole path
        name: String,
    },
}

pub fn run(cx: &Context, Args { action, on }: Args) -> Outcome {
    match action {
        Action::List => cx.print(&cx.call(WorktreeList { on })?, |trees| render::own_trees(trees)),
        Action::Remove { name } => cx.print(&cx.call(WorktreeRemove { name, on })?, |tree| {
            render::inline(&format!("removed {}", tree.path.display()))
        }),
    }
}
