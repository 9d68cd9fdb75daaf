//! Reading messages back out of what was typed.

use tabmesh_protocol::MessageId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Letter {
    pub id: MessageId,
    pub kind: String,
    pub from: String,
    /// As in `3s`.
    pub age: String,
    /// It says that it may be a repeat.
    pub repeat: bool,
    pub body: String,
}

impl Letter {
    pub fn all_in(prompt: &str) -> Vec<Self> {
        let blocks = prompt.split("(tabmesh) ");
        blocks.filter_map(Self::parse).collect()
    }

    /// `ask from builder@laptop, id 7k2m9x4qd1ab, 3s ago:`, and then the quoted lines.
    fn parse(block: &str) -> Option<Self> {
        let mut lines = block.split(['\r', '\n']);
        let header: Vec<_> = lines.next()?.strip_suffix(':')?.split(", ").collect();
        let (kind, from) = header.first()?.split_once(" from ")?;
        let body: Vec<_> = lines.filter_map(|line| line.strip_prefix("| ")).collect();
        Some(Self {
            id: header.iter().find_map(|field| field.strip_prefix("id "))?.parse().ok()?,
            kind: kind.into(),
            from: from.into(),
            age: header.iter().find_map(|field| field.strip_suffix(" ago"))?.into(),
            repeat: header.contains(&"may be a repeat"),
            body: body.join("\n"),
        })
    }
}
