//! A message's content is refused or read, and no bytes pass for a sealed one or a wrapped key.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tabmesh_sync::untrusted;

fuzz_target!(|data: &[u8]| {
    untrusted::content(data);
});
