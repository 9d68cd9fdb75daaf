//! A lock for each key, kept only while somebody holds it or waits for it.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::OwnedMutexGuard;

use crate::mutex::lock;

pub struct Locks<K>(Mutex<HashMap<K, Weak<tokio::sync::Mutex<()>>>>);

impl<K: Eq + Hash> Locks<K> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub async fn lock(&self, key: K) -> OwnedMutexGuard<()> {
        let its = {
            let mut all = lock(&self.0);
            all.retain(|_, it| it.strong_count() > 0);
            let its = all.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(key, Arc::downgrade(&its));
            its
        };
        its.lock_owned().await
    }
}
