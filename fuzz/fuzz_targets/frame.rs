//! Whatever is read from a link or a keeper's socket can be written, and reads back the same.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tabmesh_sync::{Frame, Record};
use tabmesh_terminal::wire::{self, Order, Report};

fuzz_target!(|data: &[u8]| {
    let frames = tabmesh_net::untrusted::frames(data);
    let framed = frames.iter().flat_map(|it| [&(it.len() as u32).to_be_bytes(), &it[..]].concat());
    assert!(data.starts_with(&Vec::from_iter(framed)));

    if let Ok(frame) = postcard::from_bytes::<Frame>(data) {
        assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&frame).unwrap()), Ok(frame));
    }
    if let Some(record) = Record::parse(data) {
        assert_eq!(record.bytes(), data);
    }
    if let Ok(order) = wire::decode::<Order>(data) {
        assert_eq!(wire::read::<Order>(&mut &wire::encode(&order)[..]).unwrap(), order);
    }
    if let Ok(report) = wire::decode::<Report>(data) {
        assert_eq!(wire::read::<Report>(&mut &wire::encode(&report)[..]).unwrap(), report);
    }
});
