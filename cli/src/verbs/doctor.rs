use tabmesh_node::Check;
use tabmesh_protocol::Home;

use crate::{
    context::Context,
    failure::{Failure, Outcome},
    render::inline,
};

pub fn run(cx: &Context) -> Outcome {
    let checks = tabmesh_node::doctor(&Home::from_env()?);
    cx.print(&checks, |checks| checks.iter().map(describe).collect())?;
    let is_well = checks.iter().all(|check| check.faults.is_empty());
    is_well.then_some(()).ok_or(Failure::Silent(1))
}

fn describe(Check { subject, faults }: &Check) -> String {
    if faults.is_empty() {
        return format!("ok     {subject}\n");
    }
    faults
        .iter()
        .map(|fault| {
            format!(
                "FAULT  {subject}: {}\n       fix: {}\n",
                inline(&fault.message),
                inline(&fault.hint)
            )
        })
        .collect()
}
