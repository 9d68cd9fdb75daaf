//! Bounds on what a client may ask for.

/// Bytes in a message's body.
pub const BODY: usize = 1 << 20;
/// Characters in the name of a node, agent, role or channel.
pub const NAME: usize = 64;
/// Bytes in one request line: a full body survives JSON's worst case of six bytes for one.
pub const LINE: usize = 6 * BODY + (64 << 10);
/// Roles of one agent.
pub const ROLES: usize = 32;
/// Messages in one `post` request.
pub const POSTS: usize = 1_000;
/// Messages in each list of an inbox.
pub const INBOX: usize = 20;
/// Messages in one `log` reply.
pub const LOG: usize = 100_000;
