//! The tokens that the model says that it has used.

use std::{
    collections::BTreeMap,
    ops::AddAssign,
    sync::{Arc, Mutex, MutexGuard},
};

use tabmesh_protocol::reply::UsageRow;

/// As `tabmesh usage` counts them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Without those that `cached` counts.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

/// By the model's name, as the requests gave it.
pub type Served = BTreeMap<String, Tokens>;

impl Tokens {
    /// The rows of `tabmesh usage` in the form of [`super::Model::served`], less those that are
    /// unknown. The native agent's name for a model loses its provider.
    pub fn by_model<'a>(rows: impl IntoIterator<Item = &'a UsageRow>) -> Served {
        let mut counted = Served::new();
        for row in rows {
            if let (Some(input), Some(cached), Some(output)) = (row.input, row.cached, row.output) {
                let model = row.model.as_deref().and_then(|it| it.rsplit('/').next());
                *counted.entry(model.unwrap_or_default().into()).or_default() +=
                    Self { input, cached, output };
            }
        }
        counted
    }

    /// Most APIs count cached tokens as input.
    pub(super) fn prompt(self) -> u64 {
        self.input + self.cached
    }

    pub(super) fn total(self) -> u64 {
        self.prompt() + self.output
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.cached += more.cached;
        self.output += more.output;
    }
}

#[derive(Clone, Default)]
pub(super) struct Tally(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    requests: u64,
    served: Served,
    quota_headers: Vec<(&'static str, String)>,
}

impl Tally {
    /// No two requests in a row are alike, so one that is lost and one that is doubled do not cancel.
    pub fn next(&self) -> Tokens {
        let mut counts = self.counts();
        counts.requests += 1;
        let varied = |least: u64, step: u64| least + counts.requests * step % 97;
        Tokens { input: varied(100, 31), cached: varied(300, 17), output: varied(10, 7) }
    }

    pub fn add(&self, model: &str, tokens: Tokens) {
        if tokens != Tokens::default() {
            *self.counts().served.entry(model.into()).or_default() += tokens;
        }
    }

    pub fn served(&self) -> Served {
        self.counts().served.clone()
    }

    pub fn set_quota(&self, percent: u32, resets_at: u64) {
        self.counts().quota_headers = vec![
            ("anthropic-ratelimit-unified-status", "allowed".into()),
            (
                "anthropic-ratelimit-unified-5h-utilization",
                (f64::from(percent) / 100.0).to_string(),
            ),
            ("anthropic-ratelimit-unified-5h-reset", resets_at.to_string()),
            ("x-codex-primary-used-percent", percent.to_string()),
            ("x-codex-primary-window-minutes", "300".into()),
            ("x-codex-primary-reset-at", resets_at.to_string()),
        ];
    }

    pub fn quota_headers(&self) -> Vec<(&'static str, String)> {
        self.counts().quota_headers.clone()
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("a tally")
    }
}
