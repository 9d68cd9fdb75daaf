//! Telling the person that a plugin or the host has failed, without filling their inbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tabmesh_sync as sync;

use crate::hub::{context::Context, notices};

/// In this time, no text is sent twice, and no more than `MOST` about one source.
const PERIOD: Duration = Duration::from_secs(60 * 60);
const MOST: usize = 5;

#[derive(Default)]
pub struct Warnings {
    until: Duration,
    /// By plugin, or `None` for the host.
    sent: BTreeMap<Option<String>, BTreeSet<String>>,
}

impl Warnings {
    pub fn send(
        &mut self,
        cx: &mut Context,
        plugin: Option<String>,
        text: String,
    ) -> sync::Result<()> {
        if self.until <= cx.now.steady {
            *self = Self { until: cx.now.steady + PERIOD, ..Self::default() };
        }
        let sent = self.sent.entry(plugin).or_default();
        if sent.len() == MOST || !sent.insert(text.clone()) {
            return Ok(());
        }
        let cause = ("plugin", cx.me(), cx.now.wall, text.clone());
        notices::tell_operator(cx, &cause, text)
    }
}
