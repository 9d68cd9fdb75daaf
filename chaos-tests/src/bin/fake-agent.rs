//! `fake-agent FOLDER`: see [`tabmesh_chaos_tests::agent`].

use std::{env, io};

fn main() -> io::Result<()> {
    let folder = env::args_os().nth(1).ok_or(io::Error::other("usage: fake-agent FOLDER"))?;
    tabmesh_chaos_tests::agent::program::run(folder.as_ref())
}
