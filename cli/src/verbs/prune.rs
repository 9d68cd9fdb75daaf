use tabmesh_protocol::{reply::Pruned, request::Prune};

use crate::{context::Context, failure::Outcome, progress, time};

#[derive(clap::Args)]
pub struct Args {
    /// What was sent before this: an age such as 30d, a date in UTC such as 2026-01-31, or now
    #[arg(long, value_name = "TIME", value_parser = time::moment)]
    before: u64,
    /// Only count what would go
    #[arg(long)]
    dry_run: bool,
}

pub fn run(cx: &Context, Args { before, dry_run }: Args) -> Outcome {
    let spinner = progress::spinner("pruning");
    let pruned = cx.call(Prune { before, dry_run })?;
    drop(spinner);
    cx.print(&pruned, |&Pruned { messages, unsent, open }| {
        let mut text =
            format!("{} {messages} messages\n", if dry_run { "would prune" } else { "pruned" });
        if open > 0 {
            text += &format!("kept {open} that are unread, owed or a persona's notes\n");
        }
        if unsent > 0 {
            text += &format!(
                "kept {unsent} that a member has yet to get; `tabmesh status` shows who\n"
            );
        }
        text
    })
}
