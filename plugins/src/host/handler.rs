//! A function that a plugin has registered, and what happens when it keeps failing.

use std::{cell::Cell, rc::Rc};

use mlua::{Function, IntoLuaMulti, MultiValue};

use super::Id;
use crate::lua::{Coroutine, Fault, Mode, Plugin};

/// Failures in a row that detach a handler. Running out of time or memory counts twice.
const STRIKES: u32 = 5;

pub struct Handler {
    pub id: Id,
    pub plugin: Rc<Plugin>,
    pub function: Function,
    /// Such as `tool todo`.
    label: String,
    strikes: Cell<u32>,
    has_failed: Cell<bool>,
}

impl Handler {
    pub fn new(plugin: &Rc<Plugin>, label: impl Into<String>, function: Function) -> Rc<Self> {
        let (id, plugin, label) = (plugin.host.registry.next_id(), plugin.clone(), label.into());
        Rc::new(Self {
            id,
            plugin,
            function,
            label,
            strikes: Cell::new(0),
            has_failed: Cell::new(false),
        })
    }

    pub async fn run(&self, mode: Mode, arguments: impl IntoLuaMulti) -> Result<MultiValue, Fault> {
        Coroutine::new(&self.plugin, &self.function, mode).run(arguments).await
    }

    /// For a hook or a timer, whose result nobody waits for.
    pub async fn fire(&self, arguments: impl IntoLuaMulti) {
        let result = self.run(Mode::Act, arguments).await;
        let _ = self.settle_unseen(result);
    }

    /// Records a call whose caller is shown any error.
    pub fn settle<T>(&self, result: Result<T, Fault>) -> Result<T, String> {
        let Fault { text, is_runaway } = match result {
            Ok(value) => {
                self.strikes.set(0);
                return Ok(value);
            }
            Err(fault) => fault,
        };
        let (Plugin { name, host, .. }, label) = (&*self.plugin, &self.label);
        self.plugin.log(&text);
        self.strikes.update(|strikes| strikes + 1 + u32::from(is_runaway));
        if self.strikes.get() >= STRIKES && host.registry.remove(self.id) {
            let fix = "it is detached until `tabmesh plugin reload`";
            host.report(name, &format!("its {label} keeps failing, so {fix}: {text}"));
        }
        Err(text)
    }

    /// Records a call whose error nobody would see, so the person is told of the first.
    pub fn settle_unseen<T>(&self, result: Result<T, Fault>) -> Result<T, String> {
        if let Err(Fault { text, .. }) = &result
            && !self.has_failed.replace(true)
        {
            self.plugin
                .host
                .report(&self.plugin.name, &format!("its {} failed: {text}", self.label));
        }
        self.settle(result)
    }
}
