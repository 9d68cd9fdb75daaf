//! Events for hooks. The host follows them only while there is a hook, so that otherwise a message
//! does not wake it.

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    rc::Rc,
    time::Duration,
};

use serde_json::Value;
use tabmesh_protocol::{Code, Envelope, Result, request};
use tokio::{
    sync::{Notify, OnceCell},
    task::{spawn_local, yield_now},
    time::sleep,
};

use super::{Entry, Handler, Host};
use crate::{lua::json::Json, node::Connection};

/// Calls that may wait for one plugin's slow hook. Later events are dropped for that plugin.
const QUEUE: usize = 10_000;
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Events {
    /// The cursor from which to follow. It is absent while no hook wants events, and is filled in
    /// before the first hook's plugin can make a request, so that the hook sees what that causes.
    start: RefCell<Option<Rc<OnceCell<u64>>>>,
    changed: Notify,
    /// A plugin has a queue for as long as a task works through it.
    queues: RefCell<HashMap<String, Queue>>,
}

#[derive(Default)]
struct Queue {
    /// Each event is kept as JSON, which is far smaller.
    calls: VecDeque<(Rc<Handler>, Rc<str>)>,
    has_overflowed: bool,
}

impl Events {
    /// Marks the present, so that hooks miss nothing that happens while plugins load.
    pub async fn begin(&self, host: &Host) -> Result<()> {
        self.want();
        self.start(host).await.map(drop)
    }

    pub fn want(&self) {
        self.start.borrow_mut().get_or_insert_default();
        self.reconsider();
    }

    pub fn reconsider(&self) {
        self.changed.notify_one();
    }

    pub async fn start(&self, host: &Host) -> Result<Option<u64>> {
        let Some(start) = self.start.borrow().clone() else { return Ok(None) };
        let present = || async { host.call(request::Status {}).await.map(|status| status.cursor) };
        start.get_or_try_init(present).await.map(|cursor| Some(*cursor))
    }
}

pub async fn follow(host: Rc<Host>) {
    let (events, is_wanted) = (&host.events, || !hooks(&host, None).is_empty());
    loop {
        while !is_wanted() {
            events.start.take();
            events.changed.notified().await;
        }
        let following = async {
            let mut since = events.start(&host).await.unwrap_or_default();
            loop {
                let error = read(&host, &mut since).await.err();
                // The node no longer has the events after that cursor.
                if error.is_some_and(|error| matches!(error.code, Code::Invalid | Code::NotFound)) {
                    since = None;
                }
                sleep(RETRY_AFTER).await;
            }
        };
        let unwanted = async {
            while is_wanted() {
                events.changed.notified().await;
            }
        };
        tokio::select! {
            () = following => {}
            () = unwanted => {}
        }
    }
}

async fn read(host: &Rc<Host>, since: &mut Option<u64>) -> Result<()> {
    let request = Envelope::new(request::Events { since: *since, follow: true });
    let mut events = Connection::open(&host.options.home, &request).await?;
    while let Some(event) = events.item::<Value>().await? {
        *since = event["cursor"].as_u64();
        let hooks = hooks(host, event["type"].as_str());
        if !hooks.is_empty() {
            let event = Rc::<str>::from(event.to_string());
            hooks.into_iter().for_each(|hook| enqueue(host, hook, event.clone()));
            // A burst fills no queue whose hooks can keep up.
            yield_now().await;
        }
    }
    Ok(())
}

/// Those for a type of event, or else all.
fn hooks(host: &Host, of: Option<&str>) -> Vec<Rc<Handler>> {
    host.registry.select(|entry| match entry {
        Entry::Hook(kind, hook) if kind == "*" || of.is_none_or(|of| of == kind) => {
            Some(hook.clone())
        }
        _ => None,
    })
}

fn enqueue(host: &Rc<Host>, hook: Rc<Handler>, event: Rc<str>) {
    let (mut queues, plugin) = (host.events.queues.borrow_mut(), hook.plugin.name.clone());
    let queue = queues.entry(plugin.clone()).or_insert_with(|| {
        spawn_local(drain(host.clone(), plugin.clone()));
        Queue::default()
    });
    if queue.calls.len() < QUEUE {
        queue.calls.push_back((hook, event));
    } else if !std::mem::replace(&mut queue.has_overflowed, true) {
        let fix = "hand slow work to tabmesh.spawn";
        host.report(
            &plugin,
            &format!("its hooks are {QUEUE} events behind, and miss later ones; {fix}"),
        );
    }
}

async fn drain(host: Rc<Host>, plugin: String) {
    let next = || host.events.queues.borrow_mut().get_mut(&plugin)?.calls.pop_front();
    while let Some((hook, event)) = next() {
        hook.fire(Json(serde_json::from_str(&event).unwrap_or_default())).await;
    }
    host.events.queues.borrow_mut().remove(&plugin);
}
