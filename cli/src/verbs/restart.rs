use tabmesh_node::Service;
use tabmesh_protocol::{Home, request::Status};

use super::service;
use crate::{context::Context, daemon, failure::Outcome, output, render};

pub fn run(cx: &Context) -> Outcome {
    let home = Home::from_env()?;
    tabmesh_node::Settings::check(&home)?;
    daemon::stop(&home)?;
    if let Some(installed) = Service::of(&home).ok().filter(|service| service.path.exists())
        && let Err(error) = service::start(cx, &installed)
    {
        output::note(&format!("the node runs outside its service for now: {error}"));
    }
    // After an upgrade it would go on serving the old page.
    if let Some(page) = Service::of_web(&home).ok().filter(|service| service.path.exists())
        && let Err(error) = page.start()
    {
        output::note(&format!("the browser client was not restarted: {error}"));
    }
    cx.print(&daemon::bring_up(&home, || cx.call(Status {}))?, render::status)
}
