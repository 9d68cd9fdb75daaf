//! The product as its users meet it: real binaries, on hosts that fail.

#![allow(clippy::unwrap_used)]

mod attachments;
mod claims;
mod dispatch;
mod floods;
mod guest;
mod identity;
mod landing;
mod mail;
mod membership;
mod moving;
mod nemesis;
mod network;
mod paths;
mod people;
mod projects;
mod proxies;
mod relays;
mod rig;
mod scene;
mod ssh;
mod storage;
mod tabs;
mod tasks;

use tabmesh_chaos_tests::{Host, await_links};

/// `desk` and `laptop`, linked on loopback.
fn pair() -> (Host, Host) {
    let (desk, laptop) = (Host::loopback("desk"), Host::loopback("laptop"));
    laptop.join(&desk);
    await_links(&[&desk, &laptop]);
    (desk, laptop)
}
