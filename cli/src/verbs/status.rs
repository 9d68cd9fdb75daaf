use tabmesh_protocol::{Client, request::Status};

use crate::{context::Context, failure::Outcome, render};

pub fn run(cx: &Context) -> Outcome {
    cx.print(&cx.running_client()?.patient_for(Client::MOMENT).call(Status {})?, render::status)
}
