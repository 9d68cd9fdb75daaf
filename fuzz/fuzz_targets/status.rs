//! A program's OSC 7501 reports are the same however reads split its output, and no output
//! keeps a later report from being heard.

#![no_main]

use std::panic;

use libfuzzer_sys::fuzz_target;
use tabmesh_protocol::Size;
use tabmesh_terminal::{gate::Record, untrusted::Screen};

const START: &[u8] = b"\x1b]7501;";
const LAST: &str = "state=blocked:id=last";

fn reports<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Record> {
    let mut screen = Screen::new(Size { cols: 10, rows: 4 });
    reads.into_iter().flat_map(|read| screen.feed(read).records).collect()
}

fuzz_target!(
    // The keeper contains its emulator's panics, which libFuzzer's own hook would turn into
    // aborts. One that escapes is still a crash.
    init: panic::set_hook(Box::new(|panic| eprintln!("{panic}"))),
    |data: &[u8]| {
        let Some((&read_length, data)) = data.split_first() else { return };
        let output = [START, b"state=idle:", data, START, LAST.as_bytes(), b"\x07"].concat();
        let whole = reports([&output[..]]);
        assert_eq!(whole.last(), Record::parse(LAST).as_ref());
        assert_eq!(whole, reports(output.chunks(usize::from(read_length) + 1)));
    }
);
