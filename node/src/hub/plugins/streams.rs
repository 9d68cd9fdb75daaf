//! Plugins' own streams, which stay on this node. Each keeps its latest entries.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tabmesh_protocol::{
    Code, limits,
    reply::StreamEntry,
    request::{StreamAppend, StreamRead},
};
use tabmesh_sync::Local;

use crate::hub::{
    context::Context,
    error::{Result, refuse},
    validate,
};

/// A reply without `last` ends after this many entries, or with the one that passes these bytes.
const PAGE: usize = 1_000;
const PAGE_BYTES: usize = 4 << 20;

/// By plugin.
const STREAM_COUNT: Local<usize> = Local::new("plugin-streams");
/// By stream, and by stream and cursor.
const EXTENT: Local<Extent> = Local::new("plugin-stream");
const ENTRY: Local<Entry> = Local::new("plugin-entry");

#[derive(Default, Serialize, Deserialize)]
struct Extent {
    /// The cursors of the latest entry that has been dropped, and of the latest of all.
    dropped: u64,
    last: u64,
    bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    at: u64,
    json: String,
}

/// As JSON, so that no two pairs of names give one key.
fn key(plugin: &str, stream: &str) -> Result<String> {
    let names = [validate::label("plugin", plugin)?, validate::label("stream's name", stream)?];
    Ok(json!(names).to_string())
}

pub fn append(cx: &Context, call: &StreamAppend) -> Result<u64> {
    let (store, key, json) = (cx.store(), key(&call.plugin, &call.stream)?, call.value.to_string());
    validate::nesting(&call.value)?;
    if json.len() > limits::VALUE {
        let hint = "keep it in a file, and append the file's name";
        return refuse(Code::TooLarge, "an entry of a stream holds at most 1 MiB", hint);
    }
    let mut extent = match EXTENT.of(&key).get(store)? {
        Some(extent) => extent,
        None => count_stream(cx, call.plugin.trim()).map(|()| Extent::default())?,
    };
    (extent.last, extent.bytes) = (extent.last + 1, extent.bytes + json.len());
    ENTRY.of(&key).of(extent.last).set(store, &Entry { at: cx.now.wall, json })?;
    while extent.last - extent.dropped > limits::STREAM_ENTRIES || extent.bytes > limits::STREAM {
        extent.dropped += 1;
        let oldest = ENTRY.of(&key).of(extent.dropped);
        extent.bytes -= oldest.get(store)?.map_or(0, |entry| entry.json.len());
        oldest.remove(store)?;
    }
    EXTENT.of(&key).set(store, &extent)?;
    Ok(extent.last)
}

fn count_stream(cx: &Context, plugin: &str) -> Result<()> {
    let count = STREAM_COUNT.of(plugin).get_or_default(cx.store())?;
    if count >= limits::STREAMS {
        let message = format!("a plugin has at most {} streams", limits::STREAMS);
        return refuse(Code::TooLarge, message, "let several kinds of entry share one");
    }
    Ok(STREAM_COUNT.of(plugin).set(cx.store(), &(count + 1))?)
}

pub fn read(cx: &Context, call: &StreamRead) -> Result<Vec<StreamEntry>> {
    let key = key(&call.plugin, &call.stream)?;
    let Extent { dropped, last, .. } = EXTENT.of(&key).get_or_default(cx.store())?;
    let skipped = call.last.map_or(0, |count| last.saturating_sub(count));
    let after = call.after.unwrap_or(0).max(skipped).max(dropped).min(last);
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for cursor in after + 1..=last {
        if call.last.is_none() && (entries.len() == PAGE || bytes > PAGE_BYTES) {
            break;
        }
        if let Some(Entry { at, json }) = ENTRY.of(&key).of(cursor).get(cx.store())? {
            bytes += json.len();
            let value = serde_json::from_str(&json).unwrap_or_default();
            entries.push(StreamEntry { cursor, at, value });
        }
    }
    Ok(entries)
}
