//! A harness's own running totals. Claude Code has no line for a request that compacts the context
//! or names the conversation, but writes totals that include them whenever it leaves a conversation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Condition, Request, Tokens};

type ByModel = BTreeMap<String, Tokens>;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Line {
    when: Condition,
    /// It is the same in all totals that continue one another.
    series: String,
    /// An object with a field for each model, into which the other three point.
    pub models: String,
    input: Vec<String>,
    cached: Vec<String>,
    output: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Totals {
    series: String,
    models: ByModel,
}

/// How much of the next totals is accounted for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The last totals, if no request that is another's has followed them.
    base: Option<Totals>,
    /// Without a `base`, the next totals may include such requests.
    has_past: bool,
    /// Since `base`.
    counted: ByModel,
}

impl Line {
    pub fn read(&self, line: &Value) -> Option<Totals> {
        let models = line.pointer(&self.models).filter(|_| self.when.holds(line))?.as_object()?;
        let kinds = [&self.input, &self.cached, &self.output];
        let models = models.iter().map(|(name, it)| (name.clone(), Tokens::of(it, kinds)));
        Some(Totals { series: line.pointer(&self.series)?.to_string(), models: models.collect() })
    }
}

impl Ledger {
    /// For requests that are not the agent's.
    pub fn pass_over(&mut self) {
        (self.base, self.has_past) = (None, true);
    }

    /// For totals that are not the agent's.
    pub fn start_from(&mut self, totals: Totals) {
        (self.base, self.has_past) = (Some(totals), true);
    }

    pub fn count(&mut self, request: &Request) {
        let counted = self.counted.entry(request.model.clone().unwrap_or_default()).or_default();
        *counted = counted.plus(request.tokens);
    }

    /// What these totals have beyond all that has been counted, if that can be told.
    pub fn settle(&mut self, totals: Totals) -> Vec<(String, Tokens)> {
        let base = self.base.take().filter(|base| base.series == totals.series);
        let is_known = base.is_some() || !self.has_past;
        let mut known = std::mem::take(&mut self.counted);
        for (model, tokens) in base.into_iter().flat_map(|base| base.models) {
            let known = known.entry(model).or_default();
            *known = known.plus(tokens);
        }
        let sum = |all: &ByModel| all.values().fold(Tokens::default(), |sum, it| sum.plus(*it));
        let (mut rest, ahead) =
            (sum(&totals.models).less(sum(&known)), sum(&known).less(sum(&totals.models)));

        // Totals may have another name for a model than its requests do, so only the sums decide.
        let beyond = |(model, tokens): (&String, &Tokens)| {
            (model.clone(), tokens.less(known.get(model).copied().unwrap_or_default()))
        };
        let mut extra = Vec::from_iter(totals.models.iter().filter(|_| is_known).map(beyond));
        extra.sort_by_key(|(_, tokens)| tokens.all());
        for (_, tokens) in &mut extra {
            *tokens = tokens.each(rest, u64::min);
            rest = rest.less(*tokens);
        }
        extra.retain(|(_, tokens)| tokens.all() > 0);

        // A subagent's file may have been read beyond the moment of these totals.
        self.counted.extend((ahead.all() > 0).then(|| (String::new(), ahead)));
        self.start_from(totals);
        extra
    }
}
