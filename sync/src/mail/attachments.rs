//! What is attached to messages and finished tasks. The bytes themselves are not replicated
//! here: they travel apart, known by their hash.

use tabmesh_protocol::{limits, reply::Attachment};

use super::Mail;
use crate::{Error, News, Result, Store, store::fits};

pub(super) fn project(
    store: &Store,
    owner: u64,
    attachments: Vec<Attachment>,
    news: &mut Vec<News>,
) -> Result<()> {
    let sound = |attachment: &Attachment| fits([owner]) && attachment.size <= limits::ATTACHMENT;
    for (place, attachment) in
        attachments.into_iter().take(limits::ATTACHMENTS).filter(sound).enumerate()
    {
        let json = serde_json::to_string(&attachment).map_err(Error::damaged)?;
        if store
            .execute("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)", (owner, place, json))?
            > 0
        {
            news.push(News::Attachment(attachment));
        }
    }
    Ok(())
}

impl Mail<'_> {
    /// `owner` is the bits of a message's or a task's id.
    pub fn attachments(self, owner: u64) -> Result<Vec<Attachment>> {
        let sql = "SELECT json FROM attachments WHERE owner = ? AND owner NOT IN retracted
                   ORDER BY place, json";
        let rows: Vec<String> = self.0.rows(sql, [owner], |row| row.get(0))?;
        rows.iter().map(|json| serde_json::from_str(json).map_err(Error::damaged)).collect()
    }
}
