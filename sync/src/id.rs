//! What nodes and agents are called when names will not do.

use std::{fmt, str::FromStr};

use data_encoding::{DecodeError, DecodeKind, HEXLOWER};
use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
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

        impl<C> Encode<C> for $name {
            fn encode<W: encode::Write>(
                &self,
                to: &mut Encoder<W>,
                _: &mut C,
            ) -> Result<(), encode::Error<W::Error>> {
                to.bytes(&self.0).map(drop)
            }
        }

        impl<C> Decode<'_, C> for $name {
            fn decode(from: &mut Decoder, context: &mut C) -> Result<Self, decode::Error> {
                minicbor::bytes::decode(from, context).map(Self)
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
    /// BLAKE3. That of a record covers its signature.
    Hash
}

bytes32! {
    /// A node's X25519 key, for which the keys of sealed mail are wrapped.
    PublicKey
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    pub fn short(self) -> i64 {
        i64::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

impl ToSql for NodeId {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(slot)
    }
}

impl FromSql for NodeId {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

/// A random number, or one derived from a cause. An id is a hash of its seed and of its maker, so
/// that nobody else can show the id to be theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cbor(transparent)]
pub struct Seed(#[n(0)] pub u64);

impl Seed {
    pub(crate) fn bound_to(self, maker: &impl Encode<()>) -> i64 {
        Hash::of(&crate::codec::encode(&(self, maker))).short()
    }
}

/// An agent, whatever it is called and wherever it runs.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[cbor(transparent)]
pub struct AgentId(#[n(0)] pub u64);

impl AgentId {
    pub fn new(seed: Seed, birthplace: NodeId) -> Self {
        Self(seed.bound_to(&birthplace).cast_unsigned())
    }
}
