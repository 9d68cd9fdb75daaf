//! The command behind every harness hook. The JSON is Claude Code's, which the others follow.

use std::{
    io::{self, Read},
    path::PathBuf,
    process, thread,
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tabmesh_harness::{Denial, Harness, Meaning, usage};
use tabmesh_node::Settings;
use tabmesh_protocol::{
    Client, Code, Home, TabId,
    request::{Claims, Dialog, Hook, Moment, Permit, Resources},
};
use tabmesh_terminal::{HookDetails, HookEvent, any_key, starter};

use crate::{context, counting, failure::Outcome, output, platform, render, wiring::Wiring};

/// Where the options name none.
const HARNESS: &str = "claude";
/// A call carries the tool's whole output, which is skipped but must be read.
const LONGEST_CALL: u64 = 64 << 20;
/// A node that takes longer is as good as down.
const PATIENCE: Duration = Duration::from_secs(5);
/// At a transcript, for the error of a turn that is over.
const LOOKS: u32 = 25;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    wiring: Wiring,
    /// Take the input of a status line, and run the user's own
    #[arg(long, hide = true)]
    status_line: bool,
}

impl Args {
    /// The options as the wiring gives them.
    pub fn plain(options: &[&str]) -> Option<Self> {
        let (harness, setup, home) = match *options {
            [] => (None, None, None),
            ["--harness", harness] => (Some(harness.into()), None, None),
            ["--setup", setup] => (None, Some(setup.into()), None),
            ["--setup", setup, "--home", home] if !home.is_empty() => {
                (None, Some(setup.into()), Some(home.into()))
            }
            _ => return None,
        };
        Some(Self { wiring: Wiring { harness, setup, home }, status_line: false })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    hook_event_name: String,
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    cwd: PathBuf,
    /// Why a session starts.
    source: Value,
    /// A stop hook has kept this turn going.
    stop_hook_active: bool,
    /// Why a turn has failed: the first in words, where there is one.
    last_assistant_message: Value,
    error: Value,
    prompt: String,
    /// Why a session ends.
    reason: Value,
    tool_name: Option<String>,
    tool_input: Value,
    /// Gemini CLI's account of a dialog.
    details: Value,
    /// Only a subagent has one. Its turns are not the agent's, and the mail is not for it.
    agent_id: Option<String>,
}

/// A harness shows a hook's failure to the user or the model, so this one never fails.
pub fn run(args: Args) -> Outcome {
    if args.status_line {
        return counting::status_line(args.wiring.harness.as_deref().unwrap_or(HARNESS));
    }
    if let Some(answer) = Caller::read(args).and_then(|caller| caller.answer()) {
        let _ = output::line(answer.to_string());
    }
    Ok(())
}

struct Caller {
    input: Vec<u8>,
    call: Call,
    harness: Harness,
    wiring: Wiring,
    home: Home,
    tab: Option<TabId>,
}

impl Caller {
    fn read(Args { wiring, .. }: Args) -> Option<Self> {
        let home = wiring.home().ok()?;
        // Even a hook with nothing to do reads its call, or the harness could not write it.
        let mut input = Vec::new();
        io::stdin().lock().take(LONGEST_CALL).read_to_end(&mut input).ok()?;
        let tab = context::tab();
        if wiring.is_superseded() || tab.is_none() && wiring.setup.is_none() {
            return None;
        }
        // A slip in the config is no reason to cut off an agent that is running.
        let name = wiring.setup.as_deref().or(wiring.harness.as_deref()).unwrap_or(HARNESS);
        let harness = Settings::harness(&home, name).or_else(|_| Harness::builtin(name)).ok()?;
        // The borrower has hooks of its own, if it is an agent at all.
        if wiring.borrower(&harness).is_some() {
            return None;
        }
        Some(Self { call: harness.read_call(&input)?, input, harness, wiring, home, tab })
    }

    fn answer(&self) -> Option<Value> {
        let Call { hook_event_name: name, prompt, agent_id, stop_hook_active, .. } = &self.call;
        let meaning = *self.harness.hooks.get(name)?;
        let error = self.error(meaning).filter(|_| agent_id.is_none());
        let meaning = if error.is_some() { Meaning::Fail } else { meaning };
        // Qwen Code asks for a permission first, and runs its tool hook only afterwards.
        if meaning == Meaning::Permission
            && self.harness.dialog != Dialog::Only
            && let Some(reason) = self.claimed()
        {
            return Some(self.decide(false, reason));
        }
        let (event, moment) = match meaning {
            Meaning::Tool => return self.guard_claims(),
            Meaning::Idle => return None,
            Meaning::Usage => {
                let line = serde_json::from_slice(&self.input).ok()?;
                return usage::append_to_log(&self.home, starter()?, &line).ok().and(None);
            }
            Meaning::Permission if agent_id.is_some() => return self.permit(),
            Meaning::Prompt if agent_id.is_some() => (None, Moment::Subagent),
            _ if agent_id.is_some() => return None,
            Meaning::Switch => (None, Moment::Switch),
            Meaning::Start => (Some(HookEvent::SessionStart), Moment::Start),
            Meaning::Prompt => {
                let moment =
                    if prompt.contains("(tabmesh) ") { Moment::Woken } else { Moment::Prompt };
                (Some(HookEvent::Prompt { text: prompt.clone() }), moment)
            }
            Meaning::Permission => (Some(HookEvent::Permission), Moment::Permission),
            Meaning::ToolDone => (Some(HookEvent::ToolDone), Moment::ToolDone),
            Meaning::Stop => (Some(HookEvent::Stop), Moment::Stop),
            Meaning::Halt | Meaning::Fail => (Some(HookEvent::Halt), Moment::Halt),
            Meaning::End => (Some(HookEvent::SessionEnd), Moment::End),
        };
        if meaning == Meaning::Stop {
            counting::end_turn(&self.home, &self.harness, &self.input);
        }
        let takes_mail = self.harness.takes_mail_at(meaning, *stop_hook_active);
        let details = HookDetails { error: error.clone(), transcript: self.transcript() };
        let from_keeper = self.tab.zip(event).map(|(tab, event)| {
            match takes_mail || meaning == Meaning::Prompt {
                true => tabmesh_terminal::hook(&self.home, tab, event, details),
                false => tabmesh_terminal::report(&self.home, tab, event, details).map(|()| None),
            }
        });
        // Without a title to name the conversation, the last word on it may come at the end.
        let names_conversation = match meaning {
            Meaning::End => self.harness.title.is_none(),
            _ => matches!(meaning, Meaning::Start | Meaning::Prompt),
        };
        let text = match from_keeper {
            // Another harness started this one, and is the agent.
            Some(Err(error)) if error.code == Code::Denied => return None,
            Some(Ok(Some(refusal))) if meaning == Meaning::Prompt => return Some(block(refusal)),
            Some(mail) if !names_conversation => mail.ok()?,
            _ => {
                self.report(Hook { moment, error, takes_no_mail: !takes_mail, ..Hook::default() })?
            }
        };
        Some(match meaning {
            Meaning::Permission => self.permit()?,
            Meaning::Stop => block(text?),
            _ => self.specific(json!({ "additionalContext": text? })),
        })
    }

    /// Why the turn that is ending has failed. Gemini CLI says so only in its transcript.
    fn error(&self, meaning: Meaning) -> Option<String> {
        let Call { last_assistant_message, error, .. } = &self.call;
        match meaning {
            Meaning::Fail => {
                Some(last_assistant_message.as_str().or(error.as_str()).unwrap_or_default().into())
            }
            Meaning::Idle => {
                let (format, path) = (self.harness.transcript.as_ref()?, self.transcript()?);
                // Nothing waits for this hook, and the harness writes its transcript late.
                (0..LOOKS).find_map(|look| {
                    thread::sleep(BETWEEN_LOOKS * u32::from(look > 0));
                    format.last_error(&path)
                })
            }
            Meaning::Stop => self.harness.transcript.as_ref()?.last_error(&self.transcript()?),
            _ => None,
        }
    }

    fn transcript(&self) -> Option<PathBuf> {
        let Call { transcript_path, session_id, .. } = &self.call;
        let found = || self.harness.transcript_of(session_id.as_ref()?, &context::environment());
        transcript_path.clone().filter(|path| path.is_absolute()).or_else(found)
    }

    /// Tells the node, and returns what it has for the model.
    fn report(&self, hook: Hook) -> Option<Option<String>> {
        let Call { reason, source, session_id, .. } = &self.call;
        let ends = hook.moment == Moment::End;
        // One conversation gives way to another, and the agent stays.
        if ends && (reason == "clear" || reason == "resume") {
            return None;
        }
        let written = self.transcript().and_then(|path| path.metadata().ok());
        let hook = Hook {
            harness: self.harness.name.clone(),
            pid: starter()?,
            conversation: session_id.clone(),
            brief_with_prompt: self.harness.brief_with_prompt,
            transcript: self.transcript(),
            watch_after: self.harness.transcript.as_ref().map(|_| written.map_or(0, |it| it.len())),
            source: source.as_str().map(Into::into),
            ..hook
        };
        let hook = Hook { usage_file: counting::file(&self.home, &self.harness, &hook), ..hook };
        let reply = self.node(!ends).and_then(|mut node| node.call(hook.clone()).ok());
        if reply.is_none() {
            counting::leave_note(&self.home, hook);
        }
        reply
    }

    /// A connection as the harness's agent. It starts no node.
    fn node(&self, may_arrive: bool) -> Option<Client> {
        let mut client = Client::connect(&self.home).ok()?.in_project(None);
        platform::give_up_after(Some(PATIENCE));
        if self.tab.is_some() || !may_arrive {
            return Some(client);
        }
        let conversation = self.call.session_id.as_deref();
        let binding = self.wiring.arrive(&mut client, &self.harness, conversation).ok()?;
        Some(client.acting_as(Some(binding.name)))
    }

    /// Who holds a path that the tool is about to change, in words for the model.
    fn claimed(&self) -> Option<String> {
        let Call { tool_name, tool_input, cwd, .. } = &self.call;
        let paths = self.harness.edited(tool_name.as_ref()?, tool_input);
        let paths = Vec::from_iter(paths.into_iter().map(|path| cwd.join(path)));
        if paths.is_empty() {
            return None;
        }
        let mut node = self.node(true)?;
        // One at a time, since a path outside any repository is refused.
        let claim = paths.into_iter().find_map(|path| {
            let resources = Resources { paths: vec![path], ..Resources::default() };
            node.call(Claims { resources }).ok()?.into_iter().find(|claim| !claim.you)
        })?;
        Some(render::claimed(&claim))
    }

    fn guard_claims(&self) -> Option<Value> {
        let reason = self.claimed()?;
        Some(match self.harness.denial {
            Denial::Decision => json!({ "decision": "deny", "reason": reason }),
            Denial::PermissionDecision => self.specific(
                json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }),
            ),
        })
    }

    fn permit(&self) -> Option<Value> {
        let Call { tool_name, tool_input, details, .. } = &self.call;
        let outside = self.harness.dialog_outside_tab.filter(|_| self.tab.is_none());
        let dialog = outside.unwrap_or(self.harness.dialog);
        let (tool, input) = match tool_name {
            Some(tool) => (tool.clone(), tool_input),
            None => (details["type"].as_str()?.into(), details),
        };
        let subject = self.harness.subject(&tool, input);
        let rules = Settings::approval_rules(&self.home).ok()?;
        let call = Permit { dialog, ..rules.permit(&tool, &subject, input, &self.call.cwd) };
        let mut node = self.node(true)?;
        if dialog != Dialog::Only {
            // A person may take any time.
            platform::give_up_after(None);
        }
        if let (Some(tab), Dialog::AfterHook, None) = (self.tab, dialog, &call.ruling) {
            // Somebody is at the tab, and would rather have the dialog.
            let home = self.home.clone();
            thread::spawn(move || any_key(&home, tab).map(|()| process::exit(0)));
        }
        let verdict = node.call(call).ok()??;
        // The dialog closes, and after a denial no hook need say that the turn goes on.
        if let (Some(tab), None) = (self.tab, &self.call.agent_id) {
            let _ = tabmesh_terminal::report(
                &self.home,
                tab,
                HookEvent::ToolDone,
                HookDetails::default(),
            );
        }
        Some(self.decide(verdict.allow, verdict.reason))
    }

    fn decide(&self, allow: bool, reason: impl Into<Value>) -> Value {
        let decision = match allow {
            true => json!({ "behavior": "allow" }),
            false => json!({ "behavior": "deny", "message": reason.into() }),
        };
        self.specific(json!({ "decision": decision }))
    }

    fn specific(&self, mut fields: Value) -> Value {
        if self.harness.flat_answers {
            return fields;
        }
        fields["hookEventName"] = self.call.hook_event_name.as_str().into();
        json!({ "hookSpecificOutput": fields })
    }
}

/// Refuses a prompt, or keeps a turn from ending.
fn block(reason: String) -> Value {
    json!({ "decision": "block", "reason": reason })
}
