//! A short story told by two real nodes. Each line reports something that was just observed.
//! On a terminal, [`stage`] shows them in the UI instead.

pub mod agent;
mod host;
mod mesh;
mod program;
mod project;
mod stage;

use std::{
    env,
    ffi::OsString,
    os::unix::process::CommandExt,
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tabmesh_protocol::{
    Client, Code, Error, MessageId, Result,
    reply::{AgentState, Delivery, Message, OwnTree, Sent},
    request::{Agents, Claim, Resources, Screen, Show},
};
use tabmesh_terminal::text::safe;

use self::{
    agent::SCRIPT,
    host::Host,
    mesh::{Mesh, ON_DESK},
    project::{BACK_OFF, CHECK, FILE, FIXED},
};
use crate::{
    context::Context,
    daemon,
    failure::{Failure, Outcome},
    render, ui,
};

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);

pub fn run(cx: &Context) -> Outcome {
    let cannot = |e| Error::cannot("set up the demo", e, "it needs a writable TMPDIR");
    // The caller's own tab and repository mean nothing to the demo's nodes.
    let is_callers = |name: &OsString| {
        name == Client::TAB_VARIABLE || name.as_encoded_bytes().starts_with(b"GIT_")
    };
    let callers = Vec::from_iter(env::vars_os().map(|(name, _)| name).filter(is_callers));
    if !callers.is_empty() {
        let mut again = Command::new(daemon::exe()?);
        callers.iter().fold(again.args(env::args_os().skip(1)), Command::env_remove);
        return Err(cannot(again.exec()).into());
    }
    let demo = Demo { cx, interrupted: Arc::default() };
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, demo.interrupted.clone()).map_err(cannot)?;
    }
    let folder = tempfile::Builder::new().prefix("tabmesh-demo-").tempdir().map_err(cannot)?;
    let mesh = Mesh::start(folder.path())?;
    if ui::has_terminal() && !cx.json {
        stage::play(&mesh)?;
        demo.interrupted.store(false, Ordering::Relaxed);
    } else {
        demo.play(&mesh)?;
    }
    demo.land(&mesh)?;
    drop(mesh);
    folder.close().map_err(|e| Error::cannot("remove the demo's homes", e, "look in TMPDIR"))?;
    demo.scene("Both nodes and their agents have ended, and their homes are removed.")?;
    demo.say("For the real thing: `tabmesh run NAME --harness claude`, then `tabmesh invite`.")
}

fn prompt(args: &[&str]) -> String {
    format!("laptop$ tabmesh {}", args.join(" "))
}

struct Demo<'a> {
    cx: &'a Context,
    interrupted: Arc<AtomicBool>,
}

impl Demo<'_> {
    fn play(&self, mesh: &Mesh) -> Outcome {
        let Mesh { desk, laptop, .. } = mesh;
        self.print("Two nodes start on loopback, and a ticket joins them. There is no server.")?;
        self.say(&render::status(&mesh.joined))?;

        self.scene("Each runs a scripted agent. desk has never seen laptop's repository.")?;
        for (name, options) in [("reviewer", &[][..]), ("builder", ON_DESK)] {
            self.say(&prompt(&[&["run", name], options].concat()))?;
            mesh.run_agent(name, options, None)?;
        }
        let agents = self.until("both agents to be idle", || {
            let agents = desk.call(Agents {})?;
            let idle = agents.iter().filter(|agent| agent.state == AgentState::Idle).count();
            Ok((idle == 2).then_some(agents))
        })?;
        self.say(&render::agents(&agents))?;

        self.scene(&format!("builder edits {FILE}, asks reviewer, and applies the fix."))?;
        let trees: Vec<OwnTree> =
            program::json(&mut desk.verb(&mesh.repository, &["worktree", "list"])?)?;
        let lost =
            || Failure::new(Code::NotFound, "builder has no work tree", "run the demo again");
        let tree = &trees.first().ok_or_else(lost)?.path;
        project::edit(tree, BACK_OFF)?;
        let began = Instant::now();
        let question = self.ask(desk, tree, &[SCRIPT[0].0, "--code"])?;
        let fix = self.await_answer(desk, question, began, "the question")?.to_string();
        let applied = program::output(&mut desk.verb(tree, &["apply", &fix, "--as=builder"])?)?;
        self.say(&format!("builder: apply {fix}\n{}", render::indent(applied.trim_end())))?;

        self.scene("Both claim the same piece of work. One gets it.")?;
        self.claim(desk, "builder")?;
        self.claim(laptop, "reviewer")?;

        self.scene("laptop's node is killed, and builder asks again.")?;
        let reviewer = || -> Result<_> {
            let agents = laptop.call(Agents {})?.into_iter();
            Ok(agents.filter(|agent| agent.name == "reviewer").find_map(|agent| agent.pid))
        };
        let before = self.until("reviewer's pid", reviewer)?;
        self.say(&format!("kill -9 {}", laptop.kill()?))?;
        self.until("laptop to be gone", || Ok(laptop.client().err()))?;
        let question = self.ask(desk, tree, &[SCRIPT[1].0])?;

        self.scene("laptop's node starts again and catches up. Nobody repeats anything.")?;
        let began = Instant::now();
        laptop.up()?;
        self.await_answer(desk, question, began, "the restart")?;
        let after = self.until("reviewer's pid", reviewer)?;
        self.say(&format!("reviewer was pid {before} before the kill, and is pid {after} now"))?;

        self.scene("What was typed into reviewer's terminal, as read from desk:")?;
        let screen = desk.call(Screen { name: "reviewer".into(), history: true })?;
        self.say(safe(&screen.text).trim_end())
    }

    /// The UI can be closed at any point, and then there may be nothing that would pass.
    fn land(&self, mesh: &Mesh) -> Outcome {
        let patch = mesh.verb(&["diff", "builder"])?;
        if !patch.contains(FIXED) {
            return self.scene("builder has no reviewed work that is waiting to land.");
        }
        self.scene(&format!("builder's work comes home, if it passes the check:\n  {CHECK}"))?;
        self.say(&format!("{}\n{}", prompt(&["diff", "builder"]), patch.trim_end()))?;
        let land = ["land", "builder"];
        self.say(&format!("{}\n{}", prompt(&land), mesh.verb(&land)?.trim_end()))
    }

    fn ask(&self, host: &Host, tree: &Path, words: &[&str]) -> Outcome<MessageId> {
        let ask = [&["ask", "--as=builder", "reviewer"], words].concat();
        let sent: Sent = program::json(&mut host.verb(tree, &ask)?)?;
        self.say(&format!(
            "builder: {}\n{}",
            words.join(" "),
            render::indent(&render::sent(&sent))
        ))?;
        Ok(sent.id)
    }

    fn claim(&self, host: &Host, agent: &str) -> Outcome {
        let resources = Resources { names: vec!["retry-loop".into()], ..Resources::default() };
        let said = match host
            .client()?
            .acting_as(Some(agent.into()))
            .call(Claim { resources, confirmed: false })
        {
            Ok(claims) => render::granted(&claims),
            Err(error) if error.code == Code::Conflict => render::error(&error),
            Err(error) => return Err(error.into()),
        };
        self.say(&format!("{agent}: claim retry-loop\n{}", render::indent(&said)))
    }

    fn await_answer(
        &self,
        host: &Host,
        id: MessageId,
        since: Instant,
        start: &str,
    ) -> Outcome<MessageId> {
        let received = |id: MessageId| -> Result<Option<Message>> {
            let message = host.call(Show { id: id.to_string(), peek: false })?;
            Ok((message.delivery == Delivery::Received).then_some(message))
        };
        let answer = self.until("the answer", || {
            received(id)?.and_then(|question| question.answer).map_or(Ok(None), received)
        })?;
        let (Message { id, from, to, delivery, body, .. }, took) = (answer, since.elapsed());
        let took = took.as_millis();
        self.say(&format!("{from}: {body}\n  {id} to {to}: {delivery}, {took} ms after {start}"))?;
        Ok(id)
    }

    fn until<T>(&self, what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Outcome<T> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            self.check_interrupt()?;
            if let Some(seen) = look()? {
                return Ok(seen);
            }
            thread::sleep(POLL);
        }
        let hint = "check that a firewall lets UDP through on loopback";
        Err(Failure::new(Code::TimedOut, format!("gave up waiting for {what}"), hint))
    }

    fn scene(&self, title: &str) -> Outcome {
        self.print(&format!("\n{title}"))
    }

    fn say(&self, text: &str) -> Outcome {
        self.print(&render::indent(text))
    }

    fn print(&self, text: &str) -> Outcome {
        self.check_interrupt()?;
        self.cx.print(&json!({ "text": text.trim() }), |_| text.into())
    }

    /// A signal ends the demo by way of an error, so that the hosts are dropped.
    fn check_interrupt(&self) -> Outcome {
        if self.interrupted.load(Ordering::Relaxed) {
            let hint = "its nodes and agents have ended, and their homes are removed";
            return Err(Failure::new(Code::Failed, "the demo was interrupted", hint));
        }
        Ok(())
    }
}
