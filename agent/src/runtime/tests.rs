//! The runtime's events, against Rig's mock model and a made-up node.

use std::{
    cell::{Cell, RefCell},
    fs,
    future::pending,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use rig_core::{
    completion::{FinishReason, Usage},
    operation::Finish,
    test_utils::{MockCompletionModel, MockStreamEvent, mock_final},
};
use serde_json::{Value, json};
use tabmesh_protocol::reply::Verdict;
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::*;
use crate::{
    event::{Answer, Request},
    tools::{OffLimits, Tool},
};

#[derive(Default)]
struct Node {
    mail: RefCell<Option<String>>,
    claimed: RefCell<Option<PathBuf>>,
    allows_all: Cell<bool>,
    briefings: Cell<u32>,
}

impl Mesh for Rc<Node> {
    async fn brief(&self, _: &Conversation) -> Option<String> {
        self.briefings.update(|count| count + 1);
        Some(format!("briefing {}", self.briefings.get()))
    }

    fn accept(&self, prompt: &str) -> bool {
        prompt != "a double"
    }

    async fn begin(&self, _: &Conversation) {}

    async fn mail(&self) -> Option<String> {
        self.mail.take()
    }

    async fn end(&self, _: &Ending) {}

    async fn tools(&self) -> Vec<Rc<dyn Tool>> {
        Vec::new()
    }

    async fn claim_on(&self, path: &Path) -> Option<String> {
        (self.claimed.borrow().as_deref() == Some(path)).then(|| "it is claimed".into())
    }

    fn off_limits(&self, _: &Path) -> OffLimits {
        Arc::new(|path| path.ends_with("secret"))
    }

    async fn rule(&self, request: &Request) -> Option<Verdict> {
        (request.is_routine || self.allows_all.get())
            .then(|| Verdict { allow: true, reason: "routine".into() })
    }

    async fn ask(&self, _: &Request) -> Option<Verdict> {
        pending().await
    }

    async fn answered(&self, _: bool) {}
}

type Step = Vec<MockStreamEvent>;

fn says(pieces: &[&str]) -> Step {
    let text = pieces.iter().map(|&piece| MockStreamEvent::text(piece));
    text.chain([MockStreamEvent::final_response_with_default_usage()]).collect()
}

fn calls(tool: &str, arguments: Value) -> Step {
    let id = format!("call_{}", rand::random::<u32>());
    vec![
        MockStreamEvent::tool_call(id, tool, arguments),
        MockStreamEvent::final_response_with_default_usage(),
    ]
}

struct Rig {
    node: Rc<Node>,
    model: MockCompletionModel,
    folder: PathBuf,
    scratch: TempDir,
    conversation: RefCell<Option<String>>,
}

impl Rig {
    fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().canonicalize().unwrap().join("work");
        fs::create_dir(&folder).unwrap();
        let model = MockCompletionModel::from_stream_turns(steps);
        Self { node: Rc::default(), model, folder, scratch, conversation: RefCell::default() }
    }

    fn put(&self, name: &str, text: &str) {
        fs::create_dir_all(self.folder.join(name).parent().unwrap()).unwrap();
        fs::write(self.folder.join(name), text).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    fn runtime(&self, emit: impl Fn(Event) + 'static) -> Runtime<Rc<Node>> {
        let resume = |id: String| Conversation::resume(self.scratch.path(), &id).unwrap();
        let conversation =
            self.conversation.take().map_or_else(|| Conversation::new(self.scratch.path()), resume);
        self.conversation.replace(Some(conversation.id().into()));
        let runtime =
            Runtime::new(self.node.clone(), Choice::default(), conversation, &self.folder, emit);
        Runtime { model: Ok(Rc::new(Model::mocked(self.model.clone(), 50_000))), ..runtime }
    }

    /// The events of one turn, in which a person reacts to each.
    async fn attended(
        &self,
        prompt: &str,
        mut person: impl AsyncFnMut(&Event) -> Option<Input>,
    ) -> Vec<Event> {
        let ((send, inputs), (emit, mut events)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let runtime = self.runtime(move |event| emit.send(event).unwrap());
        send.send(Input::Prompt(prompt.into())).unwrap();
        let watch = async {
            let mut seen = Vec::new();
            while let Some(event) = events.recv().await {
                let quit = matches!(event, Event::Ended(_)).then_some(Input::Quit);
                person(&event)
                    .await
                    .or(quit)
                    .into_iter()
                    .for_each(|input| send.send(input).unwrap());
                seen.push(event);
            }
            seen
        };
        tokio::join!(runtime.run(inputs), watch).1
    }

    async fn turn(&self, prompt: &str) -> Vec<Event> {
        self.attended(prompt, async |_| None).await
    }

    /// One request, as JSON.
    fn sent(&self, number: usize) -> String {
        serde_json::to_string(&self.model.requests()[number].chat_history).unwrap()
    }
}

fn results(events: &[Event]) -> Vec<String> {
    let result = |event: &Event| match event {
        Event::Recorded(Entry::Result { text, failed: true, .. }) => {
            Some(format!("failed: {text}"))
        }
        Event::Recorded(Entry::Result { text, .. }) => Some(text.clone()),
        _ => None,
    };
    events.iter().filter_map(result).collect()
}

/// Each event's name, or its entry's.
fn names(events: &[Event]) -> String {
    let name = |event: &Event| {
        let text = format!("{event:?}").replace("Recorded(", "");
        text.split(|c: char| !c.is_alphabetic()).next().unwrap().to_owned()
    };
    Vec::from_iter(events.iter().map(name)).join(" ")
}

async fn until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap();
}

fn has_gone(pid: &str) -> bool {
    tabmesh_terminal::platform::image(pid.trim().parse().unwrap()).is_none()
}

#[tokio::test]
async fn a_turn_streams_calls_tools_and_knows_its_instructions() {
    let rig = Rig::new([calls("read", json!({ "path": "a.txt" })), says(&["It says ", "hi."])]);
    rig.put("a.txt", "\u{feff}hi\r\nthere\r\n");
    rig.put("AGENTS.md", "\u{feff}Use tabs.\r\n");
    let events = rig.turn("What is in a.txt?").await;
    assert_eq!(
        names(&events),
        "Ready Began Prompt Reply Context Decision Running Result Streamed Streamed Reply Context End Ended"
    );
    assert_eq!(results(&events), ["1\thi\n2\tthere\n"]);
    assert!(rig.sent(1).contains(r"AGENTS.md:\n\nUse tabs.\n\nbriefing 1"), "{}", rig.sent(1));
    assert_eq!(events.last(), Some(&Event::Ended(Ending::Finished)));
}

#[tokio::test]
async fn a_command_runs_only_once_a_person_has_allowed_that_very_call() {
    let touch = |name: &str| calls("bash", json!({ "command": format!("touch {name}") }));
    let rig = Rig::new([touch("a"), touch("b"), says(&["Done."])]);
    let mut answers = [Answer::Deny("not a".into()), Answer::Allow].into_iter();
    let events = rig
        .attended("go", async |event| match event {
            // An answer to another request is none to the next.
            Event::Ready { .. } => Some(Input::Answer(0, Answer::Allow)),
            Event::Asked(request) => Some(Input::Answer(request.id, answers.next()?)),
            _ => None,
        })
        .await;
    assert_eq!(results(&events), ["failed: Denied by your user: not a", "[no output]"]);
    assert_eq!(["a", "b"].map(|name| rig.folder.join(name).exists()), [false, true]);
}

#[tokio::test]
async fn only_plain_files_of_the_workspace_change_unasked_and_none_that_is_claimed() {
    let paths = ["src/a", ".git/hooks/x", "tabmesh.toml", "../out", "link/out", "held", "alias"];
    let writes = paths.map(|path| calls("write", json!({ "path": path, "content": "new" })));
    let rig = Rig::new(writes.into_iter().chain([says(&["Done."])]));
    rig.put("held", "old");
    symlink("..", rig.folder.join("link")).unwrap();
    symlink("held", rig.folder.join("alias")).unwrap();
    rig.node.claimed.replace(Some(rig.folder.join("held")));
    let deny = async |event: &Event| match event {
        Event::Asked(request) => Some(Input::Answer(request.id, Answer::Deny(String::new()))),
        _ => None,
    };
    let expected = [
        &["created src/a"][..],
        &["failed: Denied by your user"; 4],
        &["failed: it is claimed"; 2],
    ];
    assert_eq!(results(&rig.attended("go", deny).await), expected.concat());
    assert_eq!(rig.text("held"), "old");
}

#[tokio::test]
async fn an_edit_keeps_line_ends_and_modes_and_overwrites_nobodys_change() {
    let edit =
        |path: &str, old: &str| calls("edit", json!({ "path": path, "old": old, "new": "1\n2" }));
    let rig = Rig::new([
        edit("a", "x\ny"),
        edit("a", "z"),
        edit("a", "gone"),
        edit(".b", "x"),
        calls("write", json!({ "path": "a", "content": "" })),
        calls("edit", json!({ "path": "a" })),
        says(&["Done."]),
    ]);
    rig.put("a", "x\r\ny\r\nz\r\nz\r\n");
    rig.put(".b", "x");
    fs::set_permissions(rig.folder.join("a"), fs::Permissions::from_mode(0o750)).unwrap();
    let person = async |event: &Event| {
        let Event::Asked(request) = event else { return None };
        rig.put(".b", "x, by hand");
        rig.put("a", &(rig.text("a") + "by hand"));
        Some(Input::Answer(request.id, Answer::Allow))
    };
    let results = results(&rig.attended("go", person).await);
    let causes = [
        "changed a",
        "more than once",
        "is not in",
        "just changed",
        "since you read",
        "missing field",
    ];
    assert!(
        causes.iter().enumerate().all(|(at, cause)| results[at].contains(cause)),
        "{results:?}"
    );
    assert_eq!([rig.text("a"), rig.text(".b")], ["1\r\n2\r\nz\r\nz\r\nby hand", "x, by hand"]);
    assert_eq!(fs::metadata(rig.folder.join("a")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn a_search_skips_what_is_ignored_or_hidden() {
    let grep = |arguments| calls("grep", arguments);
    let rig = Rig::new([
        grep(json!({ "pattern": "(?i)KEY" })),
        grep(json!({ "pattern": "", "glob": "*.rs" })),
        grep(json!({ "pattern": "key", "path": ".tabmesh/code" })),
        calls("ls", json!({ "path": "src" })),
        says(&["Done."]),
    ]);
    for name in
        ["src/a.rs", "src/b.md", "secret", "target/c.rs", ".env", ".git/HEAD", ".tabmesh/code/d"]
    {
        rig.put(name, "one\nkey\n");
    }
    rig.put(".gitignore", "target\n");
    rig.put(".tabmesh/.gitignore", "*\n");
    let expected =
        ["src/a.rs:2:key\nsrc/b.md:2:key\n", "src/a.rs\n", ".tabmesh/code/d:2:key\n", "a.rs\nb.md"];
    assert_eq!(results(&rig.turn("go").await), expected);
}

#[tokio::test]
async fn output_is_bounded_and_keeps_both_its_ends() {
    let rig = Rig::new([
        calls("bash", json!({ "command": "seq 500000 | tee big; echo oops >&2; exit 3" })),
        calls("read", json!({ "path": "big", "offset": 7 })),
        calls("bash", json!({ "command": "yes", "timeout": 1 })),
        says(&["Done."]),
    ]);
    rig.node.allows_all.set(true);
    let results = results(&rig.turn("go").await);
    assert!(results.iter().all(|text| text.len() < 24_100));
    assert!(results[0].starts_with("failed: 1\n2\n") && results[0].contains("bytes are left out"));
    assert!(results[0].ends_with("500000\noops\n[exit status: 3]"));
    assert!(results[1].starts_with("7\t7\n") && results[1].contains("go on with offset"));
    assert!(results[2].contains("ended after 1 s"));
}

#[tokio::test]
async fn cancelling_ends_the_whole_group_and_the_conversation_goes_on() {
    let command = "set -m; (trap '' TERM; echo $BASHPID >pid; exec sleep 300) & wait";
    let rig = Rig::new([calls("bash", json!({ "command": command })), says(&["Yes."])]);
    rig.node.allows_all.set(true);
    let person = async |event: &Event| {
        let Event::Running { .. } = event else { return None };
        until(|| rig.text("pid").ends_with('\n')).await;
        Some(Input::Cancel)
    };
    assert_eq!(rig.attended("go", person).await.last(), Some(&Event::Ended(Ending::Cancelled)));
    until(|| has_gone(&rig.text("pid"))).await;

    rig.turn("Still there?").await;
    assert!(rig.sent(1).contains("interrupted before this call had ended"));
}

#[tokio::test]
async fn a_person_and_a_message_steer_the_turn_that_runs() {
    let command = "until [ -e go ]; do sleep 0.01; done";
    let rig = Rig::new([calls("bash", json!({ "command": command })), says(&["Both noted."])]);
    rig.node.allows_all.set(true);
    rig.node.mail.replace(Some("(tabmesh) use port 9".into()));
    let person = async |event: &Event| match event {
        Event::Running { .. } => Some(Input::Prompt("a double".into())),
        Event::Queued(text) if text == "a double" => Some(Input::Prompt("and be quick".into())),
        Event::Queued(_) => {
            rig.put("go", "");
            None
        }
        _ => None,
    };
    assert_eq!(names(&rig.attended("go", person).await).matches("Began").count(), 1);
    let sent = rig.sent(1);
    assert!(
        sent.contains("use port 9") && sent.contains("and be quick") && !sent.contains("a double")
    );
}

#[tokio::test]
async fn a_context_that_is_full_or_refused_as_too_long_is_compacted() {
    let full = MockStreamEvent::final_response(Usage::new().input_tokens(45_000).output_tokens(1));
    let rig = Rig::new([
        vec![MockStreamEvent::text("first answer"), full],
        says(&["summary one"]),
        says(&["second answer"]),
        vec![MockStreamEvent::error("prompt is too long")],
        says(&["summary two"]),
        says(&["third answer"]),
    ]);
    for prompt in ["first prompt", "second prompt", "third prompt"] {
        assert_eq!(rig.turn(prompt).await.last(), Some(&Event::Ended(Ending::Finished)));
    }
    assert!(rig.sent(1).contains("first answer") && rig.model.requests()[1].tools.is_empty());
    let sent = rig.sent(2);
    assert!(
        sent.contains("summary one") && sent.contains("second prompt") && !sent.contains("first")
    );
    assert!(sent.contains("briefing 3"), "it is briefed afresh");
    assert!(rig.sent(5).contains("summary two") && rig.sent(5).contains("third prompt"));
}

#[tokio::test]
async fn a_crash_ends_its_command_and_the_next_run_is_told_of_it() {
    let command = "echo $$ >pid; exec sleep 300";
    let rig = Rig::new([calls("bash", json!({ "command": command })), says(&["Resumed."])]);
    rig.node.allows_all.set(true);
    let (send, inputs) = mpsc::unbounded_channel();
    send.send(Input::Prompt("the job".into())).unwrap();
    tokio::select! {
        _ = rig.runtime(drop).run(inputs) => panic!("it has ended by itself"),
        () = until(|| rig.text("pid").ends_with('\n')) => {}
    }
    until(|| has_gone(&rig.text("pid"))).await;
    assert!(names(&rig.turn("go on").await).starts_with("Header Prompt Reply Decision Ready"));
    assert!(rig.sent(1).contains("the job") && rig.sent(1).contains("may or may not have run"));
}

#[tokio::test]
async fn a_failure_or_a_model_that_goes_in_circles_ends_the_turn_with_the_cause() {
    let circles = (0..20).map(|_| calls("x", json!({})));
    let rig = Rig::new([vec![MockStreamEvent::error("no credit")]].into_iter().chain(circles));
    for cause in ["no credit", "the same call 20 times"] {
        let events = rig.turn("go").await;
        assert!(
            matches!(events.last(), Some(Event::Ended(Ending::Failed(it))) if it.contains(cause)),
            "{events:?}"
        );
    }
}

#[tokio::test]
async fn the_results_that_fill_the_context_are_still_there_after_its_summary() {
    let full = MockStreamEvent::final_response(Usage::new().input_tokens(45_000).output_tokens(1));
    let read = MockStreamEvent::tool_call("1", "read", json!({ "path": "a" }));
    let rig = Rig::new([vec![read, full], says(&["summary"]), says(&["Done."])]);
    rig.put("a", &format!("{0}the middle\n{0}", "line\n".repeat(600)));
    rig.turn("go").await;
    assert!(rig.sent(2).contains("summary") && rig.sent(2).contains("the middle"));
}

#[tokio::test]
async fn an_empty_reply_is_not_sent_back() {
    let rig = Rig::new([says(&[]), says(&["Yes."])]);
    rig.turn("go").await;
    assert_eq!(rig.turn("Still there?").await.last(), Some(&Event::Ended(Ending::Finished)));
    assert!(!rig.sent(1).contains("assistant"));
}

#[tokio::test]
async fn a_reply_that_is_cut_off_goes_on() {
    let end = Finish { reason: Some(FinishReason::Length), ..mock_final(Usage::new()) };
    let rig = Rig::new([
        vec![MockStreamEvent::text("Chan"), MockStreamEvent::FinalResponse(end)],
        says(&["ge it."]),
    ]);
    rig.turn("go").await;
    assert!(rig.sent(1).contains("Chan") && rig.sent(1).contains("was cut off"));
}

#[tokio::test]
async fn a_denial_or_a_persons_words_stop_the_rest_of_a_replys_calls() {
    let both = |command| {
        let first = MockStreamEvent::tool_call("1", "bash", json!({ "command": command }));
        [vec![first], calls("write", json!({ "path": "a", "content": "new" }))].concat()
    };
    let rig =
        Rig::new([both("deny me"), both("until [ -e go ]; do sleep 0.01; done"), says(&["Done."])]);
    let person = async |event: &Event| match event {
        Event::Asked(it) if it.subject == "deny me" => {
            Some(Input::Answer(it.id, Answer::Deny(String::new())))
        }
        Event::Asked(it) => Some(Input::Answer(it.id, Answer::Allow)),
        Event::Running { .. } => Some(Input::Prompt("stop".into())),
        Event::Queued(_) => {
            rig.put("go", "");
            None
        }
        _ => None,
    };
    let results = results(&rig.attended("go", person).await);
    assert!(results[1].contains("not run") && results[3].contains("not run"), "{results:?}");
    assert_eq!(rig.text("a"), "");
}
