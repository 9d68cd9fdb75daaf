//! Tools. One that is built in, the mesh's and a plugin's are all the same to the runtime.

mod bash;
mod files;
mod process;
mod search;
mod workspace;

use std::{path::PathBuf, rc::Rc};

use futures_util::{FutureExt, future::LocalBoxFuture};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::workspace::{OffLimits, Workspace};

/// The most bytes of one result that any model is shown.
const LONGEST_RESULT: usize = 24_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

pub trait Tool {
    fn definition(&self) -> Definition;

    /// Works out what a call would do, and does none of it. An error is for the model.
    fn prepare(&self, arguments: Value) -> Result<Action, String>;
}

/// A call that is ready to run, once it is allowed.
pub struct Action {
    /// The command or the path that it is about.
    pub subject: String,
    /// It needs no person, unless a rule says so.
    pub is_routine: bool,
    pub only_reads: bool,
    /// The file that it would change, and how.
    pub change: Option<(PathBuf, String)>,
    /// Dropping this cancels it.
    pub run: LocalBoxFuture<'static, Result<Output, String>>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Output {
    pub text: String,
    /// For the screen.
    pub diff: Option<String>,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, diff: None }
    }
}

impl Action {
    /// One that asks a person.
    pub fn new(
        subject: String,
        run: impl Future<Output = Result<Output, String>> + 'static,
    ) -> Self {
        Self { subject, is_routine: false, only_reads: false, change: None, run: run.boxed_local() }
    }
}

/// The arguments of a built-in tool. Their comments are for the model.
trait Arguments: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn prepare(self, workspace: Rc<Workspace>) -> Result<Action, String>;
}

struct BuiltIn<A>(Rc<Workspace>, std::marker::PhantomData<A>);

impl<A: Arguments> Tool for BuiltIn<A> {
    fn definition(&self) -> Definition {
        let settings = SchemaSettings::draft07().with(|it| it.meta_schema = None);
        let mut schema = settings.into_generator().into_root_schema_for::<A>();
        schema.remove("title");
        Definition {
            name: A::NAME.into(),
            description: A::DESCRIPTION.into(),
            parameters: schema.into(),
        }
    }

    fn prepare(&self, arguments: Value) -> Result<Action, String> {
        let arguments = serde_json::from_value::<A>(arguments);
        arguments
            .map_err(|cause| format!("the arguments are wrong: {cause}"))?
            .prepare(self.0.clone())
    }
}

type Make = fn(Rc<Workspace>) -> Rc<dyn Tool>;

const BUILT_IN: [(&str, Make); 6] = {
    const fn tool<A: Arguments>() -> (&'static str, Make) {
        (A::NAME, |workspace| Rc::new(BuiltIn::<A>(workspace, std::marker::PhantomData)))
    }
    [
        tool::<files::Read>(),
        tool::<files::Write>(),
        tool::<files::Edit>(),
        tool::<search::Grep>(),
        tool::<search::Ls>(),
        tool::<bash::Bash>(),
    ]
};

pub fn built_in(workspace: &Rc<Workspace>) -> Vec<Rc<dyn Tool>> {
    BUILT_IN.iter().map(|(_, make)| make(workspace.clone())).collect()
}

/// Those of the agent's own tools, which are not among the mesh's.
pub fn tool_names() -> impl Iterator<Item = String> {
    BUILT_IN.iter().map(|(name, _)| name.to_string())
}

/// The start and the end of a text that is longer than `most` bytes.
pub fn clip(text: String, most: usize) -> String {
    if text.len() <= most {
        return text;
    }
    let head = text.floor_char_boundary(most / 3);
    let tail = text.ceil_char_boundary(text.len() - (most - most / 3));
    format!("{}{}{}", &text[..head], gap(tail - head), &text[tail..])
}

fn gap(bytes: usize) -> String {
    format!("\n[{bytes} bytes are left out]\n")
}
