use tabmesh_protocol::request::Invite;

use crate::{context::Context, failure::Outcome, output, render, time};

#[derive(clap::Args)]
pub struct Args {
    /// For another machine of yours: the two share your inbox and control each other's tabs
    #[arg(long)]
    mine: bool,
    /// How long the ticket lasts [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = time::whole_seconds)]
    expires: Option<u64>,
}

pub fn run(cx: &Context, Args { mine, expires }: Args) -> Outcome {
    let invitation = cx.call(Invite { mine, expires })?;
    explain_membership(mine);
    let (flag, life) = (if mine { " --mine" } else { "" }, render::span(invitation.expires));
    output::note(&format!(
        "on the other machine, run `tabmesh join{flag} TICKET`; it works once, within {life}"
    ));
    cx.print(&invitation, |invitation| invitation.ticket.clone())
}

pub fn explain_membership(mine: bool) {
    output::note("members share all history, direct messages too, and may message every agent");
    if mine {
        output::note(
            "with --mine, your machines share your inbox and control each other's tabs: each can \
             run any command on the others",
        );
    }
}
