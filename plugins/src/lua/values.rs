//! Reading the arguments and tables that Lua passes, with errors that say which is wrong.
//!
//! Tables are read raw, so none of a plugin's code runs here, outside its bounds.

use std::{fmt::Display, os::unix::ffi::OsStringExt, path::PathBuf, time::Duration};

use mlua::{BString, Error, Function, MultiValue, Result, Table, Value};

/// A type that an argument or a field can have.
pub trait Expected: Sized {
    fn name() -> String;
    fn read(value: Value) -> Option<Self>;
}

macro_rules! expected {
    ($($type:ty, $name:literal, $read:expr;)*) => {$(
        impl Expected for $type {
            fn name() -> String {
                $name.into()
            }

            fn read(value: Value) -> Option<Self> {
                let read: fn(Value) -> Option<Self> = $read;
                read(value)
            }
        }
    )*};
}

/// Far beyond any wait, and far from where an `Instant` overflows.
const LONGEST_WAIT: f64 = 1e9;

expected! {
    Value, "a value", Some;
    bool, "true or false", |value| value.as_boolean();
    Function, "a function", |value| value.as_function().cloned();
    Table, "a table", |value| value.as_table().cloned();
    BString, "a string", |value| match value {
        Value::String(text) => Some(text.as_bytes().to_vec().into()),
        Value::Integer(_) | Value::Number(_) => value.to_string().ok().map(Into::into),
        _ => None,
    };
    String, "a string", |value| BString::read(value).map(|bytes| bytes.to_string());
    PathBuf, "a path", |value| Some(std::ffi::OsString::from_vec(value.as_string()?.as_bytes().to_vec()).into());
    f64, "a number", |value| value.as_number().or(value.as_integer().map(|it| it as f64)).filter(|it| !it.is_nan());
    u64, "a whole number from 0 up", |value| f64::read(value).filter(|it| *it >= 0.0 && it.fract() == 0.0).map(|it| it as u64);
    Duration, "a number of seconds from 0 up", |value| Duration::try_from_secs_f64(f64::read(value)?.min(LONGEST_WAIT)).ok();
}

impl<T: Expected> Expected for Option<T> {
    fn name() -> String {
        T::name()
    }

    fn read(value: Value) -> Option<Self> {
        if value.is_nil() || value.is_null() { Some(None) } else { T::read(value).map(Some) }
    }
}

impl<T: Expected> Expected for Vec<T> {
    fn name() -> String {
        format!("a list with no holes, of which each is {}", T::name())
    }

    fn read(value: Value) -> Option<Self> {
        let table = value.as_table()?;
        let items: Self =
            table.sequence_values().map(|it| T::read(it.ok()?)).collect::<Option<_>>()?;
        (items.len() == table.pairs::<Value, Value>().count()).then_some(items)
    }
}

pub fn expect<T: Expected>(value: Value, what: impl Display) -> Result<T> {
    let found = match &value {
        Value::Integer(_) | Value::Number(_) | Value::Boolean(_) | Value::Nil => {
            value.to_string()?
        }
        Value::Table(_) => "this table".into(),
        other => format!("a {}", other.type_name()),
    };
    T::read(value).ok_or_else(|| invalid(format!("{what} must be {}, not {found}", T::name())))
}

/// One of the protocol's words, such as a tone.
pub fn word<T: serde::de::DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    serde_json::from_value(text.trim().to_lowercase().into())
        .map_err(|error| invalid(error.to_string().replace("variant", what)))
}

pub fn invalid(message: impl Display) -> Error {
    Error::runtime(message)
}

pub struct Arguments(MultiValue);

impl Arguments {
    pub fn new(values: MultiValue) -> Self {
        Self(values)
    }

    pub fn next<T: Expected>(&mut self, name: &str) -> Result<T> {
        expect(self.0.pop_front().unwrap_or(Value::Nil), format_args!("`{name}`"))
    }

    /// A table of options, which may be left out.
    pub fn fields(&mut self, name: &str, known: &[&str]) -> Result<Fields> {
        self.next::<Option<Table>>(name)?
            .map_or(Ok(Fields::NONE), |table| Fields::new(table, known))
    }

    /// A string, if that is what comes next.
    pub fn shorthand(&mut self) -> Option<String> {
        self.0.pop_front_if(|value| value.is_string()).and_then(String::read)
    }
}

pub struct Fields(Option<Table>);

impl Fields {
    pub const NONE: Self = Self(None);

    /// A misspelt field is an error, as it would otherwise be ignored without a word.
    pub fn new(table: Table, known: &[&str]) -> Result<Self> {
        table.for_each(|key: Value, _: Value| match String::read(key) {
            Some(key) if known.contains(&key.as_str()) => Ok(()),
            key => {
                let (key, known) = (key.unwrap_or_default(), known.join(", "));
                Err(invalid(format!("there is no field `{key:.64}`; there are {known}")))
            }
        })?;
        Ok(Self(Some(table)))
    }

    pub fn get<T: Expected>(&self, name: &str) -> Result<T> {
        let value = self.0.as_ref().map_or(Ok(Value::Nil), |table| table.raw_get(name))?;
        expect(value, format_args!("`{name}`"))
    }

    pub fn or<T: Expected>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.get::<Option<T>>(name)?.unwrap_or(default))
    }
}
