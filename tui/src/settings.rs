//! `tui.toml` in the node's home: the prefix, the theme and the keys.

use std::{collections::BTreeMap, fmt::Display, fs, io};

use serde::Deserialize;
use tabmesh_protocol::{Code, Error, Home, Result};

use crate::{
    action::{ACTIONS, Action, Scope},
    input::{self, CTRL, KeyPress},
    theme::Base,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub prefix: KeyPress,
    /// Absent to go by the terminal's background.
    pub theme: Option<Base>,
    bindings: Vec<(KeyPress, Action)>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    prefix: Option<String>,
    theme: Option<String>,
    keys: BTreeMap<String, Keys>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key in quotes, or a list of them")]
enum Keys {
    One(String),
    Many(Vec<String>),
}

impl Default for Settings {
    fn default() -> Self {
        let bindings = ACTIONS.iter().flat_map(|entry| {
            entry.keys.split(' ').filter_map(|key| Some((key.parse().ok()?, entry.action)))
        });
        let prefix = KeyPress::new(input::Code::Char('b'), CTRL);
        Self { prefix, theme: None, bindings: bindings.collect() }
    }
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.path().join("tui.toml");
        let unreadable = |cause: &dyn Display| {
            let message = format!("cannot read {}: {cause}", path.display());
            let hint = "correct that file, which is TOML in UTF-8, or delete it";
            Error::new(Code::Invalid, message.trim_end(), hint)
        };
        match fs::read_to_string(&path) {
            Ok(text) => Self::parse(&text).map_err(|cause| unreadable(&cause)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(unreadable(&error)),
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let file: File = toml_edit::de::from_str(text).map_err(|error| error.to_string())?;
        let mut settings = Self::default();
        if let Some(prefix) = file.prefix {
            settings.prefix = prefix.parse()?;
        }
        settings.theme = match file.theme.map(|theme| theme.trim().to_lowercase()).as_deref() {
            None | Some("auto") => None,
            Some("dark") => Some(Base::Dark),
            Some("light") => Some(Base::Light),
            Some("plain") => Some(Base::Plain),
            Some(other) => {
                return Err(format!("theme {other:?} is not auto, dark, light or plain"));
            }
        };
        let mut chosen: Vec<(KeyPress, Action)> = Vec::new();
        for (name, keys) in file.keys {
            let tidy = name.trim().to_lowercase().replace('_', "-");
            let entry = ACTIONS.iter().find(|entry| entry.name == tidy).ok_or_else(|| {
                let names = Vec::from_iter(ACTIONS.iter().map(|entry| entry.name)).join(", ");
                format!("there is no action {name:?}; the actions are {names}")
            })?;
            settings.bindings.retain(|&(_, action)| action != entry.action);
            let keys = match keys {
                Keys::One(key) => vec![key],
                Keys::Many(keys) => keys,
            };
            for key in keys {
                let key: KeyPress = key.parse()?;
                let clashes = |&(bound, action): &(KeyPress, Action)| {
                    bound == key && action != entry.action && action.entry().scope == entry.scope
                };
                if let Some((_, other)) = chosen.iter().find(|binding| clashes(binding)) {
                    return Err(format!(
                        "{key} is given to both {} and {tidy}",
                        other.entry().name
                    ));
                }
                settings.bindings.retain(|binding| !clashes(binding));
                chosen.push((key, entry.action));
            }
        }
        settings.bindings.extend(chosen);
        Ok(settings)
    }

    /// Where both scopes have the key, `first` wins.
    pub fn action(&self, key: KeyPress, first: Scope) -> Option<Action> {
        let bound = self.bindings.iter().filter(|(bound, _)| *bound == key);
        bound.map(|&(_, action)| action).min_by_key(|action| action.entry().scope != first)
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = KeyPress> {
        self.bindings.iter().filter(move |binding| binding.1 == action).map(|binding| binding.0)
    }
}
