//! Sanitised text holds nothing that a terminal acts on, and has lost nothing that it prints.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tabmesh_protocol::Size;
use tabmesh_terminal::{text::safe, untrusted::Screen};

fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let clean = safe(&text);
    assert_eq!(safe(&clean), clean);
    assert!(!clean.contains(|c: char| c.is_control() && !"\n\t".contains(c)));
    let printing = |c: &char| c.is_alphanumeric() || c.is_ascii_graphic();
    assert!(text.chars().filter(printing).eq(clean.chars().filter(printing)));

    let output = Screen::new(Size { cols: 10, rows: 4 }).feed(clean.as_bytes());
    assert!(output.answers.is_empty() && output.records.is_empty() && output.aside.is_empty());
});
