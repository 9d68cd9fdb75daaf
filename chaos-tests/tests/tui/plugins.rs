//! Real Lua behind the screen.

use std::fs;

use tabmesh_chaos_tests::{Host, until_true};

use crate::tmux::Tmux;

const INIT: &str = r#"local greeted = "nobody"
tabmesh.view.register({ name = "who", slot = "status", render = function() return "met " .. greeted end })
tabmesh.view.register({ name = "broken", title = "Broken", render = function() error("on purpose") end })
tabmesh.command.register({ name = "greet", description = "Ask for a name", run = function()
    greeted = tabmesh.dialog.input("Who is there?")
    tabmesh.redraw()
end })
tabmesh.key.bind("J", "greet")
"#;

#[test]
#[ignore = "needs tmux"]
fn the_stock_plugins_page_panel_and_theme_show_and_outlast_a_restart() {
    let desk = Host::loopback("desk");
    let agent = desk.agent("reviewer");
    let mut tmux = Tmux::open(&desk);
    desk.ok(&["plugin", "reload"]);
    tmux.sees("Dashboard");
    tmux.press(":dash");
    tmux.sees("Dashboard (page)");
    tmux.press("\r");
    tmux.sees("plugin stock");
    tmux.sees("Agents (1)");
    tmux.press("\r");
    tmux.sees("reviewer on desk");
    tmux.press("\x02:todo\r");
    tmux.sees("Nothing yet.");

    let colours = |tmux: &Tmux| {
        let screen = tmux.run(&["capture-pane", "-pe"]).stdout;
        screen.lines().next().unwrap_or_default().contains("[48;")
    };
    assert!(!colours(&tmux));
    tmux.press("\x02:theme\r");
    tmux.sees("╔ Plugin stock");
    tmux.press("1");
    until_true("the theme", || colours(&tmux));

    desk.ok(&["down"]);
    tmux.sees("the node is down");
    desk.ok(&["up"]);
    desk.ok(&["plugin", "reload"]);
    tmux.loses("the node is down");
    tmux.press("\x02:theme off\r");
    until_true("the usual colours", || !colours(&tmux));
    assert_eq!(agent.input(), "");
}

#[test]
#[ignore = "needs tmux"]
fn a_persons_own_lua_adds_a_key_a_dialog_and_a_status_line_and_its_error_names_the_line() {
    let desk = Host::loopback("desk");
    fs::write(desk.home().path().join("init.lua"), INIT).unwrap();
    desk.ok(&["plugin", "reload"]);
    let mut tmux = Tmux::open(&desk);
    tmux.sees("met nobody");
    tmux.press(":broken\r");
    tmux.sees("init.lua:3:");
    tmux.press("J");
    tmux.sees("Who is there?");
    tmux.press("Ada\r");
    tmux.sees("met Ada");
}
