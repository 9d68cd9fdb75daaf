//! The native agent, as the real binary on loopback, against the scripted model.

#![allow(clippy::unwrap_used)]

mod budgets;
mod life;
mod providers;
mod tab;

use tabmesh_chaos_tests::{
    Host,
    clis::{NATIVE, Project},
    until,
};
use tabmesh_protocol::reply::Approval;

const AGENT: &str = "builder";

fn start(host: &Host) -> Project<'_> {
    let project = host.project(&NATIVE);
    project.run(AGENT, &["--harness", "native"]);
    project
}

fn await_request(host: &Host) -> Approval {
    until("a request", || host.json::<Vec<Approval>>(&["approvals"]).pop())
}

fn await_error(host: &Host) -> String {
    until("an error", || host.agents().pop()?.error)
}
