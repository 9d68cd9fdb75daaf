//! Reading a work tree that nobody has asked git to run in.
//!
//! A repository's config can name programs for git to run on its files, and an agent may be
//! able to write that config. So the files are compared under a git folder of our own, which
//! borrows only the repository's objects and index.

use std::{fs, path::Path, sync::Arc};

use tabmesh_protocol::{Error, Result, limits};

use super::command::Git;

/// The settings that say how to read the work tree, and run nothing.
const HARMLESS: &str = r"^(core\.(autocrlf|eol|filemode|symlinks)|extensions\.objectformat)$";

pub struct Isolated {
    /// For commands that read no file's contents.
    pub plain: Git,
    /// For those that do.
    pub files: Git,
}

impl Isolated {
    pub async fn at(top: &Path) -> Result<Self> {
        let plain =
            Git::at(top).offline().with("GIT_WORK_TREE", top).with("GIT_LITERAL_PATHSPECS", "1");
        let borrowed =
            plain.run(&[&"rev-parse", &"--git-path", &"objects", &"--git-path", &"index"]).await?;
        let (objects, index) = borrowed.split_once('\n').unwrap_or_default();
        let settings = plain.run(&[&"config", &"--local", &"-z", &"--get-regexp", &HARMLESS]).await;
        let own = git_folder(&settings.unwrap_or_default())
            .map_err(|cause| Error::cannot("make a temporary folder", cause, "check TMPDIR"))?;
        let files =
            plain.clone().with("GIT_DIR", own.path()).with("GIT_INDEX_FILE", top.join(index));
        let files = files.with("GIT_OBJECT_DIRECTORY", top.join(objects)).keeping(Arc::new(own));
        Ok(Self { plain, files })
    }

    /// The untracked files under `path`, each followed by a NUL.
    pub async fn untracked(&self, path: &Path) -> Result<String> {
        self.plain
            .run(&[&"ls-files", &"-z", &"--others", &"--exclude-standard", &"--", &path])
            .await
    }
}

fn git_folder(settings: &str) -> std::io::Result<tempfile::TempDir> {
    let mut config = format!(
        "[core]\nrepositoryformatversion=1\nquotepath=false\nbigfilethreshold={}\n",
        limits::PANEL
    );
    for (key, value) in settings.split('\0').filter_map(|setting| setting.split_once('\n')) {
        if let Some((section, name)) = key.split_once('.')
            && value.chars().all(|c| c.is_ascii_alphanumeric())
        {
            config += &format!("[{section}]\n{name}={value}\n");
        }
    }
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("config"), config)?;
    fs::write(folder.path().join("HEAD"), "ref: refs/heads/none\n")?;
    fs::create_dir(folder.path().join("refs"))?;
    Ok(folder)
}
