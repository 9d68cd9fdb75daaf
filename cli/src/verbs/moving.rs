use tabmesh_protocol::{reply::Launched, request::Move};

use crate::{
    context::{self, Context},
    failure::Outcome,
    output, progress,
    render::inline,
};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    name: String,
    /// One of your own machines
    #[arg(long, value_name = "NODE")]
    to: String,
    /// Start a new conversation there, as you must where its harness's cannot be carried
    #[arg(long)]
    fresh: bool,
}

pub fn run(cx: &Context, Args { name, to, fresh }: Args) -> Outcome {
    let spinner = progress::spinner("moving, once its turn has ended; Ctrl-C calls it off");
    let launched = cx.call(Move { name, to, fresh, caller_env: Some(context::environment()) })?;
    drop(spinner);
    let Launched { name, node, pid, notes } = &launched;
    cx.print(&launched, |_| inline(&format!("moved {name} to {node} (pid {pid})")))?;
    notes.iter().for_each(|note| output::note(note));
    Ok(())
}
