use tabmesh_protocol::{Result, request::Apply};

use crate::{
    attaching,
    context::{self, Context},
    failure::Outcome,
    input, render,
};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a message or a task, or a unique prefix
    id: String,
}

pub fn run(cx: &Context, Args { id }: Args) -> Outcome {
    attaching::fetch(cx, &id)?;
    cx.print(&cx.call(request(id)?)?, render::applied)
}

pub fn request(id: String) -> Result<Apply> {
    Ok(Apply {
        id,
        folder: input::absolute(".")?,
        within: None,
        caller_env: Some(context::environment()),
    })
}
