//! The devices that reach the page through the person's own proxy, and what the verbs do to them.
//!
//! The caller must have made sure that a person is asking.

mod code;
pub(crate) mod control;
pub(crate) mod file;
pub(crate) mod gate;

use std::time::Duration;

use serde::Serialize;
use tabmesh_protocol::{Code, Error, Home, Result, now};

pub use self::control::is_served;
use self::file::{Contents, Hash, Offer};
use crate::Origin;

const LONGEST_OFFER: Duration = Duration::from_secs(3_600);
/// In characters.
const LONGEST_NAME: usize = 40;

#[derive(Serialize)]
pub struct Pairing {
    pub name: String,
    pub code: String,
    /// The code is in its fragment, which a browser sends to no server or proxy.
    pub url: String,
    pub expires_at: u64,
}

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub origin: Origin,
    /// Another origin has been served since, so it is neither admitted nor notified.
    pub shut_out: bool,
    pub paired_at: u64,
    pub seen_at: u64,
    /// The host of its push service, if it has asked for notifications.
    pub push: Option<String>,
    pub push_error: Option<String>,
}

/// Makes a code that pairs one device, and voids any earlier one.
pub fn pair(home: &Home, name: Option<&str>, lasts: Duration) -> Result<Pairing> {
    if lasts > LONGEST_OFFER {
        let hint = "give a shorter time, and make another code when you need one";
        return Err(Error::new(Code::Invalid, "a pairing code lasts an hour at most", hint));
    }
    file::update(home, |contents| {
        let Some(origin) = &contents.origin else {
            let hint = "run `tabmesh service install --web https://NAME` with your proxy's address, \
                or `tabmesh web --origin https://NAME`";
            return Err(Error::new(Code::NotFound, "the page has no origin to pair with", hint));
        };
        let (name, code) = (free_name(contents, name)?, code::fresh());
        let url = format!("{origin}/#pair={code}");
        let expires_at = now() + lasts.as_millis() as u64;
        let hash = Hash::of(&code::canonical(&code));
        contents.offer = Some(Offer { name: name.clone(), code: hash, expires_at });
        Ok(Pairing { name, code, url, expires_at })
    })
}

pub fn list(home: &Home) -> Result<Vec<Listed>> {
    let Contents { devices, origin, .. } = file::read(home)?;
    let listed = devices.into_iter().map(|device| Listed {
        name: device.name,
        shut_out: origin.as_ref() != Some(&device.origin),
        origin: device.origin,
        paired_at: device.paired_at,
        seen_at: device.seen_at,
        push: device.subscription.map(|it| it.service()),
        push_error: device.push_error,
    });
    Ok(listed.collect())
}

/// Revokes a device, or the code that would pair it, and returns its name.
pub fn revoke(home: &Home, typed: &str) -> Result<String> {
    let name = file::update(home, |Contents { devices, offer, .. }| {
        let device = devices.extract_if(.., |it| is_same(&it.name, typed)).next();
        let offer = offer.take_if(|it| is_same(&it.name, typed));
        device.map(|it| it.name).or(offer.map(|it| it.name)).ok_or_else(|| {
            let message = format!("no device is named {:?}", tidy(typed));
            Error::new(Code::NotFound, message, "`tabmesh web devices` lists them")
        })
    })?;
    control::reload(home).map_err(|cause| {
        let hint = "it is revoked and can make no new request; restart `tabmesh web` to close them";
        Error::cannot(format_args!("close the open connections of {name}"), cause, hint)
    })?;
    Ok(name)
}

fn free_name(contents: &Contents, typed: Option<&str>) -> Result<String> {
    let is_free = |name: &String| !contents.devices.iter().any(|it| is_same(&it.name, name));
    let Some(name) = typed.map(tidy) else {
        let numbered = (2..).map(|number| format!("phone-{number}"));
        return Ok(["phone".into()].into_iter().chain(numbered).find(is_free).unwrap_or_default());
    };
    let is_plain = |c: char| c.is_alphanumeric() || " -_.'’".contains(c);
    if !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(is_plain)
        || name.chars().count() > LONGEST_NAME
    {
        let hint = format!(
            "use up to {LONGEST_NAME} letters, digits, spaces and - _ . ', from a letter or digit"
        );
        return Err(Error::new(Code::Invalid, format!("{name:?} cannot name a device"), hint));
    }
    if !is_free(&name) {
        let hint = "choose another name, or `tabmesh web revoke` that device first";
        return Err(Error::new(
            Code::Conflict,
            format!("a device is named {name:?} already"),
            hint,
        ));
    }
    Ok(name)
}

fn tidy(name: &str) -> String {
    Vec::from_iter(name.trim_start_matches('\u{feff}').split_whitespace()).join(" ")
}

fn is_same(name: &str, typed: &str) -> bool {
    name.to_lowercase() == tidy(typed).to_lowercase()
}
