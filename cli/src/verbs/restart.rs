use tabmesh_protocol::{Home, request::Status};

use crate::{context::Context, daemon, failure::Outcome, render};

pub fn run(cx: &Context) -> Outcome {
    daemon::stop(&Home::from_env()?)?;
    cx.print(&cx.call(Status {})?, render::status)
}
