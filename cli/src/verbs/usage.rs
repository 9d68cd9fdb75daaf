use tabmesh_protocol::{reply::UsageKey, request::Usage};

use crate::{context::Context, failure::Outcome, render, time};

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
    cx.print(&cx.call(Usage { since, until: None, by })?, |rows| render::usage(rows))
}
