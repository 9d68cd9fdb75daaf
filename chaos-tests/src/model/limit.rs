//! A provider's usage limit.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;
use tiny_http::{Header, Response};

use super::Turn;

impl Turn {
    /// Answers that a limit is used up for this long, in the words of each provider at once.
    /// Returns when it ends, in milliseconds since the Unix epoch.
    ///
    /// Claude Code heeds the time only after [`crate::clis::Project::subscribed`], and the native
    /// agent sits out a minute or less within its turn.
    pub fn is_limited_for(self, time: Duration) -> u64 {
        let ends = (SystemTime::now() + time).duration_since(UNIX_EPOCH).expect("a time").as_secs();
        let is_openai = self.url().ends_with("/responses");
        let kind = if is_openai { "usage_limit_reached" } else { "rate_limit_error" };
        let error = json!({ "type": kind, "message": "scripted usage limit", "resets_at": ends });
        let body = json!({ "type": "error", "error": error }).to_string();
        let headers = [
            ("content-type", "application/json"),
            ("retry-after", &time.as_secs().to_string()),
            ("anthropic-ratelimit-unified-status", "rejected"),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour"),
            ("anthropic-ratelimit-unified-reset", &ends.to_string()),
            ("x-codex-primary-used-percent", "100"),
            ("x-codex-primary-window-minutes", "300"),
            ("x-codex-primary-reset-at", &ends.to_string()),
        ];
        let mut response = Response::from_string(body).with_status_code(429);
        for (name, value) in headers {
            response.add_header(Header::from_bytes(name, value).expect("a header"));
        }
        let _ = self.request.respond(response);
        ends * 1_000
    }
}
