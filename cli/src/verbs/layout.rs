use tabmesh_protocol::request::{FollowLayout, Layout};

use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Tab {
    /// The agent whose tab it is, on any node that this one controls [default: your own]
    #[arg(long = "tab", value_name = "NAME", global = true)]
    pub agent: Option<String>,
}

#[derive(clap::Args)]
pub struct Pane {
    /// The pane's id or title
    #[arg(value_name = "ID")]
    pub pane: String,
    #[command(flatten)]
    pub tab: Tab,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    tab: Tab,
    /// Print it again whenever it, or what a panel shows, changes
    #[arg(long, short)]
    follow: bool,
}

pub fn run(cx: &Context, Args { tab: Tab { agent }, follow }: Args) -> Outcome {
    if !follow {
        return cx.print(&cx.call(Layout { agent })?, render::layout);
    }
    let mut client = cx.client()?;
    let mut layouts = client.stream(FollowLayout { agent, size: None })?;
    layouts.try_for_each(|layout| cx.print(&layout?, render::layout))
}
