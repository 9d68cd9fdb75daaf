//! One plugin's Lua state, and the bounds on what runs in it.

mod coroutine;
pub mod json;
pub mod plan;
mod platform;
pub mod values;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    io::{self, Write},
    pin::Pin,
    rc::Rc,
    time::Duration,
};

use mlua::{
    BString, Error, Function, HookTriggers, IntoLuaMulti, Lua, MultiValue, Table, VmState,
    chunk::ChunkMode,
};
use rustix::time::{ClockId, clock_gettime};
use tabmesh_terminal::text::safe;
use tokio::sync::Semaphore;

pub use self::coroutine::{Coroutine, Fault};
use crate::{
    host::Host,
    sources::{Origin, Source},
};

const MEMORY: usize = 64 << 20;
/// What a handler may use between two waits. The time is for loops that spend it in C functions.
const INSTRUCTIONS: u32 = 50_000_000;
const PROCESSOR_TIME: Duration = Duration::from_secs(2);
const CHECK_EVERY: u32 = 1_000;
/// Requests and processes that one plugin has under way. Further ones wait their turn.
const AT_ONCE: usize = 32;
const LONGEST_LOG_LINE: usize = 8 << 10;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a Wait function has begun.
pub type Waiting = Pin<Box<dyn Future<Output = Result<MultiValue>>>>;

/// What the running handler may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Act,
    /// A view's `prepare`, whose changes must not cause the next render.
    Prepare,
    /// A view's `render`, which may only read.
    Compose,
}

pub struct Plugin {
    pub name: String,
    pub origin: Origin,
    pub host: Rc<Host>,
    pub lua: Lua,
    pub mode: Cell<Mode>,
    /// Left by a Wait function for the [`Coroutine`] that is about to yield.
    pub waiting: Cell<Option<Waiting>>,
    pub turns: Semaphore,
    prelude: Prelude,
    budget: Rc<RefCell<Budget>>,
    /// Those that have been loaded.
    files: RefCell<BTreeSet<String>>,
}

struct Prelude {
    wait: Table,
    wrap: Function,
    resume: Function,
    close: Function,
    locate: Function,
}

#[derive(Default)]
struct Budget {
    instructions: u32,
    /// The processor time at the first check.
    began: Option<Duration>,
    /// Where it ran out.
    spent: Option<Option<String>>,
}

impl Plugin {
    pub fn new(host: &Rc<Host>, name: &str, origin: Origin) -> Result<Rc<Self>> {
        let (lua, budget) = (platform::new_state(), Rc::<RefCell<Budget>>::default());
        let natives = lua.create_table()?;
        let prelude = lua.load(include_str!("prelude.lua")).set_name("=tabmesh");
        let prelude: Table = prelude.set_mode(ChunkMode::Text).call(&natives)?;
        lua.set_named_registry_value(json::LIST, prelude.get::<Table>("list")?)?;
        let plugin = Rc::new(Self {
            name: name.into(),
            origin,
            host: host.clone(),
            mode: Cell::new(Mode::Act),
            waiting: Cell::default(),
            turns: Semaphore::new(AT_ONCE),
            prelude: Prelude {
                wait: prelude.get("wait")?,
                wrap: prelude.get("wrap")?,
                resume: prelude.get("resume")?,
                close: prelude.get("close")?,
                locate: prelude.get("locate")?,
            },
            budget,
            files: RefCell::default(),
            lua,
        });
        plugin.serve_prelude(&natives)?;
        plugin.limit()?;
        Ok(plugin)
    }

    /// A function for Lua. An error of `body` is raised as a string, at the caller's line.
    pub fn function(
        self: &Rc<Self>,
        waits: bool,
        body: impl Fn(&Rc<Self>, MultiValue) -> Result<MultiValue> + 'static,
    ) -> Result<Function> {
        self.prelude.wrap.call((self.native(body)?, waits))
    }

    /// The plugin's `init.lua`, compiled.
    pub fn entry(&self) -> Result<Function, String> {
        let source = self.origin.entry()?;
        self.files.borrow_mut().insert(source.name.clone());
        let chunk = self.lua.load(source.code()).set_name(format!("@{}", source.name));
        let compiled = chunk.set_mode(ChunkMode::Text).into_function();
        compiled.map_err(|error| self.placed(&message(&error), &source.name))
    }

    pub fn log(&self, text: &str) {
        let text = safe(&text[..text.floor_char_boundary(LONGEST_LOG_LINE)]).replace('\n', "\n  ");
        // A plugin goes on working when the log cannot be written.
        let _ = writeln!(io::stderr(), "{:.0} {}: {text}", jiff::Timestamp::now(), self.name);
    }

    /// An error's text that starts with a file and line: its own, or else `place`.
    fn placed(&self, text: &str, place: &str) -> String {
        let in_prelude = text.strip_prefix("tabmesh:").and_then(|rest| rest.split_once(": "));
        let text = in_prelude
            .filter(|(line, _)| line.parse::<u32>().is_ok())
            .map_or(text, |(_, rest)| rest);
        // Lua keeps only the end of a long path.
        let whole = |file: &String| {
            let shown = text.strip_prefix("...").unwrap_or(text);
            let mut ends = shown.match_indices(':').map(|(end, _)| end);
            let end = ends.find(|&end| end > ".lua".len() && file.ends_with(&shown[..end]))?;
            (shown.len() < text.len() || end == file.len())
                .then(|| format!("{file}{}", &shown[end..]))
        };
        self.files.borrow().iter().find_map(whole).unwrap_or_else(|| format!("{place}: {text}"))
    }

    /// It returns a flag, and then the results or the error.
    fn native(
        self: &Rc<Self>,
        body: impl Fn(&Rc<Self>, MultiValue) -> Result<MultiValue> + 'static,
    ) -> Result<Function> {
        let plugin = Rc::downgrade(self);
        self.lua.create_function(move |lua, arguments| {
            let plugin = plugin.upgrade().ok_or(Error::CallbackDestructed)?;
            flagged(lua, body(&plugin, arguments))
        })
    }

    fn serve_prelude(self: &Rc<Self>, natives: &Table) -> Result<()> {
        let finder = |find: fn(&Self, &str) -> Result<Source, String>| {
            self.native(move |plugin, arguments| {
                let name: String = values::Arguments::new(arguments).next("name")?;
                let source = find(plugin, &name).map_err(Error::runtime)?;
                plugin.files.borrow_mut().insert(source.name.clone());
                (BString::from(source.code()), source.name.as_str()).into_lua_multi(&plugin.lua)
            })
        };
        natives.set("file", finder(|plugin, path| plugin.origin.file(path))?)?;
        natives.set("module", finder(|it, name| it.origin.module(name, &it.host.library))?)?;
        let log = self.native(|plugin, arguments| {
            plugin.log(&plugin.lua.unpack_multi::<BString>(arguments)?.to_string());
            Ok(MultiValue::new())
        });
        natives.set("log", log?)?;
        let budget = self.budget.clone();
        natives.set(
            "is_spent",
            self.lua.create_function(move |_, ()| Ok(budget.borrow().spent.is_some()))?,
        )
    }

    fn limit(&self) -> Result<()> {
        let (budget, watchdog) = (self.budget.clone(), self.host.watchdog.clone());
        self.lua.set_memory_limit(MEMORY)?;
        // Every coroutine inherits this hook.
        let triggers = HookTriggers::new().every_nth_instruction(CHECK_EVERY);
        self.lua.set_global_hook(triggers, move |lua, _| {
            let mut budget = budget.borrow_mut();
            let now = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
            let used = now.saturating_sub(*budget.began.get_or_insert(now));
            budget.instructions = budget.instructions.saturating_add(CHECK_EVERY);
            if budget.instructions < INSTRUCTIONS && used < PROCESSOR_TIME {
                watchdog.progress();
                return Ok(VmState::Continue);
            }
            budget.spent.get_or_insert_with(|| running_line(lua));
            Err(Error::runtime("out of time"))
        })
    }
}

/// The file and line at which a function is written.
pub fn definition(function: &Function) -> String {
    let info = function.info();
    let file = info.source.as_deref().and_then(|source| source.strip_prefix('@'));
    match (file, info.line_defined) {
        (Some(file), Some(line @ 1..)) => format!("{file}:{line}"),
        (file, _) => file.unwrap_or("a library function").into(),
    }
}

/// An error without mlua's wrapping.
pub fn message(error: &Error) -> String {
    match error {
        Error::CallbackError { cause, .. } => message(cause),
        Error::MemoryError(_) => OUT_OF_MEMORY.into(),
        Error::RuntimeError(text) | Error::SyntaxError { message: text, .. } => {
            text.split("\nstack traceback:").next().unwrap_or_default().into()
        }
        _ => error.to_string(),
    }
}

/// Lua's own words.
const OUT_OF_MEMORY: &str = "not enough memory";

fn flagged(lua: &Lua, result: Result<MultiValue>) -> Result<MultiValue> {
    match result {
        Ok(values) => (true, values).into_lua_multi(lua),
        Err(error) => (false, message(&error)).into_lua_multi(lua),
    }
}

/// The innermost line of a file on the running stack.
fn running_line(lua: &Lua) -> Option<String> {
    let line = |frame: &mlua::debug::Debug| {
        Some(format!("{}:{}", frame.source().source?.strip_prefix('@')?, frame.current_line()?))
    };
    (0..200).map_while(|level| lua.inspect_stack(level, line)).flatten().next()
}
