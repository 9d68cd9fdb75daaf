//! Where a plugin's Lua comes from, and what `require` may load.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::{
    ENTRY, STOCK,
    files::{LONGEST_FILE, read},
    project::Project,
};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/lua/stock");

pub enum Origin {
    Stock,
    /// The home, for its `init.lua`.
    Home(PathBuf),
    Added(PathBuf),
    Project(Project),
}

/// A file of Lua.
pub struct Source {
    /// As errors name it.
    pub name: String,
    bytes: Vec<u8>,
}

impl Source {
    /// Without a byte order mark or a `#!` line, and with every line at its number.
    pub fn code(&self) -> &[u8] {
        let code = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let first_line = code.iter().take_while(|byte| !b"\r\n".contains(byte)).count();
        if code.starts_with(b"#") { &code[first_line..] } else { code }
    }

    fn on_disk(path: &Path) -> Result<Self, String> {
        let name = path.display().to_string();
        let bytes =
            read(path, LONGEST_FILE).map_err(|error| format!("cannot read {name}: {error}"))?;
        Ok(Self { name, bytes })
    }

    fn built_in(path: &str) -> Option<Self> {
        let bytes = BUILT_IN.get_file(path)?.contents().into();
        Some(Self { name: format!("{STOCK}/{path}"), bytes })
    }

    fn trusted(project: &Project, path: &str) -> Option<Self> {
        let bytes = project.files.get(path)?.clone();
        Some(Self { name: project.folder.join(path).display().to_string(), bytes })
    }
}

/// The folders that every plugin's `require` searches.
pub struct Library {
    /// The home's `lua/`.
    pub own: PathBuf,
    pub added: Vec<PathBuf>,
}

impl Origin {
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Stock => None,
            Self::Home(folder) | Self::Added(folder) | Self::Project(Project { folder, .. }) => {
                Some(folder)
            }
        }
    }

    /// For a project's Lua, the folder that holds `.tabmesh`.
    pub fn project(&self) -> Option<&Path> {
        if let Self::Project(project) = self { project.folder.parent() } else { None }
    }

    pub fn entry(&self) -> Result<Source, String> {
        self.file(ENTRY)
    }

    /// For `dofile` and `loadfile`. A relative path starts at the plugin's folder.
    pub fn file(&self, path: &str) -> Result<Source, String> {
        match self {
            Self::Stock => Source::built_in(path).ok_or_else(|| format!("{path} is not built in")),
            Self::Home(folder) | Self::Added(folder) => Source::on_disk(&folder.join(path)),
            Self::Project(project) => {
                let places = [project.folder.join(path), project.folder.with_file_name(path)];
                let found =
                    project.files.keys().find(|it| places.contains(&project.folder.join(it)));
                found.and_then(|path| Source::trusted(project, path)).ok_or_else(|| {
                    format!("{path} is not among the trusted files; put it in .tabmesh/lua, and run `tabmesh trust`")
                })
            }
        }
    }

    /// A project's own files come first. Then come the home's `lua/`, this plugin, the other added
    /// plugins, and what is built in.
    pub fn module(&self, name: &str, library: &Library) -> Result<Source, String> {
        let parts = Vec::from_iter(name.split(['.', '/']));
        if parts.contains(&"") {
            return Err(format!("{name:?} is no module's name; write \"a.b\" for lua/a/b.lua"));
        }
        let stem = parts.join("/");
        let files = [format!("{stem}.lua"), format!("{stem}/{ENTRY}")];

        if let Self::Project(project) = self
            && let Some(source) = (["lua/", ""].iter())
                .flat_map(|folder| files.iter().map(move |file| format!("{folder}{file}")))
                .find_map(|path| Source::trusted(project, &path))
        {
            return Ok(source);
        }
        let this = if let Self::Added(folder) = self { Some(folder) } else { None };
        let added =
            this.into_iter().chain(&library.added).flat_map(|it| [it.join("lua"), it.clone()]);
        let folders = [library.own.clone()].into_iter().chain(added);
        let mut paths = folders.flat_map(|folder| files.clone().map(|file| folder.join(file)));
        if let Some(path) = paths.find(|path| path.is_file()) {
            return Source::on_disk(&path);
        }
        let built_in =
            |file: &String| Source::built_in(file.strip_prefix(STOCK)?.strip_prefix('/')?);
        files.iter().find_map(built_in).ok_or_else(|| {
            let folder = self.folder().map_or_else(|| library.own.clone(), |it| it.join("lua"));
            format!("module '{name}' not found; it would be {}", folder.join(&files[0]).display())
        })
    }
}
