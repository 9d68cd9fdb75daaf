//! Where and for which keys a browser wants its pushes.

use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize};
use tabmesh_protocol::{Code, Error, Result};
use url::Url;

use super::encryption;

/// As `PushSubscription.toJSON()` gives it. It is checked each time that it is used.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subscription {
    endpoint: String,
    keys: Keys,
}

#[derive(Clone, Serialize, Deserialize)]
struct Keys {
    p256dh: String,
    auth: String,
}

impl Subscription {
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// The push service's host. The rest of an endpoint is a secret.
    pub fn service(&self) -> String {
        self.url().ok().and_then(|url| url.host_str().map(Into::into)).unwrap_or_default()
    }

    pub(super) fn url(&self) -> Result<Url> {
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none();
        let url =
            Url::parse(&self.endpoint).ok().filter(|it| it.scheme() == "https" && is_plain(it));
        url.ok_or_else(|| invalid("a push endpoint must be an https address, with no user name"))
    }

    pub(super) fn encrypt(&self, text: &[u8]) -> Result<Vec<u8>> {
        let decode = |key: &str| BASE64URL_NOPAD.decode(key.trim_end_matches('=').as_bytes()).ok();
        let auth = decode(&self.keys.auth).filter(|auth| auth.len() == 16);
        let keys = decode(&self.keys.p256dh).zip(auth);
        keys.and_then(|(device, auth)| encryption::encrypt(&device, &auth, text).ok())
            .ok_or_else(|| invalid("the subscription's keys are not those of Web Push"))
    }
}

fn invalid(message: &str) -> Error {
    Error::new(Code::Invalid, message, "turn notifications on again, or use another browser")
}
