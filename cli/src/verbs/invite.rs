use tabmesh_protocol::request::Invite;

use crate::{context::Context, failure::Outcome, output, render, time};

#[derive(clap::Args)]
pub struct Args {
    /// For another machine of yours: the two share your inbox and control each other's tabs
    #[arg(long)]
    mine: bool,
    /// Let the mail, tasks and personas of whoever joins reach your agents
    #[arg(long, conflicts_with = "mine")]
    accept: bool,
    /// How long the ticket lasts [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = time::whole_seconds)]
    expires: Option<u64>,
}

pub fn run(cx: &Context, Args { mine, accept, expires }: Args) -> Outcome {
    let invitation = cx.call(Invite { mine, accept, expires })?;
    explain_membership(mine);
    let (flag, life) = (if mine { " --mine" } else { "" }, render::span(invitation.expires));
    output::note(&format!(
        "on the other machine, run `tabmesh join{flag} TICKET`; it works once, within {life}"
    ));
    cx.print(&invitation, |invitation| invitation.ticket.clone())
}

pub fn explain_membership(mine: bool) {
    output::note(match mine {
        true => {
            "with --mine, your machines share your agents and mail, and control each other's \
            tabs: each can run any command on the others"
        }
        false => {
            "every member sees the public channels with their history, tasks, claims, the store, \
            shared files, personas and their notes, all names, and who wrote to whom, when and how \
            much; direct mail and private channels are sealed; another person's words reach your \
            agents only after `tabmesh accept`"
        }
    });
}
