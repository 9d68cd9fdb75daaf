//! Several people in one mesh: what each may do, and what is left when one goes.

mod copies;
mod erasure;
mod meshes;
mod removal;
mod rights;

use tabmesh_protocol::request::{Claim, Post, Resources, Send};

fn send(to: &str, text: &str) -> Send {
    Send { to: to.into(), text: text.into(), ..Default::default() }
}

fn post(channel: &str, text: &str) -> Post {
    Post { channel: channel.into(), texts: vec![text.into()] }
}

fn claim(name: &str) -> Claim {
    Claim {
        resources: Resources { names: vec![name.into()], ..Default::default() },
        confirmed: true,
    }
}
