use tabmesh_protocol::request::Diff;

use crate::{context::Context, failure::Outcome, output, render};

#[derive(clap::Args)]
pub struct Args {
    /// An agent, or the id of a finished task
    #[arg(value_name = "NAME|TASK")]
    name: String,
    /// List the files, and not the changes in them
    #[arg(long)]
    stat: bool,
}

pub fn run(cx: &Context, Args { name, stat }: Args) -> Outcome {
    let diff = cx.call(Diff { name, stat, colour: false })?;
    render::withheld(&diff.withheld).inspect(|note| output::note(note));
    if cx.json || stat {
        return cx.print(&diff, render::diff_stat);
    }
    if diff.patch.is_empty() {
        output::note("no changes");
        return Ok(());
    }
    output::document(&diff.patch)
}
