//! One file from one host to another, with new nodes for each size.

use std::time::Instant;

use tabmesh_chaos_tests::Lan;
use tabmesh_protocol::reply::{Delivery, Sent};

use crate::report::{Figure, Finding};

pub fn measure() -> Vec<Finding> {
    let [large, small] = [1 << 10, 16].map(transfer);
    let names = ["the sender's peak memory", "the receiver's peak memory", "sending and saving"];
    let findings =
        names.into_iter().zip(large.into_iter().zip(small)).map(|(name, (large, small))| {
            Finding::new(&format!("An attachment of 1 GiB: {name}"), large, "16 MiB", small)
        });
    findings.collect()
}

fn transfer(mebibytes: u64) -> [Figure; 3] {
    let hosts = Lan::mesh(["desk", "laptop"]);
    let [desk, laptop] = &hosts;
    let original = laptop.path("user/data");
    laptop.sh(&format!("head -c {mebibytes}M /dev/urandom > {original:?}"));

    let began = Instant::now();
    let id = laptop.json::<Sent>(&["send", "operator", "the data", "--attach", "data"]).id;
    desk.await_delivery(id, Delivery::Queued);
    desk.ok(&["save", &id.to_string()]);
    let seconds = Figure::seconds(began.elapsed());

    desk.sh(&format!("cmp data {original:?}"));
    let [receiver, sender] =
        hosts.each_ref().map(|it| Figure::memory(it.node_footprint().peak_kib));
    [sender, receiver, seconds]
}
