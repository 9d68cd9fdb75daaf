//! A short story told by two real nodes. Each line reports something that was just observed.
//! On a terminal, [`stage`] shows them in the UI instead.

pub mod agent;
mod host;
mod stage;

use std::{
    env,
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
    reply::{AgentState, Delivery, Message},
    request::{Agents, Ask, Claim, Invite, Join, Resources, Screen, Show},
};
use tabmesh_terminal::text::safe;

use self::{agent::SCRIPT, host::Host};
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
    // The caller's own tab means nothing to the demo's nodes.
    if env::var_os(Client::TAB_VARIABLE).is_some() {
        let mut again = Command::new(daemon::exe()?);
        again.args(env::args_os().skip(1)).env_remove(Client::TAB_VARIABLE);
        return Err(cannot(again.exec()).into());
    }
    let demo = Demo { cx, interrupted: Arc::default() };
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, demo.interrupted.clone()).map_err(cannot)?;
    }
    let folder = tempfile::Builder::new().prefix("tabmesh-demo-").tempdir().map_err(cannot)?;
    if ui::has_terminal() && !cx.json {
        stage::play(folder.path())?;
        demo.interrupted.store(false, Ordering::Relaxed);
    } else {
        demo.play(folder.path())?;
    }
    folder.close().map_err(|e| Error::cannot("remove the demo's homes", e, "look in TMPDIR"))?;
    demo.scene("Both nodes and their agents have ended, and their homes are removed.")?;
    demo.say("For the real thing: `tabmesh run NAME --harness claude`, then `tabmesh invite`.")
}

struct Demo<'a> {
    cx: &'a Context,
    interrupted: Arc<AtomicBool>,
}

impl Demo<'_> {
    fn play(&self, folder: &Path) -> Outcome {
        self.print("Two nodes start on loopback, and a ticket joins them. There is no server.")?;
        let (desk, laptop) = (Host::start(folder, "desk")?, Host::start(folder, "laptop")?);
        let ticket = desk.call(Invite { mine: true, expires: None, accept: false })?.ticket;
        self.say(&render::status(&laptop.call(Join { ticket, mine: true, accept: false })?))?;

        self.scene("Each runs a scripted agent in a terminal of its own.")?;
        desk.run_agent("reviewer", None)?;
        laptop.run_agent("builder", None)?;
        let agents = self.until("both agents to be idle", || {
            let agents = laptop.call(Agents {})?;
            let idle = agents.iter().filter(|agent| agent.state == AgentState::Idle).count();
            Ok((idle == 2).then_some(agents))
        })?;
        self.say(&render::agents(&agents))?;

        self.scene("builder asks reviewer, on the other node.")?;
        let question = self.ask(&laptop, SCRIPT[0].0)?;
        self.await_answer(&laptop, question, Instant::now(), "the question")?;

        self.scene("Both claim the same piece of work. One gets it.")?;
        self.claim(&laptop, "builder")?;
        self.claim(&desk, "reviewer")?;

        self.scene("desk's node is killed, and builder asks again.")?;
        let reviewer = || -> Result<_> {
            let agents = desk.call(Agents {})?.into_iter();
            Ok(agents.filter(|agent| agent.name == "reviewer").find_map(|agent| agent.pid))
        };
        let before = self.until("reviewer's pid", reviewer)?;
        self.say(&format!("kill -9 {}", desk.kill()?))?;
        self.until("desk to be gone", || Ok(desk.client().err()))?;
        let question = self.ask(&laptop, SCRIPT[1].0)?;

        self.scene("desk's node starts again and catches up. Nobody repeats anything.")?;
        let began = Instant::now();
        desk.up()?;
        self.await_answer(&laptop, question, began, "the restart")?;
        let after = self.until("reviewer's pid", reviewer)?;
        self.say(&format!("reviewer was pid {before} before the kill, and is pid {after} now"))?;

        self.scene("What was typed into reviewer's terminal, as read from laptop:")?;
        let screen = laptop.call(Screen { name: "reviewer".into(), history: true })?;
        self.say(safe(&screen.text).trim_end())
    }

    fn ask(&self, host: &Host, text: &str) -> Outcome<MessageId> {
        let ask = Ask { to: "reviewer".into(), text: text.into(), ..Ask::default() };
        let sent = host.client()?.acting_as(Some("builder".into())).call(ask)?;
        self.say(&format!("builder: {text}\n{}", render::indent(&render::sent(&sent))))?;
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

    fn await_answer(&self, host: &Host, id: MessageId, since: Instant, start: &str) -> Outcome {
        let received = |id: MessageId| -> Result<Option<Message>> {
            let message = host.call(Show { id: id.to_string() })?;
            Ok((message.delivery == Delivery::Received).then_some(message))
        };
        let answer = self.until("the answer", || {
            received(id)?.and_then(|question| question.answer).map_or(Ok(None), received)
        })?;
        let (Message { id, from, to, delivery, body, .. }, took) = (answer, since.elapsed());
        let took = took.as_millis();
        self.say(&format!("{from}: {body}\n  {id} to {to}: {delivery}, {took} ms after {start}"))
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
