//! The file of paired devices, which the verbs and the server share.
//!
//! It is the only authority: the server reads it for each request, and has no way to be asked for
//! a code. So a process that can reach sockets but cannot write to the home cannot pair.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tabmesh_protocol::{Error, Home, Result};
use tempfile::NamedTempFile;

use crate::{Origin, push::Subscription};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    /// The one that was last served.
    pub origin: Option<Origin>,
    /// The key that signs pushes, as PKCS #8 in base64url.
    pub push_key: Option<String>,
    pub offer: Option<Offer>,
    pub devices: Vec<Device>,
}

/// The one pairing code that has not been used.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub name: String,
    pub code: Hash,
    pub expires_at: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// It is admitted and notified only while this is the one that is served.
    pub origin: Origin,
    pub cookie: Hash,
    /// It also tells the device from an earlier one of the same name.
    pub key: Hash,
    pub paired_at: u64,
    pub seen_at: u64,
    pub subscription: Option<Subscription>,
    /// The tags of the notices that it has had, and when.
    pub notified: BTreeMap<String, u64>,
    /// Why the last push failed.
    pub push_error: Option<String>,
}

/// Of a random secret, which is too long to guess and so needs no salt or stretching.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hash(String);

impl Hash {
    pub fn of(secret: &str) -> Self {
        Self(HEXLOWER.encode(&Sha256::digest(secret)))
    }

    pub fn is_of(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(Self::of(offered).0.as_bytes()).into()
    }
}

pub fn read(home: &Home) -> Result<Contents> {
    match fs::read(path(home)) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
            unusable(home, cause).with_hint("remove that file, and pair each device again")
        }),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Contents::default()),
        Err(cause) => Err(unusable(home, cause)),
    }
}

/// Changes the file as a whole or, if `change` fails, not at all.
pub fn update<T>(home: &Home, change: impl FnOnce(&mut Contents) -> Result<T>) -> Result<T> {
    home.create()?;
    let lock = File::create(home.run().join("devices.lock"));
    let _lock = lock.and_then(|it| it.lock().map(|()| it)).map_err(|it| unusable(home, it))?;
    let mut contents = read(home)?;
    let outcome = change(&mut contents)?;
    let write = || -> io::Result<()> {
        // Its mode is 0600 from the start.
        let mut file = NamedTempFile::new_in(home.state())?;
        file.write_all(&serde_json::to_vec_pretty(&contents)?)?;
        file.as_file().sync_all()?;
        file.persist(path(home))?;
        // A revocation must not come undone in a power cut.
        File::open(home.state())?.sync_all()
    };
    write().map_err(|cause| unusable(home, cause))?;
    Ok(outcome)
}

/// Does nothing if the device has been revoked.
pub fn update_device(home: &Home, key: &Hash, change: impl FnOnce(&mut Device)) -> Result<()> {
    update(home, |contents| {
        if let Some(device) = contents.devices.iter_mut().find(|device| device.key == *key) {
            change(device);
        }
        Ok(())
    })
}

fn path(home: &Home) -> PathBuf {
    home.state().join("devices.json")
}

fn unusable(home: &Home, cause: impl Display) -> Error {
    let hint = "check its permissions, and the room on its disk";
    Error::cannot(format_args!("use {}", path(home).display()), cause, hint)
}
