use std::{collections::BTreeMap, io::BufRead};

use serde_json::{Value, json};

use super::assert_says;
use crate::rig::{Node, until};

#[test]
fn the_annotations_name_each_function_of_the_api_and_its_kind() {
    // Calls each function with no arguments while a view is composed.
    let node = Node::with_lua(
        r#"
        may_read = {}
        local function try(path, value)
          if type(value) == "table" then
            for name, inner in pairs(value) do try(path .. "." .. name, inner) end
          elseif type(value) == "function" then
            local ok, problem = pcall(value)
            may_read[path] = ok or not problem:find("can only read")
          end
        end
        tabmesh.view.register { name = "probe", render = function() try("tabmesh", tabmesh) end }"#,
    );
    assert_eq!(node.composed(Some("probe"))["ok"]["items"], json!([]));

    let annotations = node.ok(&["plugin", "types"]);
    let annotated = annotations.split("\n\n").filter_map(|block| {
        let name = block.split_once("\nfunction tabmesh.")?.1.split_once('(')?.0;
        let kind = block.trim_start_matches('-').split_once(". ")?.0;
        assert!(["Read", "Change", "Wait"].contains(&kind), "{block}");
        Some((format!("tabmesh.{name}"), kind == "Read"))
    });
    assert_eq!(node.eval("return may_read")[0], json!(BTreeMap::from_iter(annotated)));
}

#[test]
fn hooks_see_events_in_order_from_the_start_of_loading_even_if_they_wait() {
    let node = Node::with_lua(
        r#"
        seen = {}
        assert(tabmesh.request("send", { to = "operator", text = "while loading" }))
        tabmesh.on("message", function(event)
          local message = assert(tabmesh.request("show", { id = event.id }))
          tabmesh.timer.sleep(message.body == "1" and 0.2 or 0)
          seen[#seen + 1] = message.body
        end)"#,
    );
    node.mute("worker");
    for text in ["1", "2", "3"] {
        node.ok(&["send", "worker", text]);
    }
    node.await_lua("seen[#seen] == '3'");
    assert_eq!(node.eval("return seen")[0], json!(["while loading", "1", "2", "3"]));
    assert_says(node.raised("tabmesh.on('mesage', print)"), &["no event of the type \"mesage\""]);
}

#[test]
fn a_hook_that_is_added_later_sees_what_its_plugin_does_next_and_nothing_earlier() {
    let node = Node::with_lua("");
    node.mute("worker");
    for text in ["first", "second"] {
        node.ok(&["send", "worker", "unhooked"]);
        let sent = node.eval(&format!(
            "seen = {{}}
            hook = tabmesh.on('message', function(event) seen[#seen + 1] = event.id end)
            return assert(tabmesh.request('send', {{ to = 'worker', text = '{text}' }})).id"
        ));
        node.await_lua("#seen > 0");
        assert_eq!(node.eval("hook:cancel() return seen")[0], sent);
    }
}

#[test]
fn requests_bridge_empty_tables_nulls_streams_and_refusals() {
    let node = Node::with_lua("");
    node.mute("worker");
    let sent = "local sent = assert(tabmesh.request('send', { to = 'worker', text = 'hi', attachments = {} }))";
    assert_eq!(
        node.eval(&format!("{sent} return sent.warning == nil, sent.to")),
        json!([true, "worker"])
    );
    assert_eq!(node.eval("return tabmesh.request('claims', {})"), json!([[]]));
    assert_eq!(node.eval("return tabmesh.request('events')[1].cursor"), json!([1]));
    let kept = "return tabmesh.json.encode(tabmesh.json.decode('{\"a\":[],\"b\":{},\"c\":[null,1.5],\"d\":null}'))";
    assert_eq!(node.eval(kept)[0], r#"{"a":[],"b":{},"c":[null,1.5]}"#);

    for (request, code) in [
        ("'show', { id = 'zz' }", "not_found"),
        ("'no_such_op'", "usage"),
        ("'invite'", "denied"),
        ("'host_offer'", "denied"),
        ("'events', { follow = true }", "invalid"),
    ] {
        let results = node.eval(&format!("return tabmesh.request({request})"));
        assert!(results[0].is_null() && results[1].is_string() && results[2] == code, "{results}");
    }
    assert_says(
        node.raised("tabmesh.request('send', 'hi')"),
        &["`fields` must be a table, not a string"],
    );
    assert_says(node.raised("local t = {} t.t = t tabmesh.request('send', t)"), &["holds itself"]);
}

#[test]
fn a_tool_gets_its_arguments_and_caller_and_may_refuse() {
    let node = Node::with_lua(
        r#"
        tabmesh.tool.register { name = "bare", description = "d", parameters = {}, run = function() return "plain" end }
        tabmesh.tool.register {
          name = "echo", description = "d",
          parameters = { properties = { required = { type = "object", properties = {} } }, required = {} },
          run = function(arguments, context)
            if arguments.refuse then return nil, "not today" end
            return { got = arguments.list, by = context.agent }
          end,
        }"#,
    );
    node.mute("worker");
    let tools = node.reply(json!({ "op": "plugin_tools" }));
    assert_eq!(tools[0]["parameters"], json!({ "type": "object", "properties": {} }));
    let inner = json!({ "required": { "type": "object", "properties": {} } });
    assert_eq!(
        tools[1]["parameters"],
        json!({ "type": "object", "properties": inner, "required": [] })
    );

    let call = |name, arguments| {
        node.request(
            json!({ "op": "call_tool", "as": "worker", "name": name, "arguments": arguments }),
        )
    };
    assert_eq!(call("bare", json!({}))["ok"], "plain");
    for _ in 0..6 {
        assert_says(call("echo", json!({ "refuse": true })), &["error", "not today"]);
    }
    assert_eq!(call("echo", json!({ "list": [] }))["ok"], r#"{"by":"worker","got":[]}"#);

    for (name, why) in [
        ("bash", "built-in"),
        ("inbox", "built-in"),
        ("a b", "cannot be"),
        ("echo", "init already has"),
    ] {
        assert_says(
            node.raised(&format!("tabmesh.tool.register {{ name = '{name}', run = print }}")),
            &[why],
        );
    }
}

#[test]
fn the_strictest_rule_wins_and_one_that_fails_asks() {
    let node = Node::with_lua(
        r#"
        tabmesh.rule.register(function() return "allow" end)
        tabmesh.rule.register(function(call) if call.subject:find("rm") then return "deny", "no removing" end end)
        tabmesh.rule.register(function(call) if call.subject:find("crash") then error("oops") end end)
        tabmesh.rule.register(function(call) if call.subject == "typo" then return "alow" end end)"#,
    );
    node.mute("worker");
    assert_eq!(node.ruled("ls", "")["allow"], true);
    assert_says(node.ruled("rm crash", ""), &["\"allow\":false", "no removing"]);
    assert_eq!(node.ruled("crash", ""), Value::Null);
    assert_eq!(node.ruled("typo", ""), Value::Null);
    node.await_json(&["inbox"], |inbox| inbox.to_string().contains("init.lua:4: oops"));
}

#[test]
fn a_plan_is_coerced_cleaned_and_clipped() {
    let node = Node::with_lua(
        r#"
        tabmesh.view.register {
          name = "page",
          prepare = function() return tabmesh.request("status").node end,
          render = function(view, name)
            return {
              { text = { name .. "\27[2J\n", { text = 7, tone = "good" } }, x = view.width / 3, width = 99 },
              { kind = "table", y = 3, rows = { { "a", command = ":go" } } },
              { kind = "box", y = 50 },
            }
          end,
        }
        for name, text in ("a=日本 b=fails c=two"):gmatch("(%w)=([^ ]+)") do
          tabmesh.view.register { name = name, slot = "status", render = function() return assert(text ~= "fails") and text end }
        end"#,
    );
    let phrase = |text, tone| json!({ "text": text, "tone": tone });
    let lines = json!([[phrase("desk[2J", "plain")], [phrase("", "plain"), phrase("7", "good")]]);
    let rows = json!([{ "cells": [phrase("a", "plain")], "command": "go" }]);
    assert_eq!(
        node.composed(Some("page"))["ok"]["items"],
        json!([
            { "rect": { "x": 6, "y": 0, "width": 14, "height": 5 }, "kind": "text", "lines": lines, "wrap": false },
            { "rect": { "x": 0, "y": 3, "width": 20, "height": 2 }, "kind": "table", "header": [], "rows": rows },
        ])
    );
    let status = node.composed(None);
    let spans = status["ok"]["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["rect"]["x"], it["rect"]["width"]]));
    assert_eq!(Value::from_iter(spans), json!([[0, 4], [6, 3]]));
}

#[test]
fn timers_and_schedules_run_until_they_are_cancelled() {
    let node = Node::with_lua(
        r#"
        ticks = 0
        tabmesh.timer.after(0, function() cancelled = true end):cancel()
        tabmesh.timer.after(0.01, function() once = true end)
        tabmesh.timer.cron(" * * * * * * ", function() scheduled = true end)
        every = tabmesh.timer.every(0.01, function()
          ticks = ticks + 1
          if ticks == 3 then every:cancel() end
        end)"#,
    );
    node.await_lua("once and ticks == 3");
    node.eval("scheduled = false");
    node.await_lua("scheduled");
    assert_eq!(node.eval("return ticks, cancelled"), json!([3, null]));
    assert_says(node.raised("tabmesh.timer.cron('daily', print)"), &["is not a schedule"]);
    assert_says(node.raised("tabmesh.timer.sleep(-1)"), &["seconds from 0 up, not -1"]);
}

#[test]
fn a_wait_works_inside_a_module_and_a_plugins_own_coroutine() {
    let node = Node::with_lua("");
    node.put(
        "home/lua/slow/init.lua",
        "\u{feff}#!/usr/bin/lua\r\nreturn tabmesh.request('status').node\r\n",
    );
    let code =
        "local next = coroutine.wrap(function() coroutine.yield(require 'slow') return 2 end)";
    assert_eq!(node.eval(&format!("{code} return next(), next()")), json!(["desk", 2]));
    assert_says(node.raised("require 'absent.one'"), &["not found", "home/lua/absent/one.lua"]);
}

#[test]
fn streams_and_files_outlast_a_reload() {
    let node = Node::with_lua("path = tabmesh.plugin.data_folder() .. '/kept'");
    node.eval("assert(tabmesh.stream.append('log', { n = 1 })) assert(tabmesh.stream.append('log', 'two'))");
    node.eval("assert(tabmesh.fs.write(path, 'old', { mode = 448 })) assert(tabmesh.fs.write(path, 'new'))");
    node.put("home/config.toml", "\u{feff}[plugin.init]\r\nsize = 3\r\n");
    node.ok(&["plugin", "reload"]);
    let read = "return tabmesh.stream.read('log')[1].value.n, tabmesh.stream.read('log', { last = 1 })[1].value";
    assert_eq!(node.eval(read), json!([1, "two"]));
    let read = "return tabmesh.fs.read(path), tabmesh.fs.stat(path).mode, tabmesh.settings().plugin.init.size";
    assert_eq!(node.eval(read), json!(["new", 0o700, 3]));
}

#[test]
fn a_dialog_returns_its_answer_and_screens_learn_of_later_registrations() {
    let node = Node::with_lua("");
    let mut changes = node.begin(json!({ "op": "follow_extensions" })).lines();
    let mut await_field = |pointer: &str| {
        until(pointer, || {
            serde_json::from_str::<Value>(&changes.next()?.ok()?).ok()?.pointer(pointer).cloned()
        })
    };
    node.eval("tabmesh.spawn(function() answer = tabmesh.dialog.confirm('Go on?') end)");
    let id = await_field("/item/dialogs/0/id");
    node.reply(json!({ "op": "dialog_answer", "id": id, "answer": "No" }));
    node.await_lua("answer == false");
    assert_says(
        node.eval("return tabmesh.dialog.input { title = 'Name?', timeout = 0.05 }"),
        &["null", "in time"],
    );

    node.eval("tabmesh.theme.set { name = 'mine', colours = { Accent = '#FF0000' } }");
    assert_eq!(await_field("/item/theme/colours"), json!({ "accent": "#ff0000" }));
    node.eval("tabmesh.key.bind('Q', 'eval 1') tabmesh.key.bind('Q', ':eval 2')");
    assert_eq!(await_field("/item/keys/0/line"), "eval 2");
}
