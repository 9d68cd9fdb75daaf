//! Budgets and pauses. Each is one person's, and holds on all their machines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Result, reply};

requests! {
    Caps:

    /// This person's budgets, the widest first.
    Budgets {
        /// Only those that apply to this agent.
        pub agent: Option<String>,
    } -> Vec<reply::Budget>, allow [Agent, Browser];

    /// Sets or removes the budget of just one of `agent`, `in_project` and `all`. The reply is as
    /// that of `budgets`.
    BudgetSet {
        pub agent: Option<String>,
        /// Of the request's project.
        pub in_project: bool,
        /// Of all this person's agents together.
        pub all: bool,
        pub tokens: Option<Tokens>,
        /// In place of `tokens`.
        pub remove: bool,
    } -> Vec<reply::Budget>, allow [Browser], action "set or remove a budget";

    /// Nothing wakes these agents until `resume`.
    Pause {
        pub names: Vec<String>,
        /// All this person's, with any that is started later.
        pub all: bool,
    } -> reply::Pauses, allow [Browser], action "pause an agent";

    Resume {
        pub names: Vec<String>,
        pub all: bool,
    } -> reply::Pauses, allow [Browser], action "resume an agent";

    /// Why the calling agent may not be woken, if it may not.
    Suspended {
        /// Return only once it may.
        pub wait: bool,
    } -> Option<reply::Suspension>, allow [Agent];
}

/// A number of tokens: as a number, or as text such as `500k`, `1.5M` or `1,000,000`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a whole number of tokens, or text such as \"500k\" or \"2M\"")]
pub enum Tokens {
    Count(u64),
    Text(String),
}

impl Tokens {
    /// JavaScript still counts exactly up to here.
    const MOST: u64 = 1_000_000_000_000_000;

    pub fn count(&self) -> Result<u64> {
        let (count, text) = match self {
            Self::Count(count) => (Some(*count), count.to_string()),
            Self::Text(text) => (parse(text), format!("{text:.40}")),
        };
        count.filter(|&count| count <= Self::MOST).ok_or_else(|| {
            let hint = "give a whole number up to 10^15, such as 500k, 1.5M or 1,000,000";
            Error::new(Code::Invalid, format!("{text:?} is not a number of tokens"), hint)
        })
    }
}

/// `1,5M` and `1.000` mean one thing in some countries and another elsewhere, and so are refused.
fn parse(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let unit = |(suffix, zeros)| Some((text.strip_suffix(suffix)?.trim_end(), zeros));
    let (number, zeros) =
        [('k', 3), ('m', 6), ('b', 9)].into_iter().find_map(unit).unwrap_or((&text, 0));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let groups = Vec::from_iter(whole.split([',', '_', ' ']));
    let digits = groups.concat() + fraction;
    let is_plain = groups[1..].iter().all(|group| group.len() == 3)
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    let zeros = u32::try_from(usize::checked_sub(zeros, fraction.len())?).ok()?;
    digits.parse::<u64>().ok().filter(|_| is_plain)?.checked_mul(10u64.pow(zeros))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_read_as_people_write_them_and_never_guessed() {
        let count = |text: &str| Tokens::Text(text.into()).count().ok();
        for text in ["1500000", " 1,500,000 ", "1_500_000", "1 500 000", "1.5M", "1500 K", ".0015b"]
        {
            assert_eq!(count(text), Some(1_500_000), "{text}");
        }
        for text in ["", "k", "-1", "+1", "1,5M", "1.000", "1.2345k", "1e6", "2MB", "1000001b"] {
            assert_eq!(count(text), None, "{text}");
        }
        assert_eq!(count(&"9".repeat(30)), None);
    }
}
