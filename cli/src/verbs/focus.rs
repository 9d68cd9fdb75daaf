use tabmesh_protocol::request::Focus;

use super::layout::{Pane, Tab};
use crate::{context::Context, failure::Outcome, render};

pub fn run(cx: &Context, Pane { pane, tab: Tab { agent } }: Pane) -> Outcome {
    cx.print(&cx.call(Focus { agent, pane })?, render::layout)
}
