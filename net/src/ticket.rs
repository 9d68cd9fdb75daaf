//! An invitation, as one word that survives being copied about.
//!
//! The text is `tabmesh`, the version in decimal, then base32 of a length, a body and a checksum.
//! The length's top bits are zero, so the base32 starts with a letter and ends the version.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use data_encoding::BASE32_NOPAD;
use serde::{Deserialize, Serialize};

use crate::{Contact, Error, Key};

const PREFIX: &str = "TABMESH";
const VERSION: u32 = 1;
const LENGTH: usize = 2;
const CHECKSUM: usize = 4;
/// Base32 decodes in blocks of this many characters.
const BLOCK: usize = 8;

/// The right to knock on one node. That node checks that it is unused and unexpired.
#[derive(Clone, PartialEq, Eq)]
pub struct Ticket {
    pub node: Key,
    pub contact: Contact,
    pub secret: [u8; 16],
    /// Whether it is for another machine of the same person.
    pub mine: bool,
    /// Unix seconds.
    pub expires: u64,
}

#[derive(Serialize, Deserialize)]
struct Body {
    node: Key,
    secret: [u8; 16],
    mine: bool,
    expires: u64,
    addresses: Vec<Address>,
    relays: Vec<String>,
    serves: Vec<String>,
}

/// An IP address is less than half as long in binary.
#[derive(Serialize, Deserialize)]
enum Address {
    Ip(SocketAddr),
    Name(String),
}

impl From<&Ticket> for Body {
    fn from(&Ticket { node, ref contact, secret, mine, expires }: &Ticket) -> Self {
        let Contact { addresses, relays, serves } = contact.clone().bounded();
        let pack = |text: String| text.parse().map_or(Address::Name(text), Address::Ip);
        let addresses = addresses.into_iter().map(pack).collect();
        Self { node, secret, mine, expires, addresses, relays, serves }
    }
}

impl From<Body> for Ticket {
    fn from(Body { node, secret, mine, expires, addresses, relays, serves }: Body) -> Self {
        let unpack = |address| match address {
            Address::Ip(ip) => ip.to_string(),
            Address::Name(name) => name,
        };
        let addresses = addresses.into_iter().map(unpack).collect();
        let contact = Contact { addresses, relays, serves }.bounded();
        Self { node, contact, secret, mine, expires }
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&seal(&postcard::to_stdvec(&Body::from(self)).map_err(|_| fmt::Error)?))
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket")
            .field("contact", &self.contact)
            .field("mine", &self.mine)
            .field("expires", &self.expires)
            .finish_non_exhaustive()
    }
}

impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let body: Body = postcard::from_bytes(&unseal(text)?).map_err(|_| Error::DamagedTicket)?;
        Ok(body.into())
    }
}

/// A bounded contact keeps `body` under 8 KiB.
fn seal(body: &[u8]) -> String {
    let length = (body.len() as u16).to_be_bytes();
    let bytes = [&length, body, &blake3::hash(body).as_bytes()[..CHECKSUM]].concat();
    format!("{PREFIX}{VERSION}{}", BASE32_NOPAD.encode(&bytes)).to_ascii_lowercase()
}

fn unseal(text: &str) -> Result<Vec<u8>, Error> {
    // A ticket is letters and digits; anything else was added by whatever carried it.
    let mut word: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
    word.make_ascii_uppercase();
    let versioned = word.strip_prefix(PREFIX).ok_or(Error::NotATicket)?;
    let code = versioned.trim_start_matches(|c: char| c.is_ascii_digit());
    match versioned[..versioned.len() - code.len()].parse() {
        Ok(VERSION) => {}
        Ok(version) if version > VERSION => return Err(Error::NewerTicket(version)),
        _ => return Err(Error::NotATicket),
    }

    let decode =
        |code: &str| BASE32_NOPAD.decode(code.as_bytes()).map_err(|_| Error::DamagedTicket);
    let head = decode(code.get(..BLOCK).ok_or(Error::TruncatedTicket)?)?;
    let length = usize::from(u16::from_be_bytes([head[0], head[1]]));
    if code.len() < BASE32_NOPAD.encode_len(LENGTH + length + CHECKSUM) {
        return Err(Error::TruncatedTicket);
    }
    let bytes = decode(code)?;
    let (body, checksum) = bytes[LENGTH..].split_at(length);
    if checksum != &blake3::hash(body).as_bytes()[..CHECKSUM] {
        return Err(Error::DamagedTicket);
    }
    Ok(body.to_vec())
}
