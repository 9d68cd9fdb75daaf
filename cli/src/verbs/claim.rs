use std::path::PathBuf;

use serde_json::json;
use tabmesh_protocol::{
    Result,
    request::{Claim, Resources},
};

use crate::{context::Context, failure::Outcome, input, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    what: What,
    /// Fail where the claim would be provisional
    #[arg(long)]
    confirmed: bool,
}

#[derive(clap::Args)]
pub struct What {
    /// Files or folders in a git repository, which need not exist yet
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Anything else that can be held, such as `deploy`; repeatable
    #[arg(long = "name", value_name = "NAME")]
    names: Vec<String>,
}

pub fn resources(paths: &[PathBuf], names: Vec<String>) -> Result<Resources> {
    Ok(Resources {
        paths: paths.iter().map(input::absolute).collect::<Result<_>>()?,
        names,
        ..Resources::default()
    })
}

impl What {
    pub fn resources(self) -> Result<Resources> {
        resources(&self.paths, self.names)
    }
}

pub fn run(cx: &Context, Args { what, confirmed }: Args) -> Outcome {
    let claims = cx.call(Claim { resources: what.resources()?, confirmed })?;
    // One object, however many were claimed: the least sure of them, with all under `claims`.
    let mut value = json!(claims.iter().min_by_key(|claim| claim.status));
    value["claims"] = json!(claims);
    cx.print(&value, |_| render::granted(&claims))
}
