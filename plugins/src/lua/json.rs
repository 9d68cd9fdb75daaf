//! JSON to Lua and back.
//!
//! Lua has one kind of table, and no null. So a list carries a metatable by which it is still a list
//! when it is empty, and a null is `nil`, except in a list, where that would leave a hole.

use mlua::{Error, IntoLua, Lua, Result, Table, Value};
use serde_json::{Map, Number};

/// The registry's name for the metatable of lists.
pub const LIST: &str = "tabmesh.list";

const DEEPEST: usize = 100;
/// A table that holds one other many times is far larger as JSON than in Lua.
const LARGEST: usize = 32 << 20;
const BYTES_OF_A_VALUE: usize = 64;

pub struct Json(pub serde_json::Value);

impl Json {
    pub fn of(value: impl serde::Serialize) -> Self {
        Self(serde_json::json!(value))
    }
}

impl IntoLua for Json {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        use serde_json::Value as J;
        match self.0 {
            J::Null => Ok(Value::Nil),
            J::Bool(flag) => flag.into_lua(lua),
            J::Number(number) => match number.as_i64() {
                Some(whole) => whole.into_lua(lua),
                None => number.as_f64().into_lua(lua),
            },
            J::String(text) => text.into_lua(lua),
            J::Array(items) => {
                let list = lua.create_table_with_capacity(items.len(), 0)?;
                for item in items {
                    list.raw_push(if item.is_null() {
                        Value::NULL
                    } else {
                        Self(item).into_lua(lua)?
                    })?;
                }
                mark_list(lua, list).map(Value::Table)
            }
            J::Object(fields) => lua
                .create_table_from(fields.into_iter().map(|(key, it)| (key, Self(it))))
                .map(Value::Table),
        }
    }
}

pub fn mark_list(lua: &Lua, table: Table) -> Result<Table> {
    table.set_metatable(Some(lua.named_registry_value(LIST)?))?;
    Ok(table)
}

/// It runs no metamethod. Bytes that are not UTF-8 become U+FFFD.
pub fn from_lua(lua: &Lua, value: &Value) -> Result<serde_json::Value> {
    Writer { list: lua.named_registry_value(LIST)?, room: LARGEST }.value(value, 0)
}

struct Writer {
    list: Table,
    room: usize,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<serde_json::Value> {
        let bytes = BYTES_OF_A_VALUE + value.as_string().map_or(0, |text| text.as_bytes().len());
        self.room = self.room.checked_sub(bytes).ok_or_else(|| unfit("a value this large"))?;
        Ok(match value {
            _ if value.is_nil() || value.is_null() => serde_json::Value::Null,
            Value::Boolean(flag) => (*flag).into(),
            Value::Integer(whole) => (*whole).into(),
            // Division gives a float in Lua, where a request may want a whole number.
            Value::Number(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => {
                (*number as i64).into()
            }
            Value::Number(number) => {
                Number::from_f64(*number).ok_or_else(|| unfit(&number.to_string()))?.into()
            }
            Value::String(text) => text.to_string_lossy().into(),
            Value::Table(_) if depth >= DEEPEST => {
                return Err(unfit("a table that holds itself, or is nested this deep,"));
            }
            Value::Table(table) => self.table(table, depth + 1)?,
            other => return Err(unfit(&format!("a {}", other.type_name()))),
        })
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<serde_json::Value> {
        let (mut items, mut fields) = (Vec::new(), Vec::new());
        table.for_each(|key: Value, value: Value| {
            match key {
                Value::Integer(index) => items.push((index, self.value(&value, depth)?)),
                Value::String(ref name) => {
                    self.value(&key, depth)?;
                    fields.push((name.to_string_lossy(), self.value(&value, depth)?));
                }
                other => return Err(unfit(&format!("a key that is a {}", other.type_name()))),
            }
            Ok(())
        })?;
        items.sort_by_key(|(index, _)| *index);
        let is_sequence = items.iter().zip(1..).all(|((index, _), place)| *index == place);
        let is_list = !items.is_empty() || table.metatable().as_ref() == Some(&self.list);
        if fields.is_empty() && is_sequence && is_list {
            return Ok(items.into_iter().map(|(_, item)| item).collect());
        }
        fields.extend(items.into_iter().map(|(index, item)| (index.to_string(), item)));
        // Lua's order differs from run to run.
        fields.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(Map::from_iter(fields).into())
    }
}

fn unfit(what: &str) -> Error {
    Error::runtime(format!("{what} cannot be written as JSON"))
}
