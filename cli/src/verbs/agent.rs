use crate::{context::Context, failure::Outcome};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: &Context, _: Args) -> Outcome {
    unimplemented!()
}
