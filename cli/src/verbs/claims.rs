use tabmesh_protocol::request::Claims;

use super::claim::What;
use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    what: What,
}

pub fn run(cx: &Context, Args { what }: Args) -> Outcome {
    cx.print(&cx.call(Claims { resources: what.resources()? })?, |claims| render::claims(claims))
}
