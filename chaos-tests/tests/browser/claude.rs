//! Real Claude Code on another host, against a scripted model, worked from the page alone.

use tabmesh_chaos_tests::{Lan, clis::CLAUDE};

use crate::browser::Browser;

#[test]
#[ignore = "needs root, the agent CLIs, Chromium and Node.js"]
fn its_requests_are_answered_and_its_turns_interrupted() {
    let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
    let project = desk.project(&CLAUDE);
    project.run("builder", &[&["--", CLAUDE.name], CLAUDE.habits.options].concat());
    let (model, shell) = (&project.model, CLAUDE.shell);
    let mut browser = Browser::open(&laptop);
    browser.visit("agents/builder");
    browser.sees(".screen[data-live=true]");
    browser.step(&["type", "Make three files"]);
    browser.sees(".xterm-rows > div:has-text('Make three files')");
    browser.press("Enter");

    model.hears("Make three files").uses(shell("touch allowed"));
    browser.sees(".bar :text-is('blocked')");
    browser.visit("approvals");
    browser.sees("pre:text-is('touch allowed')");
    browser.push("Allow once");
    model.hears("").uses(shell("touch denied"));
    browser.sees("pre:text-is('touch denied')");
    browser.push("Deny");
    browser.submit(&[("reason", "One is enough.")]);

    // The model never answers this request, so only the interruption can end the turn.
    let stalled = model.hears("One is enough.");
    browser.sees("text=Nothing to approve");
    browser.visit("agents/builder");
    browser.sees(".bar :text-is('working')");
    browser.push("Interrupt");
    browser.sees(".xterm-rows > div:has-text('Interrupted')");
    browser.sees(".bar :text-is('idle')");
    drop(stalled);

    // A request that is answered in Claude Code's own dialog is no longer offered.
    browser.visit("agents/builder/messages");
    browser.click("role=textbox[name='Your message']");
    browser.enter("Now the third.");
    model.hears("Now the third.").uses(shell("touch escaped"));
    browser.sees(".stage[data-state=received]");
    browser.visit("agents/builder");
    browser.sees("role=link[name=/Approvals.*1/]");
    browser.sees(&format!(".xterm-rows > div:has-text({:?})", CLAUDE.habits.permission));
    browser.sees(".screen[data-live=true]");
    browser.press("Escape");
    browser.sees(".bar :text-is('idle')");
    browser.visit("approvals");
    browser.sees("text=Nothing to approve");
    assert_eq!(desk.sh("ls project"), "allowed\n");
}
