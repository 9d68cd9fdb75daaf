//! The global `tabmesh`. `lua/meta/tabmesh.lua` documents it, and a test holds the two together.

mod data;
mod fs;
mod process;
mod register;
mod requests;
mod time;

use std::rc::Rc;

use mlua::{IntoLuaMulti, MultiValue, Result, Table, Value};

use self::Kind::{Change, Read, Wait};
use crate::{
    host::{Entry, Id},
    lua::{
        Mode, Plugin, Waiting, message,
        values::{Arguments, invalid},
    },
};

type Body<T> = fn(&Rc<Plugin>, Arguments) -> Result<T>;

#[derive(Clone, Copy)]
enum Kind {
    Read(Body<MultiValue>),
    Change(Body<MultiValue>),
    /// It checks the arguments, and returns what is to be waited for.
    Wait(Body<Waiting>),
}

const FUNCTIONS: &[(&str, Kind)] = &[
    ("agent.call", Wait(process::model)),
    ("clock.monotonic", Read(time::monotonic)),
    ("clock.now", Read(time::now)),
    ("command.register", Change(register::command)),
    ("dialog.choose", Wait(requests::choose)),
    ("dialog.confirm", Wait(requests::confirm)),
    ("dialog.input", Wait(requests::input)),
    ("fs.list", Read(fs::list)),
    ("fs.mkdir", Change(fs::mkdir)),
    ("fs.read", Read(fs::read)),
    ("fs.realpath", Read(fs::realpath)),
    ("fs.remove", Change(fs::remove)),
    ("fs.stat", Read(fs::stat)),
    ("fs.write", Change(fs::write)),
    ("json.decode", Read(data::decode)),
    ("json.encode", Read(data::encode)),
    ("json.list", Read(data::list)),
    ("key.bind", Change(register::key)),
    ("on", Change(register::hook)),
    ("plugin.data_folder", Read(fs::data_folder)),
    ("process.run", Wait(process::run)),
    ("redraw", Change(|_, _| Ok(MultiValue::new()))),
    ("request", Wait(requests::request)),
    ("rule.register", Change(register::rule)),
    ("settings", Read(fs::settings)),
    ("spawn", Change(time::spawn)),
    ("stream.append", Wait(requests::append)),
    ("stream.read", Wait(requests::read)),
    ("text.safe", Read(data::safe)),
    ("text.sha256", Read(data::sha256)),
    ("text.truncate", Read(data::truncate)),
    ("text.width", Read(data::width)),
    ("theme.set", Change(register::theme)),
    ("timer.after", Change(time::after)),
    ("timer.cron", Change(time::cron)),
    ("timer.every", Change(time::every)),
    ("timer.sleep", Wait(time::pause)),
    ("tool.register", Change(register::tool)),
    ("view.register", Change(register::view)),
    ("warn", Change(warn)),
];

pub fn install(plugin: &Rc<Plugin>) -> Result<()> {
    let tabmesh: Table = plugin.lua.globals().get("tabmesh")?;
    let set = |path: &str, value: Value| match path.split_once('.') {
        Some((group, name)) => {
            if !tabmesh.contains_key(group)? {
                tabmesh.set(group, plugin.lua.create_table()?)?;
            }
            tabmesh.get::<Table>(group)?.set(name, value)
        }
        None => tabmesh.set(path, value),
    };
    for &(path, kind) in FUNCTIONS {
        let function = plugin.function(matches!(kind, Wait(_)), move |plugin, values| {
            call(plugin, kind, Arguments::new(values))
                .map_err(|it| invalid(format!("tabmesh.{path}: {}", message(&it))))
        });
        set(path, Value::Function(function?))?;
    }
    set("json.null", Value::NULL)?;
    set("plugin.name", plugin.lua.pack(plugin.name.as_str())?)?;
    set("plugin.folder", plugin.lua.pack(plugin.origin.folder())?)?;
    set("plugin.project", plugin.lua.pack(plugin.origin.project())?)
}

fn call(plugin: &Rc<Plugin>, kind: Kind, arguments: Arguments) -> Result<MultiValue> {
    match kind {
        Read(body) => body(plugin, arguments),
        Change(body) => change(plugin).and_then(|()| body(plugin, arguments)),
        Wait(body) => {
            must_not_compose(plugin)?;
            plugin.waiting.set(Some(body(plugin, arguments)?));
            Ok(MultiValue::new())
        }
    }
}

fn change(plugin: &Plugin) -> Result<()> {
    must_not_compose(plugin)?;
    plugin.host.touch(plugin.mode.get() == Mode::Act);
    Ok(())
}

fn must_not_compose(plugin: &Plugin) -> Result<()> {
    match plugin.mode.get() {
        Mode::Compose => Err(invalid("`render` can only read; do this in the view's `prepare`")),
        Mode::Act | Mode::Prepare => Ok(()),
    }
}

fn warn(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let text: String = arguments.next("text")?;
    plugin.log(&text);
    plugin.host.warn(&plugin.name, &text);
    Ok(MultiValue::new())
}

/// Registers an entry, and returns its handle.
fn add(plugin: &Rc<Plugin>, id: Id, entry: Entry) -> Result<MultiValue> {
    let cancel = plugin.function(false, move |plugin, _| {
        change(plugin)?;
        plugin.host.registry.remove(id);
        Ok(MultiValue::new())
    })?;
    let handle = plugin.lua.create_table_from([("cancel", cancel)])?;
    plugin.host.registry.add(id, &plugin.name, entry).map_err(invalid)?;
    plugin.lua.pack_multi(handle)
}

/// Waits for a request or a process. An `Err` among its results is `nil` and a message in Lua.
fn wait<T: IntoLuaMulti>(
    plugin: &Rc<Plugin>,
    work: impl AsyncFnOnce(&Plugin) -> T + 'static,
) -> Result<Waiting> {
    let plugin = plugin.clone();
    Ok(Box::pin(async move {
        let _turn = plugin.turns.acquire().await;
        // If the node cannot be reached, the work finds that too.
        let _ = plugin.host.events.start(&plugin.host).await;
        work(&plugin).await.into_lua_multi(&plugin.lua)
    }))
}
