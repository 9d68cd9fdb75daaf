use serde_json::json;

use super::assert_says;
use crate::rig::Node;

#[test]
fn a_plugin_that_fails_to_load_names_its_line_leaves_nothing_and_stops_no_other() {
    let node = Node::with_lua("");
    // Longer than the part of a path that Lua keeps.
    let folder = "a-folder-with-a-name-that-is-far-too-long-for-an-error-of-lua/bad";
    let first = "tabmesh.command.register { name = 'half', run = print } tabmesh.spawn(os.exit)";
    node.put(&format!("{folder}/init.lua"), "");
    node.put(&format!("{folder}/lua/binary.lua"), "\x1bLuaT");
    node.ok(&["plugin", "add", folder]);
    for (code, why) in [
        ("local = 1", "expected"),
        ("error({})", "table"),
        ("os.exit(1)", "cannot end the host"),
        ("require 'binary'", "binary chunk"),
        ("coroutine.yield()", "cannot yield"),
        ("setmetatable({}, { __gc = print })", "__gc"),
        ("tabmesh.command.register { name = 'x', rum = print }", "no field `rum`"),
        ("local s = 'x' while true do s = s .. s end", "not enough memory"),
        (
            "hoard = {} while true do hoard[#hoard + 1] = ('x'):rep(1000) .. #hoard end",
            "not enough memory",
        ),
        ("while true do end", "endless loop"),
    ] {
        node.put(&format!("{folder}/init.lua"), &format!("\u{feff}#!lua\r\n{first}\r\n{code}\r\n"));
        let line = format!("{}/{folder}/init.lua:3: ", node.folder.path().display());
        assert_says(node.complaint(&["plugin", "reload"]), &[&line, why]);
        assert_eq!(node.listed("bad")["state"], "failed");
        assert_eq!(node.refusal(&["plugin", "run", "half"]), "not_found");
        assert_eq!(node.eval("return 1"), json!([1]));
    }
}

#[test]
fn nothing_that_catches_errors_keeps_an_endless_loop_going() {
    let loops = [
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "while true do load(spin) end",
        "local _ <close> = setmetatable({}, { __close = spin }) spin()",
    ];
    let register = |(index, code)| {
        format!(
            "tabmesh.command.register {{ name = 'loop{index}', run = function() {code} end }}\n"
        )
    };
    let commands = String::from_iter(loops.iter().enumerate().map(register));
    let node = Node::with_lua(&format!("local function spin() while true do end end\n{commands}"));
    node.eval("same_host = true");
    for index in 0..loops.len() {
        assert_says(
            node.complaint(&["plugin", "run", &format!("loop{index}")]),
            &["init.lua:1: ", "endless loop"],
        );
    }
    assert_eq!(node.eval("print(io.read()) io.write('x') return same_host"), json!([true]));
}

#[test]
fn a_hook_that_keeps_failing_is_detached_and_the_person_is_told() {
    let node = Node::with_lua(
        "calls, seen = 0, 0
        tabmesh.on('message', function() calls = calls + 1 error('broken') end)
        tabmesh.on('message', function(event) if event.to == 'worker' then seen = seen + 1 end end)",
    );
    node.mute("worker");
    for _ in 0..7 {
        node.ok(&["send", "worker", "hi"]);
    }
    node.await_lua("seen == 7");
    assert_eq!(node.eval("return calls"), json!([5]));
    assert_says(node.listed("init"), &["\"loaded\"", "detached", "init.lua:2: broken"]);
    node.await_json(&["inbox"], |inbox| inbox.to_string().contains("detached"));
}

#[test]
fn a_function_that_fails_each_time_it_is_spawned_is_detached() {
    let node = Node::with_lua(
        "calls = 0
        for _ = 1, 20 do tabmesh.spawn(function() calls = calls + 1 error('broken') end) end
        tabmesh.spawn(function() is_over = true end)",
    );
    node.await_lua("is_over");
    assert_eq!(node.eval("return calls"), json!([5]));
    assert_says(node.listed("init"), &["detached", "init.lua:2: broken"]);
}

#[test]
fn a_bad_plan_names_its_render_function() {
    let node = Node::with_lua(
        "\ntabmesh.view.register { name = 'v', render = function() return plan end }",
    );
    for (plan, why) in [
        ("{ 'fine', { kind = 'chart' } }", "item 2: there is no kind \\\"chart\\\""),
        ("{ text = 'a', tone = 'pink' }", "unknown tone `pink`"),
        ("{ kind = 'gauge', ratio = 'half' }", "`ratio` must be a number"),
        ("{ kind = 'table', rows = { { 'a', nil, 'c' } } }", "none of them nil"),
        ("('x'):rep(1 << 20)", "at most 256 KiB"),
    ] {
        node.eval(&format!("plan = {plan}"));
        assert_says(node.composed(Some("v")), &["init.lua:2: bad render plan", why]);
        node.eval("plan = 'good again'");
        assert_says(node.composed(Some("v")), &["good again"]);
    }
}

#[test]
fn a_plugin_that_is_stuck_in_c_is_left_out_of_the_next_host_until_a_reload() {
    let node = Node::with_lua("");
    node.sh("mkfifo pipe");
    node.put("stuck/init.lua", "io.open(tabmesh.plugin.folder .. '/../pipe')");
    assert_says(node.complaint(&["plugin", "add", "stuck"]), &["stuck/init.lua"]);
    assert_eq!(node.listed("init")["state"], "loaded");
    assert_says(
        node.listed("stuck"),
        &["\"failed\"", "stuck/init.lua", "stuck in a library function"],
    );
    node.put("stuck/init.lua", "");
    node.ok(&["plugin", "reload"]);
}
