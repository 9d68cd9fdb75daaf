//! Waiting for the answer to a question, withdrawing it, and passing it to another.

use tabmesh_protocol::{
    Code, MessageId, Remedy, hint,
    reply::{self, Kind},
    request,
};
use tabmesh_sync::{
    self as sync,
    mail::{self, Access, Entry, Message, Party, Stage, Stored},
};

use super::{Mail, Wait, offers, write::Content};
use crate::hub::{
    caller::Caller,
    envelope::derived_seed,
    error::{Result, refuse},
    notices,
    outcome::Outcome,
    validate,
};

impl Mail<'_> {
    pub fn await_answer(
        &mut self,
        caller: &Caller,
        call: &request::Answer,
    ) -> Result<Outcome<Wait>> {
        let patience = validate::seconds(call.seconds)?;
        let question = self.cx.names().find_message(&call.id)?.message.id;
        Ok(Outcome::Wait(Wait { question, reader: caller.party.clone() }, patience))
    }

    pub fn poll_wait(
        &mut self,
        &Wait { question, ref reader }: &Wait,
        is_late: bool,
    ) -> Result<Outcome<Wait>> {
        let (mail, asked) =
            (self.cx.replica.mail(), self.cx.names().find_message(&question.to_string())?);
        let is_post = asked.message.kind == Kind::Post;
        let (mut open, mut answers) =
            (if is_post { self.repeats_of(question)? } else { vec![asked] }, Vec::new());
        let stored = loop {
            match open.pop() {
                Some(question) if !question.settled => break question,
                Some(question) => match mail.answer(question.message.id)? {
                    // Its key is on the way, if it is for this person.
                    Some(answer) if self.is_still_to_open(&answer) => break question,
                    Some(answer) => answers.push(answer),
                    None => open.extend(self.reassignments_of(&question)?),
                },
                None => return self.read_answers(reader, question, answers, is_post),
            }
        };
        if !is_late {
            return Ok(Outcome::Pending);
        }
        let debtor = match stored.message.to {
            Party::Agent(agent) => self.cx.replica.agents().get(agent),
            _ => None,
        };
        let stall = debtor.map(|agent| self.agents.stall(self.cx, agent)).transpose()?;
        let why = stall
            .flatten()
            .or_else(|| self.agents.hold_on(self.cx, &stored))
            .map(|hold| format!(" ({hold})"))
            .unwrap_or_default();
        let message = format!(
            "{} has not answered {question} yet{why}",
            self.cx.names().label(&stored.message.to)
        );
        refuse(
            Code::TimedOut,
            message,
            "the question stands, and its answer will come to your inbox",
        )
    }

    /// The questions by which this one was passed to another.
    pub(super) fn reassignments_of(&self, question: &Stored) -> sync::Result<Vec<Stored>> {
        let mut repeats = self.repeats_of(question.message.id)?;
        repeats.retain(|it| it.clock > question.clock);
        Ok(repeats)
    }

    fn is_still_to_open(&self, answer: &Stored) -> bool {
        matches!(answer.access, Access::Locked | Access::Lacking)
            && self.cx.replica.roster().speaks_for(self.cx.me(), &answer.message.to)
    }

    /// The answers to a question in a channel come as one, each under its sender's name.
    fn read_answers(
        &mut self,
        reader: &Party,
        question: MessageId,
        mut answers: Vec<Stored>,
        is_post: bool,
    ) -> Result<Outcome<Wait>> {
        answers.sort_by_key(Stored::order);
        let mut read = Vec::new();
        let answers = answers.iter().map(|answer| self.read(reader, answer, &mut read));
        let answers = answers.collect::<sync::Result<Vec<_>>>()?;
        let Some(mut first) = answers.first().cloned() else {
            return refuse(
                Code::Failed,
                format!("{question} was resolved without an answer"),
                "ask again if you still need one",
            );
        };
        if is_post {
            let said = |it: &reply::Message| {
                format!(
                    "{}{}{}: {}",
                    it.from,
                    if it.person.is_some() { " (of another person)" } else { "" },
                    if it.kind == Kind::Decline { " declined" } else { "" },
                    it.body
                )
            };
            (first.kind, first.body) =
                (Kind::Reply, Vec::from_iter(answers.iter().map(said)).join("\n\n"));
        }
        self.start_reading(reader, first, &read)
    }

    /// The question with this id, or all that a post with this id asked, if they are the
    /// caller's to settle.
    fn own_questions(&self, caller: &Caller, id: &str) -> Result<(MessageId, Vec<Stored>)> {
        let stored = self.cx.names().find_message(id)?;
        let Message { id, kind, .. } = stored.message;
        let mut questions = if kind == Kind::Post { self.repeats_of(id)? } else { vec![stored] };
        questions.retain(|question| question.message.kind == Kind::Ask);
        let Some(Message { from, to, .. }) = questions.first().map(|first| first.message.clone())
        else {
            return refuse(
                Code::Invalid,
                format!("{id} is not a question"),
                "nothing is owed for it",
            );
        };
        questions.retain(|question| self.may_settle(caller, question));
        if questions.is_empty() {
            let message = format!(
                "{id} is between {} and {}",
                self.cx.names().label(&from),
                self.cx.names().label(&to)
            );
            return refuse(Code::Denied, message, "only they or their people can settle it");
        }
        Ok((id, questions))
    }

    pub(super) fn may_settle(
        &self,
        caller: &Caller,
        Stored { message, is_local, .. }: &Stored,
    ) -> bool {
        if caller.is_plugin {
            return self.is_own_plugins(message);
        }
        // The parties of a former mesh are unknown in this one.
        let is_former = self.cx.replica.roster().person_of(&message.to).is_none();
        *is_local && is_former && caller.agent().is_none()
            || [&message.from, &message.to].into_iter().any(|party| match caller.agent() {
                Some(_) => *party == caller.party,
                None => self.cx.replica.roster().speaks_for(self.cx.me(), party),
            })
    }

    pub(super) fn may_reassign(&self, question: &Stored) -> Result<()> {
        let Message { id, from, .. } = &question.message;
        if !self.cx.replica.roster().speaks_for(self.cx.me(), from)
            || question.access != Access::Open
        {
            let message = format!("{id} is from {}", self.cx.names().label(from));
            return refuse(Code::Denied, message, "decline it, and say whom to ask");
        }
        Ok(())
    }

    pub fn resolve(&mut self, caller: &Caller, id: &str) -> Result<Outcome<Wait>> {
        let (id, questions) = self.own_questions(caller, id)?;
        caller.must_match(
            offers::version(questions.iter().any(Stored::is_owed)),
            format_args!("the question {id}"),
        )?;
        for question in questions.iter().filter(|question| question.is_owed()) {
            self.cx.replica.append(Entry::Resolve { id: question.message.id })?;
        }
        self.sent(id, None)
    }

    pub fn reassign(&mut self, caller: &Caller, call: &request::Reassign) -> Result<Outcome<Wait>> {
        self.cx.names().must_be_a_member()?;
        let (id, mut owed) = self.own_questions(caller, &call.id)?;
        owed.retain(Stored::is_owed);
        if owed.is_empty() {
            return refuse(
                Code::Conflict,
                format!("{id} is no longer owed"),
                hint!("{} says how it ended", Remedy::show(id)),
            );
        }
        let ids = owed.iter().map(|question| question.message.id).collect();
        validate::only("question", &call.id, ids, "")?;
        let question = owed.remove(0);
        let (old, stage) = (&question.message, question.stage);
        let to = self.recipient(&call.to, &old.to)?;
        if self.cx.names().is_same(&to, &old.to) {
            return refuse(
                Code::Invalid,
                format!("{} owes {id} already", self.cx.names().label(&to)),
                "name another",
            );
        }
        self.may_reassign(&question)?;
        let from = match &old.from {
            Party::Operator(_) => Party::Operator(self.cx.me()),
            agent => agent.clone(),
        };
        let mail::Content { text, attachments } = self.cx.replica.mail().content_of(&question)?;
        let news = format!(
            "Question {} has gone to {}, so you no longer owe it.",
            old.id,
            self.cx.names().label(&to)
        );
        let new = self.write_message(
            derived_seed(&("reassign", old.id, &to)),
            &from,
            to,
            Content {
                re: Some(old.id),
                repeats_a_plugin: old.is_from_a_plugin(),
                ..Content::new(Kind::Ask, &text, &attachments, &None)
            },
        )?;
        self.cx.replica.append(Entry::Resolve { id: old.id })?;
        if stage >= Stage::Unconfirmed && old.to != caller.party {
            notices::send_about(self.cx, old, &old.to, &("reassigned", old.id), news)?;
        }
        self.sent(new, None)
    }
}
