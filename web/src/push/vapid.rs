//! The signature by which a push service knows the server that a device subscribed to: RFC 8292.

use data_encoding::BASE64URL_NOPAD as BASE64;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use serde_json::json;
use tabmesh_protocol::{Code, Error, Result, now};
use url::Url;

use crate::Origin;

/// Half of what a push service allows, which leaves room for a clock that is wrong either way.
const VALID_SECONDS: u64 = 12 * 3_600;
const HAS_RANDOMNESS: &str = "the system gives random numbers";

pub struct Vapid {
    key: EcdsaKeyPair,
    /// Push services want a contact, and know this one from the subscription anyway.
    subject: Origin,
}

impl Vapid {
    /// A private key, as [`Self::load`] takes it.
    pub fn generate() -> String {
        let key = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new());
        BASE64.encode(key.expect(HAS_RANDOMNESS).as_ref())
    }

    pub fn load(private: &str, origin: &Origin) -> Result<Self> {
        let bytes = BASE64.decode(private.as_bytes()).unwrap_or_default();
        let key = EcdsaKeyPair::from_pkcs8(&ES256, &bytes, &SystemRandom::new()).map_err(|_| {
            let hint = "remove `push_key` from state/devices.json in the node's home, and turn \
                notifications on again";
            Error::new(Code::Failed, "the key that signs pushes is damaged", hint)
        })?;
        Ok(Self { key, subject: origin.clone() })
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.key.public_key().as_ref())
    }

    /// The `Authorization` header for a push to this endpoint.
    pub fn authorize(&self, endpoint: &Url) -> String {
        let claims = json!({
            "aud": endpoint.origin().ascii_serialization(),
            "exp": now() / 1_000 + VALID_SECONDS,
            "sub": self.subject,
        });
        let parts = [json!({ "typ": "JWT", "alg": "ES256" }), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string().as_bytes())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes());
        let signature = BASE64.encode(signature.expect(HAS_RANDOMNESS).as_ref());
        format!("vapid t={signed}.{signature}, k={}", self.public_key())
    }
}
