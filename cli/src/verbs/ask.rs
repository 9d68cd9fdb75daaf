use std::time::{Duration, Instant};

use tabmesh_protocol::{
    Code, Error,
    reply::Kind,
    request::{Agents, Answer, Ask},
};
use tabmesh_terminal::text::safe;

use crate::{
    attaching::{self, Attaching},
    context::{Context, fresh_key},
    failure::{Failure, Outcome},
    input, output, render, time,
};

/// How often the wait is broken to see whether the agent has stalled.
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// NAME, NAME@NODE, role:ROLE or operator; or #CHANNEL, to ask each agent that TEXT mentions
    to: String,
    /// The question, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Wait this long and print the answer; exit 1 if it is declined, and 4 if none comes
    #[arg(long, value_name = "TIME", value_parser = time::wait)]
    wait: Option<Duration>,
    #[command(flatten)]
    attaching: Attaching,

    /// Makes it safe to repeat: the same key twice is one question
    #[arg(long)]
    key: Option<String>,
}

impl Args {
    pub fn plain(to: &str, text: &str) -> Self {
        Self { to: to.into(), text: text.into(), ..Self::default() }
    }
}

pub fn run(cx: &Context, Args { to, text, wait, attaching, key }: Args) -> Outcome {
    let (text, attachments) = (input::text(text)?, attaching.import(cx, attaching::to(&to))?);
    let mut ask = Ask { to, text, attachments, key };
    let Some(wait) = wait else {
        let sent = cx.call(ask.clone())?;
        attaching::send_ahead(cx, sent.id, &ask.attachments);
        return cx.print(&sent, render::sent);
    };

    ask.key.get_or_insert_with(fresh_key);
    // Only the first attempt may start the node, and starting it is no part of the wait.
    let first = cx.call(ask.clone());
    let deadline = Instant::now() + wait;
    let sent = first.or_else(|error| match error.code {
        Code::NodeDown => cx.across_restarts(Some(deadline), |mut node| node.call(ask.clone())),
        _ => Err(error),
    })?;
    attaching::send_ahead(cx, sent.id, &ask.attachments);
    sent.warning.as_ref().inspect(|warning| output::note(warning));
    if let Some(why) = sent.held.as_ref().filter(|_| !cx.json) {
        output::note(&format!("held: {why}"));
    }

    let (id, mut stalled) = (sent.id, None);
    let answer = cx.across_restarts(Some(deadline), |mut node| {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let answer = node
                .call(Answer { id: id.to_string(), seconds: left.min(LOOK_EVERY).as_secs_f64() });
            if !answer.as_ref().is_err_and(|error| error.code == Code::TimedOut) {
                break answer;
            }
            let now = node
                .call(Agents {})?
                .into_iter()
                .find(|it| it.name == sent.to)
                .and_then(|it| it.stalled);
            if let Some(why) = now.as_ref().filter(|_| now != stalled && !cx.json) {
                output::note(&format!("{} has stalled: {why}", sent.to));
            }
            stalled = now;
            if left <= LOOK_EVERY {
                break answer;
            }
        }
    });
    let why = stalled.map(|why| format!(" ({why})")).unwrap_or_default();
    let answer = answer.map_err(|error| match error.code {
        Code::NodeDown | Code::TimedOut => Error::new(
            Code::TimedOut,
            format!("{} has not answered {id} within {} s{why}", sent.to, wait.as_secs_f64()),
            format!("the question stands: `tabmesh inbox` will have the answer, and `tabmesh resolve {id}` withdraws it"),
        ),
        _ => error,
    })?;
    if answer.kind == Kind::Decline {
        let message = format!("{} declined {id}: {}", answer.from, answer.body);
        return Err(Failure::new(Code::Denied, message, "`tabmesh agents` lists whom else to ask"));
    }
    if let Some(person) = &answer.person {
        output::note(&format!("this answer comes from another person, {person}"));
    }
    if !answer.attachments.is_empty() {
        output::note(&format!(
            "{} {}",
            answer.id,
            render::attachments(&answer.attachments).trim_end()
        ));
    }
    cx.print(&answer, |answer| safe(&answer.body))
}
