//! Checking what the host offers. One bad item must not cost the others their place, so it is
//! left out, and its plugin is shown with the reason.

use std::collections::BTreeSet;

use serde_json::json;
use tabmesh_protocol::{
    Code, Error, Name, limits,
    reply::{Command, KeyBinding, Offering, Plugin, Tool, View},
};

use super::text;
use crate::hub::{directory, validate};

pub fn check(mut offer: Offering) -> Offering {
    let plugins = &mut offer.plugins;
    plugins.truncate(limits::OFFERED);
    for Plugin { name, source, commit, error, .. } in plugins.iter_mut() {
        [name, source].into_iter().chain(commit).for_each(|it| *it = text::label(it));
        *error = error.as_deref().map(text::prose);
    }
    keep_sound(&mut offer.tools, plugins);
    keep_sound(&mut offer.commands, plugins);
    keep_sound(&mut offer.views, plugins);
    offer.keys.truncate(limits::OFFERED);
    for KeyBinding { key, line } in &mut offer.keys {
        (*key, *line) = (text::label(key), text::label(line));
    }
    if let Some(theme) = &mut offer.theme {
        theme.name = text::label(&theme.name);
        theme.colours.retain(|_, colour| is_colour(colour));
    }
    offer
}

fn is_colour(text: &str) -> bool {
    let digits = text.strip_prefix('#');
    digits.is_some_and(|it| it.len() == 6 && it.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Something that plugins offer under a name.
pub trait Item {
    const KIND: &str;

    fn name(&self) -> &str;

    fn plugin(&self) -> &str;

    /// Tidies what it can, or says what is wrong.
    fn check(&mut self) -> Result<(), String>;

    fn describe(&self) -> String {
        format!("the {} {} of the plugin {}", Self::KIND, self.name(), self.plugin())
    }
}

/// By a name as a person or a model has typed it.
pub fn find<'a, T: Item>(
    items: impl Iterator<Item = &'a T> + Clone,
    what: &str,
    typed: &str,
) -> Result<&'a T, Error> {
    let typed = validate::clip(typed.trim(), 2 * limits::NAME);
    items.clone().find(|item| item.name().eq_ignore_ascii_case(&typed)).ok_or_else(|| {
        let known = items.map(|it| (it.name().to_lowercase(), format!("{:?}", it.name())));
        let guess = directory::guess(&typed.to_lowercase(), known);
        let hint = format!("{guess}`tabmesh plugin list` shows which plugins have loaded");
        Error::new(Code::NotFound, format!("no plugin has a {what} named {typed:?}"), hint)
    })
}

fn keep_sound<T: Item>(items: &mut Vec<T>, plugins: &mut [Plugin]) {
    let mut names = BTreeSet::new();
    items.retain_mut(|item| {
        let fault = match item.check() {
            Err(fault) => fault,
            Ok(()) if names.len() >= limits::OFFERED => {
                format!("plugins offer at most {}", limits::OFFERED)
            }
            Ok(()) if names.insert(item.name().to_lowercase()) => return true,
            Ok(()) => "another has that name".into(),
        };
        if let Some(plugin) = plugins.iter_mut().find(|plugin| plugin.name == item.plugin()) {
            let name = text::label(item.name());
            plugin.error.get_or_insert(format!("its {} {name:?} is left out: {fault}", T::KIND));
        }
        false
    });
}

fn word(name: &str) -> Result<String, String> {
    name.parse::<Name>().map(|name| name.to_string()).map_err(|error| error.hint)
}

impl Item for Tool {
    const KIND: &str = "tool";

    fn name(&self) -> &str {
        &self.name
    }

    fn plugin(&self) -> &str {
        &self.plugin
    }

    fn check(&mut self) -> Result<(), String> {
        (self.plugin, self.description) =
            (text::label(&self.plugin), text::prose(&self.description));
        // A provider refuses a whole request for one name that is not like this.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if !(1..=limits::NAME).contains(&self.name.len()) || !self.name.chars().all(is_plain) {
            return Err(format!("use up to {} ASCII letters, digits, '-' and '_'", limits::NAME));
        }
        let schema = json!(self.parameters);
        if validate::is_too_deep(&schema) || schema.to_string().len() > limits::PROSE {
            return Err("its parameters are too large, or nested too deeply".into());
        }
        Ok(())
    }
}

impl Item for Command {
    const KIND: &str = "command";

    fn name(&self) -> &str {
        &self.name
    }

    fn plugin(&self) -> &str {
        &self.plugin
    }

    fn check(&mut self) -> Result<(), String> {
        (self.plugin, self.description) =
            (text::label(&self.plugin), text::label(&self.description));
        word(&self.name).map(|name| self.name = name)
    }
}

impl Item for View {
    const KIND: &str = "view";

    fn name(&self) -> &str {
        &self.name
    }

    fn plugin(&self) -> &str {
        &self.plugin
    }

    fn check(&mut self) -> Result<(), String> {
        (self.plugin, self.title) = (text::label(&self.plugin), text::label(&self.title));
        word(&self.name).map(|name| self.name = name)
    }
}
