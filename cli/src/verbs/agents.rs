use tabmesh_protocol::request::Agents;

use crate::{context::Context, failure::Outcome, render};

pub fn run(cx: &Context) -> Outcome {
    cx.print(&cx.call(Agents {})?, |agents| render::agents(agents))
}
