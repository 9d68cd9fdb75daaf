//! The report, budgets and pauses, over the tokens of a real agent.

use tabmesh_chaos_tests::{Host, clis::NATIVE};
use tabmesh_protocol::reply::{AgentState, Budget};

use crate::tmux::Tmux;

#[test]
#[ignore = "needs tmux"]
fn an_agent_is_paused_capped_and_reported_on_and_its_work_lands_from_the_report() {
    let desk = Host::loopback("desk");
    let project = desk.project(&NATIVE);
    desk.sh(
        "cd project; touch README; git add .; git -c user.name=a -c user.email=a@b commit -qm a",
    );
    project.run("builder", &["--harness", "native", "--worktree"]);
    desk.await_agent("builder", AgentState::Idle);
    // This folder is in no project.
    let mut tmux = Tmux::open(&desk);
    tmux.sees("○ builder");
    tmux.press("H");
    tmux.sees("paused; u resumes it");
    desk.send("builder", "the job");
    tmux.press("Qp 5 \r");
    tmux.sees("0 of 5");
    assert_eq!(desk.json::<Vec<Budget>>(&["budget"])[0].name, desk.agents()[0].project);

    tmux.press("u");
    project.model.hears("the job").uses((NATIVE.shell)("echo retries = 3 > made.toml"));
    tmux.sees("asks to use");
    tmux.press("a");
    tmux.sees("Allow exactly this always");
    tmux.press("!");
    project.model.hears("").says("It is made.");
    tmux.sees("over budget until");
    tmux.sees("of 5, used up");

    tmux.press("Y");
    tmux.sees("1 file +1 -0  L lands");
    let screen = tmux.sees(" output");
    assert!(screen.contains("█ working") && screen.contains("= paused"), "{screen}");
    tmux.press("jjL");
    tmux.sees("Land the work of builder?");
    tmux.press("y");
    tmux.sees("Landed builder");
    tmux.press("\r");
    tmux.sees("0 to land");
}
