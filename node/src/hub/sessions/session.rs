//! What a keeper would remember of an external agent. It is stored, as a keeper outlasts the node.

use serde::{Deserialize, Serialize};
use tabmesh_protocol::{
    MessageId, Name, TaskId,
    request::{Hook, Moment},
};
use tabmesh_terminal::{
    gate, text,
    wire::{Activity, Given, Outcome, Report, Trouble},
};

use crate::hub::tab_record::{External, Kind};

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// `None` is idle.
    pub activity: Option<Activity>,
    pub turn: u64,
    pub human_turn: u64,
    /// The harness whose hooks count. Any other was started by that one.
    pub harness: Option<u32>,
    /// The conversation in that harness now, even before its first prompt.
    pub conversation: Option<String>,
    /// The messages in the prompt of the turn under way.
    pub given: Vec<MessageId>,
    /// The run of the node in which a turn was asked for, until a hook shows that it has begun.
    pub unheard: Option<u64>,
    /// Questions that have had their one turn of urging.
    pub reminded: Vec<MessageId>,
    /// The task that the turn under way was offered.
    pub task: Option<TaskId>,
    /// Why the driver starts no turn just now.
    pub pause: Option<String>,
    /// A hook has left the mail for the prompt that is in the harness's queue.
    pub passed_over: bool,
    /// Why its last turn failed, until one works.
    pub error: Option<String>,
    /// That was the turn under way, or no other has begun since.
    pub has_failed: bool,
    /// The mail that hooks have handed over since a turn last ended well.
    pub unfinished: Vec<MessageId>,
    /// How many turns in a row have been retries, and the wall time of the next.
    pub retries: u32,
    pub retry_at: u64,
}

impl Session {
    pub fn fail(&mut self, reason: &str, now: u64) {
        (self.error, self.has_failed) = (Some(text::reason(reason)), true);
        self.put_off_retry(now);
    }

    pub fn put_off_retry(&mut self, now: u64) {
        self.retry_at = now + gate::retry_pause(self.retries).as_millis() as u64;
    }

    pub fn succeed(&mut self) {
        (self.error, self.retries) = (None, 0);
    }

    /// Follows one hook, at this wall time. Returns whether that hook may be given mail.
    pub fn follow(
        &mut self,
        kind: Kind,
        call: &Hook,
        conversation: Option<String>,
        now: u64,
    ) -> bool {
        let (is_driven, is_prompt) = (matches!(kind, Kind::Driven { .. }), call.moment.is_prompt());
        self.harness = Some(call.pid);
        self.conversation = conversation.or(self.conversation.take());
        self.activity = match call.moment {
            Moment::Start | Moment::End => return false,
            Moment::Permission => Some(Activity::Blocked),
            Moment::Stop | Moment::Halt if !is_driven => None,
            _ => Some(Activity::Working),
        };
        if is_prompt && self.error.is_none() || call.moment == Moment::Stop {
            self.unfinished.clear();
        }
        match (&call.error, call.moment) {
            (Some(error), _) => self.fail(error, now),
            (None, Moment::ToolDone | Moment::Permission | Moment::Stop) => self.succeed(),
            _ => self.has_failed &= !is_prompt,
        }
        if is_prompt && !is_driven {
            self.turn += 1;
            if call.moment == Moment::Prompt {
                self.human_turn = self.turn;
            }
        }

        // A prompt that waits behind a door comes straight after this hook, and would find no
        // mail. If it does not come, the next hook takes the mail.
        let has_door = matches!(kind, Kind::Manual { door: true, .. });
        let is_queued = has_door && !is_prompt && self.unheard.is_some();
        let leaves_it = is_queued && !std::mem::replace(&mut self.passed_over, true);
        self.unheard.take_if(|_| !is_queued);
        !leaves_it && !call.takes_no_mail && self.error.is_none()
    }

    pub fn report(&self, name: &Name, external: External) -> Report {
        let Self { turn, human_turn, .. } = *self;
        let given = |&id| Given { id, outcome: Outcome::Unconfirmed, turn };
        Report {
            pid: external.process.pid,
            activity: self.activity.unwrap_or(Activity::Idle),
            hold: self.hold(name, external.kind),
            ledger: self.given.iter().map(given).collect(),
            offer: 0,
            turn,
            human_turn,
            trouble: Trouble { error: self.error.clone(), ..Trouble::default() },
            conversation: None,
            unfinished: self.error.iter().flat_map(|_| self.unfinished.clone()).collect(),
        }
    }

    fn hold(&self, name: &Name, kind: Kind) -> Option<String> {
        Some(match (self.activity, kind) {
            (Some(Activity::Blocked), _) => "it is waiting for a permission".into(),
            (Some(_), _) => {
                "the agent is working; mail follows its next tool call or its turn".into()
            }
            (None, Kind::Driven { .. }) => return self.pause.clone(),
            (None, Kind::Manual { .. }) if self.error.is_some() => {
                "its last turn failed; mail follows a turn that works".into()
            }
            (None, Kind::Manual { queue: true, .. }) if self.unheard.is_some() => {
                "its harness has been asked to start a turn, and has not yet".into()
            }
            (None, Kind::Manual { queue: true, door }) if door || self.conversation.is_some() => {
                return None;
            }
            (None, Kind::Manual { .. }) => format!(
                "it was started outside tabmesh and cannot be woken; mail goes with its next \
                 prompt, and under `tabmesh run {name}` would not wait"
            ),
        })
    }
}
