use tabmesh_protocol::Home;

use crate::{context::Context, failure::Outcome};

pub fn run(cx: &Context) -> Outcome {
    cx.print(&tabmesh_node::verify(&Home::from_env()?)?, |audit| {
        format!("{} records in {} journals: every signature holds", audit.records, audit.journals)
    })
}
