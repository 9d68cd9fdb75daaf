//! One request to a model. Rig speaks each provider's format, and is known nowhere else.

mod failure;
mod history;
mod provider;
mod script;

use std::{
    cell::{Cell, OnceCell},
    path::PathBuf,
    time::Duration,
};

use futures_util::StreamExt;
use rig_core::{
    ProviderError,
    completion::{
        CompletionRequest, CompletionResponse, ToolDefinition,
        options::{CacheRetention, OnUnsupported},
    },
    message::{ToolName, turn_failure},
    streaming::{Item, StreamEvent},
};
use serde_json::Value;
use tabmesh_protocol::{Code, Error, Result};

pub use self::{
    failure::{Failure, Remedy},
    provider::Variables,
};
use self::{
    provider::{Endpoint, Way},
    script::Script,
};
use crate::{
    conversation::{Call, Entry, Usage},
    tools::Definition,
};

/// The pause doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const RETRIES: u32 = 5;
/// A provider that asks for more has a limit that a turn should not sit out.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Anthropic needs a limit on a reply, and takes it out of the context.
const LONGEST_REPLY: u32 = 32_000;
const LONGEST_UNLISTED_REPLY: u32 = 8_192;

/// What the user has asked for.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// `PROVIDER/MODEL`.
    pub name: Option<String>,
    /// A script to play instead.
    pub mock: Option<PathBuf>,
    /// The size of its context in tokens, where that is not what the catalog says.
    pub window: Option<u64>,
    pub variables: Variables,
}

pub struct Model {
    name: String,
    window: Option<u64>,
    source: Source,
    /// If the last request met a usage limit: when that ends, in seconds since the Unix epoch.
    pub(crate) resets_at: Cell<Option<u64>>,
}

enum Source {
    Script(Script),
    /// Connecting loads certificates, so it waits until the agent has come up.
    Provider {
        endpoint: Option<Box<Endpoint>>,
        ways: OnceCell<Result<Vec<Way>>>,
    },
}

pub(crate) struct Question<'a> {
    pub instructions: &'a str,
    pub context: &'a [Entry],
    pub tools: &'a [Definition],
    /// How many the conversation has asked before.
    pub number: usize,
}

#[derive(Default)]
pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub usage: Option<Usage>,
    pub signed: Value,
    /// It ends where the model's limit on a reply does.
    pub is_cut: bool,
}

impl Reply {
    /// For a reply that is of no use in part.
    pub fn whole(self) -> Result<Self> {
        if self.is_cut {
            let hint = "raise its server's limit on a reply, or choose another model";
            return Err(Error::new(Code::TooLarge, "the model's reply was cut off", hint));
        }
        Ok(self)
    }
}

pub(crate) enum Progress<'a> {
    Text(&'a str),
    Retrying(&'a Error, Duration),
}

impl Model {
    /// The variable that names the model where nothing else does.
    pub const VARIABLE: &str = "TABMESH_MODEL";

    pub fn choose(Choice { name, mock, window, variables }: &Choice) -> Result<Self> {
        let window = *window;
        if let Some(path) = mock {
            return Ok(Self {
                name: "mock".into(),
                window,
                source: Source::Script(Script::read(path)?),
                resets_at: Cell::default(),
            });
        }
        let names = name.iter().chain(variables.get(Self::VARIABLE));
        let name =
            names.map(|name| name.trim()).find(|name| !name.is_empty()).ok_or_else(|| {
                provider::unknown(format!("no model is chosen, and {} is not set", Self::VARIABLE))
            })?;
        let endpoint = Endpoint::find(name, variables)?;
        let name = format!("{}/{}", endpoint.provider.name, endpoint.model);
        let source = Source::Provider { endpoint: Some(Box::new(endpoint)), ways: OnceCell::new() };
        Ok(Self { name, window, source, resets_at: Cell::default() })
    }

    #[cfg(test)]
    pub(crate) fn mocked(mock: rig_core::test_utils::MockCompletionModel, window: u64) -> Self {
        let source = Source::Provider {
            endpoint: None,
            ways: Ok(vec![Way { model: mock.erase(), fields: None }]).into(),
        };
        Self { name: "mock".into(), window: Some(window), source, resets_at: Cell::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        match &self.source {
            Source::Provider { endpoint, .. } => endpoint.as_deref(),
            Source::Script(_) => None,
        }
    }

    pub(crate) fn window(&self) -> u64 {
        self.window.or_else(|| self.endpoint().map(Endpoint::window)).unwrap_or(u32::MAX.into())
    }

    /// Does ahead of time what the first request would wait for.
    pub(crate) fn warm_up(&self) {
        // The first request reports any failure.
        let _ = (self.ways(), self.window());
    }

    fn ways(&self) -> Result<&[Way]> {
        let Source::Provider { endpoint, ways } = &self.source else { return Ok(&[]) };
        let connect = || endpoint.as_deref().map_or(Ok(Vec::new()), Endpoint::connect);
        ways.get_or_init(connect).as_deref().map_err(Clone::clone)
    }

    /// One question with no tools and no history.
    pub async fn answer(&self, instructions: &str, prompt: &str) -> Result<String> {
        let context = &[Entry::Prompt { text: prompt.into() }];
        let reply =
            self.ask(&Question { instructions, context, tools: &[], number: 0 }, |_| {}).await;
        Ok(reply.map_err(|failure| failure.error)?.whole()?.text)
    }

    pub(crate) async fn ask(
        &self,
        question: &Question<'_>,
        tell: impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        let reply = self.persist(question, tell).await;
        self.resets_at.set(match reply {
            Err(Failure { remedy: Remedy::Wait(time), .. }) => {
                tabmesh_protocol::now().div_ceil(1_000).checked_add(time.as_secs())
            }
            _ => None,
        });
        reply
    }

    /// Tries again, with back-off, while that may help.
    async fn persist(
        &self,
        question: &Question<'_>,
        mut tell: impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        if let Source::Script(script) = &self.source {
            return script.reply(question.number);
        }
        let mut pauses = (0..RETRIES).map(|retry| FIRST_PAUSE * 2u32.pow(retry));
        loop {
            let failure = match self.attempt(question, &mut tell).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let Remedy::Retry(asked) = failure.remedy else { return Err(failure) };
            let pause = pauses.next().map(|pause| asked.unwrap_or(pause));
            let Some(pause) = pause.filter(|it| *it <= LONGEST_PAUSE) else { return Err(failure) };
            tell(Progress::Retrying(&failure.error, pause));
            tokio::time::sleep(pause).await;
        }
    }

    async fn attempt(
        &self,
        question: &Question<'_>,
        tell: &mut impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        let mut first = None;
        for way in self.ways()? {
            match stream(way, self.request(question), tell).await {
                Ok(response) => return finish(&response),
                Err(error) if failure::status(&error) == Some(404) => first = first.or(Some(error)),
                Err(error) => return Err(Failure::of(&error, self.endpoint())),
            }
        }
        Err(Failure::of(&first.unwrap_or(ProviderError::Truncated), self.endpoint()))
    }

    fn request(
        &self,
        Question { instructions, context, tools, .. }: &Question,
    ) -> CompletionRequest {
        let tools = tools.iter().filter_map(|Definition { name, description, parameters }| {
            Some(ToolDefinition::new(ToolName::new(name).ok()?, description, parameters.clone()))
        });
        let mut request = CompletionRequest::from(history::messages(context))
            .tools(tools.collect())
            .on_unsupported(OnUnsupported::Ignore);
        if !instructions.is_empty() {
            request = request.preamble(*instructions);
        }
        // The others cache a prompt unasked.
        let Some(endpoint) = self.endpoint().filter(|it| it.is_anthropic()) else { return request };
        let most =
            endpoint.spec().and_then(|it| it.max_output_tokens).unwrap_or(LONGEST_UNLISTED_REPLY);
        request.cache(CacheRetention::Short).max_tokens(u64::from(most.min(LONGEST_REPLY)))
    }
}

async fn stream(
    Way { model, fields }: &Way,
    request: CompletionRequest,
    tell: &mut impl FnMut(Progress),
) -> Result<CompletionResponse, ProviderError> {
    let mut stream = model.stream(request.additional_params(fields.clone()))?;
    while let Some(item) = stream.next().await {
        if let Item::Event(StreamEvent::Text { text, .. }) = item? {
            tell(Progress::Text(&text));
        }
    }
    stream.finish().await
}

/// A provider can end a reply well, and say in it that the model has failed or refused.
fn finish(response: &CompletionResponse) -> Result<Reply, Failure> {
    match turn_failure(&response.choice, Some(&response.stop()), response.finish_reason().as_ref())
    {
        Some(cause) => Err(Error::new(Code::Failed, cause, "ask again in other words").into()),
        None => Ok(history::reply(response)),
    }
}
