//! Requests, and the streams and dialogs that the node keeps for plugins.

use std::{rc::Rc, time::Duration};

use mlua::{IntoLuaMulti, Lua, MultiValue, Table};
use serde_json::{Value, json};
use tabmesh_protocol::{
    Code, Envelope, Error, VERSION,
    request::{DialogOpen, StreamAppend, StreamRead},
};
use tokio::time::timeout;

use super::wait;
use crate::{
    lua::{
        Plugin, Result, Waiting,
        json::{Json, from_lua},
        values::{Arguments, Fields, invalid},
    },
    node::Connection,
};

/// The reply, or `nil`, a message and a code.
struct Reply(Result<Value, Error>);

impl IntoLuaMulti for Reply {
    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
        match self.0 {
            Ok(reply) => Json(reply).into_lua_multi(lua),
            Err(error) => (mlua::Nil, said(&error), Json::of(error.code)).into_lua_multi(lua),
        }
    }
}

pub fn request(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<Waiting> {
    let op = arguments.next::<String>("op")?.trim().to_lowercase();
    let fields = arguments.next::<Option<Table>>("fields")?.filter(|fields| !fields.is_empty());
    let mut request =
        fields.map_or(Ok(json!({})), |it| from_lua(&plugin.lua, &mlua::Value::Table(it)))?;
    let Some(fields) = request.as_object_mut() else {
        return Err(invalid("`fields` must have names, as in { to = \"reviewer\" }"));
    };
    fields.retain(|_, value| !value.is_null());
    if let Some(project) = plugin.origin.project() {
        fields.entry("in").or_insert(project.to_string_lossy().into());
    }
    (request["v"], request["op"]) = (VERSION.into(), op.as_str().into());
    wait(plugin, async move |plugin| Reply(send(plugin, &op, request).await))
}

async fn send(plugin: &Plugin, op: &str, mut request: Value) -> Result<Value, Error> {
    if op.starts_with("host_") {
        return Err(Error::new(
            Code::Denied,
            format!("{op} is the host's own request"),
            "use the API's functions",
        ));
    }
    if op == "attach" || op.starts_with("follow_") || request["follow"] == true {
        return Err(Error::new(
            Code::Invalid,
            format!("this {op} would never end"),
            "use tabmesh.on",
        ));
    }
    // The schema is slow to make, so only a request that does not read as it is consults it.
    if has_empty_table(&request) && serde_json::from_value::<Envelope>(request.clone()).is_err() {
        restore_lists(&mut request, &tabmesh_protocol::schema()["$defs"][format!("request.{op}")]);
    }
    Connection::open(&plugin.host.options.home, &request).await?.whole().await
}

fn has_empty_table(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty() || fields.values().any(has_empty_table),
        Value::Array(items) => items.iter().any(has_empty_table),
        _ => false,
    }
}

/// Makes a list of each empty table where the schema has one.
fn restore_lists(value: &mut Value, schema: &Value) {
    for alternative in
        ["anyOf", "oneOf", "allOf"].iter().filter_map(|it| schema[it].as_array()).flatten()
    {
        restore_lists(value, alternative);
    }
    let kind = &schema["type"];
    let is_list =
        kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()));
    match value {
        Value::Object(fields) if fields.is_empty() && is_list => *value = json!([]),
        Value::Object(fields) => {
            for (name, field) in fields {
                restore_lists(
                    field,
                    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]),
                );
            }
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| restore_lists(item, &schema["items"]))
        }
        _ => {}
    }
}

pub fn append(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<Waiting> {
    let (stream, value) =
        (arguments.next("stream")?, from_lua(&plugin.lua, &arguments.next("value")?)?);
    let append = StreamAppend { plugin: plugin.name.clone(), stream, value };
    wait(plugin, async move |plugin| Reply(plugin.host.call(append).await.map(Value::from)))
}

pub fn read(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<Waiting> {
    let (stream, range) =
        (arguments.next("stream")?, arguments.fields("range", &["after", "last"])?);
    let read = StreamRead {
        plugin: plugin.name.clone(),
        stream,
        after: range.get("after")?,
        last: range.get("last")?,
    };
    wait(plugin, async move |plugin| {
        Reply(plugin.host.call(read).await.map(|entries| json!(entries)))
    })
}

pub fn choose(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<Waiting> {
    let fields = arguments.fields("dialog", &["title", "text", "timeout", "choices"])?;
    let choices: Vec<String> = fields.get("choices")?;
    if choices.is_empty() {
        return Err(invalid("`choices` must hold at least one"));
    }
    let dialog = Dialog::of(&fields)?;
    wait(plugin, async move |plugin| dialog.ask(plugin, choices).await)
}

pub fn confirm(plugin: &Rc<Plugin>, arguments: Arguments) -> Result<Waiting> {
    let (dialog, choices) = (Dialog::read(arguments)?, vec!["Yes".into(), "No".into()]);
    wait(plugin, async move |plugin| {
        dialog.ask(plugin, choices).await.map(|answer| answer == "Yes")
    })
}

pub fn input(plugin: &Rc<Plugin>, arguments: Arguments) -> Result<Waiting> {
    let dialog = Dialog::read(arguments)?;
    wait(plugin, async move |plugin| dialog.ask(plugin, Vec::new()).await)
}

struct Dialog {
    title: String,
    text: String,
    patience: Option<Duration>,
}

impl Dialog {
    fn read(mut arguments: Arguments) -> Result<Self> {
        match arguments.shorthand() {
            Some(title) => Ok(Self { title, text: String::new(), patience: None }),
            None => Self::of(&arguments.fields("dialog", &["title", "text", "timeout"])?),
        }
    }

    fn of(fields: &Fields) -> Result<Self> {
        Ok(Self {
            title: fields.get("title")?,
            text: fields.or("text", String::new())?,
            patience: fields.get("timeout")?,
        })
    }

    async fn ask(self, plugin: &Plugin, choices: Vec<String>) -> Result<String, String> {
        let open =
            DialogOpen { plugin: plugin.name.clone(), title: self.title, text: self.text, choices };
        match timeout(self.patience.unwrap_or(Duration::MAX), plugin.host.call(open)).await {
            Ok(Ok(answer)) => answer.ok_or_else(|| "the dialog was dismissed".into()),
            Ok(Err(error)) => Err(said(&error)),
            Err(_) => Err("nobody answered the dialog in time".into()),
        }
    }
}

pub fn said(error: &Error) -> String {
    format!("{}; {}", error.message, error.hint)
}
