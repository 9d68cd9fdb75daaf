//! Spans of time and moments, as every option takes them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::TimeZone};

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

/// Milliseconds since the Unix epoch, from an age, a timestamp, or a date or time in UTC.
pub fn moment(text: &str) -> Result<u64, &'static str> {
    let expected = "expected an age such as 30d, a date such as 2026-01-31, or `now`";
    let text = text.trim().to_lowercase();
    let age = match text.trim_end_matches("ago").trim_end() {
        "now" | "0" => Some(Duration::ZERO),
        // It could be a year as well as seconds.
        number if number.parse::<f64>().is_ok() => None,
        age => wait(age).ok(),
    };
    if let Some(age) = age {
        return Ok(tabmesh_protocol::now().saturating_sub(age.as_millis() as u64));
    }
    let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?);
    let moment = text.parse::<Timestamp>().or_else(in_utc).map_err(|_| expected)?;
    Ok(moment.as_millisecond().try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_an_age_or_a_date_and_never_a_bare_number() {
        for text in [" 1970-01-02 ", "1970-01-02 00:00", "1970-01-02T01:00:00+01:00"] {
            assert_eq!(moment(text), Ok(86_400_000), "{text}");
        }
        let (earliest, ages) = (tabmesh_protocol::now(), ["2D", "2 days ago"].map(moment));
        let expected = earliest - 172_800_000..=tabmesh_protocol::now() - 172_800_000;
        assert!(ages.iter().all(|age| expected.contains(&age.unwrap())));
        assert!(["2026", "30", "", "soon"].iter().all(|text| moment(text).is_err()));
    }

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
