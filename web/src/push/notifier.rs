//! Follows the node for one device, and pushes each new need to it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tabmesh_protocol::{Event, EventKind, Home, Line, Result, reply::Needs};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Failure, Pusher, Subscription,
    ledger::Ledger,
    notices::{self, Notice},
};
use crate::{
    devices::file::{self, Device, Hash},
    node,
};

/// A run of events makes for one look at the needs.
const GATHER: Duration = Duration::from_millis(300);
/// How long events may trail an answer that shows their effect, since they come on another connection.
const CATCH_UP: Duration = Duration::from_millis(100);
/// For what changes with no event.
const LOOK_EVERY: Duration = Duration::from_secs(60);
const RECONNECT_EVERY: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(300);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3_600);

/// The weightiest of a run of events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum News {
    None,
    Other,
    Link,
}

pub struct Notifier {
    home: Home,
    pusher: Arc<Pusher>,
    device: Hash,
    subscription: Subscription,
    ledger: Ledger,
    backoff: Duration,
    retry_at: Option<Instant>,
}

impl Notifier {
    pub fn new(home: Home, pusher: Arc<Pusher>, device: Hash, subscription: Subscription) -> Self {
        let ledger = Ledger::default();
        Self { home, pusher, device, subscription, ledger, backoff: FIRST_RETRY, retry_at: None }
    }

    pub fn having_sent(mut self, sent: BTreeMap<String, u64>) -> Self {
        self.ledger.sent = sent;
        self
    }

    pub fn sent(&self) -> BTreeMap<String, u64> {
        self.ledger.sent.clone()
    }

    /// Sends a first push. The person is at the page, so what waits already needs none.
    pub async fn greet(mut self) -> Result<Self> {
        notices::of(&self.needs().await?).iter().for_each(|notice| self.ledger.record(notice));
        self.pusher.push(&self.subscription, &Notice::greeting()).await.map_err(|it| it.error)?;
        Ok(self)
    }

    /// Returns when the push service has ended the subscription.
    pub async fn run(mut self) {
        while self.follow().await.is_err() {
            sleep(RECONNECT_EVERY).await;
        }
    }

    /// Fails when the node goes away.
    async fn follow(&mut self) -> Result<()> {
        let status: Value = node::call(&self.home, json!({ "op": "status" })).await?;
        let events = json!({ "op": "events", "since": status["cursor"], "follow": true });
        let (mut events, _writer) = node::open(&self.home, events).await?;
        self.ledger.handle_link(None, true, Instant::now());
        loop {
            let needs = self.needs().await?;
            let news = self.await_news(&mut events, Instant::now() + CATCH_UP).await?;
            // The ledger must know whether the answer is from before a node came or went, or after.
            if news == News::Link {
                continue;
            }
            let (notices, before) = (notices::of(&needs), self.sent());
            self.ledger.forget_ended(&notices, &needs.maybe_stalled, Instant::now());
            match self.push_due(&notices).await {
                Ok(()) => {}
                Err(Failure { is_gone: true, error, .. }) => {
                    self.save(|it| (it.subscription, it.push_error) = (None, Some(error.message)));
                    return Ok(());
                }
                Err(Failure { error, retry_after, .. }) => {
                    let wait = retry_after.min(LONGEST_RETRY_AFTER).max(self.backoff);
                    self.retry_at = Some(Instant::now() + wait);
                    self.backoff = (self.backoff * 2).min(LAST_RETRY);
                    self.save(|device| device.push_error = Some(error.message));
                }
            }
            if self.ledger.sent != before {
                self.save(|_| {});
            }
            let due = self.retry_at.or(self.ledger.next_due());
            let next = match news {
                News::None => due.unwrap_or_else(|| Instant::now() + LOOK_EVERY),
                _ => Instant::now() + GATHER,
            };
            self.await_news(&mut events, next).await?;
        }
    }

    async fn needs(&self) -> Result<Needs> {
        node::call(&self.home, json!({ "op": "needs" })).await
    }

    async fn push_due(&mut self, notices: &[Notice]) -> Result<(), Failure> {
        self.retry_at.take_if(|at| *at <= Instant::now());
        for notice in notices {
            if self.ledger.is_due(notice, Instant::now()) && self.retry_at.is_none() {
                self.pusher.push(&self.subscription, notice).await?;
                self.ledger.record(notice);
                self.backoff = FIRST_RETRY;
                self.save(|device| device.push_error = None);
            }
        }
        Ok(())
    }

    /// Takes in events until `deadline`, or until soon after one that calls for another look.
    async fn await_news(
        &mut self,
        events: &mut node::Reader,
        mut deadline: Instant,
    ) -> Result<News> {
        let mut news = News::None;
        while let Ok(line) = timeout_at(deadline, events.line()).await {
            let now = Instant::now();
            news = news.max(match serde_json::from_str(&line?) {
                Ok(Line::Item(Event { what: EventKind::Delivery { .. }, .. })) => News::None,
                Ok(Line::Item(Event { what: EventKind::Peer { name, online }, .. })) => {
                    self.ledger.handle_link(Some(&name), online, now);
                    News::Link
                }
                _ => News::Other,
            });
            if news != News::None {
                deadline = deadline.min(now + GATHER);
            }
            if deadline <= now {
                break;
            }
        }
        Ok(news)
    }

    /// Saves the ledger too. On a full disk the pushes go on, and a restart may repeat some.
    fn save(&self, change: impl FnOnce(&mut Device)) {
        let _ = file::update_device(&self.home, &self.device, |device| {
            device.notified = self.sent();
            change(device);
        });
    }
}
