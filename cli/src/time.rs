//! Spans of time, as every option takes them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

const EXPECTED: &str = "expected seconds, or a time such as 500ms, 15m, 2h or 7d";

/// How long to wait. Zero means not at all.
pub fn wait(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let seconds = text.parse().ok().or_else(|| {
        let span = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours());
        Some(span.ok()?.as_secs_f64())
    });
    let seconds = seconds.filter(|seconds| (0.0..=f64::from(u32::MAX)).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or(EXPECTED)
}

/// How long something lasts, which is never zero.
pub fn period(text: &str) -> Result<Duration, &'static str> {
    Some(wait(text)?).filter(|time| !time.is_zero()).ok_or("expected a time longer than zero")
}

/// A [`period`], rounded up.
pub fn whole_seconds(text: &str) -> Result<u64, &'static str> {
    period(text).map(|time| time.as_secs_f64().ceil() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_seconds_or_has_units_in_any_case() {
        let times =
            [("0", 0.0), (" .5 ", 0.5), ("500MS", 0.5), ("1h 30m", 5400.0), ("2 d", 172_800.0)];
        for (text, seconds) in times {
            assert_eq!(wait(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "soon", "NaN", "inf", "-1", "5s ago", "1 month", "99999999d"] {
            assert_eq!(wait(text), Err(EXPECTED), "{text}");
        }
        assert_eq!(whole_seconds("1ms"), Ok(1));
        assert!(period("0s").is_err());
    }
}
