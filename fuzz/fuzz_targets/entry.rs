//! No entry that a member signs makes a store fail, when it comes or when the views are rebuilt.

#![no_main]

use std::panic;

use libfuzzer_sys::fuzz_target;
use tabmesh_sync::untrusted;

/// The kinds of entry that there are, and one more.
const KINDS: u8 = 8;

fuzz_target!(
    // The node contains Automerge's panics, which libFuzzer's own hook would turn into aborts.
    // One that escapes is still a crash.
    init: panic::set_hook(Box::new(|panic| eprintln!("{panic}"))),
    |data: &[u8]| {
        untrusted::entry(data);
        // An entry is a CBOR array of its kind and its fields.
        if let Some((kind, fields)) = data.split_first() {
            untrusted::entry(&[&[0x82, kind % KINDS], fields].concat());
        }
    }
);
