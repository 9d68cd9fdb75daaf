//! A conversation: a file of JSON lines that only grows, held by one process at a time.

mod entry;

use std::{
    collections::VecDeque,
    fs::{DirBuilder, File, OpenOptions, TryLockError},
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use tabmesh_harness::file::unusable;
use tabmesh_protocol::{Code, Error, Result};

use self::entry::Line;
pub use self::entry::{Call, Ending, Entry, Usage};

const VERSION: u32 = 1;
/// How many entries of a resumed conversation are shown again.
const REPLAYED: usize = 200;
/// For text whose tokens no provider has counted yet. Code has fewer than prose.
pub const BYTES_PER_TOKEN: usize = 3;

pub struct Conversation {
    id: String,
    path: PathBuf,
    /// Absent until there is something to record.
    file: Option<File>,
    /// What the model is shown: the last summary, and all since.
    context: Vec<Entry>,
    /// The calls of the last reply that have no result.
    open_calls: VecDeque<Call>,
    is_in_turn: bool,
    model: Option<String>,
    /// How many tokens the model has room for.
    pub(crate) window: Option<u64>,
    /// Requests to a model that have ended in a reply, a summary or a failure.
    requests: usize,
    /// For the screen of a resumed conversation.
    replay: VecDeque<Entry>,
}

impl Conversation {
    pub fn new(folder: &Path) -> Self {
        Self::named(folder, format!("{:032x}", rand::random::<u128>()))
    }

    fn named(folder: &Path, id: String) -> Self {
        Self {
            path: folder.join(format!("{id}.jsonl")),
            id,
            file: None,
            context: Vec::new(),
            open_calls: VecDeque::new(),
            is_in_turn: false,
            model: None,
            window: None,
            requests: 0,
            replay: VecDeque::new(),
        }
    }

    pub fn resume(folder: &Path, id: &str) -> Result<Self> {
        let mut this = Self::named(folder, id.trim().to_lowercase());
        if !this.id.chars().all(|c| c.is_ascii_hexdigit()) || !this.path.is_file() {
            let hint = format!("the conversations are the files in {}", folder.display());
            return Err(Error::new(
                Code::NotFound,
                format!("no conversation has the id {id:?}"),
                hint,
            ));
        }
        let file = this.hold(&mut OpenOptions::new())?;
        let (mut lines, mut line, mut whole) = (BufReader::new(&file), Vec::new(), 0);
        let path = this.path.clone();
        let failed = |error| unusable(&path, error);
        for number in 1.. {
            line.clear();
            lines.read_until(b'\n', &mut line).map_err(failed)?;
            // A crash can leave half a line, on which nothing has acted.
            if !line.ends_with(b"\n") {
                break;
            }
            whole += line.len() as u64;
            if !line.trim_ascii().is_empty() {
                this.load(&line, number)?;
            }
        }
        file.set_len(whole).map_err(failed)?;
        this.file = Some(file);
        Ok(this)
    }

    fn load(&mut self, line: &[u8], number: usize) -> Result<()> {
        let path = self.path.display();
        match serde_json::from_slice(line) {
            Ok(Entry::Header { version }) if version > VERSION => {
                let message =
                    format!("{path} has format {version}, and this tabmesh reads {VERSION}");
                Err(Error::new(Code::Version, message, "upgrade tabmesh on this machine"))
            }
            Ok(entry) => {
                self.replay.push_back(entry.clone());
                self.replay.drain(..self.replay.len().saturating_sub(REPLAYED));
                self.apply(entry);
                Ok(())
            }
            Err(cause) => {
                let hint = "correct or delete that line";
                Err(Error::cannot(format_args!("read line {number} of {path}"), cause, hint))
            }
        }
    }

    fn hold(&self, options: &mut OpenOptions) -> Result<File> {
        let file = options.read(true).append(true).open(&self.path);
        let file = file.map_err(|error| unusable(&self.path, error))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(error)) => Err(unusable(&self.path, error)),
            Err(TryLockError::WouldBlock) => {
                let message = format!("another process has the conversation {}", self.id);
                Err(Error::new(Code::Conflict, message, "stop that agent first"))
            }
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Nothing has been said in it, and so it cannot be resumed.
    pub fn is_empty(&self) -> bool {
        self.file.is_none()
    }

    /// The model that spoke last.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// Its last turn has no end. In one that has just been resumed, that shows a crash.
    pub fn is_in_turn(&self) -> bool {
        self.is_in_turn
    }

    /// An empty one in the same folder.
    pub(crate) fn successor(&self) -> Self {
        Self::new(self.path.parent().unwrap_or(&self.path))
    }

    pub(crate) fn context(&self) -> &[Entry] {
        &self.context
    }

    pub(crate) fn open_call(&self) -> Option<&Call> {
        self.open_calls.front()
    }

    pub(crate) fn requests(&self) -> usize {
        self.requests
    }

    pub(crate) fn take_replay(&mut self) -> VecDeque<Entry> {
        std::mem::take(&mut self.replay)
    }

    /// The size of the context in tokens: the provider's last count, and a guess at what follows.
    pub(crate) fn tokens(&self) -> u64 {
        let mut tokens = 0;
        for entry in self.context.iter().rev() {
            if let Entry::Reply { usage: Some(Usage { input, cached, output }), .. } = entry {
                return tokens + input + cached + output;
            }
            tokens += entry.recital().map_or(0, |text| text.len() / BYTES_PER_TOKEN) as u64;
        }
        tokens
    }

    pub(crate) fn append(&mut self, entry: Entry) -> Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.create()?,
        };
        write(self.file.insert(file), &entry, self.window)
            .map_err(|error| unusable(&self.path, error))?;
        self.apply(entry);
        Ok(())
    }

    /// Makes what has been appended outlast a power cut.
    pub(crate) fn flush(&self) -> Result<()> {
        self.file.iter().try_for_each(File::sync_data).map_err(|error| unusable(&self.path, error))
    }

    fn create(&self) -> Result<File> {
        let folder = self.path.parent().unwrap_or(&self.path);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        created.map_err(|error| unusable(folder, error))?;
        let mut file = self.hold(OpenOptions::new().create(true).mode(0o600))?;
        let header = Entry::Header { version: VERSION };
        write(&mut file, &header, None).map_err(|error| unusable(&self.path, error))?;
        Ok(file)
    }

    fn apply(&mut self, entry: Entry) {
        match &entry {
            Entry::Header { .. } | Entry::Decision { .. } => return,
            Entry::End { ending, .. } => {
                self.requests += usize::from(matches!(ending, Ending::Failed(_)));
                self.is_in_turn = false;
                return;
            }
            &Entry::Summary { kept, .. } => {
                self.requests += 1;
                self.context.splice(..self.context.len().saturating_sub(kept), [entry]);
                for entry in &mut self.context {
                    // It counts what has gone.
                    if let Entry::Reply { usage, .. } = entry {
                        *usage = None;
                    }
                }
                return;
            }
            Entry::Prompt { .. } => self.is_in_turn = true,
            Entry::Reply { model, calls, .. } => {
                self.requests += 1;
                (self.model, self.open_calls) = (Some(model.clone()), calls.clone().into());
            }
            Entry::Result { .. } => drop(self.open_calls.pop_front()),
        }
        self.context.push(entry);
    }
}

impl Drop for Conversation {
    /// Closing is not enough, since a child that is just starting shares the lock.
    fn drop(&mut self) {
        drop(self.file.as_ref().map(File::unlock));
    }
}

/// The whole line or, on a full disk, none of it.
fn write(file: &mut File, entry: &Entry, window: Option<u64>) -> io::Result<()> {
    let line = Line::new(entry, window);
    let (mut line, length) = (serde_json::to_vec(&line)?, file.metadata()?.len());
    line.push(b'\n');
    file.write_all(&line).or_else(|error| file.set_len(length).and(Err(error)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const VERSION_1: &str = r#"{"type":"header","version":1}
{"type":"prompt","text":"old"}
{"type":"reply","model":"a/b","text":"","calls":[{"id":"1","tool":"ls","arguments":{}}],"usage":null}
{"type":"decision","tool":"ls","allow":true,"reason":"Allowed"}
{"type":"result","tool":"ls","subject":".","text":"a","failed":false}
{"type":"end","ending":{"failed":"no"}}
{"type":"prompt","text":"new"}
{"type":"summary","model":"a/b","text":"so far","kept":1,"usage":{"input":1,"cached":2,"output":3}}
"#;

    fn resume(text: &str) -> (tempfile::TempDir, Result<Conversation>) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("ab.jsonl"), text).unwrap();
        let conversation = Conversation::resume(folder.path(), " AB");
        (folder, conversation)
    }

    #[test]
    fn a_file_of_version_1_opens_less_the_line_that_a_crash_cut() {
        let (folder, conversation) = resume(&format!("{VERSION_1}{{\"type\":\"rep"));
        let conversation = conversation.unwrap();
        let context = Vec::from_iter(conversation.context().iter().filter_map(Entry::recital));
        assert_eq!(context, ["[summary of what came before]\nso far", "[user]\nnew"]);
        assert!(conversation.is_in_turn() && conversation.model() == Some("a/b"));
        assert_eq!(fs::read_to_string(conversation.path()).unwrap(), VERSION_1);

        let second = Conversation::resume(folder.path(), "ab").err().unwrap();
        assert_eq!(second.code, Code::Conflict);
    }

    #[test]
    fn a_later_or_damaged_file_is_refused_and_left_as_it_is() {
        for (text, cause) in [
            (VERSION_1.replacen(":1}", ":2}", 1), "has format 2"),
            (VERSION_1.replace(r#""text":"old"}"#, ""), "line 2"),
        ] {
            let (folder, refused) = resume(&text);
            assert!(refused.err().unwrap().message.contains(cause));
            assert_eq!(fs::read_to_string(folder.path().join("ab.jsonl")).unwrap(), text);
        }
    }
}
