//! The way in on glibc, where Rust's own reads all of `/proc/self/maps` to find the end of the
//! stack. That takes a tenth of a hook's time, and buys only a message when a stack overflows.
//! The rest of what it does is done here.

#![allow(unsafe_code)]

use std::{ffi::c_int, mem, os::fd::AsRawFd, panic, process};

use rustix::fs::{Mode, OFlags, open};

/// As Rust's own.
const PANICKED: u8 = 101;

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    // A socket or the store must never stand in for a standard stream that came closed.
    while let Ok(null) = open("/dev/null", OFlags::RDWR, Mode::empty())
        && null.as_raw_fd() <= libc::STDERR_FILENO
    {
        mem::forget(null);
    }
    // SAFETY: ignoring a signal runs none of this program's code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    // Unlike a return, this flushes standard output.
    process::exit(panic::catch_unwind(crate::start).unwrap_or(PANICKED).into())
}
