use tabmesh_protocol::request::Release;

use super::claim::What;
use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    what: What,
    /// Every claim of yours, on tasks too
    #[arg(long, conflicts_with_all = ["paths", "names"])]
    all: bool,
}

pub fn run(cx: &Context, Args { what, all }: Args) -> Outcome {
    cx.print(&cx.call(Release { resources: what.resources()?, all })?, |claims| {
        render::released(claims)
    })
}
