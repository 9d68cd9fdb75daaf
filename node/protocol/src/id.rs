//! Ids that people and agents read and type back.

use std::{borrow::Cow, fmt, ops::RangeInclusive, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Code, Error};

/// Crockford's base 32: no letter that reads as a digit.
const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const LENGTH: usize = 12;

/// The ids that start with `text`.
fn parse_prefix(text: &str) -> Option<RangeInclusive<u64>> {
    let text = text.trim();
    let missing = LENGTH.checked_sub(text.len()).filter(|&missing| missing < LENGTH)?;
    let known = text.bytes().try_fold(0, |bits, byte| {
        let digit = DIGITS.iter().position(|&digit| digit == byte.to_ascii_lowercase())?;
        Some(bits << 5 | digit as u64)
    })?;
    let first = known << (5 * missing);
    Some(first..=first | ((1 << (5 * missing)) - 1))
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u64);

        impl $name {
            /// Keeps the low 60 bits.
            pub const fn from_bits(bits: u64) -> Self {
                Self(bits & ((1 << (5 * LENGTH)) - 1))
            }

            pub const fn bits(self) -> u64 {
                self.0
            }

            /// The first and last id that start with `text`.
            pub fn prefix(text: &str) -> Option<RangeInclusive<Self>> {
                parse_prefix(text).map(|bits| Self(*bits.start())..=Self(*bits.end()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let digit = |place: usize| char::from(DIGITS[(self.0 >> (5 * place)) as usize & 31]);
                f.pad(&(0..LENGTH).rev().map(digit).collect::<String>())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let ids = Self::prefix(text).filter(|ids| ids.start() == ids.end());
                ids.map(|ids| *ids.start()).ok_or_else(|| {
                    let message = format!("{text:?} is not {}", $what);
                    Error::new(Code::Invalid, message, "an id has 12 letters and digits")
                })
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "pattern": "^[0-9a-hjkmnp-tv-z]{12}$" })
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    serializer.serialize_u64(self.0)
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
                } else {
                    u64::deserialize(deserializer).map(Self::from_bits)
                }
            }
        }
    };
}

id! {
    /// Names a message everywhere in the mesh.
    MessageId, "a message id"
}

id! {
    /// Names one run of one tab on one node; the value of `TABMESH_TAB`.
    TabId, "a tab id"
}

id! {
    /// Names a task everywhere in the mesh.
    TaskId, "a task id"
}

id! {
    /// Names one version of a shared file.
    RevisionId, "a version"
}

id! {
    /// Names a harness's permission request.
    ApprovalId, "a request's id"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_id_and_each_of_its_prefixes_lead_back_to_it() {
        let id = MessageId::from_bits(0x0123_4567_89ab_cdef);
        let text = id.to_string();
        assert_eq!(text.to_uppercase().parse(), Ok(id));
        for length in 1..=LENGTH {
            assert!(MessageId::prefix(&text[..length]).unwrap().contains(&id));
        }
        assert!(text[..11].parse::<MessageId>().is_err());
    }

    #[test]
    fn other_text_is_no_prefix() {
        for text in ["", "u", "é", "0000000000000"] {
            assert_eq!(MessageId::prefix(text), None, "{text:?}");
        }
    }
}
