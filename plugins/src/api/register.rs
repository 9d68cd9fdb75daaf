//! Hooks, tools, rules, commands, keys, views and themes.

use std::{collections::BTreeMap, rc::Rc};

use mlua::{MultiValue, Result, Table, Value};
use serde_json::{Map, json};
use tabmesh_protocol::{
    EventKind, limits,
    reply::{Command, KeyBinding, Theme, Tool, View},
};

use super::add;
use crate::{
    host::{Entry, Handler},
    lua::{
        Plugin, json,
        values::{Arguments, Fields, expect, invalid, word},
    },
};

/// The keywords of JSON Schema whose value is a list.
const LISTS: [&str; 7] = ["required", "enum", "examples", "allOf", "anyOf", "oneOf", "prefixItems"];

pub fn hook(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let kind = arguments.next::<String>("type")?.trim().to_lowercase();
    // A type that exists fails for lack of its fields.
    if kind != "*"
        && matches!(serde_json::from_value(json!({ "type": kind })), Ok(EventKind::Unknown))
    {
        return Err(invalid(format!(
            "there is no event of the type {kind:?}; `tabmesh events` shows them"
        )));
    }
    let hook = Handler::new(plugin, format!("hook on {kind}"), arguments.next("hook")?);
    plugin.host.events.want();
    add(plugin, hook.id, Entry::Hook(kind, hook))
}

pub fn tool(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let fields =
        Fields::new(arguments.next("tool")?, &["name", "description", "parameters", "run"])?;
    let name: String = fields.get("name")?;
    if !is_word(&name) {
        return Err(invalid(format!(
            "{name:?} cannot be a tool's name; use up to 64 letters, digits, '_' and '-'"
        )));
    }
    if plugin.host.options.tools.iter().any(|tool| tool.eq_ignore_ascii_case(&name)) {
        return Err(invalid(format!("{name} is a built-in tool; choose another name")));
    }
    let parameters = schema(json::from_lua(&plugin.lua, &fields.get("parameters")?)?)?;
    let run = Handler::new(plugin, format!("tool {name}"), fields.get("run")?);
    let description = fields.or("description", String::new())?;
    if description.len() + json!(parameters).to_string().len() > limits::PROSE {
        return Err(invalid(format!(
            "a tool's description and schema hold at most {} KiB",
            limits::PROSE >> 10
        )));
    }
    add(
        plugin,
        run.id,
        Entry::Tool(Tool { plugin: plugin.name.clone(), name, description, parameters }, run),
    )
}

pub fn rule(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let rule = Handler::new(plugin, "approval rule", arguments.next("rule")?);
    add(plugin, rule.id, Entry::Rule(rule))
}

pub fn command(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let fields =
        Fields::new(arguments.next("command")?, &["name", "description", "for_agent", "run"])?;
    let command = Command {
        plugin: plugin.name.clone(),
        name: name(&fields)?,
        description: label(fields.or("description", String::new())?)?,
        for_agent: fields.or("for_agent", false)?,
    };
    let run = Handler::new(plugin, format!("command {}", command.name), fields.get("run")?);
    add(plugin, run.id, Entry::Command(command, run))
}

pub fn key(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let key = label(arguments.next("key")?)?;
    let line = label(arguments.next("line")?)?.trim_start_matches(':').to_owned();
    if key.is_empty() || key.contains(' ') || line.is_empty() {
        return Err(invalid(
            "give a key such as \"D\" or \"ctrl-t\", and a line such as \"dashboard\"",
        ));
    }
    add(plugin, plugin.host.registry.next_id(), Entry::Key(KeyBinding { key, line }))
}

pub fn view(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let fields =
        Fields::new(arguments.next("view")?, &["name", "title", "slot", "prepare", "render"])?;
    let name = name(&fields)?;
    let render = Handler::new(plugin, format!("view {name}"), fields.get("render")?);
    let view = View {
        plugin: plugin.name.clone(),
        title: label(fields.or("title", name.clone())?)?,
        slot: word(&fields.or("slot", String::from("page"))?, "slot")?,
        name,
    };
    add(plugin, render.id, Entry::View(view, fields.get("prepare")?, render))
}

pub fn theme(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<MultiValue> {
    let theme = arguments.next::<Option<Table>>("theme")?.map(read_theme).transpose()?;
    let registry = &plugin.host.registry;
    registry.remove_where(&plugin.name, |entry| matches!(entry, Entry::Theme(_)));
    if let Some(theme) = theme {
        registry.add(registry.next_id(), &plugin.name, Entry::Theme(theme)).map_err(invalid)?;
    }
    Ok(MultiValue::new())
}

fn read_theme(table: Table) -> Result<Theme> {
    let fields = Fields::new(table, &["name", "dark", "colours"])?;
    let mut colours = BTreeMap::new();
    for pair in
        fields.get::<Option<Table>>("colours")?.iter().flat_map(Table::pairs::<Value, Value>)
    {
        let (hue, colour) = pair?;
        let hue = expect::<String>(hue, "a hue")?;
        let colour = expect::<String>(colour, format_args!("`{hue}`"))?.trim().to_lowercase();
        if !colour
            .strip_prefix('#')
            .is_some_and(|it| it.len() == 6 && it.bytes().all(|it| it.is_ascii_hexdigit()))
        {
            return Err(invalid(format!(
                "`{hue}` must be a colour such as \"#1e90ff\", not {colour:?}"
            )));
        }
        colours.insert(word(&hue, "hue")?, colour);
    }
    Ok(Theme { name: label(fields.get("name")?)?, dark: fields.or("dark", true)?, colours })
}

/// A schema of an object, as every provider accepts one.
fn schema(parameters: serde_json::Value) -> Result<Map<String, serde_json::Value>> {
    let mut schema = if parameters.is_null() { json!({}) } else { parameters };
    restore_lists(&mut schema);
    if let serde_json::Value::Object(mut schema) = schema
        && schema.entry("type").or_insert("object".into()) == "object"
        && schema.entry("properties").or_insert(json!({})).is_object()
    {
        return Ok(schema);
    }
    Err(invalid(
        "`parameters` must be a JSON Schema such as { type = \"object\", properties = { … } }",
    ))
}

/// An empty table has been read as an object, also where a schema needs a list.
fn restore_lists(schema: &mut serde_json::Value) {
    let is_of_lists = schema["type"] == "array";
    if let Some(schemas) = schema.as_array_mut() {
        schemas.iter_mut().for_each(restore_lists);
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match keyword.as_str() {
            "default" | "const" if !is_of_lists => {}
            keyword
                if *value == json!({}) && (LISTS.contains(&keyword) || keyword == "default") =>
            {
                *value = json!([])
            }
            "properties" | "$defs" => {
                value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(restore_lists)
            }
            _ => restore_lists(value),
        }
    }
}

/// Of a command or a view, which people type.
fn name(fields: &Fields) -> Result<String> {
    let name = fields.get::<String>("name")?.trim().to_lowercase();
    if is_word(&name) && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(name);
    }
    Err(invalid(format!(
        "`name` must be one word of up to 64 letters, digits, '_' and '-', not {name:?}"
    )))
}

fn is_word(text: &str) -> bool {
    (1..=limits::NAME).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

/// Text for one line of a screen.
fn label(text: String) -> Result<String> {
    if text.len() > limits::LABEL {
        return Err(invalid(format!(
            "a title, description or line holds at most {} bytes",
            limits::LABEL
        )));
    }
    Ok(tabmesh_terminal::text::safe(text.trim()).replace(['\n', '\t'], " "))
}
