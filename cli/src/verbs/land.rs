use tabmesh_protocol::request::Land;

use crate::{
    context::{self, Context},
    failure::{Failure, Outcome},
    output, progress, render,
};

#[derive(clap::Args)]
pub struct Args {
    /// Agents, or the ids of finished tasks; each is checked against the result of the last
    #[arg(value_name = "NAME|TASK", required = true)]
    names: Vec<String>,
    /// The shell command that the result must pass [default: `check` in a trusted tabmesh.toml]
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    check: Option<String>,
    /// Only say where it would land, and under which check
    #[arg(long)]
    dry_run: bool,
}

/// One that fails holds up none of the rest. The status is that of the first to fail.
pub fn run(cx: &Context, Args { names, check, dry_run }: Args) -> Outcome {
    let mut status = None;
    for name in names {
        let spinner = progress::spinner("landing");
        let landed = cx.call(Land {
            name,
            check: check.clone(),
            dry_run,
            caller_env: Some(context::environment()),
        });
        drop(spinner);
        match landed {
            Ok(landed) => {
                render::withheld(&landed.withheld).inspect(|note| output::note(note));
                cx.print(&landed, if dry_run { render::landing } else { render::landed })?
            }
            Err(error) => status = status.or(Some(Failure::from(error).report(cx.json))),
        }
    }
    status.map_or(Ok(()), |status| Err(Failure::Silent(status)))
}
