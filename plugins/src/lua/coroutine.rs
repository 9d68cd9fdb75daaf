//! One call of a handler, which runs until it waits, and is resumed with what it waited for.

use std::rc::Rc;

use mlua::{Function, IntoLuaMulti, MultiValue, Thread, Value};

use super::{
    Budget, MEMORY, Mode, OUT_OF_MEMORY, Plugin, Result, Waiting, definition, flagged, message,
};

const LONGEST_ERROR: usize = 2_000;

/// Why a handler has failed.
#[derive(Debug)]
pub struct Fault {
    /// It starts with the file and line.
    pub text: String,
    /// It ran out of time or memory, and so held up the other plugins.
    pub is_runaway: bool,
}

impl Fault {
    /// For a function that has returned what it should not.
    pub fn of(function: &Function, text: impl std::fmt::Display) -> Self {
        Self { text: format!("{}: {text}", definition(function)), is_runaway: false }
    }
}

/// Dropping it cancels whatever it waits for, and closes its `<close>` variables.
pub struct Coroutine {
    plugin: Rc<Plugin>,
    mode: Mode,
    /// Where its function is written.
    place: String,
    function: Function,
    thread: Option<Thread>,
}

enum Step {
    Wait(Waiting),
    Done(MultiValue),
}

impl Coroutine {
    pub fn new(plugin: &Rc<Plugin>, function: &Function, mode: Mode) -> Self {
        let (plugin, place) = (plugin.clone(), definition(function));
        Self { plugin, mode, place, function: function.clone(), thread: None }
    }

    pub async fn run(&mut self, arguments: impl IntoLuaMulti) -> Result<MultiValue, Fault> {
        let lua = self.plugin.lua.clone();
        let mut values = lua.create_thread(self.function.clone()).and_then(|thread| {
            self.thread = Some(thread);
            arguments.into_lua_multi(&lua)
        });
        loop {
            let step = self.bounded(|| self.step(values?));
            match step.map_err(|error| self.fault(&message(&error)))? {
                Step::Wait(waiting) => {
                    values = flagged(&lua, waiting.await);
                    // A loop of waits that end at once would otherwise keep the thread.
                    tokio::task::yield_now().await;
                }
                Step::Done(results) => return Ok(results),
            }
        }
    }

    /// The line that it has reached.
    pub fn line(&self) -> String {
        let Plugin { lua, prelude, budget, .. } = &*self.plugin;
        // It may have used up the memory and the instructions that looking takes.
        budget.take();
        let _ = lua.set_memory_limit(0);
        let line = prelude.locate.call::<Option<String>>(self.thread.as_ref());
        let _ = lua.set_memory_limit(MEMORY);
        line.ok().flatten().unwrap_or_else(|| self.place.clone())
    }

    fn step(&self, values: MultiValue) -> Result<Step> {
        let Plugin { prelude, waiting, .. } = &*self.plugin;
        let resumed = prelude.resume.call::<(bool, MultiValue)>((self.thread.as_ref(), values));
        let waiting = waiting.take();
        let (is_ok, results) = resumed?;
        let first = results.front().unwrap_or(&Value::Nil);
        let failure = match waiting {
            _ if !is_ok => match first {
                Value::Error(error) => message(error),
                Value::String(text) => text.to_string_lossy(),
                other => other.to_string()?,
            },
            Some(waiting) if first.as_table() == Some(&prelude.wait) => {
                return Ok(Step::Wait(waiting));
            }
            _ if self.thread.as_ref().is_some_and(Thread::is_resumable) => {
                "a handler cannot yield; to pause, call tabmesh.timer.sleep".into()
            }
            _ => return Ok(Step::Done(results)),
        };
        Err(mlua::Error::runtime(failure))
    }

    /// All of a plugin's code runs inside this.
    fn bounded<T>(&self, run: impl FnOnce() -> T) -> T {
        self.plugin.mode.set(self.mode);
        self.plugin.budget.replace(Budget::default());
        let _watch = self.plugin.host.watchdog.watch(&self.plugin.name, &self.place);
        run()
    }

    fn fault(&mut self, text: &str) -> Fault {
        let spent = self.plugin.budget.take().spent;
        let line = spent.clone().flatten().unwrap_or_else(|| self.line());
        let text = match text {
            _ if spent.is_some() => "it ran too long without waiting, as an endless loop does",
            _ if text.ends_with(OUT_OF_MEMORY) => {
                &format!("{OUT_OF_MEMORY}: a plugin may use {} MiB", MEMORY >> 20)
            }
            _ => &text[..text.floor_char_boundary(LONGEST_ERROR)],
        };
        let is_runaway = spent.is_some() || text.starts_with(OUT_OF_MEMORY);
        if is_runaway {
            // Lua would count no instructions while it closed this one.
            self.thread = None;
            let _ = self.bounded(|| self.plugin.lua.gc_collect());
        }
        Fault { text: self.plugin.placed(text, &line), is_runaway }
    }
}

impl Drop for Coroutine {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take().filter(|thread| !thread.is_finished()) {
            // Nobody is left to tell of an error.
            let _ = self.bounded(|| self.plugin.prelude.close.call::<()>(thread));
            self.plugin.waiting.take();
        }
    }
}
