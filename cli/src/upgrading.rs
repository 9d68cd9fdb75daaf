//! Showing the upgrade of a home or a backup, which can take minutes.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};

use crate::output;

/// A detached node writes one of these a line, for the verb that has started it.
#[derive(Serialize, Deserialize)]
pub struct Step {
    pub upgraded: u64,
    pub of: u64,
}

/// Messages between two steps.
const EVERY: u64 = 4_096;

/// For a detached node.
pub fn report(upgraded: u64, of: u64) {
    if upgraded.is_multiple_of(EVERY) {
        let _ = writeln!(io::stderr(), "{}", output::to_json(&Step { upgraded, of }));
    }
}

/// Says once what is going on, and draws a bar on a terminal until it is dropped.
pub fn display() -> impl FnMut(u64, u64) {
    let mut bar = None;
    move |done, total| {
        let bar = bar.get_or_insert_with(|| {
            output::note(&format!("upgrading {total} messages to format 2; agents keep running"));
            let style = ProgressStyle::with_template("upgrading {bar:30} {pos}/{len} messages");
            let style = style.expect("the template is a constant");
            ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
        });
        if done + 1 < total { bar.set_position(done) } else { bar.finish_and_clear() }
    }
}
