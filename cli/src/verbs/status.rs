use tabmesh_protocol::request::Status;

use crate::{context::Context, failure::Outcome, render};

pub fn run(cx: &Context) -> Outcome {
    cx.print(&cx.running_client()?.call(Status {})?, render::status)
}
