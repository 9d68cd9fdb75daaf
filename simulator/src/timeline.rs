//! The record of a run, for a person to read.

use std::{
    fmt::{self, Write},
    time::Duration,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Nothing is written, which is fastest.
    Silent,
    /// Faults, links, requests, replies, and what agents are given.
    Story,
    /// Also every frame, order, report and event.
    Wire,
}

pub struct Timeline {
    detail: Detail,
    pub text: String,
}

impl Timeline {
    pub fn new(detail: Detail) -> Self {
        Self { detail, text: String::new() }
    }

    pub fn add(&mut self, detail: Detail, now: Duration, who: usize, what: fmt::Arguments) {
        if detail <= self.detail {
            let (seconds, micros) = (now.as_secs(), now.subsec_micros());
            let indent = if detail == Detail::Wire { "    " } else { "" };
            writeln!(self.text, "{seconds:5}.{micros:06}  n{who}  {indent}{what}")
                .expect("a string takes any text");
        }
    }
}

/// A value as JSON, without the fields that are empty. It is worked out only if it is shown.
pub struct Brief<'a, T>(pub &'a T);

impl<T: serde::Serialize> fmt::Display for Brief<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use serde_json::Value;
        let mut value = serde_json::to_value(self.0).map_err(|_| fmt::Error)?;
        if let Value::Object(fields) = &mut value {
            fields.retain(|_, field| match field {
                Value::Null | Value::Bool(false) => false,
                Value::Array(items) => !items.is_empty(),
                _ => true,
            });
        }
        write!(f, "{:.200}", value.to_string())
    }
}
