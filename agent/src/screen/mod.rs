//! The agent's screen: state, a reducer over events and keys, and a picture. Only
//! [`Terminal`] touches a terminal.

mod draw;
mod keys;
mod terminal;
mod transcript;

use tabmesh_protocol::{Size, reply::Role};
use tabmesh_tui::kit::{Base, Editor, text};

pub use self::terminal::Terminal;
use self::transcript::Transcript;
use crate::{
    conversation::{Ending, Entry},
    event::{Event, Input},
    model::Variables,
};

/// What a key asks for.
#[derive(Debug, PartialEq)]
pub enum Effect {
    Runtime(Input),
    /// A plugin's command, with its argument.
    Command(String),
}

#[derive(Default)]
pub struct Screen {
    size: Size,
    variables: Variables,
    background: Base,
    model: String,
    /// The percentage of the context that is in use.
    context: Option<u64>,
    activity: Activity,
    transcript: Transcript,
    /// The transcript's first row on the screen, unless it follows the end.
    top: Option<usize>,
    /// Prompts that wait for the turn's next step.
    queued: Vec<String>,
    editor: Editor,
    /// What the person has sent, and how far back in that they have gone.
    history: Vec<String>,
    recalled: usize,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Activity {
    #[default]
    Starting,
    /// With how the last job ended, if there has been one.
    Idle(Option<Ending>),
    /// With what it is doing.
    Working(String),
    /// A person must answer the request with this id, for this tool.
    Asking(u64, String),
}

impl Screen {
    pub fn new(size: Size, variables: Variables) -> Self {
        Self { size, variables, ..Self::default() }
    }

    pub fn resize(&mut self, size: Size) {
        (self.size, self.top) = (size, None);
    }

    pub fn update(&mut self, event: Event) {
        let thinking = Activity::Working("thinking".into());
        match event {
            Event::Recorded(entry) => {
                if let Entry::Prompt { text } = &entry {
                    self.queued.retain(|queued| queued != text);
                }
                if matches!(self.activity, Activity::Working(_) | Activity::Asking(..)) {
                    self.activity = thinking;
                }
                self.transcript.add(entry);
            }
            Event::Ready { model } => {
                (self.model, self.context) = (model, None);
                self.activity = Activity::Idle(None);
            }
            Event::Began => {
                self.transcript.begin();
                self.activity = thinking;
            }
            Event::Ended(ending) => {
                self.transcript.end(&ending);
                self.queued.clear();
                self.activity = Activity::Idle(Some(ending));
            }
            Event::Queued(text) => self.queued.push(text),
            Event::Streamed(text) => {
                self.transcript.stream(&text);
                self.activity = Activity::Working("writing".into());
            }
            Event::Retrying { cause, pause } => {
                self.transcript.drop_stream();
                let seconds = pause.as_secs();
                self.activity = Activity::Working(format!("trying again in {seconds} s: {cause}"));
            }
            Event::Compacting => self.activity = Activity::Working("compacting".into()),
            Event::Asked(request) => {
                self.transcript.ask(&request);
                (self.activity, self.top) = (Activity::Asking(request.id, request.tool), None);
            }
            Event::Running { tool, subject } => {
                self.activity = Activity::Working(format!("{tool} {}", text::opening(&subject)));
            }
            Event::Context { used, window } => self.context = Some(used * 100 / window.max(1)),
            Event::Cleared => (self.transcript, self.top, self.context) = Default::default(),
            Event::Notice(text) => self.transcript.note(&text, Role::Plain),
        }
    }

    /// Its state and a message, in the words of the Program Status Protocol, OSC 7501.
    fn status(&self) -> Option<(&'static str, &str)> {
        Some(match &self.activity {
            Activity::Starting => return None,
            Activity::Idle(None | Some(Ending::Cancelled)) => ("idle", ""),
            Activity::Idle(Some(Ending::Finished)) => ("done", ""),
            Activity::Idle(Some(Ending::Failed(cause))) => ("error", cause),
            Activity::Working(_) => ("working", ""),
            Activity::Asking(_, tool) => ("blocked", tool),
        })
    }
}
