use tabmesh_protocol::request::Close;

use super::layout::{Pane, Tab};
use crate::{context::Context, failure::Outcome, render};

pub fn run(cx: &Context, Pane { pane, tab: Tab { agent } }: Pane) -> Outcome {
    cx.print(&cx.call(Close { agent, pane })?, render::layout)
}
