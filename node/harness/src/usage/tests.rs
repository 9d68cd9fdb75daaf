use std::{fs, io::Write, ops::Range, path::Path};

use serde_json::json;
use tabmesh_protocol::request::UsageFile;
use tempfile::TempDir;

use super::*;
use crate::tests::builtin;

/// So that it reads as milliseconds.
const EPOCH: u64 = 1 << 40;

struct Conversation {
    _folder: TempDir,
    format: Format,
    file: UsageFile,
    span: Range<u64>,
    progress: Progress,
}

impl Conversation {
    /// One of Claude Code's, that has these lines when it is named at the time 10.
    fn after(lines: &[Value]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("c1.jsonl");
        append(&path, lines);
        let length = Some(path.metadata().unwrap().len());
        let file = UsageFile {
            harness: "claude".into(),
            path,
            conversation: None,
            length,
            is_subagents: false,
        };
        let (format, span) = (builtin("claude").usage.unwrap(), EPOCH + 10..u64::MAX);
        Self { _folder: folder, format, file, span, progress: Progress::default() }
    }

    /// The output tokens of what is new.
    fn read(&mut self, lines: &[Value]) -> Vec<u64> {
        append(&self.file.path, lines);
        let mut reading = Reading::default();
        self.format.read(
            &self.file,
            self.span.clone(),
            EPOCH + 99,
            &mut self.progress,
            &mut reading,
        );
        reading.requests.iter().map(|request| request.tokens.0[2]).collect()
    }
}

fn append(path: &Path, lines: &[Value]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
    lines.iter().for_each(|line| write!(file, "{line}\r\n").unwrap());
}

fn reply(id: &str, at: u64, output: u64) -> Value {
    let message = json!({ "id": id, "model": "big", "usage": { "output_tokens": output } });
    json!({ "type": "assistant", "timestamp": EPOCH + at, "message": message })
}

fn totals(series: u64, model: &str, output: u64) -> Value {
    json!({ "type": "cost-state", "startTime": series, "modelUsage": { model: { "outputTokens": output } } })
}

#[test]
fn a_reply_counts_once_however_many_lines_and_readings_it_takes() {
    let mut it = Conversation::after(&[]);
    assert_eq!(it.read(&[reply("a", 11, 1), reply("a", 11, 1)]), [1]);
    assert_eq!(it.read(&[reply("a", 12, 5), reply("b", 13, 7)]), [4, 7]);
    let mut synthetic = reply("c", 14, 9);
    synthetic["message"]["model"] = "<synthetic>".into();
    assert!(it.read(&[synthetic, json!("output_tokens")]).is_empty());

    let line = reply("d", 15, 3).to_string();
    let mut file = fs::File::options().append(true).open(&it.file.path).unwrap();
    file.write_all(&line.as_bytes()[..20]).unwrap();
    assert!(it.read(&[]).is_empty());
    writeln!(file, "{}", &line[20..]).unwrap();
    assert_eq!(it.read(&[]), [3]);
}

#[test]
fn what_has_been_read_is_not_read_again() {
    let mut it = Conversation::after(&[]);
    assert_eq!(it.read(&[reply("a", 11, 1)]), [1]);
    fs::write(&it.file.path, "").unwrap();
    assert_eq!(it.read(&[reply("x", 12, 9), reply("b", 13, 2)]), [2]);
}

#[test]
fn only_the_requests_of_the_agents_own_time_count_whatever_another_hosts_clock_said() {
    let mut it = Conversation::after(&[reply("ahead", 50, 1)]);
    it.span.end = EPOCH + 20;
    let subagents = it.file.path.with_extension("").join("subagents/agent-1.jsonl");
    append(&subagents, &[reply("old", 5, 2), reply("new", 11, 3)]);
    assert_eq!(
        it.read(&[reply("copied", 9, 4), reply("own", 12, 5), reply("later", 20, 6)]),
        [3, 5]
    );
}

#[test]
fn a_file_that_is_written_anew_is_not_counted_twice() {
    let mut it = Conversation::after(&[]);
    assert_eq!(it.read(&[json!("x".repeat(500)), reply("a", 11, 1)]), [1]);
    fs::write(&it.file.path, "").unwrap();
    assert_eq!(it.read(&[reply("z", 11, 1), reply("b", 12, 2)]), [2]);
}

#[test]
fn totals_add_what_has_no_line_and_nothing_of_another_time_or_under_another_name() {
    let mut it = Conversation::after(&[]);
    assert_eq!(
        it.read(&[reply("a", 11, 5), totals(1, "big[1m]", 8), totals(1, "big[1m]", 8)]),
        [5, 3]
    );

    let mut resumed = Conversation::after(&[reply("a", 1, 5), totals(1, "big", 8)]);
    assert_eq!(resumed.read(&[reply("b", 11, 2), totals(1, "big", 14)]), [2, 4]);

    let mut killed = Conversation::after(&[totals(1, "big", 8), reply("a", 1, 5)]);
    assert_eq!(
        killed.read(&[reply("b", 11, 2), totals(1, "big", 15), totals(1, "big", 16)]),
        [2, 1]
    );

    let mut forked = Conversation::after(&[]);
    assert_eq!(forked.read(&[reply("a", 1, 5), reply("b", 11, 2), totals(1, "big", 7)]), [2]);
}
