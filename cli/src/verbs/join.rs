use std::io::{self, IsTerminal};

use tabmesh_protocol::request::Join;

use super::invite::explain_membership;
use crate::{context::Context, failure::Outcome, input, output, progress, render};

#[derive(clap::Args)]
pub struct Args {
    /// This is another machine of the person who invited it; must match the ticket
    #[arg(long)]
    mine: bool,
    /// Let the mail, tasks and personas of the person who invited you reach your agents
    #[arg(long, conflicts_with = "mine")]
    accept: bool,
    /// What `invite` printed, even if wrapped over several lines, or - for standard input
    #[arg(default_value = "-")]
    ticket: Vec<String>,
}

pub fn run(cx: &Context, Args { mine, accept, ticket }: Args) -> Outcome {
    let pasted = ticket.concat();
    if pasted == "-" && io::stdin().is_terminal() {
        output::note("paste the ticket, then press Enter and Ctrl-D");
    }
    let ticket = input::text(pasted)?.split_whitespace().collect();
    let status = cx.call(Join { ticket, mine, accept })?;
    explain_membership(mine);
    let status = progress::catch_up(cx, status)?;
    cx.print(&status, |status| format!("joined\n{}", render::status(status)))
}
