//! What nodes and agents are called when names will not do.

use std::{fmt, str::FromStr};

use data_encoding::{DecodeError, DecodeKind, HEXLOWER};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Thirty-two bytes: hex in text, bare in binary.
macro_rules! bytes32 {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; 32]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&HEXLOWER.encode(&self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{self:.8}")
            }
        }

        impl FromStr for $name {
            type Err = DecodeError;

            fn from_str(text: &str) -> Result<Self, DecodeError> {
                let length = DecodeError { position: 0, kind: DecodeKind::Length };
                HEXLOWER.decode(text.as_bytes())?.try_into().map(Self).map_err(|_| length)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    self.0.serialize(serializer)
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
                } else {
                    Deserialize::deserialize(deserializer).map(Self)
                }
            }
        }
    };
}

bytes32! {
    /// A node's Ed25519 public key, which signs its journals and is dialled on the network.
    NodeId
}

bytes32! {
    /// The BLAKE3 hash of a whole record, signature included.
    Hash
}

/// An agent, whatever it is called and wherever it runs. Chosen at random.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AgentId(pub u64);
