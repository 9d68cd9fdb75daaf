//! A harness of the user's own, described in config.toml, whose every step the test dictates.

use std::{
    fs,
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use serde_json::{Value, json};

use crate::rig::{Node, until};

/// It opens an MCP session, and then runs each line that the test puts into its pipe. The
/// number that starts a line names the file for its output.
const PROGRAM: &str = r#"
    here=$(dirname "$0")/${SEAT:-seat}; echo "$PWD $*" >>"$here/starts"
    case $1 in --turn) cat >"$here/prompt"; esac
    rm -f "$here/mcp"; mkfifo "$here/mcp"; exec 3<>"$here/pipe"
    "$TABMESH" mcp --setup toy <"$here/mcp" >"$here/tools" & exec 4>"$here/mcp"
    echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"0"}}}' >&4
    until [ -s "$here/tools" ]; do sleep 0.02; done; : >"$here/tools"
    while read -r number line <&3; do
        case $line in exit*) eval "$line"; esac
        sh -c "$line"' >"$0.part" 2>&1; mv "$0.part" "$0"' "$here/$number" &
    done"#;

pub struct Toy<'a> {
    node: &'a Node,
    folder: PathBuf,
    pipe: fs::File,
    lines: std::cell::Cell<u32>,
}

impl Node {
    /// The folder `project`, in which `toy` can be set up.
    pub fn install_toy(&self, config: &str) -> PathBuf {
        let (program, project) =
            (self.folder.path().join("toy"), self.folder.path().join("project"));
        // Under its own name, the shell would be taken for one that a harness had started.
        let shell = self.folder.path().join("interpreter");
        symlink("/bin/bash", &shell).unwrap();
        fs::write(&program, format!("#!{}{PROGRAM}", shell.display())).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        let mut file =
            fs::File::options().append(true).open(self.home.join("config.toml")).unwrap();
        let toy = format!("like = 'claude'\nprogram = {program:?}\nturn = ['--turn']");
        writeln!(file, "[harness.toy]\n{toy}\n{config}").unwrap();
        fs::create_dir(&project).unwrap();
        project
    }

    pub fn set_up_toy(&self, agent: &str) {
        self.ok(&["setup", agent, "--harness", "toy", "--cwd", "project"]);
    }

    /// The toy that is started with this `SEAT`.
    pub fn toy(&self, seat: &str) -> Toy<'_> {
        let folder = self.folder.path().join(seat);
        fs::create_dir(&folder).unwrap();
        let made = std::process::Command::new("mkfifo").arg(folder.join("pipe")).status();
        assert!(made.unwrap().success());
        let pipe = fs::File::options().read(true).write(true).open(folder.join("pipe")).unwrap();
        Toy { node: self, folder, pipe, lines: 0.into() }
    }
}

/// A line that the toy has been given, and may still be running.
pub struct Pending(PathBuf);

impl Pending {
    #[track_caller]
    pub fn text(self) -> String {
        until("the toy", || fs::read_to_string(&self.0).ok())
    }

    /// What a hook answered, with its `hookSpecificOutput` unwrapped.
    #[track_caller]
    pub fn answer(self) -> Value {
        let text = self.text();
        let answer: Value =
            if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() };
        answer.get("hookSpecificOutput").unwrap_or(&answer).clone()
    }
}

impl Toy<'_> {
    /// Starts it outside any tab.
    pub fn by_hand(&self, variables: &[(&str, &str)]) -> crate::rig::Running {
        let mut command = std::process::Command::new(self.node.folder.path().join("toy"));
        command.env_clear().envs(self.node.env()).envs(variables.iter().copied());
        command.env("SEAT", self.folder.file_name().unwrap());
        command.current_dir(self.node.folder.path().join("project"));
        crate::rig::Running::start(command.stdout(std::process::Stdio::piped()))
    }

    pub fn start(&self, line: &str) -> Pending {
        let number = self.lines.replace(self.lines.get() + 1);
        (&self.pipe).write_all(format!("{number} {line}\n").as_bytes()).unwrap();
        Pending(self.folder.join(number.to_string()))
    }

    pub fn start_hook(&self, event: &str, mut call: Value) -> Pending {
        call["hook_event_name"] = event.into();
        call["session_id"] = "talk-1".into();
        self.start(&format!("printf %s '{call}' | \"$TABMESH\" hook --setup toy"))
    }

    #[track_caller]
    pub fn hook(&self, event: &str, call: Value) -> Value {
        self.start_hook(event, call).answer()
    }

    #[track_caller]
    pub fn context(&self, event: &str) -> String {
        self.hook(event, json!({}))["additionalContext"].as_str().unwrap_or_default().into()
    }

    /// Waits until it has been started so often, and returns the folder and arguments of the last.
    #[track_caller]
    pub fn await_start(&self, count: usize) -> String {
        until("the toy to start", || self.starts().get(count - 1).cloned())
    }

    pub fn starts(&self) -> Vec<String> {
        let starts = fs::read_to_string(self.folder.join("starts")).unwrap_or_default();
        starts.lines().map(Into::into).collect()
    }

    /// Takes up a headless turn, and returns its prompt.
    #[track_caller]
    pub fn take_turn(&self) -> String {
        self.context("UserPromptSubmit");
        fs::read_to_string(self.folder.join("prompt")).unwrap()
    }

    pub fn exit(&self, status: u8) {
        self.start(&format!("exit {status}"));
    }
}
