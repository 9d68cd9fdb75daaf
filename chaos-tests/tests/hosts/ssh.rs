//! `add`, and links that ride on SSH, with real OpenSSH at both ends.

use std::fs;

use tabmesh_chaos_tests::{Host, Lan, await_links, ssh::Sshd, until, until_true};
use tabmesh_protocol::{
    Code,
    reply::{AgentState, Inbox},
};

/// The processes of a host whose command lines match.
fn processes(host: &Host, pattern: &str) -> String {
    host.output(host.program("pgrep").args(["-af", pattern])).stdout
}

#[track_caller]
fn await_path(from: &Host, to: &Host, path: &str) {
    until_true(&format!("{} to reach {} by {path}", from.name, to.name), || {
        from.peer(to).and_then(|peer| peer.path).is_some_and(|it| it.starts_with(path))
    });
}

/// A laptop, and a box that admits only its SSH.
fn firewalled(lan: &Lan) -> (Host, Host) {
    let (laptop, build) = (lan.host("laptop"), lan.host("box"));
    build.link().admit_only_ssh_from(&laptop);
    (laptop, build)
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_machine_behind_a_jump_host_is_added_and_its_agents_work_lands_in_two_commands_more() {
    let lan = Lan::default();
    let [laptop, jump, build] = ["laptop", "jump", "box"].map(|name| lan.host(name));
    build.link().admit_only_ssh_from(&jump);
    let servers = [Sshd::start(&jump), Sshd::start(&build)];
    servers[0].introduce_to(&laptop, "");
    servers[1].introduce_to(&laptop, "ProxyJump jump\nRequestTTY force\nRemoteCommand tmux");
    build.sh("echo 'printf \"welcome to the box\"' > .bashrc");
    laptop.sh("git init -q -b main repo; cd repo; echo one > notes; git add .
               git -c user.name=a -c user.email=a@b commit -qm one");

    let refused = laptop.output(&mut laptop.adding(&["box"]));
    assert!(
        refused.status == Some(1) && refused.stderr.contains(".local/bin/tabmesh"),
        "{refused}"
    );
    assert!(!build.path("user/.local").exists());

    let mut terminal = laptop.terminal(&laptop.adding(&[" box "]));
    terminal.await_output("[y/N]");
    terminal.press("Y\r");
    terminal.await_output("box is one of your machines (ssh box)");
    assert_eq!(terminal.await_exit(), 0);

    let in_repo =
        |args: &[&str]| laptop.output(laptop.verb(args).current_dir(laptop.path("user/repo")));
    let job = "echo two >> notes; tabmesh ready; cat";
    in_repo(&["run", "coder", "--on", "box", "--worktree", "--detach", "--", "sh", "-c", job]).ok();
    let coder = laptop.await_agent("coder", AgentState::Idle);
    in_repo(&["land", "coder"]).ok();
    assert_eq!(fs::read_to_string(laptop.path("user/repo/notes")).unwrap(), "one\ntwo\n");

    // Another build is there, so this one replaces it.
    let installed = build.path("user/.local/bin/tabmesh");
    build.sh(&format!("cp {0:?} other; echo >> other; mv other {0:?}", installed));
    let (length, node) = (installed.metadata().unwrap().len(), build.status().pid);
    laptop.add(&build);
    assert_eq!(installed.metadata().unwrap().len(), length - 1);
    assert_ne!(build.status().pid, node);
    assert_eq!(laptop.await_agent("coder", AgentState::Idle).pid, coder.pid);

    let taken = laptop.output(&mut laptop.adding(&["box", "--yes", "--name", "Laptop"]));
    assert!(taken.status == Some(3) && !taken.stderr.contains("this will"), "{taken}");
    let renamed = laptop.output(&mut laptop.adding(&["box", "--yes", "--name", "CI"])).ok();
    assert!(renamed.starts_with("ci is one of your machines"), "{renamed}");

    laptop.ok(&["remove", "ci"]);
    until_true("the tunnel to end", || {
        processes(&laptop, "ssh").is_empty() && processes(&build, "remote tunnel").is_empty()
    });
    laptop.output(&mut laptop.adding(&["box", "--yes", "--name", "box"])).ok();
    await_path(&laptop, &build, "ssh box");
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn machines_that_different_members_have_added_reach_each_other() {
    let lan = Lan::default();
    let ((laptop, build), desk, vm) = (firewalled(&lan), lan.host("desk"), lan.host("vm"));
    // UDP passes between these two alone.
    vm.link().be_deaf_to(&[&laptop, &build]);
    let servers = [Sshd::start(&build), Sshd::start(&vm)];
    servers[0].introduce_to(&laptop, "");
    servers[1].introduce_to(&desk, "");
    laptop.join(&desk);
    laptop.add(&build);
    desk.add(&vm);
    await_path(&laptop, &vm, "through desk");
    await_path(&build, &vm, "through ");
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn other_members_reach_it_through_the_one_that_added_it_for_mail_claims_and_attach() {
    let lan = Lan::default();
    let ((laptop, build), desk) = (firewalled(&lan), lan.host("desk"));
    let sshd = Sshd::start(&build);
    sshd.introduce_to(&laptop, "");
    laptop.join(&desk);
    laptop.add(&build);
    await_path(&desk, &build, "through laptop");
    await_path(&build, &desk, "through laptop");

    let coder = build.agent("coder");
    desk.await_agent("coder", AgentState::Idle);
    desk.send("coder", "from the desk");
    coder.await_letter("from the desk");
    // The desk founded the mesh, and so is its arbiter.
    build.ok(&["claim", "--as", "coder", "--name", "gpu", "--confirmed"]);
    assert_eq!(desk.refusal(&["claim", "--name", "gpu"]).code, Code::Conflict);
    let terminal = desk.attach("coder");
    coder.print("seen from afar");
    terminal.await_output("seen from afar");
    terminal.detach();

    laptop.ok(&["restart"]);
    await_links(&[&laptop, &build]);
    desk.send("coder", "after the restart");
    coder.await_letter("after the restart");
    await_path(&desk, &build, "through laptop");
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn the_tunnel_comes_back_after_a_cut_sleep_and_a_crash_but_leaves_a_node_that_was_put_down() {
    let (laptop, build) = firewalled(&Lan::default());
    let sshd = Sshd::start(&build);
    sshd.introduce_to(&laptop, "");
    laptop.add(&build);
    let coder = build.agent("coder");
    laptop.await_agent("coder", AgentState::Idle);
    let flows = |text| {
        laptop.send("coder", text);
        coder.await_letter(text);
    };

    laptop.link().cut();
    laptop.await_offline(&build);
    laptop.link().heal();
    flows("after a cut");

    laptop.while_asleep(|| {
        laptop.link().cut();
        build.await_offline(&laptop);
        laptop.link().change_address();
        build.link().admit_only_ssh_from(&laptop);
        laptop.link().heal();
    });
    flows("after sleep");

    build.signal(build.status().pid, "KILL");
    flows("after a crash");

    let before = processes(&build, "remote tunnel");
    build.ok(&["down"]);
    laptop.await_offline(&build);
    until_true("a tunnel that waits", || {
        processes(&build, "remote tunnel").lines().any(|it| !before.contains(it))
    });
    laptop.send("coder", "once it is up");
    assert_eq!(build.refusal(&["status"]).code, Code::NodeDown);
    build.ok(&["up"]);
    coder.await_letter("once it is up");
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_silent_tunnel_is_replaced_by_one_login() {
    let (laptop, build) = firewalled(&Lan::default());
    let sshd = Sshd::start(&build);
    sshd.introduce_to(&laptop, "");
    laptop.add(&build);
    let coder = build.agent("coder");
    laptop.await_agent("coder", AgentState::Idle);
    let ended = || laptop.log().matches("a tunnel over SSH has ended").count();
    let (before, tunnel) = (ended(), processes(&laptop, "remote tunnel"));
    let pids = tunnel.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap());
    pids.for_each(|pid| laptop.signal(pid, "STOP"));
    laptop.send("coder", "past the silent one");
    coder.await_letter("past the silent one");
    assert_eq!(ended() - before, 1);
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_node_that_loses_its_store_logs_in_again_and_refills_over_ssh() {
    let (laptop, build) = firewalled(&Lan::default());
    let sshd = Sshd::start(&build);
    sshd.introduce_to(&laptop, "");
    laptop.add(&build);
    build.agent("coder");
    laptop.ok(&["down"]);
    fs::write(laptop.home().state().join("store.db"), "no database").unwrap();
    laptop.ok(&["up"]);
    await_path(&laptop, &build, "ssh box");
    laptop.await_agent("coder", AgentState::Idle);
    assert!(laptop.status().warnings.iter().any(|it| it.contains("damaged store")));
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn where_logging_out_ends_a_users_processes_the_node_becomes_a_service_that_lingers() {
    let (laptop, build) = firewalled(&Lan::default());
    let sshd = Sshd::start(&build);
    sshd.introduce_to(&laptop, "");
    // Stand-ins for systemd's programs.
    build.sh(r#"mkdir -p .local/bin; cd .local/bin
        echo 'echo b true' > busctl
        echo 'echo "$1" >> ~/calls' > loginctl
        echo 'echo "$2" >> ~/calls; [ "$2" != restart ] || tabmesh up' > systemctl
        sed -i '1i #!/bin/sh' *; chmod +x *"#);
    let added = laptop.output(&mut laptop.adding(&["box", "--yes"]));
    assert!(added.status == Some(0) && added.stderr.contains("let it linger"), "{added}");
    assert_eq!(build.sh("cat calls"), "enable-linger\ndaemon-reload\nenable\nrestart\n");
    build.sh("grep -q $HOME/.local/bin/tabmesh .config/systemd/user/tabmesh*.service");
    await_path(&laptop, &build, "ssh box");
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn ssh_is_used_only_while_no_udp_passes() {
    let lan = Lan::default();
    let (laptop, desk) = (lan.host("laptop"), lan.host("desk"));
    let sshd = Sshd::start(&desk);
    sshd.introduce_to(&laptop, "");
    laptop.add(&desk);
    await_path(&laptop, &desk, "direct");
    until_true("the tunnel to end", || processes(&laptop, "ssh").is_empty());

    desk.link().block_udp();
    await_path(&laptop, &desk, "ssh desk");
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_passphrase_is_asked_for_once_and_a_tunnel_that_needs_it_again_tells_its_person() {
    let (laptop, build) = firewalled(&Lan::default());
    let sshd = Sshd::start(&build);
    sshd.introduce_to(&laptop, "");
    build.sh("ssh-keygen -q -p -N 'open sesame' -f user_key");
    let add = || {
        let mut terminal = laptop.terminal(&laptop.adding(&["box", "--yes"]));
        terminal.await_output("Enter passphrase");
        terminal.press("open sesame\r");
        terminal.await_output("comes back by itself only with a key");
        terminal.await_output("(ssh box)");
        assert_eq!(terminal.await_exit(), 0);
    };
    add();

    laptop.ok(&["restart"]);
    let warning = until("a warning", || laptop.status().warnings.pop());
    assert!(
        warning.contains("Permission denied") && warning.contains("tabmesh add box"),
        "{warning}"
    );
    until_true("a notice", || {
        laptop
            .json::<Inbox>(&["inbox"])
            .unread
            .iter()
            .any(|it| it.body.contains("Permission denied"))
    });
    until_true("no `ssh` to wait", || processes(&laptop, "ssh").is_empty());
    add();
    build.agent("coder");
    laptop.await_agent("coder", AgentState::Idle);
}
