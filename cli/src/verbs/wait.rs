use std::time::{Duration, Instant};

use tabmesh_protocol::request::Wait;

use crate::{context::Context, failure::Outcome, render, time};

#[derive(clap::Args)]
pub struct Args {
    /// The agent
    name: String,
    /// Exit 4 after this long
    #[arg(long, value_name = "TIME", value_parser = time::wait)]
    timeout: Option<Duration>,
}

pub fn run(cx: &Context, Args { name, timeout }: Args) -> Outcome {
    cx.client()?;
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    let agent = cx.across_restarts(deadline, |mut node| {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        node.call(Wait { name: name.clone(), seconds: left.map(|left| left.as_secs_f64()) })
    })?;
    cx.print(&agent, |agent| render::agents(std::slice::from_ref(agent)))
}
