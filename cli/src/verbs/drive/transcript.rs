//! Each prompt and all that the harness printed, on standard output and in the home's logs.

use std::{io::Write, path::PathBuf};

use file_rotate::{ContentLimit, FileRotate, compression::Compression, suffix::AppendCount};
use tabmesh_protocol::Home;
use tabmesh_terminal::text::safe;

use crate::output;

const FILE_BYTES: usize = 8 << 20;

pub struct Transcript {
    path: PathBuf,
    file: FileRotate<AppendCount>,
    shown: bool,
    /// The last line of this turn's output. A harness that fails ends with the reason.
    pub last_said: String,
}

impl Transcript {
    pub fn new(home: &Home, agent: &str, shown: bool) -> Self {
        let (path, limit) = (
            home.logs().join(format!("drive-{}.log", agent.replace('/', "-"))),
            ContentLimit::BytesSurpassed(FILE_BYTES),
        );
        let file = FileRotate::new(&path, AppendCount::new(1), limit, Compression::None, None);
        Self { path, file, shown, last_said: String::new() }
    }

    pub fn hint(&self) -> String {
        format!("the transcript is in {}", self.path.display())
    }

    pub fn begin(&mut self, prompt: &str) {
        self.last_said.clear();
        self.note("a turn begins");
        for line in prompt.lines() {
            // The text of mail stays out of the file, from which no retraction could erase it.
            let show = if line.starts_with('|') { Self::show } else { Self::write };
            show(self, &format!("> {line}"));
        }
    }

    pub fn said(&mut self, line: &str) {
        let line = strip_ansi_escapes::strip_str(line.replace('\t', "    "));
        self.write(&format!("  {line}"));
        if !line.trim().is_empty() {
            self.last_said = line;
        }
    }

    pub fn note(&mut self, text: &str) {
        self.write(&format!("{:.0} {text}", jiff::Timestamp::now()));
    }

    /// A full disk or a closed pipe is no reason to stop the agent.
    fn write(&mut self, line: &str) {
        let _ = self.file.write_all(format!("{}\n", safe(line).trim_end()).as_bytes());
        self.show(line);
    }

    fn show(&mut self, line: &str) {
        if self.shown {
            let _ = output::line(safe(line).trim_end());
        }
    }
}
