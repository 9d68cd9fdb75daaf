//! Waiting for conditions.

use std::{
    thread,
    time::{Duration, Instant},
};

/// Long enough for a machine that is busy with other work. No test asserts a speed.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for a condition, and returns what it saw.
#[track_caller]
pub fn until<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(seen) = within(PATIENCE, look) else { panic!("gave up waiting for {what}") };
    seen
}

#[track_caller]
pub fn until_true(what: &str, mut look: impl FnMut() -> bool) {
    until(what, || look().then_some(()));
}

/// Looks less often as time passes, since most looks start a process.
pub fn within<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let seen = look();
        if seen.is_some() || began.elapsed() > limit {
            return seen;
        }
        let pause = began.elapsed() / 4;
        thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(250)));
    }
}
