use tabmesh_protocol::request::{CommentAdd, CommentAnswer, CommentEdit, Comments, ReviewSubmit};

use super::layout::Tab;
use crate::{
    context::{Context, Key},
    failure::Outcome,
    input, render,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    tab: Tab,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Comment on lines of a panel; the agent sees nothing until you submit
    Add {
        /// The pane's id or title
        pane: String,
        /// Such as 7, 3-9 or, in a diff, src/a.rs:3-9; o7 is a removed line
        lines: String,
        text: String,
        #[command(flatten)]
        key: Key,
    },
    /// Rewrite an unsent comment
    Edit { id: u32, text: String },
    /// Remove a comment
    Remove { id: u32 },
    /// List the sent comments with their answers, and your unsent ones
    List,
    /// Send your unsent comments to the tab's agent, as one message
    Submit {
        /// Words on the whole
        text: Option<String>,
        #[command(flatten)]
        key: Key,
    },
    /// Answer a comment on its line
    Answer {
        id: u32,
        text: String,
        #[command(flatten)]
        key: Key,
    },
}

pub fn run(cx: &Context, Args { action, tab: Tab { agent } }: Args) -> Outcome {
    match action {
        Action::Add { pane, lines, text, key } => {
            let text = input::text(text)?;
            let comment =
                cx.call_once(CommentAdd { agent, pane, lines, selection: None, text }, key)?;
            cx.print(&comment, render::comment)
        }
        Action::Edit { id, text } => {
            let done = cx.call(CommentEdit { agent, id, text: input::text(text)? })?;
            cx.print(&done, |_| format!("rewrote comment {id}"))
        }
        Action::Remove { id } => {
            let done = cx.call(CommentEdit { agent, id, text: String::new() })?;
            cx.print(&done, |_| format!("removed comment {id}"))
        }
        Action::List => cx.print(&cx.call(Comments { agent })?, |all| render::comments(all)),
        Action::Submit { text, key } => {
            let text = input::text(text.unwrap_or_default())?;
            cx.print(&cx.call_once(ReviewSubmit { agent, text }, key)?, render::sent)
        }
        Action::Answer { id, text, key } => {
            let done = cx.call_once(CommentAnswer { agent, id, text: input::text(text)? }, key)?;
            cx.print(&done, |_| format!("answered comment {id}"))
        }
    }
}
