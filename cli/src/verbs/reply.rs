use tabmesh_protocol::request::Reply;

use crate::{
    attaching::{self, Attaching},
    context::Context,
    failure::Outcome,
    input, render,
};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// The message's id, or a unique prefix
    id: String,
    /// The answer, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Refuse the question; TEXT says why
    #[arg(long)]
    decline: bool,
    #[command(flatten)]
    attaching: Attaching,

    /// Makes it safe to repeat: the same key twice is one reply
    #[arg(long)]
    key: Option<String>,
}

impl Args {
    pub fn plain(id: &str, text: &str) -> Self {
        Self { id: id.into(), text: text.into(), ..Self::default() }
    }
}

pub fn run(cx: &Context, Args { id, text, decline, attaching, key }: Args) -> Outcome {
    let (text, attachments) = (input::text(text)?, attaching.import(cx, attaching::about(&id))?);
    let sent = cx.call(Reply { id, text, decline, attachments: attachments.clone(), key })?;
    attaching::send_ahead(cx, sent.id, &attachments);
    cx.print(&sent, render::sent)
}
