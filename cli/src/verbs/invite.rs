use tabmesh_protocol::request::Invite;

use crate::{context::Context, failure::Outcome, output, render};

#[derive(clap::Args)]
pub struct Args {
    /// For another machine of yours: the two share your inbox and control each other's tabs
    #[arg(long)]
    mine: bool,
    /// How long the ticket lasts: seconds, or a number with s, m, h or d [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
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

pub fn seconds(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let units = [("s", 1), ("m", 60), ("h", 3_600), ("d", 86_400)];
    let with_unit = units.iter().find_map(|&(unit, size)| Some((text.strip_suffix(unit)?, size)));
    let (number, size) = with_unit.unwrap_or((&text, 1));
    let seconds = number.trim().parse::<u64>().ok().and_then(|number| number.checked_mul(size));
    seconds.filter(|&seconds| seconds > 0).ok_or("expected a time such as 90, 15m, 2h or 7d")
}
