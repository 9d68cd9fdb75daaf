//! The keeper protocol. Old keepers meet new nodes, so it is small and only ever grows:
//! variants are added at the end, and so are fields (see [`added`]). A frame that cannot be read
//! is skipped.
//!
//! A frame is its length as four big-endian bytes, then a value in postcard. Every
//! connection starts with a [`Hello`] and its [`Welcome`].

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
};

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use tabmesh_protocol::{
    Error, Home, MessageId, Size, TabId,
    reply::{Conversation, Kind},
};

use crate::profile::Profile;

pub const VERSION: u32 = 1;

/// The longest frame, in either direction.
pub const MAX_FRAME: usize = 16 << 20;

/// The most messages in one offer.
pub const MAX_OFFERED: usize = 32;

/// The most of a body that is ever typed, in bytes. The node sends no more.
pub const MAX_OPENING: usize = 4_000;

/// One frame, with its length in front.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    // Postcard fails only on a path that is not UTF-8. That leaves an empty frame, which
    // the reader refuses.
    let mut frame = postcard::to_extend(value, vec![0; 4]).unwrap_or_else(|_| vec![0; 4]);
    let length = u32::try_from(frame.len() - 4).unwrap_or(u32::MAX);
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame
}

/// The value in a frame's body, which is what follows the length.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, postcard::Error> {
    postcard::from_bytes(body)
}

/// Reads a field that has been added at the very end of a frame. An older writer leaves it out,
/// and an older reader stops before it.
pub fn added<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    rest: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(rest).unwrap_or_default())
}

/// Blocks for the next frame and returns its body.
pub fn read_frame(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut prefix = [0; 4];
    reader.read_exact(&mut prefix)?;
    let mut body = vec![0; body_length(prefix)?];
    reader.read_exact(&mut body)?;
    Ok(body)
}

/// Blocks for the next frame and returns its value.
pub fn read<T: DeserializeOwned>(reader: &mut impl Read) -> io::Result<T> {
    decode(&read_frame(reader)?).map_err(|e| io::Error::new(io::ErrorKind::InvalidData, e))
}

pub(crate) fn body_length(prefix: [u8; 4]) -> io::Result<usize> {
    match u32::from_be_bytes(prefix) as usize {
        length @ ..=MAX_FRAME => Ok(length),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "a frame is over 16 MiB")),
    }
}

/// The one frame on a new keeper's standard input. It answers on its standard output with
/// one frame, a [`Started`], once its socket is listening.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub version: u32,
    pub home: PathBuf,
    pub tab: TabId,
    /// The agent's name, for hints.
    pub agent: String,
    pub command: Vec<String>,
    pub cwd: PathBuf,
    /// The whole environment, but for what the keeper sets itself.
    pub env: BTreeMap<String, String>,
    pub size: Size,
    /// Of the harness that the command starts.
    #[serde(deserialize_with = "added")]
    pub profile: Option<Profile>,
}

/// The pid of the tab's program, or why it could not start.
pub type Started = Result<u32, Error>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub purpose: Purpose,
}

/// The keeper's version, or its refusal.
pub type Welcome = Result<u32, Error>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// [`Order`]s go in and [`Report`]s come out, the first at once. A new such connection
    /// replaces the last; when it closes, the offer is withdrawn.
    Node,
    /// [`tabmesh_protocol::FromViewer`] goes in and [`tabmesh_protocol::ToViewer`] comes out.
    Viewer(Size),
    /// One `String` comes out: the tab's text.
    Screen { history: bool },
    /// One `Result<Declared, Error>` comes out.
    Declare(Declarer, #[serde(deserialize_with = "added")] Option<Box<Profile>>),
    /// One `Result<Option<String>, Error>` comes out. If it holds mail, an empty frame goes
    /// in to say that the caller has it; without that, the mail still waits. After a
    /// prompt it holds no mail, but a reason to refuse that prompt.
    Hook(HookEvent, #[serde(deserialize_with = "added")] HookDetails),
    /// One `Result<(), Error>` comes out when a person next presses a key, which the program
    /// does not get. For a hook that keeps a dialog from opening while it waits.
    AnyKey,
    /// One `Result<(), Error>` comes out, and then a `String` for each batch of mail, which the
    /// caller posts to its harness. If it cannot, it closes the connection.
    Door,
}

/// Who says that a process consumes messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Declarer {
    /// `tabmesh ready`, for `pid` or else the caller's nearest ancestor in the foreground.
    Program { pid: Option<u32> },
    /// An MCP server, for the harness that started it.
    Harness,
    /// A harness that makes its own calls, and takes mail only through its door.
    Itself,
}

/// The process that a declaration is bound to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    pub pid: u32,
    pub command: String,
}

/// What a harness's hook reports.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    /// A prompt was submitted. It confirms each message whose id it holds.
    Prompt {
        text: String,
    },
    /// A tool call ended. The reply may carry mail.
    ToolDone,
    /// A dialog is about to open.
    Permission,
    /// The turn is ending. If the reply carries mail, the turn goes on.
    Stop,
    SessionEnd,
    /// The turn is over and cannot go on: it failed, was interrupted, or has already ended.
    Halt,
}

/// What a hook knows beyond its event.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookDetails {
    /// Why the turn that is over has failed.
    pub error: Option<String>,
    /// The file in which the harness records the conversation.
    pub transcript: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Replaces the messages that wait, in the order to type them. Those in the ledger are
    /// passed over. Nothing is typed unless one of the rest wakes.
    Offer { number: u64, messages: Vec<OfferedMessage> },
    /// The node has these on disk and will not offer them again: drop them from the ledger.
    Forget(Vec<MessageId>),
    /// The operator says that there is no draft.
    Deliver,
    /// End the tab's processes.
    Stop,
    /// Press this key, if a turn is under way.
    Interrupt(String),
    /// It holds until the next, also while the node is away.
    Waking(Waking),
}

/// Whether the keeper may start a turn, with mail or with a retry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Waking {
    #[default]
    Allowed,
    Suspended,
    /// It may not, and the harness is expected to take up its failed turn by itself.
    LeftToHarness,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OfferedMessage {
    pub id: MessageId,
    pub kind: Kind,
    pub from: String,
    pub re: Option<MessageId>,
    /// Milliseconds since the Unix epoch.
    pub sent_at: u64,
    /// The body, or its first [`MAX_OPENING`] bytes, not yet made safe.
    pub opening: String,
    /// Bytes in the whole body.
    pub length: usize,
    pub wakes: bool,
    /// An earlier tab may have been given this one.
    pub again: bool,
}

/// All that the node needs to know, sent whole whenever any of it changes, so that a node
/// that has just started is as well informed as one that never stopped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub pid: u32,
    pub activity: Activity,
    /// Why a message would not be typed now, and what would release it.
    pub hold: Option<String>,
    /// What became of each message that the node has not yet told the keeper to forget.
    pub ledger: Vec<Given>,
    /// The number of the last offer on this connection, once no message outside that offer
    /// is still on its way into the terminal.
    pub offer: u64,
    /// Rises with each turn: each batch typed, and each prompt that a person submits.
    pub turn: u64,
    /// The last turn that a person started.
    pub human_turn: u64,
    #[serde(deserialize_with = "added")]
    pub trouble: Trouble,
    /// The one on the screen, if the window's title names it. The id may be cut short.
    #[serde(deserialize_with = "added")]
    pub conversation: Option<Conversation>,
    /// Mail that went into turns which failed, and that the agent has yet to deal with.
    #[serde(deserialize_with = "added")]
    pub unfinished: Vec<MessageId>,
}

/// What may keep an agent from going on, and does not show in its [`Activity`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    /// Why its last turn failed, until one works.
    pub error: Option<String>,
    /// A harness has been launched, and has not come to its prompt.
    pub starting: bool,
    /// It reads as working, but a key may have ended the turn.
    pub unsure: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    Undeclared,
    Idle,
    Working,
    Blocked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Given {
    pub id: MessageId,
    pub outcome: Outcome,
    /// The turn that it started, or in which a hook handed it over.
    pub turn: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// Pasted and perhaps read, but the program went away before Enter. Only in an [`Exit`].
    Abandoned,
    /// Given to a harness, which has yet to confirm it.
    Unconfirmed,
    /// Typed into a program that gives no receipts, or so long ago that none is awaited.
    Typed,
    /// Confirmed by the harness's prompt hook, or handed over by a hook.
    Received,
}

/// What a keeper leaves in a file when its program ends, since the node may be down.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub version: u32,
    /// As a shell would report it, or [`Exit::TERMINATED`].
    pub status: i32,
    pub ledger: Vec<Given>,
    /// The last screen, as text.
    pub screen: String,
}

impl Exit {
    /// The keeper itself was told to end by a signal, as at a shutdown.
    pub const TERMINATED: i32 = 128 + libc::SIGTERM;

    pub fn path(home: &Home, tab: TabId) -> PathBuf {
        home.run().join(format!("{tab}.exit"))
    }

    /// `None` while the tab runs, and if its keeper was killed.
    pub fn read(home: &Home, tab: TabId) -> Option<Self> {
        read(&mut File::open(Self::path(home, tab)).ok()?).ok()
    }

    /// The file appears whole or not at all.
    pub(crate) fn write(&self, home: &Home, tab: TabId) -> io::Result<()> {
        let path = Self::path(home, tab);
        let unfinished = path.with_extension("part");
        let mut file = File::create(&unfinished)?;
        file.write_all(&encode(self))?;
        file.sync_data()?;
        fs::rename(unfinished, path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_with_added_fields_and_one_without_are_each_read_by_the_other_side() {
        // `Report` as its first version has it.
        type First = (u32, Activity, Option<String>, Vec<Given>, u64, u64, u64);
        let first: First = (7, Activity::Idle, Some("why".into()), Vec::new(), 1, 2, 3);
        let mut report: Report = decode(&encode(&first)[4..]).unwrap();
        assert_eq!((report.human_turn, &report.trouble), (3, &Trouble::default()));
        report.trouble.error = Some("400".into());
        assert_eq!(decode::<First>(&encode(&report)[4..]).unwrap(), first);
        assert_eq!(decode::<Report>(&encode(&report)[4..]).unwrap(), report);

        let stop =
            Hello { version: 1, purpose: Purpose::Hook(HookEvent::Stop, HookDetails::default()) };
        assert_eq!(decode::<Hello>(&[1, 4, 4]).unwrap(), stop);
        assert!(encode(&stop)[4..].starts_with(&[1, 4, 4]));
    }

    #[test]
    fn an_error_has_the_three_fields_of_the_first_version() {
        let error = Error::request_too_large();
        let first = encode(&(error.code, &error.message, &error.hint));
        assert!(!error.remedies.is_empty());
        assert_eq!(encode(&error), first);
        assert_eq!(decode::<Error>(&first[4..]).unwrap(), Error { remedies: Vec::new(), ..error });
    }
}
