//! The view of what each document says.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::de::DeserializeOwned;

use super::{Document, Value};
use crate::{Cause, NodeId, Result, Store};

/// Of a field's values, the latest wins. One that is not of the type asked for counts as absent.
#[derive(Debug, Clone, Default)]
pub struct Fields(BTreeMap<String, Vec<Written>>);

#[derive(Debug, Clone)]
struct Written {
    clock: u64,
    author: NodeId,
    json: String,
}

impl Fields {
    pub(crate) fn read(store: &Store, document: &Document, home: NodeId) -> Result<Self> {
        let sql = "SELECT field, clock, author, json FROM fields WHERE document = ? AND home = ?
                   ORDER BY field, rank";
        let mut fields = Self::default();
        store.scan(sql, (document.to_string(), home), |row| fields.push(row).map(|()| true))?;
        Ok(fields)
    }

    pub(super) fn write(
        store: &Store,
        document: &Document,
        home: NodeId,
        mut values: Vec<Value>,
    ) -> Result<Self> {
        let (name, mut fields) = (document.to_string(), Self::default());
        store.execute("DELETE FROM fields WHERE document = ? AND home = ?", (&name, home))?;
        values.sort_by_cached_key(|it| {
            (it.is_local, Reverse((it.clock, it.author, it.json.clone())))
        });
        for Value { field, json, author, clock, is_local, .. } in values {
            let known = fields.0.entry(field.clone()).or_default();
            // What this node alone has gives way to anything that the mesh has.
            if known.iter().all(|it| it.json != json && !is_local) {
                let row = (&name, home, field, known.len(), clock, author, &json);
                store.execute("INSERT INTO fields VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
                known.push(Written { clock, author, json });
            }
        }
        Ok(fields)
    }

    fn push(&mut self, row: &rusqlite::Row) -> Result<()> {
        let written = Written { clock: row.get(1)?, author: row.get(2)?, json: row.get(3)? };
        self.0.entry(row.get(0)?).or_default().push(written);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get<T: DeserializeOwned>(&self, field: &str) -> Option<T> {
        serde_json::from_str(&self.0.get(field)?.first()?.json).ok()
    }

    /// The winner, and then the values that were written without knowing of it.
    pub fn all<T: DeserializeOwned>(&self, field: &str) -> Vec<T> {
        let values = self.0.get(field).into_iter().flatten();
        values.filter_map(|it| serde_json::from_str(&it.json).ok()).collect()
    }

    /// The node that wrote the winner.
    pub fn author(&self, field: &str) -> Option<NodeId> {
        Some(self.0.get(field)?.first()?.author)
    }

    /// The winner's Lamport counter.
    pub(crate) fn clock(&self, field: &str) -> Option<u64> {
        Some(self.0.get(field)?.first()?.clock)
    }

    /// How these differ from what the document said `before`.
    pub(super) fn cause(&self, before: &Self, is_new: bool) -> Cause {
        let winners = self.0.iter().filter_map(|(field, values)| Some((field, values.first()?)));
        let was = |field: &str| Some(&before.0.get(field)?.first()?.json);
        let changed = Vec::from_iter(winners.filter(|(field, it)| was(field) != Some(&it.json)));
        let names = changed.iter().map(|(field, _)| String::clone(field)).collect();
        match changed.iter().max_by_key(|(_, it)| it.clock) {
            Some((_, latest)) => Cause::Fields { is_new, names, author: latest.author },
            None => Cause::Other,
        }
    }

    /// Whether the field has this one value.
    pub(crate) fn is_only(&self, field: &str, json: &str) -> bool {
        self.0.get(field).is_some_and(|values| matches!(&values[..], [only] if only.json == json))
    }

    /// Each field that starts with `prefix`, with the rest of its name.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.keys().filter_map(move |field| Some((&**field, field.strip_prefix(prefix)?)))
    }
}

/// Each instance of one kind of document, such as `channel`, with the person whose it is.
pub(crate) fn list(store: &Store, kind: &str) -> Result<Vec<(Document, NodeId)>> {
    let sql = "SELECT DISTINCT document, home FROM fields
               WHERE document >= ?1 || '/' AND document < ?1 || '0' ORDER BY document, home";
    let rows = store.rows(sql, [kind], |row| <(String, NodeId)>::try_from(row))?;
    Ok(rows.iter().filter_map(|(name, home)| Some((Document::parse(name)?, *home))).collect())
}

/// The same, with what each says.
pub(crate) fn all_fields(
    store: &Store,
    kind: &str,
) -> Result<BTreeMap<(Document, NodeId), Fields>> {
    let sql = "SELECT field, clock, author, json, document, home FROM fields
               WHERE document >= ?1 || '/' AND document < ?1 || '0'
               ORDER BY document, home, field, rank";
    let mut all = BTreeMap::<_, Fields>::new();
    store.scan(sql, [kind], |row| {
        if let Some(document) = Document::parse(&row.get::<_, String>(4)?) {
            all.entry((document, row.get(5)?)).or_default().push(row)?;
        }
        Ok(true)
    })?;
    Ok(all)
}
