//! What the node asks of plugins: tools, commands, rules and views.

use std::{collections::HashMap, rc::Rc};

use mlua::{Function, MultiValue, Value};
use serde_json::json;
use tabmesh_protocol::{
    Code, Result, Size, limits,
    reply::{Invocation, Placed, Plan, RuleAnswer, RuleRequest, RuleVerdict, Slot, View, Work},
    request::HostAnswer,
};
use tokio::task::{AbortHandle, spawn_local};

use super::{Entry, Handler, Host};
use crate::{
    lua::{
        Coroutine, Fault, Mode,
        json::{self, Json},
        message, plan,
        values::{Arguments, invalid, word},
    },
    node::Connection,
    project,
};

/// Cells between two views of the status line.
const GAP: u16 = 2;

type Answer = Result<serde_json::Value, String>;

pub async fn serve(host: &Rc<Host>, mut invocations: Connection) -> Result<()> {
    let mut running = HashMap::<u64, AbortHandle>::new();
    while let Some(invocation) = invocations.item::<Invocation>().await? {
        running.retain(|_, task| !task.is_finished());
        if invocation.work == Work::Cancel {
            running.remove(&invocation.id).inspect(|task| task.abort());
        } else {
            running.insert(
                invocation.id,
                spawn_local(answer(host.clone(), invocation)).abort_handle(),
            );
        }
    }
    Ok(())
}

async fn answer(host: Rc<Host>, Invocation { id, agent_id, harness, work }: Invocation) {
    let context =
        |agent: Option<String>| json!({ "agent": agent, "agent_id": agent_id, "harness": harness });
    if work != Work::Ping {
        host.loaded().await;
    }
    let may_register = matches!(work, Work::Tool { .. } | Work::Command { .. });
    let answer = match work {
        Work::Ping | Work::Cancel => Ok(serde_json::Value::Null),
        Work::Tool { name, arguments, agent } => {
            tool(&host, &name, arguments.into(), context(agent)).await
        }
        Work::Command { name, argument, agent } => {
            command(&host, &name, argument, context(agent)).await
        }
        Work::Rule { request } => {
            Ok(json!(rules(&host, &request, context(Some(request.agent.clone()))).await))
        }
        Work::Render { view: Some(name), agent, size } => {
            view(&host, &name, size, &context(agent)).await
        }
        Work::Render { view: None, agent, size } => {
            Ok(json!(status_line(&host, size, &context(agent)).await))
        }
    };
    if may_register {
        // Whoever has the answer finds what the handler has registered. A failure ends the host elsewhere.
        let _ = host.offer().await;
    }
    let (value, error) =
        answer.map_or_else(|error| (json!(null), Some(error)), |value| (value, None));
    if let Err(refusal) = host.call(HostAnswer { id, value, error }).await
        && refusal.code == Code::TooLarge
    {
        let _ =
            host.call(HostAnswer { id, value: json!(null), error: Some(refusal.message) }).await;
    }
}

async fn tool(
    host: &Host,
    name: &str,
    arguments: serde_json::Value,
    context: serde_json::Value,
) -> Answer {
    let mut found = host.registry.select(|entry| match entry {
        Entry::Tool(tool, handler) if tool.name == name => Some(handler.clone()),
        _ => None,
    });
    let handler = found.pop().ok_or_else(|| format!("no plugin has a tool named {name}"))?;
    let results = handler.run(Mode::Act, (Json(arguments), Json(context))).await;
    Ok(said(&handler, results)?.unwrap_or_default().into())
}

async fn command(host: &Host, name: &str, argument: String, context: serde_json::Value) -> Answer {
    let mut found = host.registry.select(|entry| match entry {
        Entry::Command(command, handler) if command.name == name => Some(handler.clone()),
        _ => None,
    });
    let handler = found.pop().ok_or_else(|| format!("no plugin has a command named {name}"))?;
    let results = handler.run(Mode::Act, (argument, Json(context))).await;
    Ok(said(&handler, results)?.into())
}

/// What a tool or a command has returned, as text. With `nil` and a message it has refused, which is
/// no fault of its own.
fn said(handler: &Handler, results: Result<MultiValue, Fault>) -> Result<Option<String>, String> {
    handler.settle(read(handler, results, |mut results| {
        let text = match json::from_lua(&handler.plugin.lua, &results.next::<Value>("result")?)? {
            serde_json::Value::Null => {
                return Ok(results.next::<Option<String>>("message")?.map_or(Ok(None), Err));
            }
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        if text.len() > limits::BODY {
            return Ok(Err(format!("the result is longer than {} MiB", limits::BODY >> 20)));
        }
        Ok(Ok(Some(text)))
    }))?
}

/// Every rule is asked, since one may keep a record of what it sees.
async fn rules(
    host: &Host,
    request: &RuleRequest,
    context: serde_json::Value,
) -> Option<RuleAnswer> {
    let mut asked = json!(request);
    for key in ["agent_id", "harness"] {
        asked[key] = context[key].clone();
    }
    let mut strictest = None::<RuleAnswer>;
    for rule in host
        .registry
        .select(|entry| if let Entry::Rule(rule) = entry { Some(rule.clone()) } else { None })
    {
        let root = rule.plugin.origin.project();
        let is_covered =
            root.map_or(Some(true), |root| Some(project::covers(root, request.cwd.as_ref()?)));
        if is_covered == Some(false) {
            continue;
        }
        let verdict = read(&rule, rule.run(Mode::Act, Json(asked.clone())).await, |mut results| {
            let verdict = results.next::<Option<String>>("verdict")?;
            let verdict =
                verdict.map(|verdict| word::<RuleVerdict>(&verdict, "verdict")).transpose()?;
            match (verdict, results.next::<Option<String>>("reason")?) {
                (None, Some(failure)) => Err(invalid(failure)),
                (verdict, reason) => Ok(verdict.map(|verdict| (verdict, reason))),
            }
        });
        let verdict =
            rule.settle_unseen(verdict).unwrap_or_else(|why| Some((RuleVerdict::Ask, Some(why))));
        // An agent whose folder is not known may be outside the project.
        if let Some((verdict, reason)) =
            verdict.filter(|(it, _)| is_covered.is_some() || *it != RuleVerdict::Allow)
            && strictest.as_ref().is_none_or(|so_far| verdict > so_far.verdict)
        {
            strictest = Some(RuleAnswer { plugin: rule.plugin.name.clone(), verdict, reason });
        }
    }
    strictest
}

struct Shown {
    slot: Slot,
    prepare: Option<Function>,
    render: Rc<Handler>,
}

fn views(host: &Host, is_it: impl Fn(&View) -> bool) -> Vec<Shown> {
    host.registry.select(|entry| match entry {
        Entry::View(view, prepare, render) if is_it(view) => {
            Some(Shown { slot: view.slot, prepare: prepare.clone(), render: render.clone() })
        }
        _ => None,
    })
}

async fn view(host: &Host, name: &str, size: Size, context: &serde_json::Value) -> Answer {
    let view = views(host, |view| view.name == name).pop();
    let view = view.ok_or_else(|| format!("no plugin has a view named {name}"))?;
    view.render.settle(compose(&view, size, context).await).map(|plan| json!(plan))
}

/// A view that fails is left out, so that the others still show.
async fn status_line(host: &Host, size: Size, context: &serde_json::Value) -> Plan {
    let (mut line, mut left) = (Plan::default(), 0u16);
    for view in views(host, |view| view.slot == Slot::Status) {
        if left >= size.cols {
            break;
        }
        let size = Size { cols: size.cols - left, ..size };
        let plan =
            view.render.settle_unseen(compose(&view, size, context).await).unwrap_or_default();
        let width = plan.items.iter().map(|it| it.rect.x + it.rect.width).max();
        line.items.extend(plan.items.into_iter().map(|mut it: Placed| {
            it.rect.x += left;
            it
        }));
        left = left.saturating_add(width.map_or(0, |width| width.saturating_add(GAP)));
    }
    line
}

async fn compose(view: &Shown, size: Size, context: &serde_json::Value) -> Result<Plan, Fault> {
    let mut context = context.clone();
    (context["width"], context["height"]) = (size.cols.into(), size.rows.into());
    let prepared = match &view.prepare {
        Some(prepare) => {
            Coroutine::new(&view.render.plugin, prepare, Mode::Prepare)
                .run(Json(context.clone()))
                .await?
        }
        None => MultiValue::new(),
    };
    let results = view.render.run(Mode::Compose, (Json(context), prepared)).await;
    read(&view.render, results, |mut results| {
        let plan = plan::read(results.next("plan")?, size, view.slot);
        plan.map_err(|error| invalid(format!("bad render plan: {}", message(&error))))
    })
}

/// Reads what a handler has returned. What is wrong with that is placed at the handler's first line.
fn read<T>(
    handler: &Handler,
    results: Result<MultiValue, Fault>,
    read: impl FnOnce(Arguments) -> mlua::Result<T>,
) -> Result<T, Fault> {
    read(Arguments::new(results?)).map_err(|error| Fault::of(&handler.function, message(&error)))
}
