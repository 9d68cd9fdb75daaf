//! Sending a message: sealing it for its readers, and giving each of their machines the key.

use std::collections::BTreeSet;

use data_encoding::BASE64;

use super::Replica;
use crate::{
    Local, NodeId, Result, Seed, codec,
    documents::Document,
    entry::{Entry, Item},
    id::Hash,
    keys::{self, KeyId, Secret},
    mail::{Access, Blob, ChannelId, Content, Envelope, Message, Party, Stored},
    usage::{Report, Sealed},
};

/// The key in use for each set of machines.
const CURRENT: Local<KeyId> = Local::new("key");

impl Replica {
    /// `seed` is the one that the message's id was made with.
    pub fn send(&mut self, seed: Seed, message: Message, content: &Content) -> Result<()> {
        let (envelope, content) = self.address(Some(seed), message, content)?;
        self.append_entry(&Entry::Message(envelope), Some(content))
    }

    /// For this person's machines alone.
    pub fn report_usage(&mut self, report: &Report) -> Result<()> {
        let (secret, me) = (self.key_for(BTreeSet::new())?, self.me());
        let sealed = Sealed::new(&mut self.state.vault, &secret, me, report);
        self.append_entry(&Entry::Usage(sealed), None)
    }

    /// A message's envelope, and its content as it travels.
    pub(crate) fn address(
        &mut self,
        seed: Option<Seed>,
        message: Message,
        content: &Content,
    ) -> Result<(Envelope, Vec<u8>)> {
        let (readers, context) =
            (self.readers(&message.to)?, Content::context(self.me(), message.id));
        let mut envelope = Envelope::new(self.me(), seed, message);
        let secret = readers.map(|readers| self.key_for(readers)).transpose()?;
        if let Some(secret) = &secret {
            // The hash of a file that is not sealed would let anyone fetch and read it.
            let sealed = content.attachments.iter().filter(|it| it.sealed.is_some()).map(Blob::of);
            envelope.blobs = Some(Vec::from_iter(sealed)).filter(|blobs| !blobs.is_empty());
            envelope.key = Some(secret.id());
        }
        let seal = secret.as_ref().map(|secret| (secret, &context[..]));
        Ok((envelope, content.pack(&mut self.state.vault, seal)))
    }

    pub(crate) fn pack_in_clear(&mut self, content: &Content) -> Vec<u8> {
        content.pack(&mut self.state.vault, None)
    }

    /// The people, besides its sender, who may read what is sent to a party. `None` is everyone.
    pub fn readers(&self, to: &Party) -> Result<Option<BTreeSet<NodeId>>> {
        let roster = self.roster();
        Ok(match to {
            Party::Channel(id @ ChannelId { maker: Some(maker), .. }) => {
                let fields = self.fields(&Document::Channel(id.clone()))?;
                // Of an adding and a dropping that were done apart, the dropping wins.
                let is_in = |field| !fields.all::<bool>(field).contains(&false);
                let listed = fields.under(ChannelId::READER).filter(|(field, _)| is_in(field));
                let nodes = listed.filter_map(|(_, node)| node.parse().ok()).chain([*maker]);
                Some(nodes.map(|node| roster.person(node)).collect())
            }
            Party::Channel(_) | Party::Persona(_) => None,
            _ => Some(roster.person_of(to).into_iter().collect()),
        })
    }

    /// Whether no key to a message will come, as when its agent was another person's at the time.
    pub fn is_sealed_for_good(&self, stored: &Stored) -> Result<bool> {
        let key = stored.key.filter(|_| stored.access != Access::Open);
        key.map_or(Ok(false), |key| {
            keys::is_out_of_reach(&self.store, self.roster(), key, stored.author)
        })
    }

    /// A short text for a document, such that only the present readers of `to` can read it.
    pub fn seal_text(&mut self, to: &Party, text: &str) -> Result<String> {
        let Some(readers) = self.readers(to)? else { return Ok(text.into()) };
        let secret = self.key_for(readers)?;
        let sealed = self.state.vault.seal(&secret, text.as_bytes(), &codec::encode(to));
        Ok(BASE64.encode(&[&secret.id().0.to_be_bytes()[..], &sealed].concat()))
    }

    pub fn open_text(&self, to: &Party, text: &str) -> Result<Option<String>> {
        if self.readers(to)?.is_none() {
            return Ok(Some(text.into()));
        }
        let bytes = BASE64.decode(text.as_bytes()).unwrap_or_default();
        let Some((key, sealed)) = bytes.split_first_chunk() else { return Ok(None) };
        let secret = keys::secret(&self.store, KeyId(i64::from_be_bytes(*key)))?;
        Ok(secret.and_then(|it| String::from_utf8(it.open(sealed, &codec::encode(to))?).ok()))
    }

    fn key_for(&mut self, mut people: BTreeSet<NodeId>) -> Result<Secret> {
        people.insert(self.roster().person(self.me()));
        // Those that have gone are named too: one may have come and gone since the key was made.
        let machines = self.members().ever().filter(|it| people.contains(&it.person));
        let machines = Vec::from_iter(machines.map(|it| (it.id, it.removed)));
        let current =
            CURRENT.of(format_args!("{:.32}", Hash::of(&codec::encode(&(&people, machines)))));
        let known = current.get(&self.store)?.map(|key| keys::secret(&self.store, key));
        if let Some(secret) = known.transpose()?.flatten() {
            return Ok(secret);
        }
        let secret = self.state.vault.fresh_secret();
        current.set(&self.store, &secret.id())?;
        let audience =
            keys::Entry::Audience { key: secret.id(), readers: people.into_iter().collect() };
        self.append_entry(&Entry::Key(audience), None)?;
        // This node learns the key as any other does, and then shares it.
        self.wrap(&secret, self.me())?;
        self.settle().map(|()| secret)
    }

    /// Wraps each key for the machines that should have it and lack it.
    pub(super) fn share_keys(&mut self) -> Result<()> {
        while let Some(key) = self.state.due.keys.pop_first() {
            let is_member = self.members().contains(self.me());
            if let Some(secret) = keys::secret(&self.store, key)?.filter(|_| is_member) {
                let lacking = keys::lacking(&self.store, self.roster(), key)?;
                lacking.into_iter().try_for_each(|node| self.wrap(&secret, node))?;
            }
        }
        Ok(())
    }

    /// A node that has yet to publish its key gets the wrap once it has.
    fn wrap(&mut self, secret: &Secret, to: NodeId) -> Result<()> {
        let own = (to == self.me()).then(|| self.state.vault.public());
        let public = own.or(self.members().get(to).and_then(|member| member.key));
        let Some(wrapped) = public.and_then(|public| self.state.vault.wrap(secret, public)) else {
            return Ok(());
        };
        let entry = Entry::Key(keys::Entry::Wrap { key: secret.id(), to, wrapped });
        let item = Item::new(self.tick(), &entry);
        self.append_item(entry.lane(), item, None)
    }
}
