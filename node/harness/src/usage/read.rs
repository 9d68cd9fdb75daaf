//! Reading on from where the last reading ended, so that a long transcript costs no more than a
//! short one.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabmesh_protocol::request::UsageFile;

use super::{Format, Level, Request, Tokens, at, totals::Ledger};

/// A longer line is passed over. It is a tool's result, and no model's reply.
const LONGEST_LINE: u64 = 16 << 20;
const MOST_REQUESTS: usize = 2_048;
/// How far before its start a conversation's last totals are looked for.
const TAIL: u64 = 256 << 10;
/// A line repeats one of so many requests before it.
const RECENT: usize = 4;
/// Subagents may have subagents.
const DEEPEST: usize = 3;

/// How far one conversation has been read. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// `None` until the first reading.
    own: Option<Cursor>,
    /// By their paths within their folder.
    subagents: BTreeMap<String, Cursor>,
    ledger: Ledger,
    /// The wall time of the last request that ended a turn.
    ended_at: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    offset: u64,
    /// The wall time of the latest request.
    latest: u64,
    /// The file has been written anew, and all that it has up to this time is counted.
    rewritten: Option<u64>,
    /// The latest ids, and what has been counted for each.
    recent: Vec<(String, Tokens)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    pub requests: Vec<Request>,
    pub level: Level,
    /// It has stopped short, to keep its size in bounds.
    pub has_more: bool,
}

/// One reading of one conversation.
struct Pass<'a> {
    format: &'a Format,
    span: Range<u64>,
    now: u64,
    ledger: &'a mut Ledger,
    ended_at: &'a mut u64,
    reading: &'a mut Reading,
}

impl Format {
    /// Adds the new requests that were made in this span of wall time. A file that cannot be read
    /// is tried again the next time.
    pub fn read(
        &self,
        file: &UsageFile,
        span: Range<u64>,
        now: u64,
        progress: &mut Progress,
        reading: &mut Reading,
    ) {
        let Progress { own, subagents, ledger, ended_at } = progress;
        let own = own.get_or_insert_with(|| self.start(file, ledger));
        let mut pass = Pass { format: self, span, now, ledger, ended_at, reading };
        // These come first, since the conversation's totals include them.
        let folder = self.subagents_folder(file).unwrap_or_default();
        for path in changed_since(&folder, pass.span.start, DEEPEST) {
            let name = path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy().into_owned();
            let _ = pass.read_on(&path, subagents.entry(name).or_default(), false);
        }
        let _ = pass.read_on(&file.path, own, !file.is_subagents);
    }

    /// Whether all has been read of a turn that began at this wall time, and is ending.
    pub fn has_ended(&self, progress: &Progress, began: u64) -> bool {
        self.request.goes_on.0.is_empty() || progress.ended_at >= began
    }

    /// After all that the file held when it was named.
    fn start(&self, file: &UsageFile, ledger: &mut Ledger) -> Cursor {
        let offset = file.length.or_else(|| Some(file.path.metadata().ok()?.len())).unwrap_or(0);
        if let Some(totals) = self.totals.as_ref().filter(|_| offset > 0) {
            let (from, mut tail) = (offset.saturating_sub(TAIL), Vec::new());
            let read =
                open(&file.path, from).and_then(|it| it.take(offset - from).read_to_end(&mut tail));
            if from > 0 || read.is_err() {
                ledger.pass_over();
            }
            let marks = self.marks();
            for line in tail.split(|&byte| byte == b'\n').filter_map(|line| parse(line, &marks)) {
                match totals.read(&line) {
                    Some(totals) => ledger.start_from(totals),
                    None if self.request.read(&line, 0).is_some() => ledger.pass_over(),
                    None => {}
                }
            }
        }
        Cursor { offset, ..Cursor::default() }
    }

    fn subagents_folder(&self, file: &UsageFile) -> Option<PathBuf> {
        let mut folder =
            self.subagents.as_ref()?.replace("{stem}", file.path.file_stem()?.to_str()?);
        if folder.contains("{conversation}") {
            let is_name =
                |id: &&String| Path::new(id).file_name().is_some_and(|it| it == id.as_str());
            folder = folder.replace("{conversation}", file.conversation.as_ref().filter(is_name)?);
        }
        Some(file.path.parent()?.join(folder))
    }
}

impl Pass<'_> {
    fn read_on(&mut self, path: &Path, cursor: &mut Cursor, is_own: bool) -> io::Result<()> {
        let length = path.metadata()?.len();
        if length < cursor.offset {
            (cursor.offset, cursor.rewritten) = (0, Some(cursor.latest));
        }
        if length == cursor.offset {
            return Ok(());
        }
        let (mut lines, mut line, marks) =
            (BufReader::new(open(path, cursor.offset)?), Vec::new(), self.format.marks());
        loop {
            if self.reading.requests.len() >= MOST_REQUESTS {
                self.reading.has_more = true;
                return Ok(());
            }
            line.clear();
            let read = lines.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
            // Half a line is read again once it is whole.
            if !line.ends_with(b"\n") && read < LONGEST_LINE {
                return Ok(());
            }
            if let Some(line) = parse(&line, &marks)
                && !self.take(&line, cursor, is_own)
            {
                return Ok(());
            }
            cursor.offset += read;
        }
    }

    /// Returns false if the file is another's from this line on.
    fn take(&mut self, line: &Value, cursor: &mut Cursor, is_own: bool) -> bool {
        let Format { request: form, totals, .. } = self.format;
        let now = self.now.min(self.span.end - 1).max(self.span.start);
        if let Some(mut request) = form.read(line, now) {
            if request.at >= self.span.end {
                return false;
            }
            if request.at < self.span.start || cursor.rewritten.is_some_and(|it| request.at <= it) {
                // A fork's copy of its history, for one.
                if is_own {
                    self.ledger.pass_over();
                }
                return true;
            }
            if is_own && !form.aside.is_met(line) {
                self.reading.level.context = Some(request.tokens.all());
            }
            if is_own && !form.goes_on.is_met(line) {
                *self.ended_at = request.at;
            }
            cursor.latest = cursor.latest.max(request.at);
            if let Some(id) = at(line, &form.id).and_then(Value::as_str) {
                request.tokens = cursor.beyond_earlier(id, request.tokens);
            }
            if request.tokens.all() > 0 {
                self.ledger.count(&request);
                self.reading.requests.push(request);
            }
        } else if let Some(totals) = totals.as_ref().and_then(|it| it.read(line))
            && is_own
            && cursor.rewritten.is_none()
        {
            let request =
                |(model, tokens)| Request { at: now, model: Some(model), tokens, cost: None };
            self.reading.requests.extend(self.ledger.settle(totals).into_iter().map(request));
        }
        if is_own {
            self.format.gauge(line, &mut self.reading.level);
        }
        true
    }
}

impl Cursor {
    /// What a line adds to the earlier ones of its request.
    fn beyond_earlier(&mut self, id: &str, tokens: Tokens) -> Tokens {
        let earlier = self.recent.extract_if(.., |(it, _)| it == id).next().unwrap_or_default().1;
        self.recent.push((id.into(), tokens.each(earlier, u64::max)));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        tokens.less(earlier)
    }
}

/// Anything but a plain file could block.
fn open(path: &Path, offset: u64) -> io::Result<File> {
    if !path.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset)).map(|_| file)
}

fn parse(line: &[u8], marks: &[&str]) -> Option<Value> {
    let line = String::from_utf8_lossy(line);
    let is_marked = marks.iter().any(|mark| line.contains(mark));
    is_marked.then(|| serde_json::from_str(line.trim_start_matches('\u{feff}')).ok())?
}

/// The transcripts under `folder` that may have been written since this wall time.
fn changed_since(folder: &Path, since: u64, depth: usize) -> Vec<PathBuf> {
    // Some file systems keep times only to two seconds.
    let is_recent = |file: fs::Metadata| {
        let changed =
            file.modified().ok().and_then(|it| it.duration_since(std::time::UNIX_EPOCH).ok());
        changed.is_none_or(|changed| changed.as_secs() + 2 >= since / 1_000)
    };
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|it| it == "jsonl") {
            found.extend(entry.metadata().is_ok_and(is_recent).then_some(path));
        } else if depth > 0 && entry.file_type().is_ok_and(|it| it.is_dir()) {
            found.extend(changed_since(&path, since, depth - 1));
        }
    }
    found
}
