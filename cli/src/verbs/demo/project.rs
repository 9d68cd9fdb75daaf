//! The demo's throwaway repository, and the edits that its agents make.

use std::{fs, path::Path, process::Command};

use tabmesh_protocol::{Error, Result};

use super::program;

pub const FILE: &str = "src/retry.rs";
/// It passes only with both edits, and needs no compiler.
pub const CHECK: &str = "grep -q 'sleep(' src/retry.rs && grep -q is_fatal src/retry.rs";

/// Pieces of [`FILE`], each with what replaces it.
pub type Edit = &'static [(&'static str, &'static str)];

pub const BACK_OFF: Edit = &[
    ("    loop {", "    let mut wait = Duration::from_millis(100);\n    loop {"),
    (
        "continue,\n        }",
        "sleep(jitter(wait)).await,\n        }\n        wait = (wait * 2).min(LONGEST_WAIT);",
    ),
];
pub const FIX: Edit = &[("Err(_)", "Err(e) if e.is_fatal() => return Err(e),\n            Err(_)")];
/// In the code once it has [`FIX`].
pub const FIXED: &str = "is_fatal";

pub fn create(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("src"))
        .and_then(|()| fs::write(folder.join(FILE), include_str!("retry.txt")))
        .and_then(|()| fs::write(folder.join("tabmesh.toml"), format!("check = \"{CHECK}\"\n")))
        .map_err(|e| Error::cannot("set up the demo", e, "it needs a writable TMPDIR"))?;
    for args in [
        &["init", "--quiet"][..],
        &["symbolic-ref", "HEAD", "refs/heads/main"],
        &["config", "user.name", "Demo"],
        &["config", "user.email", "demo@example.org"],
        &["add", "."],
        &["commit", "--quiet", "--message", "Retry until the server accepts"],
    ] {
        program::output(Command::new("git").args(args).current_dir(folder))?;
    }
    Ok(())
}

pub fn edit(tree: &Path, edit: Edit) -> Result<()> {
    let path = tree.join(FILE);
    let edited =
        |text| edit.iter().fold(text, |text: String, (old, new)| text.replacen(old, new, 1));
    fs::read_to_string(&path)
        .and_then(|text| fs::write(&path, edited(text)))
        .map_err(|e| Error::cannot("edit the demo's code", e, "run the demo again"))
}
