//! What the user pays for each model: `[prices."MODEL"]` in config.toml.

use std::collections::BTreeMap;

use serde::{Deserialize, de};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Prices(BTreeMap<String, Price>);

/// Each for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Amount,
    /// Without it, cached tokens cost as much as other input.
    cached: Option<Amount>,
    output: Amount,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Amount(f64);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amount = Some(f64::deserialize(deserializer)?).filter(|it| (0.0..1e12).contains(it));
        amount.map(Self).ok_or_else(|| de::Error::custom("expected a price of zero or more"))
    }
}

impl Prices {
    /// `PROVIDER/MODEL` has the price of `MODEL`, unless it has its own.
    pub fn of(&self, model: &str) -> Option<Price> {
        let named = |model| self.0.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(model));
        named(model).or_else(|| named(model.split_once('/')?.1)).map(|(_, price)| *price)
    }
}

impl Price {
    pub fn of(self, input: u64, cached: u64, output: u64) -> f64 {
        let parts = [
            (input, self.input),
            (cached, self.cached.unwrap_or(self.input)),
            (output, self.output),
        ];
        parts.into_iter().map(|(tokens, Amount(price))| tokens as f64 * price / 1e6).sum()
    }
}
