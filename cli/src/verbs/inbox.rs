use tabmesh_protocol::request::Inbox;

use crate::{
    context::Context,
    failure::Outcome,
    render::{self, Reader},
};

pub fn run(cx: &Context) -> Outcome {
    cx.print(&cx.call(Inbox {})?, |inbox| render::inbox(inbox, Reader::Shell))
}
