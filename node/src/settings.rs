//! `config.toml`, which `up` writes and people may edit.

use std::{
    collections::BTreeMap, fmt::Display, fs, io, net::SocketAddr, num::NonZeroU16, sync::Mutex,
};

use serde::{Deserialize, de::IgnoredAny};
use tabmesh_harness::{Descriptions, Harness, Rule, Rules};
use tabmesh_protocol::{Code, Error, Home, Name, Result};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value};

use crate::{contact, hub, mutex::lock, prices::Prices, storage};

/// What `up` was given. `None` keeps what is remembered.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Settings {
    pub name: Option<String>,
    /// `none` for every interface.
    pub bind: Option<String>,
    /// `none` for no address.
    pub advertise: Option<Vec<String>>,
    /// `none` for no relay.
    pub relay: Option<String>,
    pub serve_relay: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub name: Option<Name>,
    #[serde(deserialize_with = "socket_address")]
    pub bind: Option<SocketAddr>,
    pub advertise: Vec<String>,
    pub relay: Option<String>,
    pub serve_relay: bool,
    pub notify: Option<String>,
    pub max_depth: u32,
    pub harness: Descriptions,
    pub approvals: Rules,
    pub prices: Prices,
    /// Each plugin reads its own table.
    pub plugin: BTreeMap<String, IgnoredAny>,
    pub lease_seconds: NonZeroU16,
    pub remind_seconds: NonZeroU16,
    pub keep_days: Option<NonZeroU16>,
}

impl Default for Config {
    fn default() -> Self {
        let hub = hub::Config::default();
        let seconds = |time: std::time::Duration| {
            NonZeroU16::new(time.as_secs() as u16).unwrap_or(NonZeroU16::MIN)
        };
        Self {
            name: None,
            bind: None,
            advertise: Vec::new(),
            relay: None,
            serve_relay: false,
            notify: None,
            keep_days: None,
            max_depth: hub.max_depth,
            lease_seconds: seconds(hub.lease),
            remind_seconds: seconds(hub.remind_after),
            harness: Descriptions::new(),
            approvals: Rules::default(),
            prices: Prices::default(),
            plugin: BTreeMap::new(),
        }
    }
}

fn socket_address<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SocketAddr>, D::Error> {
    parse_bind(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

fn parse_bind(text: &str) -> Result<SocketAddr> {
    let hint = "give one such as 0.0.0.0:8226; port 0 picks a free one";
    text.trim()
        .parse()
        .map_err(|_| Error::new(Code::Invalid, format!("{text:?} is not IP:PORT"), hint))
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        Self::parse(home, &read(home)?)
    }

    fn parse(home: &Home, text: &str) -> Result<Self> {
        let mut config: Self =
            toml_edit::de::from_str(text).map_err(|error| unreadable(home, error))?;
        for value in config.advertise.iter_mut().chain(&mut config.relay) {
            *value = value.trim().into();
        }
        if !config.harness.is_empty() {
            Harness::all(&config.harness)?;
        }
        let checked = config.network([0; 32], None).check();
        checked.map(|()| config).map_err(|error| contact::error(Code::Invalid, &error))
    }

    pub fn network(&self, secret: [u8; 32], last_port: Option<u16>) -> tabmesh_net::Config {
        let Self { bind, advertise, relay, serve_relay, .. } = self.clone();
        tabmesh_net::Config { secret, bind, last_port, advertise, relay, serve_relay, login: None }
    }
}

impl Settings {
    /// A config that explains every key, and sets none.
    pub const EXPLAINED: &str = include_str!("config.toml");

    /// Fails if a node could not start with this home's config.
    pub fn check(home: &Home) -> Result<()> {
        Config::load(home).map(drop)
    }

    /// Where this home's node listens, if not on every interface.
    pub fn bind(home: &Home) -> Result<Option<SocketAddr>> {
        Ok(Config::load(home)?.bind)
    }

    /// The harness of that name, as this home's config describes it.
    pub fn harness(home: &Home, name: &str) -> Result<Harness> {
        Harness::named(&Config::load(home)?.harness, name)
    }

    pub fn harness_names(home: &Home) -> Result<Vec<String>> {
        Ok(Harness::names(&Config::load(home)?.harness))
    }

    pub fn approval_rules(home: &Home) -> Result<Rules> {
        Ok(Config::load(home)?.approvals)
    }

    /// Adds a rule for the project that has this root commit, and leaves the rest of the config as it is.
    pub(crate) fn allow_in_project(home: &Home, root: &str, name: &str, rule: &Rule) -> Result<()> {
        static WRITING: Mutex<()> = Mutex::new(());
        let _turn = lock(&WRITING);
        let before = read(home)?;
        // So each key on the way is a table, or absent.
        Config::parse(home, &before)?;
        let mut document = before.parse::<DocumentMut>().map_err(|it| unreadable(home, it))?;
        let mut place = document.as_item_mut();
        for key in ["approvals", "project", root] {
            let mut table = Table::new();
            table.set_implicit(true);
            table.decor_mut().set_prefix(format!("\n# Always allowed in {name}.\n"));
            let is_inline = place.is_inline_table();
            place = place[key].or_insert(if is_inline {
                InlineTable::new().into()
            } else {
                table.into()
            });
        }
        let mut rule = rule.to_toml();
        rule.decor_mut().set_prefix("\n    ");
        if let Some(rules) = place["allow"].or_insert(Array::new().into()).as_array_mut() {
            rules.push_formatted(rule);
            rules.set_trailing_comma(true);
            if rules.len() == 1 {
                rules.set_trailing("\n");
            }
        }
        write(home, &document.to_string())
    }

    /// Writes these into the config, leaving its comments and layout alone. Returns whether
    /// anything changed.
    pub fn remember(&self, home: &Home) -> Result<bool> {
        let given = |text: &&String| !text.trim().eq_ignore_ascii_case("none");
        let mut changes: Vec<(&str, Option<Value>)> = Vec::new();
        if let Some(name) = &self.name {
            changes.push(("name", Some(name.parse::<Name>()?.as_str().into())));
        }
        if let Some(bind) = &self.bind {
            let bind = Some(bind).filter(given).map(|bind| parse_bind(bind)).transpose()?;
            bind.map_or(Ok(()), |bind| must_be_free(home, bind))?;
            changes.push(("bind", bind.map(|bind| bind.to_string().into())));
        }
        if let Some(addresses) = &self.advertise {
            let addresses: Array =
                addresses.iter().filter(given).map(|address| address.trim()).collect();
            changes.push(("advertise", (!addresses.is_empty()).then(|| addresses.into())));
        }
        if let Some(relay) = &self.relay {
            changes.push(("relay", Some(relay).filter(given).map(|relay| relay.trim().into())));
        }
        if let Some(serve) = self.serve_relay {
            changes.push(("serve_relay", serve.then(|| true.into())));
        }

        let before = read(home)?;
        let parse = |text: &str| text.parse::<DocumentMut>().map_err(|it| unreadable(home, it));
        let mut document = parse(if before.is_empty() { Self::EXPLAINED } else { &before })?;
        for (key, value) in changes {
            // The key takes the place of its example, which would otherwise double it once used.
            if value.is_some() && !document.contains_key(key) {
                let (example, setting) = (format!("\n#{key} ="), format!("\n{key} ="));
                let used = parse(&document.to_string().replacen(&example, &setting, 1));
                document = used.ok().filter(|it| it.contains_key(key)).unwrap_or(document);
            }
            match (value, document.get_mut(key).and_then(Item::as_value_mut)) {
                (None, _) => drop(document.remove(key)),
                (Some(value), None) => document[key] = Item::Value(value),
                (Some(mut value), Some(old)) => {
                    *value.decor_mut() = old.decor().clone();
                    *old = value;
                }
            }
        }
        let after = document.to_string();
        if Config::parse(home, &before).ok() == Some(Config::parse(home, &after)?) {
            return Ok(false);
        }
        write(home, &after).map(|()| true)
    }
}

fn write(home: &Home, text: &str) -> Result<()> {
    home.create()?;
    let path = fs::canonicalize(home.config()).unwrap_or_else(|_| home.config());
    storage::write_whole(&path, text.as_bytes())
}

/// An address that is not up yet is no fault, since the node waits for it.
fn must_be_free(home: &Home, bind: SocketAddr) -> Result<()> {
    let is_own = || storage::last_port(home) == Some(bind.port());
    match std::net::UdpSocket::bind(bind) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse && !is_own() => Err(Error::new(
            Code::Invalid,
            format!("another program listens at {bind}"),
            "choose another port; 0 picks a free one",
        )),
        _ => Ok(()),
    }
}

fn read(home: &Home) -> Result<String> {
    match fs::read_to_string(home.config()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|error| unreadable(home, error)),
    }
}

fn unreadable(home: &Home, cause: impl Display) -> Error {
    let message =
        format!("cannot read {}: {}", home.config().display(), cause.to_string().trim_end());
    // The message quotes the line, in which this looks like any space.
    let hint = match message.contains('\u{a0}') {
        true => "that line holds a no-break space, as text from a web page may; type a plain one",
        false => {
            "correct that file, which is TOML in UTF-8; `tabmesh generate config` explains each key"
        }
    };
    Error::new(Code::Invalid, message, hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn home_with(config: &str) -> (tempfile::TempDir, Home) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        fs::write(home.config(), config).unwrap();
        (folder, home)
    }

    #[test]
    fn remembering_keeps_comments_and_the_same_settings_change_nothing() {
        let (_folder, home) = home_with("# mine\nname = \"old\" # for now\nmax_depth = 9\n");
        let settings = Settings { name: Some("Desk".into()), ..Settings::default() };
        assert!(settings.remember(&home).unwrap());
        assert_eq!(read(&home).unwrap(), "# mine\nname = \"desk\" # for now\nmax_depth = 9\n");
        assert!(!settings.remember(&home).unwrap());
    }

    #[test]
    fn a_first_setting_brings_the_explained_config_and_takes_the_place_of_its_example() {
        let (_folder, home) = home_with("");
        assert!(
            Settings { name: Some("box".into()), ..Settings::default() }.remember(&home).unwrap()
        );
        assert_eq!(
            read(&home).unwrap(),
            Settings::EXPLAINED.replace("#name = \"desk\"", "name = \"box\"")
        );
    }

    #[test]
    fn the_explained_config_has_every_key_and_the_true_defaults() {
        let home = Home::at("/");
        assert_eq!(Config::parse(&home, Settings::EXPLAINED).unwrap(), Config::default());
        let settings = Settings::EXPLAINED.lines().filter(|line| !line.starts_with("# "));
        let all = Vec::from_iter(settings.map(|line| line.trim_start_matches('#'))).join("\n");
        let (shown, default) = (Config::parse(&home, &all).unwrap(), Config::default());
        let Config { name, bind, relay, notify, keep_days, harness, plugin, prices, .. } =
            shown.clone();
        assert_eq!(
            shown,
            Config { name, bind, relay, notify, keep_days, harness, plugin, prices, ..default }
        );

        let refusal = Config::parse(&home, "unknown = 0").unwrap_err().message;
        let keys = refusal.split_once("expected one of").unwrap().1.split('`').skip(1).step_by(2);
        let document: DocumentMut = all.parse().unwrap();
        assert_eq!(keys.filter(|key| !document.contains_key(key)).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn a_bad_setting_is_refused_and_not_remembered() {
        let (_folder, home) = home_with("");
        let bind = Settings { bind: Some("nowhere".into()), ..Settings::default() };
        let relay = Settings { relay: Some("ftp://example".into()), ..Settings::default() };
        for settings in [bind, relay] {
            assert_eq!(settings.remember(&home).unwrap_err().code, Code::Invalid);
        }
        assert_eq!(read(&home).unwrap(), "");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same_and_a_mistyped_key_is_named() {
        let (_folder, home) = home_with("\u{feff}name = \" Desk \"\r\nbind = \"127.0.0.1:0 \"\r\n");
        let clean = Config::parse(&home, "name = \"desk\"\nbind = \"127.0.0.1:0\"\n");
        assert_eq!(Config::load(&home).unwrap(), clean.unwrap());
        assert!(Config::parse(&home, "nmae = \"desk\"").unwrap_err().message.contains("nmae"));
        assert!(Config::parse(&home, "name =\u{a0}'desk'").unwrap_err().hint.contains("no-break"));
    }
}
