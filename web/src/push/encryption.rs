//! A message that only the device can read: RFC 8291, in one record of RFC 8188.

use ring::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    agreement::{ECDH_P256, EphemeralPrivateKey, UnparsedPublicKey, agree_ephemeral},
    error::Unspecified,
    hkdf::{HKDF_SHA256, KeyType, Salt},
    rand::SystemRandom,
};

const RECORD_SIZE: u32 = 4_096;
const LAST_RECORD: u8 = 2;
/// Nearly every notice fits in this, so its length tells the push service nothing.
const PADDED_TO: usize = 1_024;

/// Fails if `device` is not a point of P-256.
pub fn encrypt(device: &[u8], auth: &[u8], text: &[u8]) -> Result<Vec<u8>, Unspecified> {
    let private = EphemeralPrivateKey::generate(&ECDH_P256, &SystemRandom::new())?;
    let sender = private.compute_public_key()?;
    let mut record = [text, &[LAST_RECORD]].concat();
    record.resize(record.len().next_multiple_of(PADDED_TO), 0);
    agree_ephemeral(private, &UnparsedPublicKey::new(&ECDH_P256, device), |shared| {
        seal(
            Keys { shared, device, sender: sender.as_ref(), auth },
            &rand::random::<[u8; 16]>(),
            record,
        )
    })?
}

struct Keys<'a> {
    shared: &'a [u8],
    device: &'a [u8],
    sender: &'a [u8],
    auth: &'a [u8],
}

fn seal(keys: Keys, salt: &[u8], mut record: Vec<u8>) -> Result<Vec<u8>, Unspecified> {
    let Keys { shared, device, sender, auth } = keys;
    let material: [u8; 32] = derive(auth, shared, &[b"WebPush: info\0", device, sender])?;
    let key: [u8; 16] = derive(salt, &material, &[b"Content-Encoding: aes128gcm\0"])?;
    let nonce = derive(salt, &material, &[b"Content-Encoding: nonce\0"])?;
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key)?);
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut record)?;
    Ok([salt, &RECORD_SIZE.to_be_bytes(), &[sender.len() as u8], sender, &record].concat())
}

fn derive<const N: usize>(
    salt: &[u8],
    secret: &[u8],
    info: &[&[u8]],
) -> Result<[u8; N], Unspecified> {
    struct Length(usize);
    impl KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }
    let mut bytes = [0; N];
    Salt::new(HKDF_SHA256, salt).extract(secret).expand(info, Length(N))?.fill(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use data_encoding::BASE64URL_NOPAD;

    use super::*;

    #[test]
    fn the_example_of_rfc_8291_comes_out_to_the_byte() {
        let [shared, device, sender, auth, salt] = [
            "kyrL1jIIOHEzg3sM2ZWRHDRB62YACZhhSlknJ672kSs",
            "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4",
            "BP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A8",
            "BTBZMqHH6r4Tts7J_aSIgg",
            "DGv6ra1nlYgDCS1FRnbzlw",
        ]
        .map(|text| BASE64URL_NOPAD.decode(text.as_bytes()).unwrap());
        let keys = Keys { shared: &shared, device: &device, sender: &sender, auth: &auth };
        let record = b"When I grow up, I want to be a watermelon\x02".to_vec();
        assert_eq!(
            BASE64URL_NOPAD.encode(&seal(keys, &salt, record).unwrap()),
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLoc\
             InmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLV\
             WGNWQexSgSxsj_Qulcy4a-fN"
        );
    }
}
