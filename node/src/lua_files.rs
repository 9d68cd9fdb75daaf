//! Whether a home has Lua to run. All else about these files is the plugin host's business.

use std::{collections::BTreeMap, fs, io};

use serde::{Deserialize, de::IgnoredAny};
use tabmesh_protocol::Home;

/// The plugin that is built in. A home with no lock file has just this one.
const STOCK: &str = "stock";

#[derive(Deserialize)]
struct Lock {
    #[serde(default)]
    plugin: BTreeMap<String, IgnoredAny>,
}

/// A lock file that cannot be read counts, so that a host starts and says what is wrong with it.
pub fn exist(home: &Home) -> bool {
    home.path().join("init.lua").exists() || plugins(home).is_none_or(|names| !names.is_empty())
}

pub fn lacks_stock(home: &Home) -> bool {
    plugins(home).is_some_and(|names| !names.iter().any(|name| name == STOCK))
}

fn plugins(home: &Home) -> Option<Vec<String>> {
    match fs::read_to_string(home.path().join("plugins.lock")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Some(vec![STOCK.into()]),
        text => {
            Some(toml_edit::de::from_str::<Lock>(&text.ok()?).ok()?.plugin.into_keys().collect())
        }
    }
}
