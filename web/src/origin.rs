//! The one name under which the person's own HTTPS proxy serves the page.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use url::Url;

const EXPECTED: &str = "expected an address such as https://desk.example.org";

/// As a browser writes it in `Origin`: in lower case and punycode, and without port 443.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin(String);

impl Origin {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a `Host` header names it.
    pub(crate) fn has_host(&self, host: &str) -> bool {
        let host = host.strip_suffix(":443").unwrap_or(host);
        self.0.strip_prefix("https://").is_some_and(|own| own.eq_ignore_ascii_case(host))
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let scheme = if text.contains("://") { "" } else { "https://" };
        let url = Url::parse(&format!("{scheme}{text}")).map_err(|_| EXPECTED)?;
        if url.scheme() != "https" {
            return Err("expected https://, since a device's secrets must not travel in the clear");
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._[:]".contains(c);
        if !url.host_str().is_some_and(|host| host.chars().all(is_plain)) {
            return Err("expected one host name, with no wildcard or list");
        }
        let origin = url.origin().ascii_serialization();
        match url.as_str() == format!("{origin}/") {
            true => Ok(Self(origin)),
            false => Err("expected a host and perhaps a port, since the page needs a whole origin"),
        }
    }
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
