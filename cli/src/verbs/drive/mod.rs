//! The unattended path. The node says when there is to be a turn and what its prompt is; this
//! process runs the harness, in the user's own environment and with no permission added.

mod transcript;
mod turn;

use std::{
    env, process, thread,
    time::{Duration, Instant},
};

use serde_json::json;
use tabmesh_harness::Workspace;
use tabmesh_node::Settings;
use tabmesh_protocol::{
    Call, Code, Error, Home, Result,
    reply::{Turn, TurnEnded},
    request::{AwaitTurn, BeginTurn, Drive, EndTurn, Ending, Send, Suspended},
};

use self::{transcript::Transcript, turn::Runner};
use crate::{
    context::{Context, fresh_key},
    daemon,
    failure::Outcome,
    render::span,
    time, wiring,
};

/// After a failed turn. It doubles with each failure in a row.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const FAILURES_TO_TELL: u32 = 3;
/// How long `--once` waits for a node that has gone away.
const NODE_PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// An agent that has been set up
    name: String,
    /// Give one turn, if there is anything to do, and exit; 1 if a question is left unanswered
    #[arg(long)]
    once: bool,
    /// End a turn that takes longer
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = time::period)]
    turn_time: Duration,
    /// The most turns in any hour, counting those of earlier drivers
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=3600))]
    turns_per_hour: u16,
    /// How long a permission request waits for `approve` before the harness refuses it
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = time::whole_seconds)]
    approval_time: u64,
    /// Options for the harness
    #[arg(last = true, value_name = "OPTION")]
    options: Vec<String>,
}

pub fn run(cx: &Context, args: Args) -> Outcome {
    let home = Home::from_env()?;
    let workspace = workspace(&home, &args.name)?;
    let harness = Settings::harness(&home, &workspace.harness)?;
    harness.turn(daemon::exe()?, &args.options, None, None)?;
    workspace.check(&harness)?;

    let binding = cx.call(Drive {
        name: args.name,
        process: wiring::process(process::id())?,
        turns_per_hour: args.turns_per_hour.into(),
        approval_seconds: args.approval_time,
    })?;

    let mut driver = Driver {
        transcript: Transcript::new(&home, &binding.name, !cx.json),
        runner: Runner::new(
            binding.name.clone(),
            harness,
            workspace.folder,
            args.options,
            args.turn_time,
        )?,
        cx: Context { acting_as: Some(binding.name), ..cx.clone() },
        once: args.once,
    };
    if args.once { driver.once() } else { driver.for_ever() }
}

/// The agent's workspace around this folder, or else its latest.
fn workspace(home: &Home, name: &str) -> Result<Workspace> {
    let (name, here) =
        (name.trim().trim_start_matches('@'), env::current_dir().unwrap_or_default());
    let is_its = |it: &Workspace| it.agents.iter().any(|agent| agent.eq_ignore_ascii_case(name));
    let its = Workspace::all(home)?.into_iter().filter(is_its);
    its.max_by_key(|workspace| here.starts_with(&workspace.folder)).ok_or_else(|| {
        let hint = format!("in its workspace, run `tabmesh setup {name} --harness H`");
        Error::new(Code::NotFound, format!("{name:?} has not been set up on this node"), hint)
    })
}

struct Driver {
    cx: Context,
    runner: Runner,
    transcript: Transcript,
    once: bool,
}

/// What came of asking for a turn.
enum Step {
    Idle,
    Later(Duration),
    Ended { ending: Ending, account: String, owes: bool },
}

impl Driver {
    fn once(&mut self) -> Outcome {
        let (code, message) = match self.step()? {
            Step::Idle if let Some(it) = self.call(Suspended { wait: false })? => {
                return Err(it.refusal(Code::Denied).into());
            }
            Step::Idle => return self.cx.print(&json!(null), |_| "nothing to do".into()),
            Step::Ended { ending: Ending::Finished, owes: false, .. } => return Ok(()),
            Step::Ended { ending: Ending::TimedOut, account, .. } => (Code::TimedOut, account),
            Step::Ended { account, .. } => (Code::Failed, account),
            Step::Later(wait) => (Code::Denied, used_up(wait)),
        };
        Err(Error::new(code, message, self.transcript.hint()).into())
    }

    fn for_ever(&mut self) -> Outcome {
        self.transcript.note("waiting for mail or a task");
        let mut failures = 0;
        while !self.runner.was_told_to_stop() {
            self.call(AwaitTurn {})?;
            match self.step()? {
                Step::Idle => {}
                Step::Later(wait) => {
                    self.transcript.note(&used_up(wait));
                    thread::sleep(wait);
                }
                Step::Ended { ending: Ending::Failed | Ending::TimedOut, account, .. } => {
                    let pause = LONGEST_PAUSE.min(FIRST_PAUSE * 2u32.pow(failures.min(16)));
                    failures += 1;
                    if failures == FAILURES_TO_TELL {
                        let hint = self.transcript.hint();
                        let text = format!("My last {failures} turns failed: {account}; {hint}");
                        let (to, key) = ("operator".into(), Some(fresh_key()));
                        self.call(Send { to, text, key, ..Default::default() })?;
                    }
                    self.transcript.note(&format!("pausing for {}", span(pause.as_secs())));
                    thread::sleep(pause);
                }
                Step::Ended { .. } => failures = 0,
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Outcome<Step> {
        let (prompt, mut conversation, model) = match self.call(BeginTurn {})? {
            Turn::NothingToDo => return Ok(Step::Idle),
            Turn::Later { seconds } => return Ok(Step::Later(Duration::from_secs(seconds))),
            Turn::Now { prompt, conversation, model } => (prompt, conversation, model),
        };
        let began = Instant::now();
        self.transcript.begin(&prompt);
        let (ending, cause, TurnEnded { heard, owed }) = loop {
            let (ending, cause) = self.runner.run(
                &prompt,
                conversation.as_ref(),
                model.as_ref(),
                &mut self.transcript,
            )?;
            let may_retry = ending == Ending::Failed && conversation.take().is_some();
            let error = Some(format!("it {cause}. {}", self.transcript.last_said));
            match self.call(EndTurn { ending, unless_unheard: may_retry, error })? {
                ended if ended.heard || !may_retry => break (ending, cause, ended),
                _ => self.transcript.note("the conversation did not resume; starting a new one"),
            }
        };
        if ending == Ending::Finished && !heard {
            let message = "the harness ran none of tabmesh's hooks, so its mail still waits";
            let hint = "something switches them off, such as an option or a managed setting";
            return Err(Error::new(Code::Failed, message, hint).into());
        }
        let mut account = format!("the turn {cause} after {}", span(began.elapsed().as_secs()));
        if !owed.is_empty() {
            let ids = Vec::from_iter(owed.iter().map(ToString::to_string));
            account += &format!(", with no answer to {}", ids.join(", "));
        }
        self.transcript.note(&account);
        if self.cx.json {
            let seconds = began.elapsed().as_secs_f64();
            let turn = json!({ "ending": ending, "seconds": seconds, "owed": owed });
            self.cx.print(&turn, |_| String::new())?;
        }
        Ok(Step::Ended { ending, account, owes: !owed.is_empty() })
    }

    fn call<C: Call + Clone>(&self, call: C) -> Result<C::Reply> {
        let deadline = self.once.then(|| Instant::now() + NODE_PATIENCE);
        self.cx.across_restarts(deadline, |mut node| node.call(call.clone()))
    }
}

fn used_up(wait: Duration) -> String {
    format!("the hour's turns are used up; the next may start in {}", span(wait.as_secs()))
}
