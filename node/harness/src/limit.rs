//! When a provider's usage limit ends, from the transcript of a turn that has failed.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tabmesh_terminal::transcript;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limit {
    /// A line that holds this says that its turn has met the limit.
    reached: String,
    /// The last line that holds this is the first that is about the last turn.
    since: String,
    windows: Vec<Window>,
    /// The line may be written after the failure is reported.
    pub is_written_late: bool,
    /// At its prompt, the harness goes on by itself this soon after the limit ends.
    pub goes_on_within_s: u64,
}

/// JSON pointers into a line.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Window {
    /// In seconds since the Unix epoch.
    resets_at: String,
    /// With this, the window counts only if it is full.
    used_percent: Option<String>,
}

impl Limit {
    /// In milliseconds since the Unix epoch, if the last turn has met the limit.
    pub fn resets_at(&self, transcript: &Path) -> Option<u64> {
        self.find(&transcript::tail(transcript, 0).ok()?)
    }

    fn find(&self, text: &str) -> Option<u64> {
        let start = text[..text.rfind(&self.since).unwrap_or(0)].rfind('\n').unwrap_or(0);
        let turn = Some(&text[start..]).filter(|turn| turn.contains(&self.reached))?;
        let mut lines = turn.lines().rev().filter_map(|line| serde_json::from_str(line).ok());
        lines.find_map(|line| self.windows.iter().filter_map(|it| it.resets_at(&line)).max())
    }
}

impl Window {
    fn resets_at(&self, line: &Value) -> Option<u64> {
        let number = |pointer: &String| line.pointer(pointer)?.as_f64();
        let is_full = self.used_percent.as_ref().is_none_or(|it| number(it) >= Some(100.0));
        number(&self.resets_at).filter(|_| is_full).map(|seconds| (seconds * 1e3) as u64)
    }
}

#[cfg(test)]
mod tests {
    use crate::Harness;

    fn find(harness: &str, lines: &[&str]) -> Option<u64> {
        Harness::builtin(harness).unwrap().limit.unwrap().find(&lines.join("\n"))
    }

    #[test]
    fn only_a_limit_that_the_last_turn_has_met_counts() {
        let limit = r#"{"type":"assistant","quotaLimits":{"resetsAt":7},"error":"rate_limit"}"#;
        assert_eq!(find("claude", &["{", limit, r#"{"type":"system"}"#]), Some(7_000));
        assert_eq!(find("claude", &[limit, r#"{"type":"assistant","error":"unknown"}"#]), None);
        assert_eq!(find("claude", &[r#"{"type":"assistant","error":"rate_limit"}"#]), None);
    }

    #[test]
    fn of_several_windows_the_last_full_one_to_reset_counts() {
        let windows = |secondary: u8| {
            let limits = format!(
                r#""primary":{{"used_percent":100.0,"resets_at":7}},"secondary":{{"used_percent":{secondary},"resets_at":9}}"#
            );
            format!(r#"{{"payload":{{"rate_limits":{{{limits}}}}}}}"#)
        };
        let start = r#"{"payload":{"type":"task_started"}}"#;
        let end = r#"{"payload":{"error":{"codex_error_info":"usage_limit_exceeded"}}}"#;
        assert_eq!(find("codex", &[start, &windows(40), end]), Some(7_000));
        assert_eq!(find("codex", &[start, &windows(100), end]), Some(9_000));
        assert_eq!(find("codex", &[start, &windows(100)]), None);
        assert_eq!(find("codex", &[&windows(100), start, end]), None);
    }
}
