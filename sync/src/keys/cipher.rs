//! The cryptography of sealing: HPKE (RFC 9180) to wrap a key, and XChaCha20-Poly1305 under it.

use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, Payload},
};
use hpke::{
    Deserializable, Kem as _, OpModeR, OpModeS, Serializable, aead::ChaCha20Poly1305,
    kdf::HkdfSha256, kem::X25519HkdfSha256 as Kem,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::KeyId;
use crate::id::{Hash, PublicKey};

const WRAP_INFO: &[u8] = b"tabmesh key wrap 2";
const NONCE: usize = 24;

/// Seals what one node writes for one set of readers.
#[derive(Clone, Copy)]
pub(crate) struct Secret(pub [u8; 32]);

impl Secret {
    pub fn id(&self) -> KeyId {
        KeyId(Hash(blake3::derive_key("tabmesh key id 2", &self.0)).short())
    }

    /// `context` must be the same as when it was sealed.
    pub fn open(&self, sealed: &[u8], context: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE>()?;
        self.cipher().decrypt(&XNonce::from(*nonce), Payload { msg, aad: context }).ok()
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.0.into())
    }
}

/// This node's X25519 key, and its source of keys and nonces.
pub(crate) struct Vault {
    private: <Kem as hpke::Kem>::PrivateKey,
    public: PublicKey,
    rng: StdRng,
}

impl Vault {
    /// The key is derived from the node's secret, so that it outlasts the store as that does.
    /// `start` must differ at every call.
    pub fn new(secret: &[u8; 32], start: u64) -> Self {
        let (private, public) =
            Kem::derive_keypair(&blake3::derive_key("tabmesh x25519 2", secret));
        let seed = [&secret[..], &start.to_be_bytes()].concat();
        let rng = StdRng::from_seed(blake3::derive_key("tabmesh randomness 2", &seed));
        Self { private, public: PublicKey(public.to_bytes().into()), rng }
    }

    pub fn public(&self) -> PublicKey {
        self.public
    }

    pub fn fresh_secret(&mut self) -> Secret {
        Secret(self.rng.random())
    }

    /// It depends on the text too, so a machine that is cloned as it runs gives no two texts one.
    pub fn nonce(&mut self, text: &[u8]) -> [u8; NONCE] {
        let hash = blake3::keyed_hash(&self.rng.random(), text);
        std::array::from_fn(|index| hash.as_bytes()[index])
    }

    pub fn seal(&mut self, secret: &Secret, msg: &[u8], context: &[u8]) -> Vec<u8> {
        let nonce = self.nonce(msg);
        let sealed = secret.cipher().encrypt(&XNonce::from(nonce), Payload { msg, aad: context });
        [&nonce[..], &sealed.expect("no message is too long for the cipher")].concat()
    }

    /// `None` if `to` is no usable key.
    pub fn wrap(&mut self, secret: &Secret, to: PublicKey) -> Option<Vec<u8>> {
        let to = Deserializable::from_bytes(&to.0).ok()?;
        let (encapsulated, sealed) =
            hpke::single_shot_seal_with_rng::<ChaCha20Poly1305, HkdfSha256, Kem>(
                &OpModeS::Base,
                &to,
                WRAP_INFO,
                &secret.0,
                &[],
                &mut self.rng,
            )
            .ok()?;
        Some([&encapsulated.to_bytes()[..], &sealed].concat())
    }

    pub fn unwrap(&self, wrapped: &[u8]) -> Option<Secret> {
        let (encapsulated, sealed) = wrapped.split_at_checked(32)?;
        let opened = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, Kem>(
            &OpModeR::Base,
            &self.private,
            &Deserializable::from_bytes(encapsulated).ok()?,
            WRAP_INFO,
            sealed,
            &[],
        );
        opened.ok()?.try_into().ok().map(Secret)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index};

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(64))]

        #[test]
        fn only_the_holder_of_the_key_opens_a_text_and_only_as_it_was_sealed(
            text: Vec<u8>, at: Index, flip in 1u8..,
        ) {
            let [mut sender, reader, other] = [1, 2, 3].map(|n| Vault::new(&[n; 32], 0));
            let secret = sender.fresh_secret();
            let mut wrapped = sender.wrap(&secret, reader.public()).unwrap();
            let mut sealed = sender.seal(&secret, &text, b"here");
            prop_assert_ne!(&sealed, &sender.seal(&secret, &text, b"here"));
            let unwrapped = reader.unwrap(&wrapped).unwrap();
            prop_assert_eq!(unwrapped.open(&sealed, b"here"), Some(text));
            prop_assert!(other.unwrap(&wrapped).is_none());
            prop_assert!(secret.open(&sealed, b"elsewhere").is_none());

            *at.get_mut(&mut sealed) ^= flip;
            *at.get_mut(&mut wrapped) ^= flip;
            prop_assert!(secret.open(&sealed, b"here").is_none());
            prop_assert!(reader.unwrap(&wrapped).is_none());
        }
    }
}
