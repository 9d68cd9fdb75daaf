//! The files in which a harness keeps a conversation: whether they are still there, since it exits
//! if it is asked to resume one that it lacks, and which of them must go along to another machine.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use data_encoding::HEXLOWER;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tabmesh_protocol::reply::Conversation;
use tempfile::TempPath;

use super::Harness;

/// Codex keeps a folder for each year, month and day.
const DEEPEST: usize = 4;

/// Where a harness keeps its conversations, each in a file that has the id in its name.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Folder {
    /// It names the harness's own folder, which is otherwise `default` in the user's home.
    variable: String,
    default: PathBuf,
    /// Within that.
    path: PathBuf,
    /// Where a file's first line names the conversation that it was forked from, as a JSON pointer.
    parent: Option<String>,
    /// If the id names a folder instead, the file in it without which there is nothing to resume.
    file: Option<PathBuf>,
}

impl Harness {
    /// The conversation with its whole id, or else what to tell the user.
    pub(super) fn find_conversation(
        &self,
        last: Conversation,
        env: &BTreeMap<String, String>,
    ) -> Result<Conversation, String> {
        let id = match (&last.transcript, &self.conversations) {
            _ if last.id.is_empty() => None,
            (Some(path), _) if path.exists() => Some(last.id.clone()),
            (_, Some(Folder { file: Some(_), .. })) => {
                self.transcript_of(&last.id, env).filter(|it| it.exists()).map(|_| last.id.clone())
            }
            // Only a title gives less than the whole id.
            (None, _) if self.title.is_none() => Some(last.id.clone()),
            (_, Some(_)) => self.conversations_folder(env).and_then(|folder| {
                whole_id(named_after(&folder, &last.id, DEEPEST).first()?, &last.id)
            }),
            (Some(_), None) => None,
            (None, None) => Some(last.id.clone()),
        };
        let fresh =
            || format!("{} starts a fresh conversation: the last one is empty or gone", self.name);
        id.map(|id| Conversation { id, ..last }).ok_or_else(fresh)
    }

    /// The transcript of a conversation that has a folder, though nothing may be written there yet.
    pub fn transcript_of(&self, id: &str, env: &BTreeMap<String, String>) -> Option<PathBuf> {
        let file = self.conversations.as_ref()?.file.as_ref()?;
        let all = self.conversations_folder(env)?;
        // Some keep a folder for each workspace in between.
        let inner = fs::read_dir(&all).ok()?.flatten().map(|entry| entry.path());
        let mut folders = [all].into_iter().chain(inner).map(|folder| folder.join(id));
        Some(folders.find(|folder| folder.is_dir())?.join(file))
    }

    pub fn can_move_conversations(&self) -> bool {
        self.conversations.as_ref().is_some_and(|it| it.file.is_none()) && !self.resume.is_empty()
    }

    pub fn conversations_folder(&self, env: &BTreeMap<String, String>) -> Option<PathBuf> {
        let Folder { variable, default, path, .. } = self.conversations.as_ref()?;
        let named = |name| env.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        Some(named(variable.as_str()).or_else(|| Some(named("HOME")?.join(default)))?.join(path))
    }

    /// The same, as a transcript's path shows it.
    pub fn conversations_around(&self, conversation: &Conversation) -> Option<PathBuf> {
        let (transcript, Folder { path, .. }) =
            conversation.transcript.as_ref().zip(self.conversations.as_ref())?;
        transcript.ancestors().find(|folder| folder.ends_with(path)).map(Into::into)
    }

    /// The conversation with its whole id, and its files from `folder` on: the transcript, the folder
    /// of that name beside it, and the transcripts that it was forked from.
    pub fn conversation_files(
        &self,
        folder: &Path,
        last: Conversation,
    ) -> Option<(Conversation, Vec<PathBuf>)> {
        let known =
            last.transcript.clone().filter(|path| path.is_file() && path.starts_with(folder));
        let transcript = known.or_else(|| named_after(folder, &last.id, DEEPEST).pop())?;
        let id = whole_id(&transcript, &last.id).unwrap_or(last.id);
        let (mut files, mut child) = (vec![transcript.clone()], transcript.clone());
        files.extend(named_after(&transcript.with_extension(""), "", DEEPEST));
        while let Some(parent) =
            self.parent_of(&child).and_then(|id| named_after(folder, &id, DEEPEST).pop())
            && !files.contains(&parent)
        {
            files.push(parent.clone());
            child = parent;
        }
        let files = files.iter().filter_map(|file| Some(file.strip_prefix(folder).ok()?.into()));
        Some((Conversation { id, ..last }, files.collect()))
    }

    fn parent_of(&self, transcript: &Path) -> Option<String> {
        let pointer = self.conversations.as_ref()?.parent.as_ref()?;
        let line = BufReader::new(fs::File::open(transcript).ok()?).lines().next()?.ok()?;
        let id = serde_json::from_str::<Value>(&line).ok()?.pointer(pointer)?.as_str()?.to_owned();
        Some(id).filter(|id| !id.is_empty())
    }

    /// Puts each draft at its path; the first is the transcript. An older copy of that elsewhere in
    /// `folder` could be resumed in its place, so it goes. What holds more than its successor is kept
    /// under a name that no harness reads.
    pub fn install_conversation(
        folder: &Path,
        id: &str,
        drafts: Vec<(TempPath, PathBuf)>,
    ) -> io::Result<()> {
        for (index, (draft, path)) in drafts.into_iter().enumerate() {
            let older =
                if index == 0 { named_after(folder, id, DEEPEST) } else { vec![path.clone()] };
            for old in older.iter().filter(|old| old.is_file()) {
                let (bytes, new) = (fs::read(old)?, fs::read(&draft)?);
                if new.starts_with(&bytes) {
                    fs::remove_file(old)?;
                } else {
                    let name =
                        format!("before-move-{:.16}.bak", HEXLOWER.encode(&Sha256::digest(&bytes)));
                    fs::rename(old, old.with_file_name(name))?;
                }
            }
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            draft.persist(path)?;
        }
        Ok(())
    }
}

/// The files under `folder` that have `id` in their names.
fn named_after(folder: &Path, id: &str, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match depth.checked_sub(1) {
            Some(depth) if entry.path().is_dir() => {
                found.extend(named_after(&entry.path(), id, depth))
            }
            _ if entry.path().is_file() && entry.file_name().to_string_lossy().contains(id) => {
                found.push(entry.path())
            }
            _ => {}
        }
    }
    found
}

/// The id that begins with `start` and ends the file's name.
fn whole_id(file: &Path, start: &str) -> Option<String> {
    let name = file.file_name()?.to_str()?;
    name[name.find(start)?..].split('.').next().map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::{super::tests::builtin, *};

    #[test]
    fn a_conversation_is_resumed_only_while_its_file_is_there() {
        let home = tempfile::tempdir().unwrap();
        let day = home.path().join(".codex/sessions/2026/12/31");
        fs::create_dir_all(&day).unwrap();
        let (kept, gone) = (day.join("rollout-T1-01a2-ce1f.jsonl.zst"), day.join("gone.jsonl"));
        fs::write(&kept, "").unwrap();
        for (id, file) in [("g1", "updates.jsonl"), ("g2", "summary.json")] {
            let folder = home.path().join(".grok/sessions/%2Fproject").join(id);
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(file), "")).unwrap();
        }
        let env = [("HOME".into(), home.path().to_str().unwrap().into())].into();
        for (harness, id, transcript, found) in [
            ("claude", "c1", Some(&kept), Some("c1")),
            ("claude", "c1", Some(&gone), None),
            ("claude", "c1", None, Some("c1")),
            ("claude", "", None, None),
            ("codex", "01a2-c", None, Some("01a2-ce1f")),
            ("codex", "01a2-ce1f", Some(&gone), Some("01a2-ce1f")),
            ("codex", "01a3", None, None),
            ("grok", "g1", None, Some("g1")),
            ("grok", "g2", None, None),
        ] {
            let last = Conversation {
                harness: harness.into(),
                id: id.into(),
                transcript: transcript.cloned(),
            };
            let resumed = builtin(harness).find_conversation(last, &env);
            assert_eq!(resumed.ok().map(|it| it.id).as_deref(), found, "{harness} {id}");
        }
    }
}
