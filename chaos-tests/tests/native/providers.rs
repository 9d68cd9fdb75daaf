//! Each provider's wire format, and its failures.

use serde_json::{Value, json};
use tabmesh_chaos_tests::{
    Host,
    model::{Model, Turn},
};
use tabmesh_protocol::reply::AgentState;

use crate::{AGENT, await_error};

const KEY: &str = "dummy-key-of-the-test";

fn start(model: &str, key: &str, address: &str) -> (Host, Model) {
    let host = Host::loopback("desk");
    let server = Model::on(&host);
    host.sh("echo needle > a.txt");
    let mut run = host.verb(&["run", AGENT, "-d", "--harness", "native", "--", "--model", model]);
    host.output(run.env(key, KEY).env(address, &server.url)).ok();
    (host, server)
}

/// A prompt, a call and its result. Returns the last request's body.
fn converse(host: &Host, mut hears: impl FnMut(&str) -> Turn, check: impl Fn(&Turn)) -> Value {
    host.send(AGENT, "look at it");
    let turn = hears("look at it");
    assert!(turn.knows("You are builder") && turn.knows("Replace one passage of a file."));
    turn.uses(("read", json!({ "path": "a.txt" })));
    let turn = hears("1\tneedle");
    check(&turn);
    let body = turn.body.clone();
    turn.says("It holds a **needle**.");
    host.await_screen(AGENT, "It holds a needle.");
    assert_eq!(host.await_agent(AGENT, AgentState::Idle).error, None);
    body
}

#[test]
fn anthropic_gets_messages_with_its_key_and_caching() {
    let (host, model) =
        start("anthropic/claude-sonnet-4-5", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL");
    let check = |turn: &Turn| {
        assert_eq!((turn.url(), turn.header("x-api-key")), ("/v1/messages", Some(KEY)))
    };
    let body = converse(&host, |text| model.hears(text), check);
    let (call, result) = (&body["messages"][1]["content"][0], &body["messages"][2]["content"][0]);
    assert_eq!((&call["type"], &result["tool_use_id"]), (&json!("tool_use"), &call["id"]));
    assert_eq!(
        (&body["model"], &body["max_tokens"]),
        (&json!("claude-sonnet-4-5"), &json!(32_000))
    );
    assert!(body.to_string().contains("cache_control"));
}

#[test]
fn a_compatible_server_gets_chat_completions() {
    for (name, key, address) in [
        ("openai/org/small", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        ("ollama/org/small", "OLLAMA_API_KEY", "OLLAMA_HOST"),
        ("llamacpp/org/small", "LLAMA_API_KEY", "LLAMACPP_BASE_URL"),
    ] {
        let (host, model) = start(name, key, address);
        let body = converse(
            &host,
            |text| model.hears(text),
            |turn| {
                assert_eq!(turn.url(), "/v1/chat/completions");
                assert_eq!(turn.header("authorization"), Some(&*format!("Bearer {KEY}")));
            },
        );
        let (call, result) = (&body["messages"][2]["tool_calls"][0], &body["messages"][3]);
        assert_eq!((&result["role"], &result["tool_call_id"]), (&json!("tool"), &call["id"]));
        assert_eq!(body["model"], "org/small");
    }
}

#[test]
fn a_server_that_has_only_responses_gets_those() {
    let (host, model) = start("openai/gpt-5", "OPENAI_API_KEY", "OPENAI_BASE_URL");
    let hears = |text: &str| {
        let turn = model.hears(text);
        if turn.url() == "/v1/responses" {
            return turn;
        }
        turn.fails_with(404, "no such path");
        model.hears(text)
    };
    let body = converse(&host, hears, |turn| assert_eq!(turn.url(), "/v1/responses"));
    let item = |kind: &str| {
        body["input"].as_array().unwrap().iter().find(|it| it["type"] == kind).unwrap()
    };
    assert_eq!(item("function_call")["call_id"], item("function_call_output")["call_id"]);
    assert_eq!(body["store"], false, "OpenAI keeps no copy");
}

#[test]
fn gemini_gets_contents_and_no_error_shows_its_key() {
    let (host, model) = start("gemini/gemini-2.5-pro", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL");
    let body = converse(
        &host,
        |text| model.hears(text),
        |turn| {
            assert!(turn.url().starts_with("/v1beta/models/gemini-2.5-pro:streamGenerateContent?"));
            assert!(turn.url().contains(KEY) || turn.header("x-goog-api-key") == Some(KEY));
        },
    );
    assert_eq!(body["contents"][2]["parts"][0]["functionResponse"]["name"], "read");

    host.send(AGENT, "again");
    model.hears("again").fails_with(400, &format!("API key {KEY} is not valid"));
    let error = await_error(&host);
    assert!(error.contains("check GEMINI_API_KEY") && !error.contains(KEY), "{error}");
}

#[test]
fn an_overloaded_provider_is_tried_again_and_an_unknown_model_gives_the_fix() {
    let (host, model) =
        start("anthropic/claude-sonet-4-5", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL");
    host.send(AGENT, "hello");
    model.hears("hello").fails_with(529, "Overloaded");
    model.hears("hello").fails_with(404, "model: claude-sonet-4-5");
    let error = await_error(&host);
    assert!(error.contains("similar: claude-sonnet-4-5") && error.contains("/model"), "{error}");

    host.attach(AGENT).press("/model anthropic/claude-sonnet-4-5\r");
    host.await_screen(AGENT, "anthropic/claude-sonnet-4-5");
    host.ok(&["deliver", AGENT]);
    let turn = model.hears("an earlier turn failed");
    assert_eq!(turn.body["model"], "claude-sonnet-4-5");
}

#[test]
fn a_missing_key_shows_with_its_fix_and_a_bare_call_needs_no_node() {
    let (host, model) = start("openai/gpt-5", "UNUSED", "OLLAMA_HOST");
    assert!(await_error(&host).contains("OPENAI_API_KEY is not set; export OPENAI_API_KEY"));
    host.ok(&["down", "--all"]);

    let bare = |name| {
        let mut call = host.verb(&["agent", "--bare", "--model", name, "Name it."]);
        host.output(call.env("OLLAMA_HOST", &model.url))
    };
    assert_eq!(bare("ollama/small").ok(), "Untitled");
    let refused = bare("olama/small");
    assert!(refused.status == Some(1) && refused.stderr.contains("ollama"), "{refused}");
}
