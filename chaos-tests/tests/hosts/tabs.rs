//! Tabs, as seen from another node and across the death of their own.

use tabmesh_chaos_tests::{Host, until_true};
use tabmesh_protocol::reply::{AgentState, Delivery};

use crate::pair;

#[test]
fn a_killed_node_comes_back_to_the_same_process_screen_and_queue() {
    let (desk, laptop) = pair();
    let reviewer = desk.agent("reviewer");
    laptop.await_agent("reviewer", AgentState::Idle);
    laptop.send("reviewer", "typed");
    reviewer.await_letter("typed");
    reviewer.open_dialog();
    let pid = laptop.await_agent("reviewer", AgentState::Blocked).pid;
    laptop.await_delivery(laptop.send("reviewer", "waiting").id, Delivery::Arrived);
    let screen = desk.await_screen("reviewer", "Allow this?");

    desk.kill_node();
    reviewer.print("written with no node\n");
    assert_eq!(desk.await_agent("reviewer", AgentState::Blocked).pid, pid);
    assert!(desk.await_screen("reviewer", "written with no node").starts_with(screen.trim_end()));
    assert_eq!(reviewer.turns().len(), 1);

    reviewer.go_idle();
    laptop.await_delivery(reviewer.await_letter("waiting").id, Delivery::Typed);
    assert_eq!(reviewer.bodies(), ["typed", "waiting"]);
}

#[test]
fn a_long_home_with_spaces_and_accents_runs_agents_and_links() {
    let desk = Host::loopback_in("desk", &"la très longue résidence ".repeat(6));
    let laptop = Host::loopback("laptop");
    laptop.join(&desk);
    let reviewer = laptop.agent_with("reviewer", &["--on", "desk"]);
    laptop.send("reviewer", "ça va?");
    reviewer.await_letter("ça va?");
    desk.kill_node();
    desk.await_screen("reviewer", "ça va?");
}

#[test]
fn reattaching_to_a_remote_tab_restores_its_modes_and_shift_enter_keeps_its_shift() {
    const SHIFT_ENTER: &str = "\x1b[13;2u";
    let (desk, laptop) = pair();
    let editor = desk.agent("editor");
    laptop.await_agent("editor", AgentState::Idle);
    let first = laptop.attach("editor");
    editor.print("\x1b[>1u\x1b[?1002h\x1b[?1006hmodes set");
    first.await_output("modes set");
    first.detach();

    let mut second = laptop.attach("editor");
    for mode in ["\x1b[>1u", "\x1b[?1002h", "\x1b[?1006h", "\x1b[?2004h"] {
        second.await_output(mode);
    }
    second.press(SHIFT_ENTER);
    until_true("the key to arrive", || editor.input() == SHIFT_ENTER);
}

#[test]
fn a_copy_in_a_remote_tab_reaches_the_viewer_once_and_a_clipboard_read_never() {
    const COPY: &str = "\x1b]52;c;Y29waWVk";
    let (desk, laptop) = pair();
    let editor = desk.agent("editor");
    laptop.await_agent("editor", AgentState::Idle);
    let first = laptop.attach("editor");
    editor.print(&format!("{COPY}\x07\x1b]52;c;?\x07done"));
    let output = first.await_output("done");
    assert!(output.contains(COPY) && output.matches("]52;").count() == 1, "{output:?}");
    first.detach();

    let mut second = laptop.attach("editor");
    assert!(!second.await_output("done").contains("]52;"));
    second.press("x");
    until_true("the key, and nothing before it", || editor.input() == "x");
}
