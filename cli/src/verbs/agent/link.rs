//! What another harness says through hooks, the native agent says itself: in a tab to its keeper,
//! and when it is driven, to the node.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    path::Path,
    process,
    rc::Rc,
    sync::{Arc, LazyLock},
    time::Duration,
};

use tabmesh_agent::{Conversation, Ending, Mesh, OffLimits, Request, Tool};
use tabmesh_node::Settings;
use tabmesh_protocol::{
    Call, Code, Error, Home, Result, TabId, limits,
    reply::Verdict,
    request::{Claims, CountUsage, Dialog, DialogAnswered, Hook, Moment, Permit, Resources},
};
use tabmesh_terminal::{HookDetails, HookEvent};
use tokio::time::{sleep, timeout};

use super::{HARNESS, tools::MeshTools};
use crate::{
    context::Context,
    counting, render,
    verbs::mcp::{Connection, INSTRUCTIONS},
};

/// A node that takes longer is as good as down.
const PATIENCE: Duration = Duration::from_secs(5);
/// Plugins' rules may take longer, and the node bounds that.
const RULES_PATIENCE: Duration = Duration::from_secs(120);
/// How often a request is made again while the node is away.
const ASK_AGAIN: Duration = Duration::from_millis(500);

pub struct Link {
    cx: Context,
    home: Home,
    tab: Option<TabId>,
    tools: MeshTools,
    /// The conversation that the node would resume.
    named: RefCell<Option<String>>,
    has_started: Cell<bool>,
}

impl Link {
    pub fn new(cx: &Context, tab: Option<TabId>) -> Result<Self> {
        let (home, tools) = (Home::from_env()?, MeshTools::new(cx));
        Ok(Self {
            cx: cx.clone(),
            home,
            tab,
            tools,
            named: RefCell::default(),
            has_started: false.into(),
        })
    }

    /// It starts no node, or `down` could not keep one down.
    async fn call<C: Call>(&self, call: C, patience: Duration) -> Result<C::Reply> {
        let exchange = async {
            Connection::over(self.cx.running_client()?, call, None).await?.reply::<C>().await
        };
        let late = || Error::new(Code::TimedOut, "the node does not answer", "try again");
        timeout(patience, exchange).await.map_err(|_| late())?
    }

    /// The reply is text for the model.
    async fn hook(&self, hook: Hook) -> Result<Option<String>> {
        let hook = Hook { harness: HARNESS.into(), pid: process::id(), ..hook };
        let usage_file = hook.transcript.clone().map(|path| counting::file_at(path, &hook));
        let hook = Hook { usage_file, ..hook };
        let reply = self.call(hook.clone(), PATIENCE).await;
        reply.inspect_err(|_| counting::leave_note(&self.home, hook))
    }

    fn tell_keeper(&self, tab: TabId, event: HookEvent) -> Option<String> {
        tabmesh_terminal::hook(&self.home, tab, event, HookDetails::default()).ok()?
    }

    /// An error is a config that cannot be read, whose rules may have forbidden this.
    fn permit(&self, request: &Request) -> Result<Permit> {
        let Request { tool, subject, input, cwd, turn, .. } = request;
        let permit = Settings::approval_rules(&self.home)?.permit(tool, subject, input, cwd);
        // The home holds the node's key, and the Lua that it runs. It also holds work trees.
        let home = self.home.path().canonicalize().unwrap_or_else(|_| self.home.path().into());
        let is_the_nodes = home.starts_with(cwd) && Path::new(subject).starts_with(&home);
        let (is_routine, turn) = (request.is_routine && !is_the_nodes, Some(turn.clone()));
        Ok(Permit { is_routine, turn, dialog: Dialog::BesideHook, ..permit })
    }
}

fn about(moment: Moment, conversation: &Conversation) -> Hook {
    let (id, path) = (conversation.id().into(), conversation.path().into());
    Hook {
        moment,
        conversation: Some(id),
        transcript: Some(path),
        takes_no_mail: true,
        ..Hook::default()
    }
}

impl Mesh for Link {
    async fn brief(&self, conversation: &Conversation) -> Option<String> {
        let source = match (conversation.is_empty(), self.has_started.replace(true)) {
            (false, _) => "resume",
            (true, false) => "startup",
            (true, true) => "clear",
        };
        let hook = Hook { source: Some(source.into()), ..about(Moment::Start, conversation) };
        let briefing = self.hook(hook).await.ok()??;
        Some(format!("{INSTRUCTIONS}\n\n{briefing}"))
    }

    fn accept(&self, prompt: &str) -> bool {
        let refusal = |tab| self.tell_keeper(tab, HookEvent::Prompt { text: prompt.into() });
        self.tab.and_then(refusal).is_none()
    }

    async fn begin(&self, conversation: &Conversation) {
        let id = Some(conversation.id().to_owned());
        if *self.named.borrow() != id && self.hook(about(Moment::Woken, conversation)).await.is_ok()
        {
            self.named.replace(id);
        }
    }

    async fn mail(&self) -> Option<String> {
        match self.tab {
            Some(tab) => self.tell_keeper(tab, HookEvent::ToolDone),
            None => self.hook(Hook { moment: Moment::ToolDone, ..Hook::default() }).await.ok()?,
        }
    }

    async fn end(&self, ending: &Ending) {
        let count = CountUsage { ends_turn: true, ..CountUsage::default() };
        let _ = self.call(count, counting::AT_TURNS_END).await;
        let (event, moment, error) = match ending {
            Ending::Finished => (HookEvent::Stop, Moment::Stop, None),
            Ending::Cancelled => (HookEvent::Halt, Moment::Halt, None),
            Ending::Failed(cause) => (HookEvent::Halt, Moment::Halt, Some(cause.clone())),
        };
        // The screen's report and the exit status say the same.
        match self.tab {
            Some(tab) => {
                let details = HookDetails { error, transcript: None };
                drop(tabmesh_terminal::report(&self.home, tab, event, details));
            }
            None => drop(
                self.hook(Hook { moment, error, takes_no_mail: true, ..Hook::default() }).await,
            ),
        }
    }

    async fn tools(&self) -> Vec<Rc<dyn Tool>> {
        self.tools.list().await
    }

    async fn claim_on(&self, path: &Path) -> Option<String> {
        let resources = Resources { paths: vec![path.into()], ..Resources::default() };
        let claims = self.call(Claims { resources }, PATIENCE).await.ok()?;
        claims.iter().find(|claim| !claim.you).map(render::claimed)
    }

    fn off_limits(&self, cwd: &Path) -> OffLimits {
        let (home, cwd) = (self.home.clone(), cwd.to_owned());
        let rules = LazyLock::new(move || Settings::approval_rules(&home));
        Arc::new(move |path| {
            rules.as_ref().map_or(true, |it| it.restrict("read", &path.to_string_lossy(), &cwd))
        })
    }

    async fn rule(&self, request: &Request) -> Option<Verdict> {
        let permit = match self.permit(request) {
            Ok(permit) => Permit { rules_only: true, ..permit },
            Err(error) => return Some(Verdict { allow: false, reason: render::error(&error) }),
        };
        match (self.call(permit.clone(), RULES_PATIENCE).await, permit.ruling) {
            (Ok(verdict), _) => verdict,
            (Err(_), Some(ruling)) if !ruling.allow => Some(Verdict {
                allow: false,
                reason: format!("Denied by the rule {}", ruling.rule),
            }),
            // Without the node, nothing says that plan mode or a claim does not forbid a change.
            (Err(_), _) => (request.only_reads && permit.is_routine && !permit.must_ask)
                .then(|| Verdict { allow: true, reason: "Allowed, as it only reads".into() }),
        }
    }

    /// Unlike a hook's, this request outlasts a restart of the node.
    async fn ask(&self, request: &Request) -> Option<Verdict> {
        while let Ok(permit) = self.permit(request) {
            let is_too_long = permit.input.len().max(permit.subject.len()) > limits::APPROVAL_TEXT;
            match self.call(permit, Duration::MAX).await {
                Ok(Some(verdict)) => return Some(verdict),
                Ok(None) if is_too_long || self.tab.is_none() => break,
                Err(error) if error.code != Code::NodeDown => break,
                _ => sleep(ASK_AGAIN).await,
            }
        }
        if self.tab.is_some() { pending().await } else { None }
    }

    async fn answered(&self, allow: bool) {
        // The conversation's file has the answer in any case.
        let _ = self.call(DialogAnswered { allow }, PATIENCE).await;
    }
}
