//! A repository from one host to another, and then small changes both ways, against git over SSH.

use std::{
    cell::Cell,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use tabmesh_chaos_tests::{Host, Lan, agent::folder_of};
use tabmesh_protocol::reply::{AgentState, Delivery, Launched, Sent, WorkTree};

use crate::{
    baselines::ssh::Sshd,
    report::{Figure, Finding, count},
    repository::Repository,
    timing::{Samples, in_turns},
};

/// Each of these takes new hosts and a new clone.
const FIRST_TRANSFERS: usize = 3;
const CHANGES: usize = 9;
const LISTENER: &str = "tabmesh ready; while read -r line; do :; done";

pub fn measure(files: usize) -> Vec<Finding> {
    let repository = Repository::generate(files);
    [first_transfer, small_change, landing].into_iter().flat_map(|it| it(&repository)).collect()
}

fn first_transfer(repository: &Repository) -> Vec<Finding> {
    let [mut run, mut ask, mut clone] = [(); 3].map(|()| Traffic::default());
    let times = in_turns(
        FIRST_TRANSFERS,
        [
            &mut |_| {
                let site = Site::new(repository);
                run.sample(&site, || site.start_coder(), |tree| site.assert_whole(&tree))
            },
            &mut |text| {
                let site = Site::new(repository);
                let work = || {
                    let id = site.ask("operator@desk", text);
                    site.desk.json::<WorkTree>(&["checkout", &id]).path
                };
                ask.sample(&site, work, |tree| site.assert_whole(&tree))
            },
            &mut |_| {
                let site = Site::new(repository);
                let sshd = Sshd::start(&site.laptop);
                let url = sshd.url(&site.laptop.path("user/repo"));
                let mut git = sshd.git(&site.desk, &["clone", "--quiet", &url, "clone"]);
                let work = || site.desk.output(&mut git).ok();
                clone.sample(&site, work, |_| site.assert_whole(Path::new("clone")))
            },
        ],
    );
    let [ran, asked, cloned] = times.map(|it| Figure::new(it.median().value / 1e3, " s"));
    let size = format!("{} MB, {} files", repository.packed_megabytes(), count(repository.files));
    let [ours, theirs] = [run, clone].map(|it| it.median(1e6, " MB"));
    let baseline = "git clone over SSH";
    vec![
        Finding::new(&format!("First `run --on --worktree`: {size}"), ran, baseline, cloned)
            .at_most(1.5),
        Finding::new("The same: bytes on the link", ours, baseline, theirs),
        Finding::new("First `ask --code`, and `checkout`", asked, baseline, cloned).at_most(1.5),
    ]
}

fn small_change(repository: &Repository) -> Vec<Finding> {
    let site = Site::new(repository);
    let Site { desk, laptop, .. } = &site;
    let (tree, sshd) = (site.start_coder(), Sshd::start(desk));
    laptop.await_agent("coder", AgentState::Idle);
    desk.sh(&format!("git clone --quiet --bare {:?} pushed", repository.path()));
    let url = sshd.url(&desk.path("user/pushed"));

    let [mut ask, mut push] = [(); 2].map(|()| Traffic::default());
    let times = in_turns(
        CHANGES,
        [
            &mut |text| {
                let file = site.change(laptop, Path::new("repo"), text);
                let check = |id: String| {
                    desk.output(desk.verb(&["apply", &id]).current_dir(&tree)).ok();
                    assert_ends_with(desk, &format!("cat {:?}", tree.join(file)), text);
                    laptop.await_delivery(id.parse().expect("an id"), Delivery::Typed);
                    laptop.ok(&["resolve", &id]);
                };
                ask.sample(&site, || site.ask("coder", text), check)
            },
            &mut |text| {
                let file = site.change(laptop, Path::new("repo"), text);
                let mut git = sshd.git(laptop, &["-C", "repo", "push", "--quiet", &url, "main"]);
                let read = format!("git -C pushed show main:{file}");
                let work = || laptop.output(&mut git).ok();
                push.sample(&site, work, |_| assert_ends_with(desk, &read, text))
            },
        ],
    );
    let [time, bytes] =
        compare("A small commit, by `ask --code`", "git push over SSH", times, [ask, push]);
    vec![time.at_most(1.5), bytes]
}

fn landing(repository: &Repository) -> Vec<Finding> {
    let site = Site::new(repository);
    let Site { desk, laptop, .. } = &site;
    let (tree, sshd) = (site.start_coder(), Sshd::start(desk));
    laptop.await_agent("coder", AgentState::Idle);
    laptop.sh(&format!("git clone --quiet {:?} pulled", repository.path()));
    let url = sshd.url(&tree);

    let bring = |traffic: &mut Traffic, command: &mut Command, folder: &str, text: &str| {
        let read = format!("cat {folder}/{}", site.change(desk, &tree, text));
        command.current_dir(laptop.path("user").join(folder));
        let work = || laptop.output(command).ok();
        traffic.sample(&site, work, |_| assert_ends_with(laptop, &read, text))
    };
    let [mut land, mut pull] = [(); 2].map(|()| Traffic::default());
    let git_pull = ["pull", "--quiet", "--ff-only", &url, "tabmesh/coder"];
    let times = in_turns(
        CHANGES,
        [
            &mut |text| bring(&mut land, &mut laptop.verb(&["land", "coder"]), "repo", text),
            &mut |text| bring(&mut pull, &mut sshd.git(laptop, &git_pull), "pulled", text),
        ],
    );
    compare("A small commit, by `land` with no check", "git pull over SSH", times, [land, pull])
        .into()
}

fn compare(
    measure: &str,
    baseline: &str,
    times: [Samples; 2],
    traffic: [Traffic; 2],
) -> [Finding; 2] {
    let [ours, theirs] = traffic.map(|it| it.median(1e3, " kB"));
    [
        Finding::new(measure, times[0].median(), baseline, times[1].median()),
        Finding::new("The same: bytes on the link", ours, baseline, theirs),
    ]
}

#[track_caller]
fn assert_ends_with(host: &Host, read: &str, line: &str) {
    assert_eq!(host.sh(read).lines().last(), Some(line), "{read}");
}

/// Two new nodes, of which only the laptop has a clone: the folder `repo`.
struct Site<'a> {
    repository: &'a Repository,
    desk: Host,
    laptop: Host,
    changes: Cell<usize>,
}

impl<'a> Site<'a> {
    fn new(repository: &'a Repository) -> Self {
        let [desk, laptop] = Lan::mesh(["desk", "laptop"]);
        for host in [&desk, &laptop] {
            host.sh("git config --global user.name Dev; git config --global user.email dev@test");
        }
        // With no remote, the desk can get the objects only over the link.
        laptop.sh(&format!(
            "git clone --quiet {:?} repo; cd repo; git remote remove origin; sync -f .; git status",
            repository.path()
        ));
        Self { repository, desk, laptop, changes: Cell::new(0) }
    }

    /// Returns its work tree on the desk.
    fn start_coder(&self) -> PathBuf {
        let run = ["run", "coder", "--on", "desk", "--worktree", "--detach", "--", "sh", "-c"];
        folder_of(&self.laptop.json_in::<Launched>("repo", &[&run[..], &[LISTENER]].concat()))
    }

    fn ask(&self, to: &str, text: &str) -> String {
        self.laptop.json_in::<Sent>("repo", &["ask", to, text, "--code"]).id.to_string()
    }

    /// Commits one more line in one file, and returns the file. Both contestants of a round ask
    /// for it, and get the same commit.
    fn change(&self, host: &Host, folder: &Path, text: &str) -> String {
        if host.sh(&format!("git -C {folder:?} log -1 --format=%s")).trim() != text {
            self.changes.set(self.changes.get() + 1);
            let file = Repository::source(self.changes.get());
            host.sh(&format!("cd {folder:?}; echo {text} >> {file}; git commit -qam '{text}'"));
        }
        Repository::source(self.changes.get())
    }

    /// The desk has every file in this folder, and all the history, in objects of its own.
    fn assert_whole(&self, folder: &Path) {
        let seen = self.desk.sh(&format!(
            "cd {folder:?}
             git rev-parse HEAD --is-shallow-repository
             git status --porcelain
             git rev-list --objects --quiet HEAD
             test ! -e $(git rev-parse --git-path objects/info/alternates)
             find src assets -type f | wc -l"
        ));
        assert_eq!(seen, format!("{}\nfalse\n{}\n", self.repository.head(), self.repository.files));
    }

    fn bytes_crossed(&self) -> u64 {
        self.desk.link().bytes_received() + self.laptop.link().bytes_received()
    }
}

/// The bytes that crossed the link in each sample, both ways and with headers.
#[derive(Default)]
struct Traffic(Vec<u64>);

impl Traffic {
    /// Times only `work`. Bytes count until `check` ends, so that none are hidden by being late.
    fn sample<T>(
        &mut self,
        site: &Site,
        work: impl FnOnce() -> T,
        check: impl FnOnce(T),
    ) -> Duration {
        // Or this sample would wait for what earlier ones left unwritten.
        site.laptop.sh("sync -f .");
        let (before, began) = (site.bytes_crossed(), Instant::now());
        let result = work();
        let took = began.elapsed();
        check(result);
        self.0.push(site.bytes_crossed() - before);
        took
    }

    /// The first round does not count, as with the times.
    fn median(mut self, bytes_per_unit: f64, unit: &'static str) -> Figure {
        let counted = &mut self.0[1..];
        counted.sort_unstable();
        Figure::new(counted[counted.len() / 2] as f64 / bytes_per_unit, unit)
    }
}
