use tabmesh_protocol::request::Report;

use crate::{context::Context, failure::Outcome, render, time};

#[derive(clap::Args)]
pub struct Args {
    /// An age such as 12h, or a date or time in UTC such as 2026-01-31 [default: 24h]
    #[arg(long, value_name = "TIME", value_parser = time::moment)]
    since: Option<u64>,
}

pub fn run(cx: &Context, Args { since }: Args) -> Outcome {
    cx.print(&cx.call(Report { since })?, render::report)
}
