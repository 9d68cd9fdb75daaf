//! What a failed request means, and what to do about it.

use std::{error::Error as _, iter, time::Duration};

use rig_core::{ProviderError, catalog::Catalog};
use tabmesh_protocol::{Code, Error};

use super::{LONGEST_PAUSE, provider::Endpoint};

/// No provider has a code for it, so these are the words of their messages.
const OVERFLOW: [&str; 7] = [
    "prompt is too long",
    "context length",
    "context_length",
    "context window",
    "context size",
    "maximum number of tokens",
    "request_too_large",
];
const SUGGESTIONS: usize = 3;

pub struct Failure {
    pub error: Error,
    pub remedy: Remedy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Remedy {
    /// Only a person can help.
    None,
    /// After this long, if the provider says.
    Retry(Option<Duration>),
    /// A usage limit, which ends after this long.
    Wait(Duration),
    Compact,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, remedy: Remedy::None }
    }
}

impl Failure {
    pub(super) fn of(error: &ProviderError, endpoint: Option<&Endpoint>) -> Self {
        let (status, mut cause) = (status(error), cause(error));
        let body = error.provider_response_body().unwrap_or(&cause).to_lowercase();
        let limit = retry_after(error).filter(|&time| status == Some(429) && time > LONGEST_PAUSE);
        let remedy = match status != Some(429) && OVERFLOW.iter().any(|it| body.contains(it)) {
            true => Remedy::Compact,
            false if let Some(time) = limit => Remedy::Wait(time),
            false if error.is_retryable() => Remedy::Retry(retry_after(error)),
            false => Remedy::None,
        };
        let Some(endpoint @ Endpoint { provider, model, address, key, .. }) = endpoint else {
            return Self { error: Error::new(Code::Failed, cause, "try again"), remedy };
        };
        // Every member of the mesh sees an agent's last error, and Gemini's key is in the address.
        if key.len() >= 8 {
            cause = cause.replace(key, "…");
        }
        let (origin, variable) =
            (address.origin().ascii_serialization(), provider.address_variable);
        let hint = match status {
            _ if remedy == Remedy::Compact => "give `--context` its true size, or /clear".into(),
            Some(401 | 403) => format!("check {}, and start the agent again", provider.keys[0]),
            _ if body.contains("api key") => format!("check {}", provider.keys[0]),
            Some(404) => format!(
                "{origin} may have no model {model:?}{}; choose one with /model or `--model`, or check {variable}",
                suggest(endpoint)
            ),
            None if matches!(error, ProviderError::Http(_)) => {
                format!("is a server at {origin}? {variable} sets the address")
            }
            Some(300..=399) => format!("set {variable} to the address that it redirects to"),
            _ => "try again, or choose another model with /model".into(),
        };
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        let message = format!("{}{status}: {cause}", provider.name);
        Self { error: Error::new(Code::Failed, message, hint), remedy }
    }
}

pub(super) fn status(error: &ProviderError) -> Option<u16> {
    error.provider_response_status().map(|status| status.as_u16())
}

/// The provider's own message, or else the innermost cause.
fn cause(error: &ProviderError) -> String {
    let body = error.provider_response_json().ok().flatten().unwrap_or_default();
    let said = ["/error/message", "/0/error/message", "/error", "/message"];
    let said = said.iter().find_map(|pointer| body.pointer(pointer)?.as_str());
    let innermost = || {
        let last = iter::successors(error.source(), |&cause| cause.source()).last();
        last.map_or_else(|| error.to_string(), ToString::to_string)
    };
    let cause = said.or(error.provider_response_body()).map_or_else(innermost, Into::into);
    cause[..cause.floor_char_boundary(1_000)].trim().trim_end_matches('.').into()
}

fn retry_after(error: &ProviderError) -> Option<Duration> {
    let seconds = error.provider_response_headers()?.get("retry-after")?.to_str().ok()?;
    Duration::try_from_secs_f64(seconds.trim().parse().ok()?).ok()
}

/// The provider's models that have the most similar names.
fn suggest(Endpoint { provider, model, .. }: &Endpoint) -> String {
    let listed = Catalog::builtin().iter().filter(|it| Some(it.provider) == provider.catalog_id());
    let usable = listed.filter(|it| it.tools && !it.deprecated && it.id != *model);
    let mut near = Vec::from_iter(usable.map(|it| (strsim::levenshtein(model, &it.id), &*it.id)));
    near.retain(|(distance, _)| *distance <= model.len() / 2);
    near.sort_unstable();
    let names = Vec::from_iter(near.iter().take(SUGGESTIONS).map(|(_, id)| *id)).join(", ");
    if names.is_empty() { names } else { format!(" (similar: {names})") }
}
