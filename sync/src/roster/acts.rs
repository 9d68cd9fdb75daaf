//! What changes who is in the mesh, or who owns it. None of it can be taken back.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tabmesh_protocol::Name;

use super::{Contact, Elder};
use crate::{AgentId, NodeId, Result, Store, codec, codec::plain, id::Hash};

#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) enum Act {
    #[n(0)]
    Admit(#[n(0)] Admission),
    /// Of the acts of `node`, and of its admissions, only those count that the remover had `seen`.
    #[n(1)]
    Remove {
        #[n(0)]
        node: NodeId,
        #[n(1)]
        seen: Vec<Hash>,
    },
    /// The person of this node is an owner.
    #[n(2)]
    Promote(#[n(0)] NodeId),
    /// The mesh as the author knew it in format 1.
    #[n(3)]
    Inherit(#[n(0)] Vec<Elder>),
}

/// Its name and contact serve until the node's own arrive.
#[derive(Debug, Clone, PartialEq, Encode, Decode)]
#[cbor(map)]
pub struct Admission {
    #[n(0)]
    pub node: NodeId,
    #[cbor(n(1), with = "plain")]
    pub name: Name,
    #[n(2)]
    pub contact: Contact,
    /// With this, it is a machine of the inviter's person. Without, it is a new person.
    #[n(3)]
    pub bond: Option<Bond>,
    /// The agents that it brings along and cannot prove to be its own. See [`super::Birth`].
    #[n(4)]
    pub agents: Vec<AgentId>,
}

/// A node's signed word that it belongs to the same person as its inviter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[cbor(transparent)]
pub struct Bond(#[cbor(n(0), with = "minicbor::bytes")] Vec<u8>);

impl Bond {
    pub(crate) fn sign(key: &SigningKey, inviter: NodeId) -> Self {
        Self(key.sign(&Self::digest(inviter)).to_bytes().to_vec())
    }

    pub fn is_between(&self, node: NodeId, inviter: NodeId) -> bool {
        let verify = |key: VerifyingKey| {
            key.verify_strict(&Self::digest(inviter), &Signature::from_slice(&self.0)?)
        };
        VerifyingKey::from_bytes(&node.0).and_then(verify).is_ok()
    }

    fn digest(inviter: NodeId) -> [u8; 32] {
        blake3::derive_key("tabmesh bond 2", &inviter.0)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Signed {
    pub id: Hash,
    pub by: NodeId,
    pub act: Act,
}

impl Signed {
    pub fn new(by: NodeId, act: Act) -> Self {
        Self { id: Hash::of(&codec::encode(&(by, &act))), by, act }
    }

    /// Whether it is an act of this node, or its admission.
    pub fn concerns(&self, node: NodeId) -> bool {
        self.by == node || matches!(&self.act, Act::Admit(it) if it.node == node)
    }
}

pub(super) fn project(store: &Store, author: NodeId, act: &Act) -> Result<()> {
    if let Act::Admit(Admission { node, bond: Some(bond), .. }) = act
        && !bond.is_between(*node, author)
    {
        return Ok(());
    }
    let row = (Signed::new(author, act.clone()).id.0, author, codec::encode(act));
    store.execute("INSERT OR IGNORE INTO acts VALUES (?, ?, ?)", row).map(drop)
}

/// In the same order on every node.
pub(crate) fn all(store: &Store) -> Result<Vec<Signed>> {
    let sql = "SELECT id, author, act FROM acts ORDER BY id";
    let rows = store.rows(sql, [], |row| <(_, _, Vec<u8>)>::try_from(row))?.into_iter();
    Ok(rows
        .filter_map(|(id, by, act)| Some(Signed { id: Hash(id), by, act: codec::decode(&act)? }))
        .collect())
}
