//! A move from the desk to the laptop, whose link is cut at each of its stages.

use std::{fs, process::Stdio, time::Duration};

use tabmesh_chaos_tests::{Host, Lan, Process, agent::folder_of, await_links, until, until_true};
use tabmesh_protocol::reply::{AgentState, Claim, ClaimStatus, Task};
use tempfile::TempDir;

/// The size of the history, and of the uncommitted work.
const BULK: u64 = 2 << 20;

/// All hosts share the folder `$0`, so two copies of the agent would meet at its lock.
const CODER: &str = r#"exec 9>> "$0/lock"
    flock --nonblock 9 || hostname >> "$0/doubles"
    pwd > "$0/folder"; hostname >> "$0/starts"
    tabmesh ready
    while read -r line; do echo "$(hostname) $line" >> "$0/mail"; done"#;

/// Stalls git as it writes the file `notes`. By then all the work has come, and the laptop has
/// yet to say so.
const STALL: &str = "mkdir -p .config/git; echo 'notes filter=stall' > .config/git/attributes
    git config --global filter.stall.smudge \
        'touch ~/stalled; until [ -e ~/resume ]; do sleep 0.02; done; cat'";

const WORK: &str = "git rev-parse HEAD; git status --porcelain; git diff; git diff --cached
    cksum notes uncommitted";

struct Scene {
    desk: Host,
    laptop: Host,
    shared: TempDir,
    /// What [`WORK`] printed before the move.
    work: String,
}

impl Scene {
    fn new() -> Self {
        let ([desk, laptop], shared) = (Lan::mesh(["desk", "laptop"]), TempDir::new().unwrap());
        desk.sh(&format!(
            "git init -q repo; cd repo; echo one > code; head -c {BULK} /dev/urandom > committed
             git add .; git -c user.name=test -c user.email=test commit -qm first"
        ));
        let run = ["run", "coder", "--detach", "--worktree", "--", "sh", "-c", CODER];
        let run = [&run[..], &[shared.path().to_str().unwrap()]].concat();
        let tree = folder_of(&desk.json_in("repo", &run));
        laptop.await_agent("coder", AgentState::Idle);

        desk.json_in::<Task>("repo", &["task", "add", "edit the code"]);
        desk.json_in::<Task>(&tree, &["task", "next", "--as", "coder"]);
        desk.json_in::<Claim>(&tree, &["claim", "code", "--as", "coder"]);
        let work = desk.sh(&format!(
            "cd {tree:?}; echo staged >> code; git add code; echo more >> code; echo new > notes
             head -c {BULK} /dev/urandom > uncommitted; {WORK}"
        ));
        Self { desk, laptop, shared, work }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.shared.path().join(name)).unwrap_or_default()
    }

    fn is_running(&self) -> bool {
        // Trying the lock could make a starting agent take this test for its double.
        let lock = self.shared.path().join("lock");
        let holders = format!("find /proc/[0-9]*/fd/9 -lname {lock:?} || true");
        [&self.desk, &self.laptop].iter().any(|host| !host.sh(&holders).is_empty())
    }

    #[track_caller]
    fn await_starts(&self, hosts: &str) {
        until_true(&format!("starts on {hosts:?}"), || self.read("starts") == hosts);
    }

    fn begin_move(&self) -> Process {
        let mut verb = self.laptop.verb(&["move", "coder", "--to", "laptop"]);
        self.laptop.spawn(verb.stdout(Stdio::null()).stderr(Stdio::null()))
    }

    /// Goes as far as [`STALL`], does `meanwhile`, and goes on.
    fn move_with_a_stall(&self, meanwhile: impl FnOnce()) -> Process {
        self.laptop.sh(STALL);
        let moving = self.begin_move();
        until_true("the work to arrive", || self.laptop.path("user/stalled").exists());
        meanwhile();
        self.laptop.sh("touch resume");
        moving
    }

    /// Cuts both ways, until both nodes have noticed and the move has given its answer. Returns
    /// whether that was success.
    fn cut(&self, mut moving: Process) -> bool {
        self.laptop.link().cut();
        self.desk.await_offline(&self.laptop);
        self.laptop.await_offline(&self.desk);
        until("the move to end", || moving.child.try_wait().unwrap()).success()
    }

    /// Heals the link. The agent must have started on just these hosts, and be whole on the last.
    #[track_caller]
    fn heal_and_expect(&self, starts: &str) {
        let hosts = [&self.desk, &self.laptop];
        for link in hosts.map(Host::link) {
            link.ration(None);
            link.be_deaf_to(&[]);
            link.heal();
        }
        await_links(&hosts);
        self.await_starts(starts);
        let home = hosts.into_iter().find(|it| starts.lines().last() == Some(&it.name)).unwrap();
        for host in hosts {
            until_true(&format!("{} to see it on {}", host.name, home.name), || {
                let agents = host.agents();
                matches!(&agents[..], [it] if it.node == home.name && it.state == AgentState::Idle)
            });
            until_true(&format!("{} to see its path and its task there", host.name), || {
                let is_its = |it: &Claim| {
                    (&*it.holder, &it.node, it.status)
                        == ("coder", &home.name, ClaimStatus::Confirmed)
                };
                let claims: Vec<Claim> = host.json(&["claims"]);
                claims.len() == 2 && claims.iter().all(is_its)
            });
            let text = format!("hello from {}", host.name);
            host.send("coder", &text);
            let is_it = |line: &str| line.starts_with(&home.name) && line.contains(&text);
            until_true(&text, || self.read("mail").lines().any(is_it));
        }
        assert_eq!(home.sh(&format!("cd {:?}; {WORK}", self.read("folder").trim())), self.work);
        assert_eq!([self.read("starts"), self.read("doubles")], [starts, ""]);
    }
}

#[test]
#[ignore = "needs root"]
fn cut_while_the_history_crosses_the_agent_never_stops() {
    let scene = Scene::new();
    let (link, before) = (scene.laptop.link(), scene.laptop.link().bytes_received());
    link.ration(Some(BULK / 2));
    let moving = scene.begin_move();
    until_true("half of the history", || link.bytes_received() - before >= BULK / 2);
    assert!(!scene.cut(moving));
    scene.heal_and_expect("desk\n");
}

#[test]
#[ignore = "needs root"]
fn cut_while_the_uncommitted_work_crosses_the_agent_starts_again_and_can_move_later() {
    let scene = Scene::new();
    scene.laptop.link().ration(Some(BULK * 3 / 2));
    let moving = scene.begin_move();
    scene.laptop.await_offline(&scene.desk);
    assert!(!scene.cut(moving));
    scene.await_starts("desk\ndesk\n");
    scene.heal_and_expect("desk\ndesk\n");

    scene.laptop.ok(&["move", "coder", "--to", "laptop"]);
    scene.heal_and_expect("desk\ndesk\nlaptop\n");
}

#[test]
#[ignore = "needs root"]
fn cut_just_before_the_handover_the_new_host_has_everything_and_starts_nothing() {
    let scene = Scene::new();
    let moving = scene.move_with_a_stall(|| scene.laptop.link().cut());
    assert!(!scene.cut(moving));
    scene.await_starts("desk\ndesk\n");
    scene.heal_and_expect("desk\ndesk\n");
}

#[test]
#[ignore = "needs root"]
fn cut_as_the_handover_crosses_the_agent_waits_and_then_starts_on_the_new_host() {
    let scene = Scene::new();
    let moving = scene.move_with_a_stall(|| scene.laptop.link().be_deaf_to(&[&scene.desk]));
    scene.desk.send("coder", "sent between hosts");
    until_true("the desk to hand it over", || {
        scene.desk.agents()[0]
            .held
            .as_ref()
            .is_some_and(|why| why.contains("moving to laptop; mail follows"))
    });
    assert!(!scene.cut(moving));
    assert!(!scene.is_running());
    let refusal = scene.desk.refusal(&["run", "coder", "--detach"]);
    assert!(refusal.message.contains("laptop"), "{refusal}");
    scene.heal_and_expect("desk\nlaptop\n");
    assert_eq!(scene.read("mail").matches("sent between hosts").count(), 1);
}

#[test]
#[ignore = "needs root"]
fn cut_just_after_the_handover_the_agent_runs_on_the_new_host_alone() {
    let scene = Scene::new();
    // The cut then comes before the desk has heard of the start, or has granted the claims.
    scene.laptop.link().delay(Duration::from_millis(150));
    let moving = scene.begin_move();
    scene.await_starts("desk\nlaptop\n");
    assert!(scene.cut(moving));
    assert!(scene.is_running());
    scene.heal_and_expect("desk\nlaptop\n");
}
