//! The native agent, joined to its keeper, its node and its terminal.

mod link;
mod tools;

use std::{cell::Cell, env, io, path::PathBuf, thread, time::Duration};

use tabmesh_agent::{
    Choice, Conversation, Effect, Ending, Entry, Event, Input, Model, Runtime, Terminal,
};
use tabmesh_harness::Harness;
use tabmesh_protocol::{
    Client, Code, Error, Home, Result, TabId,
    request::{RunCommand, Suspended},
};
use tabmesh_terminal::{Declarer, declare, door, text::safe};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc::{self, UnboundedSender},
};

use self::link::Link;
use crate::{
    context::{self, Context},
    daemon,
    failure::{Failure, Outcome},
    input, output, render,
};

/// The harness that this verb is.
const HARNESS: &str = "native";
const AFTER_A_CRASH: &str =
    "(tabmesh) Your process ended in the middle of that turn, and has been started again. Go on.";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// anthropic, openai, gemini, ollama or llamacpp, then / and its model
    /// [default: the conversation's, or $TABMESH_MODEL]
    #[arg(long, short, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// The size of the model's context [default: as its provider lists it; 32000 for a local one]
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u64).range(1_000..=u32::MAX.into()))]
    context: Option<u64>,
    /// Play a scripted model: a reply a line, as {"text":"…"} or {"tool":"ls","arguments":{}}
    #[arg(long, value_name = "FILE")]
    mock: Option<PathBuf>,
    /// Go on with this conversation
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// Take one turn with no screen, as `drive` does
    #[arg(long)]
    print: bool,
    /// Print the model's answer to one prompt, with no tools, instructions or node
    #[arg(long, conflicts_with_all = ["print", "resume"])]
    bare: bool,
    /// The system prompt for --bare
    #[arg(long, value_name = "TEXT", requires = "bare", allow_hyphen_values = true)]
    system: Option<String>,
    /// The first prompt [default: for --print and --bare, standard input]
    prompt: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Outcome {
    daemon::exe()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(unable)?;
    let outcome = runtime.block_on(async {
        match context::tab() {
            _ if args.bare => bare(&args).await,
            None if args.print && env::var_os(Client::DRIVEN_VARIABLE).is_some() => {
                driven(cx, &args).await
            }
            Some(tab) if !args.print => live(cx, &args, tab).await,
            // With no name of its own, it would speak as the person.
            _ => Err(Failure::new(
                Code::Usage,
                "the agent runs in a tab, or with --print under `drive`",
                "start it with `tabmesh run NAME --harness native -- --model PROVIDER/MODEL`",
            )),
        }
    });
    runtime.shutdown_background();
    outcome
}

impl Args {
    fn choice(&self) -> Choice {
        let (name, mock) = (self.model.clone(), self.mock.clone());
        Choice { name, mock, window: self.context, variables: context::environment() }
    }

    fn only_prompt(&self) -> Result<String> {
        let prompt = input::text(self.prompt.clone().unwrap_or("-".into()))?;
        if prompt.trim().is_empty() {
            return Err(Error::new(
                Code::Usage,
                "the prompt is empty",
                "give it on standard input",
            ));
        }
        Ok(prompt)
    }

    fn conversation(&self) -> Result<Conversation> {
        let folder = Harness::builtin(HARNESS)?.conversations_folder(&context::environment());
        let folder = folder.ok_or_else(|| {
            Error::new(Code::Invalid, "there is no place for conversations", "set HOME")
        })?;
        match &self.resume {
            Some(id) => Conversation::resume(&folder, id),
            None => Ok(Conversation::new(&folder)),
        }
    }
}

async fn bare(args: &Args) -> Outcome {
    let (model, system) = (Model::choose(&args.choice())?, args.system.as_deref());
    output::document(&model.answer(system.unwrap_or_default(), &args.only_prompt()?).await?)
}

async fn driven(cx: &Context, args: &Args) -> Outcome {
    let (prompt, conversation) = (args.only_prompt()?, args.conversation()?);
    let link = Link::new(cx, None)?;
    let (send, inputs) = mpsc::unbounded_channel();
    let (has_begun, quit) = (Cell::new(false), send.clone());
    let runtime = Runtime::new(link, args.choice(), conversation, &folder()?, move |event| {
        match event {
            Event::Began => has_begun.set(true),
            // Those are of earlier turns.
            _ if !has_begun.get() => {}
            Event::Ended(_) => drop(quit.send(Input::Quit)),
            // The turn goes on if nobody reads.
            _ => drop(account(event).map(|line| output::line(safe(&line)))),
        }
    });
    send.send(Input::Prompt(prompt)).map_err(unable)?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut agent = std::pin::pin!(runtime.run(inputs));
    let ending = tokio::select! {
        ending = &mut agent => ending,
        _ = interrupt.recv() => {
            let _ = send.send(Input::Quit);
            agent.await
        }
    };
    match ending {
        Ending::Finished => Ok(()),
        Ending::Cancelled => Err(Failure::Silent(130)),
        Ending::Failed(cause) => {
            output::line(safe(&cause))?;
            Err(Failure::Silent(1))
        }
    }
}

/// What a log of a driven turn shows.
fn account(event: Event) -> Option<String> {
    Some(match event {
        Event::Recorded(Entry::Reply { text, .. }) if !text.is_empty() => text,
        Event::Recorded(Entry::Result { tool, text, failed: true, .. }) => {
            format!("[{tool} failed] {}", text.lines().last().unwrap_or_default())
        }
        Event::Asked(request) => format!("[{} waits for approval]", request.tool),
        Event::Running { tool, subject } => format!("[{tool}] {subject}"),
        Event::Retrying { cause, .. } => format!("[trying again] {cause}"),
        Event::Compacting => "[compacting]".into(),
        _ => return None,
    })
}

async fn live(cx: &Context, args: &Args, tab: TabId) -> Outcome {
    let (home, conversation, folder) = (Home::from_env()?, args.conversation()?, folder()?);
    let (send, inputs) = mpsc::unbounded_channel();
    let after_a_crash = conversation.is_in_turn().then(|| AFTER_A_CRASH.to_owned());
    // A restart repeats the command line, and the conversation has had its prompt.
    let first = args.prompt.clone().filter(|it| conversation.is_empty() && !it.trim().is_empty());
    match after_a_crash {
        Some(text) if is_suspended(cx, false).unwrap_or(false) => {
            let (cx, send) = (cx.clone(), send.clone());
            thread::spawn(move || {
                while is_suspended(&cx, true).is_err() {
                    thread::sleep(Duration::from_secs(1));
                }
                send.send(Input::Prompt(text))
            });
        }
        text => text.or(first).map_or(Ok(()), |it| send.send(Input::Prompt(it))).map_err(unable)?,
    }

    declare(&home, tab, Declarer::Itself, Some(Harness::builtin(HARNESS)?.profile()?))?;
    let mail = send.clone();
    door::open(&home, tab, move |text| mail.send(Input::Prompt(text)).map_err(io::Error::other))?;
    let [resize, hangup, end] =
        [SignalKind::window_change(), SignalKind::hangup(), SignalKind::terminate()];
    let (mut resize, mut hangup, mut end) = (listen(resize)?, listen(hangup)?, listen(end)?);
    let terminal = open_terminal(cx.clone(), send.clone())?;

    let link = Link::new(cx, Some(tab))?;
    let runtime = Runtime::new(link, args.choice(), conversation, &folder, terminal.shower());
    let mut agent = std::pin::pin!(runtime.run(inputs));
    loop {
        tokio::select! {
            _ = &mut agent => return Ok(()),
            _ = resize.recv() => terminal.resize(),
            _ = hangup.recv() => drop(send.send(Input::Quit)),
            // The machine is going down. The turn stays open, and goes on at the next start.
            _ = end.recv() => return Err(Failure::Silent(143)),
        }
    }
}

/// Going on after a crash is no person's doing, so a pause or a budget holds it back.
fn is_suspended(cx: &Context, wait: bool) -> Result<bool> {
    Ok(cx.running_client()?.call(Suspended { wait })?.is_some())
}

fn open_terminal(cx: Context, send: UnboundedSender<Input>) -> Result<Terminal> {
    let terminal = Terminal::open(context::environment(), move |effect, show| match effect {
        Effect::Runtime(input) => drop(send.send(input)),
        Effect::Command(line) => {
            let cx = cx.clone();
            thread::spawn(move || {
                let said = cx
                    .running_client()
                    .and_then(|mut it| it.call(RunCommand { line, agent: None }));
                said.unwrap_or_else(|it| Some(render::error(&it))).map(Event::Notice).map(show)
            });
        }
    });
    terminal
        .map_err(|it| Error::cannot("take the terminal", it, "run the agent in a tab's foreground"))
}

fn folder() -> Result<PathBuf> {
    env::current_dir()
        .map_err(|it| Error::cannot("find the current folder", it, "give `run` another --cwd"))
}

fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(unable)
}

fn unable(cause: impl std::fmt::Display) -> Error {
    Error::cannot("start the agent", cause, "check this user's limits on files and threads")
}
