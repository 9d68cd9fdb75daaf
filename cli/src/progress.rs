//! Progress on standard error, for a person who is waiting.

use std::{
    io::{self, IsTerminal},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tabmesh_protocol::{Result, reply, request::Status};

use crate::context::Context;

const POLL: Duration = Duration::from_millis(100);

/// A bar that is drawn only on a terminal, and leaves no trace. `counts` follows it.
pub fn bar(length: u64, counts: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} {{bar:30}} {counts}"));
    let style = style.expect("the templates are constants");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn spinner(doing: &'static str) -> ProgressBar {
    let spinner =
        ProgressBar::new_spinner().with_message(doing).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(POLL);
    spinner
}

/// On a terminal, follows the node until it has fetched what its peers hold.
pub fn catch_up(cx: &Context, mut status: reply::Status) -> Result<reply::Status> {
    if status.behind == 0 || cx.json || !io::stderr().is_terminal() {
        return Ok(status);
    }
    let bar = bar(status.behind, "{pos}/{len} records; Ctrl-C leaves it to the node");
    bar.set_message("catching up");
    while status.behind > 0 {
        thread::sleep(POLL);
        status = cx.running_client()?.call(Status {})?;
        let total = status.behind.max(bar.length().unwrap_or(0));
        bar.set_length(total);
        bar.set_position(total - status.behind);
    }
    Ok(status)
}
