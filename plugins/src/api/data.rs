//! Text and JSON.

use std::rc::Rc;

use mlua::{BString, MultiValue, Result, Table};
use tabmesh_terminal::text;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::{
    files,
    lua::{
        Plugin,
        json::{self, Json},
        values::Arguments,
    },
};

pub fn encode(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    plugin.lua.pack_multi(json::from_lua(&plugin.lua, &arguments.next("value")?)?.to_string())
}

pub fn decode(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let value =
        serde_json::from_str(arguments.next::<String>("text")?.trim_start_matches('\u{feff}'));
    plugin.lua.pack_multi(value.map(Json).map_err(|error| format!("it is not JSON: {error}")))
}

pub fn list(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let table =
        arguments.next::<Option<Table>>("list")?.map_or_else(|| plugin.lua.create_table(), Ok)?;
    plugin.lua.pack_multi(json::mark_list(&plugin.lua, table)?)
}

pub fn safe(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    plugin.lua.pack_multi(text::safe(&arguments.next::<String>("text")?))
}

pub fn sha256(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    plugin.lua.pack_multi(files::sha256(&arguments.next::<BString>("bytes")?))
}

pub fn width(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    plugin.lua.pack_multi(text::safe(&arguments.next::<String>("text")?).width())
}

pub fn truncate(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let text = text::safe(&arguments.next::<String>("text")?);
    // A width that is worked out from a narrow view's may be below zero.
    let width = arguments.next::<f64>("width")? as usize;
    if text.width() <= width {
        return plugin.lua.pack_multi(text);
    }
    let mut used = 0;
    let kept = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used < width
    });
    plugin.lua.pack_multi(String::from_iter(kept.chain((width > 0).then_some("…"))))
}
