//! `plugins.lock`: the plugins that load, in order, each with its source and commit.

use std::{io, path::PathBuf};

use serde::Deserialize;
use tabmesh_protocol::{Code, Error, Home, Name, Result, is_commit};
use toml_edit::{DocumentMut, Item, Table, de::from_document, value};

use super::Package;
use crate::{
    OWN, STOCK,
    files::{LONGEST_FILE, read, replace},
};

/// What an absent file means.
const DEFAULT: &str = "\
[plugin.stock]
source = \"built in\"
";

/// A person's comments and order survive an edit.
pub struct Lock {
    path: PathBuf,
    document: DocumentMut,
    pub packages: Vec<Package>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(default)]
    plugin: std::collections::BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    source: Option<String>,
    rev: Option<String>,
    commit: Option<String>,
}

impl Lock {
    pub const FILE: &str = "plugins.lock";

    pub fn read(home: &Home) -> Result<Self> {
        let path = home.path().join(Self::FILE);
        let unusable = |cause: String| {
            let message = format!("cannot read {}: {}", path.display(), cause.trim_end());
            Error::new(Code::Invalid, message, "correct it, or delete it and add the plugins again")
        };
        let text = match read(&path, LONGEST_FILE) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => DEFAULT.into(),
            Err(error) => return Err(unusable(error.to_string())),
            Ok(bytes) => {
                String::from_utf8(bytes).map_err(|_| unusable("it is not UTF-8".into()))?
            }
        };
        let (document, packages) = parse(text.trim_start_matches('\u{feff}')).map_err(unusable)?;
        Ok(Self { path, document, packages })
    }

    pub fn get(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    pub fn set(&mut self, Package { name, source, rev, commit }: &Package) -> Result<()> {
        let mut plugins = Table::new();
        plugins.set_implicit(true);
        let entry = &mut self.document.entry("plugin").or_insert(Item::Table(plugins))[name];
        entry.or_insert(toml_edit::table())["source"] = value(source);
        for (key, text) in [("rev", rev), ("commit", commit)] {
            entry[key] = text.as_ref().map_or(Item::None, value);
        }
        self.write()
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.document["plugin"][name] = Item::None;
        self.write()
    }

    fn write(&self) -> Result<()> {
        replace(&self.path, self.document.to_string().as_bytes(), None).map_err(|error| {
            let hint = "check its permissions, and that the disk has room";
            Error::cannot(format_args!("write {}", self.path.display()), error, hint)
        })
    }
}

fn parse(text: &str) -> Result<(DocumentMut, Vec<Package>), String> {
    let document =
        text.parse::<toml_edit::Document<String>>().map_err(|error| error.to_string())?;
    let mut contents: Contents =
        from_document(document.clone()).map_err(|error| error.to_string())?;
    let names =
        document.get("plugin").and_then(Item::as_table_like).into_iter().flat_map(|it| it.iter());
    let entries = names.filter_map(|(name, _)| contents.plugin.remove_entry(name));
    let packages = entries.map(|(name, entry)| package(name, entry)).collect::<Result<_, _>>()?;
    Ok((document.into_mut(), packages))
}

/// The name and the commit become parts of a path.
fn package(name: String, Entry { source, rev, commit }: Entry) -> Result<Package, String> {
    if name == OWN || !name.parse::<Name>().is_ok_and(|clean| clean.as_str() == name) {
        return Err(format!(
            "{name:?} cannot be a plugin's name; use lower-case letters, digits and '-'"
        ));
    }
    if name == STOCK {
        return Ok(Package::stock());
    }
    let commit = commit.map(|commit| commit.trim().to_ascii_lowercase());
    if commit.as_deref().is_some_and(|commit| !is_commit(commit)) {
        return Err(format!("the commit of {name} is not a whole commit id"));
    }
    let source = source.ok_or_else(|| format!("{name} has no source"))?.trim().to_owned();
    Ok(Package { name, source, rev, commit })
}
