//! How a run fails.

use std::{any::Any, fmt};

/// Ends the run, naming the check that failed.
macro_rules! fail {
    ($check:literal, $($detail:tt)+) => {
        // Unlike `panic!`, this prints nothing: the runner does, with the timeline.
        std::panic::resume_unwind(Box::new($crate::verdict::Violation {
            check: $check,
            detail: format!($($detail)+),
        }))
    };
}

macro_rules! check {
    ($holds:expr, $check:literal, $($detail:tt)+) => {
        if !$holds {
            fail!($check, $($detail)+)
        }
    };
}

pub struct Violation {
    pub check: &'static str,
    pub detail: String,
}

pub struct Failure {
    pub seed: u64,
    pub check: &'static str,
    pub detail: String,
    pub timeline: String,
}

impl Failure {
    pub(crate) fn new(seed: u64, cause: Box<dyn Any + Send>, timeline: String) -> Self {
        let Violation { check, detail } = cause.downcast().map_or_else(panicked, |found| *found);
        Self { seed, check, detail, timeline }
    }
}

fn panicked(cause: Box<dyn Any + Send>) -> Violation {
    let text = cause.downcast_ref::<String>().map(String::as_str);
    let detail = text.or(cause.downcast_ref::<&str>().copied()).unwrap_or_default().into();
    Violation { check: "nothing panics", detail }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, check, detail, timeline } = self;
        write!(f, "{timeline}seed {seed} fails \"{check}\": {detail}")
    }
}

/// As [`fmt::Display`], so that a test which unwraps a failure shows the timeline.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
