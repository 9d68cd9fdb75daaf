//! Files, where Lua's own `io` and `os` fall short.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    rc::Rc,
};

use mlua::{BString, IntoLua, MultiValue, Result};
use serde_json::json;

use crate::{
    files::{self, LONGEST_FILE},
    lua::{
        Plugin,
        json::{Json, mark_list},
        values::Arguments,
    },
};

const PERMISSIONS: u32 = 0o7777;

pub fn data_folder(plugin: &Rc<Plugin>, _: Arguments) -> Result<MultiValue> {
    let path = plugin.host.options.home.state().join("plugins").join(&plugin.name);
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&path);
    outcome(plugin, &path, made.map(|()| path.as_path()))
}

pub fn settings(plugin: &Rc<Plugin>, _: Arguments) -> Result<MultiValue> {
    let path = plugin.host.options.home.config();
    let bytes = match files::read(&path, LONGEST_FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read,
    };
    let settings = bytes.and_then(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        toml_edit::de::from_str(text.trim_start_matches('\u{feff}')).map_err(io::Error::other)
    });
    outcome(plugin, &path, settings.map(Json))
}

pub fn stat(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let path: PathBuf = arguments.next("path")?;
    let stat = fs::symlink_metadata(&path).map(|it| {
        let kinds = [(it.is_file(), "file"), (it.is_dir(), "folder"), (it.is_symlink(), "link")];
        let kind = kinds.iter().find(|(is_it, _)| *is_it).map_or("other", |(_, kind)| kind);
        let modified = it.mtime().saturating_mul(1_000).saturating_add(it.mtime_nsec() / 1_000_000);
        Json(json!({ "kind": kind, "size": it.len(), "mode": it.mode() & PERMISSIONS, "modified": modified }))
    });
    outcome(plugin, &path, stat)
}

pub fn realpath(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let path: PathBuf = arguments.next("path")?;
    outcome(plugin, &path, path.canonicalize())
}

pub fn list(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let path: PathBuf = arguments.next("folder")?;
    let names =
        fs::read_dir(&path).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
    let list = names.map(|mut names: Vec<_>| {
        names.sort();
        mark_list(&plugin.lua, plugin.lua.create_sequence_from(names)?)
    });
    match list {
        Ok(list) => plugin.lua.pack_multi(list?),
        Err(error) => outcome::<bool>(plugin, &path, Err(error)),
    }
}

pub fn read(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let path: PathBuf = arguments.next("path")?;
    outcome(plugin, &path, files::read(&path, LONGEST_FILE).map(BString::from))
}

pub fn write(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let (path, contents): (PathBuf, BString) =
        (arguments.next("path")?, arguments.next("contents")?);
    let mode = arguments.fields("options", &["mode"])?.get::<Option<u64>>("mode")?;
    let written = files::replace(&path, &contents, mode.map(|mode| mode as u32 & PERMISSIONS));
    outcome(plugin, &path, written.map(|()| true))
}

pub fn mkdir(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let path: PathBuf = arguments.next("path")?;
    outcome(plugin, &path, fs::create_dir_all(&path).map(|()| true))
}

pub fn remove(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let path: PathBuf = arguments.next("path")?;
    let is_recursive = arguments.fields("options", &["recursive"])?.or("recursive", false)?;
    let removed = fs::symlink_metadata(&path).and_then(|it| match it.is_dir() {
        true if is_recursive => fs::remove_dir_all(&path),
        true => fs::remove_dir(&path),
        false => fs::remove_file(&path),
    });
    outcome(plugin, &path, removed.map(|()| true))
}

fn outcome<T: IntoLua>(plugin: &Plugin, path: &Path, result: io::Result<T>) -> Result<MultiValue> {
    plugin.lua.pack_multi(result.map_err(|error| format!("{}: {error}", path.display())))
}
