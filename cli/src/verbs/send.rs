use tabmesh_protocol::request::Send;

use crate::{
    attaching::{self, Attaching},
    context::Context,
    failure::Outcome,
    input, render,
};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// NAME, NAME@NODE, role:ROLE, operator or #CHANNEL
    to: String,
    /// The message, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Do not wake the recipient; it comes with the next message that does
    #[arg(long)]
    fyi: bool,
    #[command(flatten)]
    attaching: Attaching,

    /// Makes it safe to repeat: the same key twice is one message
    #[arg(long)]
    key: Option<String>,
}

impl Args {
    pub fn plain(to: &str, text: &str) -> Self {
        Self { to: to.into(), text: text.into(), ..Self::default() }
    }
}

pub fn run(cx: &Context, Args { to, text, fyi, attaching, key }: Args) -> Outcome {
    let (text, attachments) = (input::text(text)?, attaching.import(cx, attaching::to(&to))?);
    let sent = cx.call(Send { to, text, fyi, attachments: attachments.clone(), key })?;
    attaching::send_ahead(cx, sent.id, &attachments);
    cx.print(&sent, render::sent)
}
