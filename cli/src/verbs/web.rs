use std::{
    env,
    io::{self, IsTerminal},
};

use serde_json::json;
use tabmesh_protocol::{Code, Home, request::Person};
use tabmesh_web::Launchpad;

use crate::{
    context::{self, Context},
    failure::{Failure, Outcome},
    output,
};

#[derive(clap::Args)]
pub struct Args {
    /// Listen on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, short)]
    port: Option<u16>,
}

pub fn run(cx: &Context, Args { port }: Args) -> Outcome {
    // Whoever reads the address can approve, so an agent must never get one.
    cx.call(Person { action: "open the browser client".into() })?;
    if cx.acting_as.is_some() || context::tab().is_some() {
        let hint = "run it outside any tab, and without --as";
        return Err(Failure::new(Code::Usage, "the browser client acts only as you", hint));
    }
    let launchpad = Launchpad { cwd: env::current_dir().ok(), env: context::environment() };
    let cx = cx.clone();
    let announce = move |url: &str| {
        // A reader that wanted only the first address is no reason to stop serving.
        let _ = cx.print(&json!({ "url": url }), |_| url.into());
        if io::stdout().is_terminal() {
            output::note("this address admits one browser, and then a new one is printed");
        }
    };
    Ok(tabmesh_web::serve(Home::from_env()?, launchpad, port.unwrap_or(0), announce)?)
}
