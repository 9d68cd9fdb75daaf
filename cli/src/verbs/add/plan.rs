//! What was found on the other machine, and whether this binary goes there.

use std::env::consts::{ARCH, OS};

use serde::{Deserialize, de::IgnoredAny};
use tabmesh_protocol::{Code, Error, Result};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What every version says of itself in `status`.
#[derive(Debug, Deserialize)]
pub struct Node {
    pub id: String,
    /// Its name.
    pub node: String,
    pub peers: Vec<IgnoredAny>,
}

#[derive(Debug)]
pub struct Survey {
    /// If one is running.
    pub node: Option<Node>,
    /// As Rust names them.
    system: String,
    processor: String,
    /// Of the tabmesh that is there.
    pub version: Option<String>,
    sha256: Option<String>,
    /// Where a copy would go.
    pub place: String,
    /// The system ends a user's processes at logout.
    pub ends_logins: bool,
}

impl Survey {
    /// From lines of `KEY=VALUE`.
    pub fn read(text: &str) -> Self {
        let value = |key| {
            let mut pairs = text.lines().filter_map(|line| line.split_once('='));
            pairs.find(|(name, _)| *name == key).map(|(_, value)| value.trim())
        };
        let word = |key, index| Some(value(key)?.split_whitespace().nth(index)?.to_lowercase());
        let known_as = |name: Option<String>| match name.unwrap_or_default().as_str() {
            "darwin" => "macos".into(),
            "arm64" => "aarch64".into(),
            "amd64" => "x86_64".into(),
            other => other.to_owned(),
        };
        Self {
            node: value("status").and_then(|status| serde_json::from_str(status).ok()),
            system: known_as(word("system", 0)),
            processor: known_as(word("processor", 0)),
            version: word("version", 1),
            sha256: word("sha256", 0),
            place: value("place").unwrap_or_default().into(),
            ends_logins: value("ends-logins").is_some(),
        }
    }

    /// Whether to copy this binary, which has that hash. A newer version is never replaced.
    pub fn needs_copy(&self, there: &str, sha256: &str) -> Result<bool> {
        if (&*self.system, &*self.processor) != (OS, ARCH) {
            let Self { system, processor, .. } = self;
            let why = format!("it is for {OS} on {ARCH}, and that is {system} on {processor}");
            return self.do_without(there, &why).map(|()| false);
        }
        Ok(self.sha256.as_deref() != Some(sha256) && self.numbers() <= Some(numbers(VERSION)))
    }

    /// For when this binary does not run there: what is there must be as new.
    pub fn do_without(&self, there: &str, why: &str) -> Result<()> {
        if self.numbers() >= Some(numbers(VERSION)) {
            return Ok(());
        }
        let Self { system, processor, .. } = self;
        let hint = match &**system {
            "linux" | "macos" => format!(
                "put tabmesh {VERSION} at {} there, from the release's archive for {system} on \
                 {processor} or with `cargo install --locked --path cli` in a checkout, and run `add` again",
                self.place
            ),
            _ => "tabmesh runs on Linux and macOS".into(),
        };
        Err(Error::new(Code::Invalid, format!("this binary does not run on {there}: {why}"), hint))
    }

    fn numbers(&self) -> Option<Vec<u64>> {
        self.version.as_deref().map(numbers)
    }
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(processor: &str, installed: &str) -> Survey {
        Survey::read(&format!("place=/h/tabmesh\nsystem={OS}\nprocessor={processor}\n{installed}"))
    }

    #[test]
    fn a_binary_is_copied_unless_the_same_or_a_newer_one_is_there() {
        let needs_copy = |installed: &str| survey(ARCH, installed).needs_copy("box", "ab").unwrap();
        assert!(needs_copy(""));
        assert!(needs_copy("version=tabmesh 0.0.9\nsha256=cd  -"));
        assert!(needs_copy(&format!("version=tabmesh {VERSION}\nsha256=cd  -")));
        assert!(!needs_copy(&format!("version=tabmesh {VERSION}\nsha256=ab  -")));
        assert!(!needs_copy("version=tabmesh 10.0.0\nsha256=cd  -"));
    }

    #[test]
    fn another_platform_needs_a_binary_of_its_own_that_is_as_new() {
        let needs_copy = |installed: &str| survey("riscv64", installed).needs_copy("box", "ab");
        for installed in ["", "version=tabmesh 0.0.9"] {
            let Error { message, hint, .. } = needs_copy(installed).unwrap_err();
            assert!(
                message.contains("riscv64") && hint.contains("/h/tabmesh"),
                "{message}: {hint}"
            );
        }
        assert_eq!(needs_copy(&format!("version=tabmesh {VERSION}")), Ok(false));
    }
}
