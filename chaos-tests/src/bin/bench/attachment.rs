//! One file from one host to another, with new nodes for each size.

use std::time::Instant;

use tabmesh_chaos_tests::Lan;
use tabmesh_protocol::reply::{Delivery, Sent};

const MEBIBYTES: [u64; 2] = [16, 1 << 10];

pub fn run() {
    let [small, large] = MEBIBYTES.map(measure);
    println!("{:<28}{:>9}{:>9}{:>9}", "MiB attached", MEBIBYTES[0], MEBIBYTES[1], "ratio");
    let names = ["sender's peak memory, MiB", "receiver's peak memory, MiB", "send and save, s"];
    for (name, (small, large)) in names.into_iter().zip(small.into_iter().zip(large)) {
        println!("{name:<28}{small:>9.2}{large:>9.2}{:>9.2}", large / small);
    }
}

fn measure(mebibytes: u64) -> [f64; 3] {
    let hosts = Lan::mesh(["desk", "laptop"]);
    let [desk, laptop] = &hosts;
    let original = laptop.path("user/data");
    laptop.sh(&format!("head -c {mebibytes}M /dev/urandom > {original:?}"));

    let began = Instant::now();
    let id = laptop.json::<Sent>(&["send", "operator", "the data", "--attach", "data"]).id;
    desk.await_delivery(id, Delivery::Queued);
    desk.ok(&["save", &id.to_string()]);
    let seconds = began.elapsed().as_secs_f64();

    desk.sh(&format!("cmp data {original:?}"));
    let [receiver, sender] = hosts.each_ref().map(|host| {
        host.footprint(host.status().pid).expect("a running node").peak_kib as f64 / 1024.0
    });
    [sender, receiver, seconds]
}
