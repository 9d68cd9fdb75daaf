//! All that plugins have registered, in order, and who wins when two want one name.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use mlua::Function;
use tabmesh_protocol::{
    limits,
    reply::{self, Offering},
};
use tokio::task::AbortHandle;

use super::Handler;
use crate::STOCK;

/// Registrations of one plugin, with its timers and spawned functions.
const MOST: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(u64);

pub enum Entry {
    /// For events of this type, or `*`.
    Hook(String, Rc<Handler>),
    Task(#[expect(dead_code, reason = "it is kept to be dropped")] Task),
    Tool(reply::Tool, Rc<Handler>),
    Rule(Rc<Handler>),
    Command(reply::Command, Rc<Handler>),
    Key(reply::KeyBinding),
    /// With its `prepare`.
    View(reply::View, Option<Function>, Rc<Handler>),
    Theme(reply::Theme),
}

/// A timer or a spawned function, which ends when it is removed.
pub struct Task(AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Entry {
    pub fn task(future: impl Future<Output = ()> + 'static) -> Self {
        Self::Task(Task(tokio::task::spawn_local(future).abort_handle()))
    }

    /// What it is and its name, if no other may have that name.
    fn claim(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Tool(tool, _) => Some(("tool", &tool.name)),
            Self::Command(command, _) => Some(("command", &command.name)),
            Self::View(view, ..) => Some(("view", &view.name)),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Registry {
    last: Cell<u64>,
    /// Each with its plugin's name.
    entries: RefCell<BTreeMap<Id, (String, Entry)>>,
    /// Of each plugin.
    counts: RefCell<BTreeMap<String, usize>>,
}

impl Registry {
    pub fn next_id(&self) -> Id {
        self.last.update(|last| last + 1);
        Id(self.last.get())
    }

    pub fn add(&self, id: Id, plugin: &str, entry: Entry) -> Result<(), String> {
        let (mut entries, mut counts) = (self.entries.borrow_mut(), self.counts.borrow_mut());
        if let Some((kind, name)) = entry.claim()
            && let Some((owner, _)) = (entries.values()).find(|(owner, it)| {
                it.claim() == entry.claim() && (owner == STOCK) == (plugin == STOCK)
            })
        {
            return Err(format!(
                "the plugin {owner} already has a {kind} named {name}; choose another name"
            ));
        }
        if let Some((kind, _)) = entry.claim() {
            let is_alike = |(owner, it): &&(String, Entry)| {
                owner == plugin && it.claim().is_some_and(|it| it.0 == kind)
            };
            if entries.values().filter(is_alike).count() >= limits::OFFERED {
                return Err(format!("there can be at most {} {kind}s", limits::OFFERED));
            }
        }
        let count = counts.entry(plugin.into()).or_default();
        if *count >= MOST {
            return Err(format!(
                "a plugin has at most {MOST} hooks, timers and other registrations"
            ));
        }
        *count += 1;
        entries.insert(id, (plugin.into(), entry));
        Ok(())
    }

    /// Whether it was there.
    pub fn remove(&self, id: Id) -> bool {
        let removed = self.entries.borrow_mut().remove(&id);
        let Some((plugin, _)) = &removed else { return false };
        self.counts.borrow_mut().entry(plugin.clone()).and_modify(|count| *count -= 1);
        true
    }

    pub fn remove_plugin(&self, plugin: &str) {
        self.remove_where(plugin, |_| true);
    }

    pub fn remove_where(&self, plugin: &str, is_it: impl Fn(&Entry) -> bool) {
        let entries = self.entries.borrow();
        let found = entries.iter().filter(|(_, (owner, entry))| owner == plugin && is_it(entry));
        let ids = Vec::from_iter(found.map(|(id, _)| *id));
        drop(entries);
        for id in ids {
            self.remove(id);
        }
    }

    pub fn has(&self, id: Id) -> bool {
        self.entries.borrow().contains_key(&id)
    }

    /// What `pick` makes of each entry, but for the stock plugin's whose names another has taken.
    pub fn select<T>(&self, pick: impl Fn(&Entry) -> Option<T>) -> Vec<T> {
        let entries = self.entries.borrow();
        let is_taken =
            |claim| entries.values().any(|(owner, it)| owner != STOCK && it.claim() == Some(claim));
        let picked = entries.values().filter_map(|(owner, entry)| {
            pick(entry).filter(|_| owner != STOCK || !entry.claim().is_some_and(is_taken))
        });
        picked.collect()
    }

    pub fn has_views(&self) -> bool {
        self.entries.borrow().values().any(|(_, entry)| matches!(entry, Entry::View(..)))
    }

    pub fn offering(&self, plugins: Vec<reply::Plugin>) -> Offering {
        macro_rules! all {
            ($kind:ident) => {
                self.select(
                    |entry| if let Entry::$kind(it, ..) = entry { Some(it.clone()) } else { None },
                )
            };
        }
        let keys = BTreeMap::from_iter(all!(Key).into_iter().map(|it| (it.key.clone(), it)));
        Offering {
            plugins,
            tools: all!(Tool),
            commands: all!(Command),
            keys: keys.into_values().collect(),
            views: all!(View),
            theme: all!(Theme).pop(),
            has_rules: !all!(Rule).is_empty(),
        }
    }
}
