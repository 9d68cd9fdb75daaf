//! A store as someone would see it who had taken the disk.

use rusqlite::{Params, Row};
use tabmesh_protocol::MessageId;

use super::{Host, World, disk::Disk};

/// The end of a fresh text. The search index keeps only the part of a word that differs from the
/// word before.
pub fn trace(text: &str) -> &[u8] {
    &text.as_bytes()[text.len().saturating_sub(10)..]
}

impl World {
    /// One word that no other text has, and that no bytes hold by chance.
    pub fn fresh_text(&mut self) -> String {
        let serial = self.serial();
        format!("m{serial}x{:.12}", blake3::hash(&serial.to_le_bytes()).to_hex().as_str())
    }

    pub fn rows<T>(&self, host: Host, sql: &str, params: impl Params) -> Vec<T>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        let connection = self.replica(host).store().connection();
        let mut query = connection.prepare_cached(sql).expect("the query is sound");
        let rows = query.query_map(params, |row| T::try_from(row)).and_then(Iterator::collect);
        rows.expect("a store in memory can be read")
    }

    /// A message's content as it is stored, sealed or not.
    pub fn stored_content(&self, host: Host, id: MessageId) -> Option<Vec<u8>> {
        let sql = "SELECT bytes FROM messages JOIN slots USING (slot)
                   JOIN contents ON contents.id = content WHERE messages.id = ?";
        self.rows(host, sql, [id.bits()]).pop().map(|(bytes,)| bytes)
    }

    pub fn image(&self, host: Host) -> Image {
        let image = Disk::bytes(self.replica(host).store()).map(Image).expect("it can be read");
        // An empty image would pass every search.
        assert!(image.holds(b"CREATE TABLE contents"), "this is not n{host}'s store");
        image
    }
}

pub struct Image(Vec<u8>);

impl Image {
    pub fn holds(&self, bytes: &[u8]) -> bool {
        memchr::memmem::find(&self.0, bytes).is_some()
    }
}
