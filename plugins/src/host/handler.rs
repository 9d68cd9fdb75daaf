//! A function that a plugin has registered, and what happens when it keeps failing.

use std::{cell::Cell, rc::Rc};

use mlua::{Function, IntoLuaMulti, MultiValue};

use super::Id;
use crate::lua::{Coroutine, Fault, Mode, Plugin, definition};

/// Failures in a row that detach a handler. Running out of time or memory counts twice.
const STRIKES: u32 = 5;

pub struct Handler {
    pub id: Id,
    pub plugin: Rc<Plugin>,
    pub function: Function,
    /// Such as `tool todo`.
    label: String,
    record: Rc<Record>,
}

#[derive(Default)]
pub struct Record {
    strikes: Cell<u32>,
    has_failed: Cell<bool>,
    is_detached: Cell<bool>,
}

impl Handler {
    pub fn new(plugin: &Rc<Plugin>, label: impl Into<String>, function: Function) -> Rc<Self> {
        Self::with_record(plugin, label.into(), function, Rc::default())
    }

    /// One that is called once. All whose function is written in one place share a record, or one that
    /// is spawned again and again would never be detached.
    pub fn once(plugin: &Rc<Plugin>, label: &str, function: Function) -> Rc<Self> {
        let key = (plugin.name.clone(), definition(&function));
        let record = plugin.host.records.borrow_mut().entry(key).or_default().clone();
        Self::with_record(plugin, label.into(), function, record)
    }

    fn with_record(
        plugin: &Rc<Plugin>,
        label: String,
        function: Function,
        record: Rc<Record>,
    ) -> Rc<Self> {
        Rc::new(Self {
            id: plugin.host.registry.next_id(),
            plugin: plugin.clone(),
            function,
            label,
            record,
        })
    }

    pub async fn run(&self, mode: Mode, arguments: impl IntoLuaMulti) -> Result<MultiValue, Fault> {
        Coroutine::new(&self.plugin, &self.function, mode).run(arguments).await
    }

    /// For a hook or a timer, whose result nobody waits for.
    pub async fn fire(&self, arguments: impl IntoLuaMulti) {
        // A queue of calls that never wait would otherwise keep the thread.
        tokio::task::yield_now().await;
        if !self.record.is_detached.get() && self.plugin.host.registry.has(self.id) {
            let _ = self.settle_unseen(self.run(Mode::Act, arguments).await);
        }
    }

    /// Records a call whose caller is shown any error.
    pub fn settle<T>(&self, result: Result<T, Fault>) -> Result<T, String> {
        let Record { strikes, is_detached, .. } = &*self.record;
        let Fault { text, is_runaway } = match result {
            Ok(value) => {
                strikes.set(0);
                return Ok(value);
            }
            Err(fault) => fault,
        };
        let (Plugin { name, host, .. }, label) = (&*self.plugin, &self.label);
        self.plugin.log(&text);
        strikes.update(|strikes| strikes + 1 + u32::from(is_runaway));
        if strikes.get() >= STRIKES && !is_detached.replace(true) {
            host.registry.remove(self.id);
            let fix = "it is detached until `tabmesh plugin reload`";
            host.report(name, &format!("its {label} keeps failing, so {fix}: {text}"));
        }
        Err(text)
    }

    /// Records a call whose error nobody would see, so the person is told of the first.
    pub fn settle_unseen<T>(&self, result: Result<T, Fault>) -> Result<T, String> {
        if let Err(Fault { text, .. }) = &result
            && !self.record.has_failed.replace(true)
        {
            self.plugin
                .host
                .report(&self.plugin.name, &format!("its {} failed: {text}", self.label));
        }
        self.settle(result)
    }
}
