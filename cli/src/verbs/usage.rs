use tabmesh_protocol::{
    reply::UsageKey,
    request::{Status, Usage},
};

use crate::{context::Context, failure::Outcome, output, render, time};

#[derive(clap::Args)]
pub struct Args {
    /// Only since then: an age such as 2h, or a date or time in UTC such as 2026-01-31
    #[arg(long, value_name = "TIME", value_parser = time::moment)]
    since: Option<u64>,
    /// A row for each agent, model, project, task or day [default: agent,model]
    #[arg(long, value_name = "KEY,...", value_delimiter = ',', value_parser = key)]
    by: Vec<UsageKey>,
}

fn key(text: &str) -> Result<UsageKey, &'static str> {
    let word = text.trim().to_lowercase();
    serde_json::from_value(word.into()).or(Err("expected agent, model, project, task or day"))
}

pub fn run(cx: &Context, Args { since, by }: Args) -> Outcome {
    let rows = cx.call(Usage { since, until: None, by })?;
    for peer in cx.call(Status {})?.peers.iter().filter(|peer| peer.mine && !peer.online) {
        output::note(&format!("{} is out of reach, and its agents may have used more", peer.name));
    }
    cx.print(&rows, |rows| render::usage(rows))
}
