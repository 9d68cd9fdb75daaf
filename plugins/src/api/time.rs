//! Clocks, timers and spawned functions.

use std::{rc::Rc, time::Duration};

use croner::Cron;
use jiff::{Timestamp, ZonedDateTime};
use mlua::{MultiValue, Result};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, sleep_until};

use super::add;
use crate::{
    host::{Entry, Handler},
    lua::{
        Plugin, Waiting,
        values::{Arguments, invalid},
    },
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// Timers stand still while the machine is suspended, and the wall clock can be set. So a schedule
/// looks at that clock again after this long.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub fn now(plugin: &Rc<Plugin>, _: Arguments) -> Result<MultiValue> {
    plugin.lua.pack_multi(tabmesh_protocol::now())
}

pub fn monotonic(plugin: &Rc<Plugin>, _: Arguments) -> Result<MultiValue> {
    plugin.lua.pack_multi(plugin.host.began.elapsed().as_secs_f64())
}

pub fn pause(_: &Rc<Plugin>, mut arguments: Arguments) -> Result<Waiting> {
    let time = arguments.next("seconds")?;
    Ok(Box::pin(async move {
        sleep(time).await;
        Ok(MultiValue::new())
    }))
}

pub fn spawn(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    start(Handler::once(plugin, "spawned function", arguments.next("run")?), async |run| {
        run.fire(()).await
    })
}

pub fn after(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let due = Instant::now() + arguments.next("seconds")?;
    start(Handler::once(plugin, "timer", arguments.next("run")?), async move |run| {
        sleep_until(due).await;
        run.fire(()).await;
    })
}

pub fn every(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let period = arguments.next("seconds")?;
    if period < SHORTEST_INTERVAL {
        return Err(invalid(format!(
            "`seconds` must be at least {}",
            SHORTEST_INTERVAL.as_secs_f64()
        )));
    }
    let mut ticks = interval_at(Instant::now() + period, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    start(Handler::new(plugin, "timer", arguments.next("run")?), async move |run| {
        loop {
            ticks.tick().await;
            let began = Instant::now();
            run.fire(()).await;
            if began.elapsed() > period {
                ticks.reset();
            }
        }
    })
}

pub fn cron(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let text: String = arguments.next("schedule")?;
    let unusable = |why: String| {
        invalid(format!("{text:?} is not a schedule such as \"0 9 * * MON-FRI\": {why}"))
    };
    let schedule: Cron = text.trim().parse().map_err(|error| unusable(format!("{error}")))?;
    let mut due =
        next(&schedule, Timestamp::now()).ok_or_else(|| unusable("it is never due".into()))?;
    start(Handler::new(plugin, "schedule", arguments.next("run")?), async move |run| {
        loop {
            while let Ok(left) = Duration::try_from(due.duration_since(Timestamp::now())) {
                sleep(left.min(LONGEST_SLEEP)).await;
            }
            run.fire(()).await;
            let Some(later) = next(&schedule, Timestamp::now().max(due)) else { return };
            due = later;
        }
    })
}

fn next(schedule: &Cron, after: Timestamp) -> Option<Timestamp> {
    let after = Timestamp::from_second(after.as_second()).ok()?;
    let local = ZonedDateTime::new(after, jiff::tz::TimeZone::system());
    Some(schedule.find_next_occurrence(&local, false).ok()?.timestamp())
}

/// Nothing runs for a plugin that goes on to fail as it loads.
fn start(handler: Rc<Handler>, run: impl AsyncFnOnce(&Handler) + 'static) -> Result<MultiValue> {
    let (plugin, id) = (handler.plugin.clone(), handler.id);
    let task = Entry::task(async move {
        let host = &handler.plugin.host;
        host.loaded().await;
        run(&handler).await;
        host.registry.remove(id);
    });
    add(&plugin, id, task)
}
