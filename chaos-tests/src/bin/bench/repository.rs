//! A git repository to send: mostly text of uneven sizes, a few assets that do not compress, and
//! a history of small edits. Its pack and its work tree each take about 10 kB for each file.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tempfile::TempDir;

use crate::prose::Prose;

const FILES_PER_ASSET: usize = 100;
const ASSET_BYTES: usize = 300_000;
const FILES_PER_COMMIT: usize = 80;
const EDITS_PER_COMMIT: usize = 20;
const LINE_BYTES: usize = 60;

/// A bare one, with the branch `main`.
pub struct Repository {
    folder: TempDir,
    pub files: usize,
}

impl Repository {
    pub fn generate(files: usize) -> Self {
        let repository = Self { folder: tempfile::tempdir().expect("a folder"), files };
        repository.read(&["init", "--bare", "--initial-branch=main"]);
        let import = repository.git(&["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn();
        let mut import = import.expect("git");
        write_history(BufWriter::new(import.stdin.take().expect("a pipe")), files).expect("git");
        assert!(import.wait().expect("git").success());
        // The deltas of fast-import are poor. These are the ones that a forge would serve.
        repository.read(&["repack", "-adf"]);
        repository
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn packed_megabytes(&self) -> usize {
        let bytes = self.read(&["rev-list", "--objects", "--disk-usage", "main"]);
        (bytes.trim().parse::<f64>().expect("a number") / 1e6).round() as usize
    }

    pub fn head(&self) -> String {
        self.read(&["rev-parse", "main"]).trim().into()
    }

    /// The path of a text file. The number must be under 99% of the files.
    pub fn source(number: usize) -> String {
        format!("src/part{}/module{}/file{number}.txt", number / 400, number / 20)
    }

    fn git(&self, args: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").arg("--git-dir").arg(self.path()).args(args);
        git
    }

    fn read(&self, args: &[&str]) -> String {
        let output = self.git(args).output().expect("git");
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }
}

/// In the format of `git fast-import`.
fn write_history(mut out: impl Write, files: usize) -> io::Result<()> {
    let (mut prose, mut random) = (Prose::new(), SmallRng::seed_from_u64(1));
    let assets = files / FILES_PER_ASSET;
    let mut sources = Vec::from_iter((assets..files).map(|_| {
        let lines = 50f64.powf(random.random()) * 9.0;
        Vec::from_iter((0..lines as usize).map(|_| prose.line("   ", LINE_BYTES) + "\n"))
    }));
    let mut asset = vec![0; ASSET_BYTES];
    for commit in 0..=files / FILES_PER_COMMIT {
        let (time, subject) = (1_700_000_000 + commit * 3_600, prose.line("Change", 40));
        writeln!(out, "commit refs/heads/main\ncommitter Dev <dev@example.org> {time} +0000")?;
        writeln!(out, "data {}\n{subject}", subject.len())?;
        let mut pick = |among: usize, edits| match commit {
            0 => Vec::from_iter(0..among),
            _ => Vec::from_iter((0..edits).map(|_| random.random_range(0..among))),
        };
        let (edited, replaced) = (pick(sources.len(), EDITS_PER_COMMIT), pick(assets, 1));
        for number in edited {
            let lines = &mut sources[number];
            lines.insert(random.random_range(0..lines.len()), prose.line("   ", LINE_BYTES) + "\n");
            write_file(&mut out, &Repository::source(number), lines.concat().as_bytes())?;
        }
        for number in replaced {
            random.fill(&mut asset[..]);
            write_file(&mut out, &format!("assets/image{number}.png"), &asset)?;
        }
    }
    out.flush()
}

fn write_file(out: &mut impl Write, path: &str, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, "M 644 inline {path}\ndata {}", bytes.len())?;
    out.write_all(bytes)
}
