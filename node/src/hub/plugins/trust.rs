//! Which projects' Lua a person has trusted. The host loads a file only if it has the hash that
//! is kept here.

use std::path::{Component, Path};

use tabmesh_protocol::{Code, reply::TrustedLua, request::TrustLua};
use tabmesh_sync::{self as sync, Local};

use crate::hub::{
    context::Context,
    error::{Result, refuse},
};

const TRUSTED: Local<Vec<TrustedLua>> = Local::new("trusted-lua");

pub fn all(cx: &Context) -> sync::Result<Vec<TrustedLua>> {
    TRUSTED.get_or_default(cx.store())
}

pub fn set(cx: &Context, TrustLua { folder, files }: &TrustLua) -> Result<()> {
    if !folder.is_absolute() {
        let message = format!("{} is not an absolute path", folder.display());
        return refuse(Code::Invalid, message, "give the whole path of the `.tabmesh` folder");
    }
    for (path, hash) in files {
        let is_inside = Path::new(path).components().all(|it| matches!(it, Component::Normal(_)));
        if !is_inside || hash.len() != 64 || !hash.bytes().all(|it| it.is_ascii_hexdigit()) {
            let hint = "give each file by its path inside that folder, with its SHA-256 in hex";
            return refuse(Code::Invalid, format!("cannot trust {path:?}"), hint);
        }
    }
    let mut trusted = all(cx)?;
    trusted.retain(|it| it.folder != *folder);
    if !files.is_empty() {
        let files = files.iter().map(|(path, hash)| (path.clone(), hash.to_lowercase())).collect();
        trusted.push(TrustedLua { folder: folder.clone(), files });
    }
    Ok(TRUSTED.set(cx.store(), &trusted)?)
}
