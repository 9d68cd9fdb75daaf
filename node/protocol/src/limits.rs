//! Bounds on what a client may ask for.

/// Bytes in a message's body.
pub const BODY: usize = 1 << 20;
/// Characters in the name of a node, agent, role or channel.
pub const NAME: usize = 64;
/// Bytes in one request line: a full file survives JSON's worst case of six bytes for one.
pub const LINE: usize = 6 * FILE + (64 << 10);
/// Roles of one agent.
pub const ROLES: usize = 32;
/// Messages in one `post` request.
pub const POSTS: usize = 1_000;
/// Messages in each list of an inbox.
pub const INBOX: usize = 20;
/// Messages in one `log` reply.
pub const LOG: usize = 100_000;
/// Agents that one post may mention.
pub const MENTIONS: usize = 32;
/// Results of one search.
pub const HITS: usize = 1_000;
/// Tasks in one reply, unless more are asked for; and versions of a file, or keys of the store.
pub const TASKS: usize = 1_000;
pub const VERSIONS: usize = 1_000;
pub const KEYS: usize = 10_000;
/// Bytes in one attachment.
pub const ATTACHMENT: u64 = 1 << 30;
/// Attachments of one message or finished task.
pub const ATTACHMENTS: usize = 32;
/// Bytes in all the paths of one claim.
pub const CLAIM: usize = 256 << 10;
/// Tasks that one task may come after.
pub const PREREQUISITES: usize = 256;
/// Bytes in a title, topic, description, key or file name.
pub const LABEL: usize = 1 << 10;
/// Bytes in a task's details, or in a persona's description or instructions.
pub const PROSE: usize = 64 << 10;
/// Bytes in a store value, as JSON.
pub const VALUE: usize = 1 << 20;
/// Bytes in a shared file.
pub const FILE: usize = 4 << 20;
/// Bytes shown of a permission request's subject, and of its input.
pub const APPROVAL_TEXT: usize = 8 << 10;
/// Decisions in one reply.
pub const DECISIONS: u64 = 1_000;
/// Panels in one tab.
pub const PANELS: usize = 32;
/// Bytes that one panel shows.
pub const PANEL: usize = 16 << 20;
/// Lines that one panel shows.
pub const PANEL_LINES: usize = 300_000;
/// Bytes at the end of a file that a tail shows.
pub const TAIL: usize = 256 << 10;
/// Rows of a panel in one reply.
pub const ROWS: usize = 1_000;
/// Bytes that one comment quotes.
pub const QUOTE: usize = 16 << 10;
/// Bytes in all the comments of one tab.
pub const REVIEW: usize = 256 << 10;
/// Tools that all plugins offer together; and commands, keys and views.
pub const OFFERED: usize = 256;
/// Items in a render plan, and its bytes.
pub const PLAN_ITEMS: usize = 2_000;
pub const PLAN: usize = 256 << 10;
/// Plugins' dialogs that are open at once, and choices in one.
pub const DIALOGS: usize = 32;
pub const CHOICES: usize = 256;
/// The latest entries that a plugin's stream keeps, and their bytes. One holds at most [`VALUE`].
pub const STREAM_ENTRIES: u64 = 10_000;
pub const STREAM: usize = 16 << 20;
/// Streams of one plugin.
pub const STREAMS: usize = 1_024;
/// Commits in one request of a peer.
pub const COMMITS: usize = 1_024;
