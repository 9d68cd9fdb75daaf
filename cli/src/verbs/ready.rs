use serde_json::json;
use tabmesh_protocol::{Code, Home};
use tabmesh_terminal::{Declared, Declarer, declare};

use crate::{
    context::{self, Context},
    failure::{Failure, Outcome},
    render::inline,
};

#[derive(clap::Args)]
pub struct Args {
    /// The program that consumes them [default: the nearest ancestor in the tab's foreground]
    #[arg(long)]
    pid: Option<u32>,
}

pub fn run(cx: &Context, Args { pid }: Args) -> Outcome {
    let tab = context::tab().ok_or_else(|| {
        let hint = "call it from a program started with `tabmesh run NAME -- PROGRAM`";
        Failure::new(Code::Invalid, "`ready` works only inside a tab", hint)
    })?;
    let Declared { pid, command } = declare(&Home::from_env()?, tab, Declarer::Program { pid })?;
    cx.print(&json!({ "pid": pid, "command": command }), |_| {
        format!("messages will be typed to {} (pid {pid})", inline(&command))
    })
}
