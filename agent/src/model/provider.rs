//! The providers: their usual variables, and the API that each speaks.

use std::{collections::BTreeMap, time::Duration};

use reqwest::Url;
use rig_core::{
    DynModel,
    catalog::{Catalog, ModelSpec},
    operation::Completion,
    providers::{
        anthropic::wire::AnthropicConfig,
        gemini::GeminiConfig,
        openai::{
            Route,
            wire::{Dialect, LLAMACPP, OLLAMA, OPENAI, OpenAIConfig},
        },
        registry::{ProviderConfig, ProviderId, ProviderRef},
    },
};
use rig_reqwest::ReqwestClient;
use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error, Result};

/// An environment.
pub type Variables = BTreeMap<String, String>;

const CONNECTING: Duration = Duration::from_secs(30);
/// A model on a small machine may read a long prompt for minutes before it says anything.
const SILENCE: Duration = Duration::from_secs(15 * 60);

pub struct Provider {
    pub name: &'static str,
    api: Api,
    /// The first that is set counts.
    pub keys: &'static [&'static str],
    needs_key: bool,
    pub address_variable: &'static str,
    usual_address: &'static str,
    /// In tokens, for a model that the catalog lacks.
    window: u64,
}

enum Api {
    Anthropic,
    Gemini,
    OpenAi(&'static Dialect),
}

const PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        api: Api::Anthropic,
        keys: &["ANTHROPIC_API_KEY"],
        needs_key: true,
        address_variable: "ANTHROPIC_BASE_URL",
        usual_address: "https://api.anthropic.com",
        window: 200_000,
    },
    Provider {
        name: "openai",
        api: Api::OpenAi(&OPENAI),
        keys: &["OPENAI_API_KEY"],
        needs_key: true,
        address_variable: "OPENAI_BASE_URL",
        usual_address: "https://api.openai.com/v1",
        window: 128_000,
    },
    Provider {
        name: "gemini",
        api: Api::Gemini,
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        needs_key: true,
        address_variable: "GOOGLE_GEMINI_BASE_URL",
        usual_address: "https://generativelanguage.googleapis.com",
        window: 1_000_000,
    },
    Provider {
        name: "ollama",
        api: Api::OpenAi(&OLLAMA),
        keys: &["OLLAMA_API_KEY"],
        needs_key: false,
        address_variable: "OLLAMA_HOST",
        usual_address: "http://localhost:11434",
        window: 32_000,
    },
    Provider {
        name: "llamacpp",
        api: Api::OpenAi(&LLAMACPP),
        keys: &["LLAMA_API_KEY"],
        needs_key: false,
        address_variable: "LLAMACPP_BASE_URL",
        usual_address: "http://localhost:8080",
        window: 32_000,
    },
];

/// A model behind one API.
pub struct Way {
    pub model: DynModel<Completion>,
    /// More of each request's body.
    pub fields: Option<Value>,
}

/// One model, and how to reach it.
#[derive(Clone)]
pub struct Endpoint {
    pub provider: &'static Provider,
    pub model: String,
    pub address: Url,
    pub key: String,
    is_usual: bool,
}

impl Endpoint {
    /// `name` is `PROVIDER/MODEL`, or a model that the catalog lists.
    pub fn find(name: &str, variables: &Variables) -> Result<Self> {
        let (provider, model) = parse(name)?;
        let get = |name: &str| variables.get(name).map(|it| it.trim()).filter(|it| !it.is_empty());
        let (key, given) =
            (provider.keys.iter().find_map(|name| get(name)), get(provider.address_variable));
        // Many servers that speak OpenAI's API take no key.
        let is_compatible = given.is_some() && matches!(provider.api, Api::OpenAi(_));
        if key.is_none() && provider.needs_key && !is_compatible {
            let variable = provider.keys[0];
            let hint = format!(
                "export {variable}, best in your shell's profile, and start the agent again"
            );
            return Err(Error::new(Code::Invalid, format!("{variable} is not set"), hint));
        }
        let address = provider.address(given.unwrap_or(provider.usual_address))?;
        let is_usual = address == provider.address(provider.usual_address)?;
        Ok(Self {
            provider,
            model: model.into(),
            address,
            key: key.unwrap_or_default().into(),
            is_usual,
        })
    }

    pub fn spec(&self) -> Option<&'static ModelSpec> {
        Catalog::builtin().find(self.provider.catalog_id()?, &self.model)
    }

    /// What a local server was started with is not known, however much its model could take.
    pub fn window(&self) -> u64 {
        let listed = self.provider.needs_key.then(|| self.spec()?.context_window).flatten();
        listed.map_or(self.provider.window, u64::from)
    }

    pub fn is_anthropic(&self) -> bool {
        matches!(self.provider.api, Api::Anthropic)
    }

    /// The ways to the model, to be tried in this order. At an address that is not OpenAI's own,
    /// most servers have only Chat Completions, and some have only Responses.
    pub fn connect(&self) -> Result<Vec<Way>> {
        let (key, address) = (&*self.key, self.address.as_str().trim_end_matches('/'));
        let client = ReqwestClient::from(self.client()?);
        let way = |config: ProviderConfig, fields| {
            let model = ProviderRef::configured(config.with_base_url(address), &self.model);
            let model = model.map_err(|cause| unknown(cause.to_string()))?;
            Ok(Way { model: model.completion_model_with(key, client.clone()), fields })
        };
        let dialect = match self.provider.api {
            Api::Anthropic => {
                return Ok(vec![way(ProviderConfig::Anthropic(AnthropicConfig::new(key)), None)?]);
            }
            Api::Gemini => {
                return Ok(vec![way(ProviderConfig::Gemini(GeminiConfig::new(key)), None)?]);
            }
            Api::OpenAi(dialect) => dialect,
        };
        let routes: &[Route] = match (self.provider.needs_key, self.is_usual) {
            (true, true) => &[Route::Responses],
            (true, false) => &[Route::Chat, Route::Responses],
            (false, _) => &[Route::Chat],
        };
        let ways = routes.iter().map(|&route| {
            // OpenAI would otherwise keep each response.
            let fields = (route == Route::Responses).then(|| json!({ "store": false }));
            way(
                ProviderConfig::OpenAi(OpenAIConfig::with_key(dialect, key).with_route(route)),
                fields,
            )
        });
        ways.collect()
    }

    fn client(&self) -> Result<reqwest::Client> {
        // It fails only if this has been done already.
        #[expect(
            deprecated,
            reason = "the links use ring too, and its successor is a second library"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would carry the key along.
        let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if self.address.scheme() == "http" {
            // A machine with a local model may have no certificates to load.
            client = client.tls_certs_only([]);
        }
        let client = client.connect_timeout(CONNECTING).read_timeout(SILENCE).build();
        client.map_err(|it| {
            Error::cannot("set up HTTPS", it, "install this system's CA certificates")
        })
    }
}

impl Provider {
    pub fn catalog_id(&self) -> Option<ProviderId> {
        let vendor = match self.api {
            Api::Gemini => rig_core::providers::gemini::PROVIDER_NAME,
            _ => self.name,
        };
        ProviderId::catalog(vendor)
    }

    /// As people give it: `OLLAMA_HOST` is often a bare host, and `/v1` is often left out.
    fn address(&self, given: &str) -> Result<Url> {
        let invalid = |cause: &dyn std::fmt::Display| {
            let message = format!("{} is no address: {cause}", self.address_variable);
            Error::new(Code::Invalid, message, format!("write it like {}", self.usual_address))
        };
        let is_bare = !given.contains("://");
        let whole = if is_bare { format!("http://{given}") } else { given.into() };
        let mut url = Url::parse(&whole).map_err(|cause| invalid(&cause))?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err(invalid(&"it is not HTTP"));
        }
        if is_bare && url.port().is_none() {
            let usual = Url::parse(self.usual_address).ok().and_then(|it| it.port());
            // A key is not sent in the clear on a guess.
            let port =
                usual.ok_or_else(|| invalid(&"it starts with neither https:// nor http://"))?;
            url.set_port(Some(port)).map_err(|()| invalid(&"it has no host"))?;
        }
        if matches!(self.api, Api::OpenAi(_)) && url.path() == "/" {
            url.set_path("/v1");
        }
        Ok(url)
    }
}

fn parse(name: &str) -> Result<(&'static Provider, &str)> {
    let Some((prefix, model)) = name.split_once('/') else {
        let lists = |it: &&Provider| {
            it.needs_key
                && it.catalog_id().is_some_and(|id| Catalog::builtin().find(id, name).is_some())
        };
        let provider = PROVIDERS.iter().find(lists);
        return Ok((provider.ok_or_else(|| unknown(format!("{name:?} names no provider")))?, name));
    };
    let prefix = prefix.trim().to_lowercase().replace(['.', '-'], "");
    let prefix = if prefix == "google" { "gemini" } else { &prefix };
    match (PROVIDERS.iter().find(|it| it.name == prefix), model.trim()) {
        (None, _) => Err(unknown(format!("there is no provider {prefix:?}"))),
        (_, "") => Err(unknown(format!("{name:?} names no model"))),
        (Some(provider), model) => Ok((provider, model)),
    }
}

pub fn unknown(message: String) -> Error {
    let names = Vec::from_iter(PROVIDERS.iter().map(|it| it.name)).join(", ");
    let hint = format!(
        "give `--model PROVIDER/MODEL`, where PROVIDER is one of {names}; for another server with \
         OpenAI's API, use openai and set OPENAI_BASE_URL"
    );
    Error::new(Code::Invalid, message, hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(name: &str, variables: &[(&str, &str)]) -> Result<Endpoint> {
        Endpoint::find(name, &variables.iter().map(|&(k, v)| (k.into(), v.into())).collect())
    }

    #[test]
    fn names_and_addresses_are_read_as_people_type_them() {
        for (name, variable, given, address) in [
            ("Ollama / qwen3:4b", "OLLAMA_HOST", "box", "http://box:11434/v1"),
            ("ollama/a/b", "OLLAMA_HOST", " ", "http://localhost:11434/v1"),
            ("llama.cpp/m", "LLAMACPP_BASE_URL", "127.0.0.1:9", "http://127.0.0.1:9/v1"),
            ("openai/m", "OPENAI_BASE_URL", "https://a.test/api/v1\r", "https://a.test/api/v1"),
            ("google/m", "GOOGLE_API_KEY", "k", "https://generativelanguage.googleapis.com/"),
            ("claude-sonnet-4-5", "ANTHROPIC_API_KEY", "k", "https://api.anthropic.com/"),
            ("gemini-2.5-pro", "GEMINI_API_KEY", "k", "https://generativelanguage.googleapis.com/"),
        ] {
            assert_eq!(find(name, &[(variable, given)]).unwrap().address.as_str(), address);
        }
    }

    #[test]
    fn what_is_missing_or_wrong_is_named_with_its_fix() {
        for (name, variables, cause, fix) in [
            ("anthropic/m", &[][..], "ANTHROPIC_API_KEY is not set", "export ANTHROPIC_API_KEY"),
            ("antropic/m", &[], "no provider \"antropic\"", "anthropic, openai"),
            ("sonnet", &[], "names no provider", "PROVIDER/MODEL"),
            ("openai/m", &[("OPENAI_BASE_URL", "a.test")], "OPENAI_BASE_URL", "https://"),
        ] {
            let error = find(name, variables).err().unwrap();
            assert!(error.message.contains(cause) && error.hint.contains(fix), "{error:?}");
        }
    }
}
