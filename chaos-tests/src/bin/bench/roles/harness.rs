//! A harness in a tab that does nothing but call hooks, and time them.

use std::{
    env, fs,
    io::{self, Write},
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tabmesh_chaos_tests::until_true;

use crate::{
    baselines::{TRUE, agorahub},
    mcp::Session,
    timing::{Samples, in_turns},
};

/// The row sends this to the harness, through each system, once it has shown as working.
pub const MAIL: &str = "news for the hook";
/// The row claims this file.
pub const CLAIMED: &str = "claimed.rs";
const AGORA_ROUNDS: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub nothing: Samples,
    pub prompt: Samples,
    pub before_edit: Samples,
    pub after_tool: Samples,
    /// tabmesh's hook after a tool, and agorahub's.
    pub against_agorahub: [Samples; 2],
}

pub fn play(rounds: usize, report: &Path, agora: &Path) {
    let tabmesh = tabmesh_chaos_tests::tabmesh();
    let mut server = Session::pipe(Command::new(&tabmesh).arg("mcp")).spawn().expect("a server");
    let session = Session::open(&mut server);
    let folder = env::current_dir().expect("a folder");
    let event = |name: &str, file: &str| {
        json!({
            "hook_event_name": name, "session_id": "bench", "cwd": folder, "prompt": "Go on.",
            "tool_name": "Edit", "tool_input": { "file_path": file },
        })
    };
    let hook = |name, file| call(Command::new(&tabmesh).arg("hook"), &event(name, file));
    let after_tool = event("PostToolUse", "free.rs");

    hook("UserPromptSubmit", "");
    until_true("the hook to bring mail", || hook("PostToolUse", "").1.contains(MAIL));
    assert!(hook("PreToolUse", CLAIMED).1.contains("deny"), "the hook must guard a claim");
    let agora_hook = || call(Command::new(agora).args(agorahub::HOOK), &after_tool);
    until_true("agorahub's hook to bring mail", || agora_hook().1.contains(MAIL));

    let nothing = TRUE.path();
    let [nothing, prompt, before_edit, after] = in_turns(
        rounds,
        [
            &mut |_| call(&mut Command::new(&nothing), &after_tool).0,
            &mut |_| hook("UserPromptSubmit", "").0,
            &mut |_| hook("PreToolUse", "free.rs").0,
            &mut |_| hook("PostToolUse", "free.rs").0,
        ],
    );
    let against_agorahub = in_turns(
        AGORA_ROUNDS.min(rounds),
        [&mut |_| hook("PostToolUse", "free.rs").0, &mut |_| agora_hook().0],
    );
    let found = Report { nothing, prompt, before_edit, after_tool: after, against_agorahub };
    fs::write(report, serde_json::to_vec(&found).expect("JSON")).expect("a file");
    drop(session);
    server.wait().expect("the server to end");
}

/// How long the whole process took, and what it printed.
fn call(command: &mut Command, event: &Value) -> (Duration, String) {
    let (input, mut writer) = io::pipe().expect("a pipe");
    writer.write_all(event.to_string().as_bytes()).expect("a pipe");
    drop(writer);
    let began = Instant::now();
    let output = command.stdin(input).output().expect("a program");
    let took = began.elapsed();
    assert!(output.status.success(), "{command:?}: {output:?}");
    (took, String::from_utf8_lossy(&output.stdout).into())
}
