//! The notices that bring offers to this node's agents. A driven agent gets none: its offer is a
//! reason for a turn.

use tabmesh_protocol::{MessageId, TaskId};
use tabmesh_sync::{
    self as sync, AgentId, Local,
    mail::{Party, Stage},
    work::Task,
};

use crate::hub::{context::Context, notices, tasks::attempts, worker::Intake};

/// Any member can write offers, and the counts that limit them, so the host keeps its own.
const MOST_WAKES: u8 = 20;

const COUNTS: Local<u8> = Local::new("task-wake-counts");
const SENT: Local<Vec<MessageId>> = Local::new("task-wakes");

/// Those of the offers that still stand.
pub struct Wakes(Vec<MessageId>);

impl Wakes {
    pub fn load(cx: &Context) -> sync::Result<Self> {
        SENT.get_or_default(cx.store()).map(Self)
    }

    /// Sends one for each new offer, and takes back those whose offers have ended.
    pub fn refresh(&mut self, cx: &mut Context) -> sync::Result<()> {
        let mut standing = Vec::new();
        for (id, agent) in cx.offers.clone() {
            let is_typed_to = cx.workers.get(&agent).is_some_and(|it| it.intake == Intake::ByRole);
            let here =
                cx.replica.agents().get(agent).filter(|it| it.host == cx.me() && is_typed_to);
            if let Some((here, task)) = here.zip(cx.replica.tasks().get(id)?)
                && attempts::is_on_offer(cx, &task, here)?
            {
                let (to, cause) = (Party::Agent(agent), cause(&task));
                let notice = notices::id(&to, &cause);
                if self.0.contains(&notice) || count_wake(cx, id, agent)? {
                    standing.push(notice);
                    notices::send(cx, to, &cause, attempts::invitation(id))?;
                }
            }
        }
        if standing == self.0 {
            return Ok(());
        }
        let mut ended = self.0.iter().filter(|id| !standing.contains(id));
        ended.try_for_each(|&id| notices::withdraw(cx, id))?;
        self.0 = standing;
        SENT.set(cx.store(), &self.0)
    }
}

/// Whether an agent, on any node, has been given the notice of a task's present offer.
pub fn was_seen(cx: &Context, task: &Task, agent: AgentId) -> sync::Result<bool> {
    let notice = cx.replica.mail().get(notices::id(&Party::Agent(agent), &cause(task)))?;
    Ok(notice.is_some_and(|it| it.stage >= Stage::Unconfirmed && !it.settled))
}

/// Returns whether a task may wake an agent once more.
fn count_wake(cx: &Context, task: TaskId, agent: AgentId) -> sync::Result<bool> {
    let stored = COUNTS.of(task).of_agent(agent);
    let count = stored.get_or_default(cx.store())?;
    stored.set(cx.store(), &MOST_WAKES.min(count + 1)).map(|()| count < MOST_WAKES)
}

fn cause(task: &Task) -> (&'static str, TaskId, u32) {
    ("task offer", task.id, task.dispatch.serial)
}
