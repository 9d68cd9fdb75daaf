//! Whether a harness will really run a workspace's hooks. Each can skip them without a word.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use data_encoding::HEXLOWER;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tabmesh_protocol::{Code, Error, Hint, Home, Result};

use super::{
    Harness, Workspace, edit,
    setup::find_program,
    workspace::{read, unreadable},
};

/// Whose rules decide.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Scheme {
    Claude,
    Codex,
    Gemini,
    Grok,
    Copilot,
    Qwen,
    Pi,
}

/// The first fault of each workspace that has one, with its fix as the hint. It needs no node.
pub fn checkup(home: &Home, named: impl Fn(&str) -> Result<Harness>) -> Vec<Error> {
    let check = |workspace: &Workspace| {
        let harness = named(&workspace.harness)?;
        workspace.check(&harness).and_then(|()| workspace.is_current(&harness))
    };
    match Workspace::all(home) {
        Ok(all) => all.iter().filter_map(|workspace| check(workspace).err()).collect(),
        Err(error) => vec![error],
    }
}

impl Workspace {
    /// Fails unless the harness, started there by this user, would run tabmesh's hooks.
    pub fn check(&self, harness: &Harness) -> Result<()> {
        let (folder, agent, again) =
            (self.folder.display(), self.first_agent(), self.set_up_again());
        if !self.folder.is_dir() {
            let undo = format!("run `tabmesh setup {agent} --undo --cwd {folder}`");
            return fault(format!("the workspace {folder} is gone"), undo);
        }
        if let Some(path) = self.damage() {
            return fault(format!("{} has lost tabmesh's wiring", path.display()), again);
        }
        if find_program(&self.program).is_none() {
            return fault(
                format!("the hooks in {folder} run {}, which is gone", self.program),
                again,
            );
        }
        if let Some(program) = harness.needed_program().filter(|it| find_program(it).is_none()) {
            return fault(format!("{program} is not on PATH"), "install it");
        }
        match harness.trust {
            Some(Scheme::Claude) => claude(&self.folder),
            Some(Scheme::Codex) => codex(&self.folder),
            Some(Scheme::Gemini) => gemini(&self.folder),
            Some(Scheme::Grok) => grok(&self.folder),
            Some(Scheme::Copilot) => copilot(&self.folder),
            Some(Scheme::Qwen) => qwen(&self.folder),
            Some(Scheme::Pi) => pi(&self.folder),
            None => Ok(()),
        }
    }

    /// Older wiring goes on working, but lacks what has been added since.
    fn is_current(&self, harness: &Harness) -> Result<()> {
        let mut paths = harness.setup.keys().map(|name| self.folder.join(name));
        match paths.find(|path| !self.files.contains_key(path)) {
            Some(path) => {
                let message = format!("an earlier setup did not write {}", path.display());
                fault(message, self.set_up_again())
            }
            None => Ok(()),
        }
    }

    fn first_agent(&self) -> &str {
        self.agents.first().map_or("NAME", String::as_str)
    }

    fn set_up_again(&self) -> String {
        let (folder, agent) = (self.folder.display(), self.first_agent());
        format!("in {folder}, run `tabmesh setup {agent} --harness {}`", self.harness)
    }
}

fn claude(folder: &Path) -> Result<()> {
    let own = user_folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json");
    let files =
        [folder.join(".claude/settings.local.json"), folder.join(".claude/settings.json"), own];
    match setting(&files, "/disableAllHooks")? {
        Some((true, path)) => switched_off("Claude Code", "disableAllHooks", path),
        _ => Ok(()),
    }
}

fn codex(folder: &Path) -> Result<()> {
    let own = user_folder("CODEX_HOME", ".codex").join("config.toml");
    let files = [folder.join(".codex/config.toml"), own];
    if let Some((false, path)) = setting(&files, "/features/hooks")? {
        return switched_off("Codex", "features.hooks", path);
    }
    let (config, path) = (load(&files[1])?, folder.join(".codex/hooks.json"));
    let fix = format!("start `codex` in {} once, and trust it and its hooks", folder.display());
    let level = |it: &Path| config["projects"][it.to_str()?]["trust_level"].as_str();
    // A linked work tree has the trust of its main one.
    if folder.ancestors().find_map(level) != Some("trusted") && !folder.join(".git").is_file() {
        return fault(
            format!("Codex does not trust {}, and would skip its hooks", folder.display()),
            fix,
        );
    }
    for (event, groups) in load(&path)?["hooks"].as_object().into_iter().flatten() {
        let groups = groups.as_array().into_iter().flatten().enumerate();
        for (index, group) in groups.filter(|(_, group)| edit::is_own_hook(group)) {
            let name = snake_case(event);
            let state = &config["hooks"]["state"][format!("{}:{name}:{index}:0", path.display())];
            if state["trusted_hash"] != hook_hash(&name, &group["hooks"][0])
                || state["enabled"] == false
            {
                return fault(
                    format!("Codex does not trust tabmesh's {event} hook, and would skip it"),
                    fix,
                );
            }
        }
    }
    Ok(())
}

/// What Codex records when the user trusts a hook.
fn hook_hash(event: &str, hook: &Value) -> String {
    let mut identity = json!({ "event_name": event, "hooks": [hook] });
    identity["hooks"][0]["async"] = false.into();
    identity.sort_all_objects();
    format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(identity.to_string())))
}

fn snake_case(name: &str) -> String {
    let letters = name.char_indices().flat_map(|(index, letter)| {
        let gap = (index > 0 && letter.is_uppercase()).then_some('_');
        gap.into_iter().chain(letter.to_lowercase())
    });
    letters.collect()
}

fn gemini(folder: &Path) -> Result<()> {
    let own = user_folder("GEMINI_CLI_HOME", "").join(".gemini");
    let files = [folder.join(".gemini/settings.json"), own.join("settings.json")];
    if let Some((false, path)) = setting(&files, "/hooksConfig/enabled")? {
        return switched_off("Gemini CLI", "hooksConfig.enabled", path);
    }
    let rules = env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
    let rules = load(&rules.unwrap_or_else(|| own.join("trustedFolders.json")))?;
    let applies = |(path, level): &(&String, &Value)| {
        let path = Path::new(path).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        path.and_then(|it| fs::canonicalize(it).ok()).is_some_and(|it| folder.starts_with(it))
    };
    let rule = rules.as_object().into_iter().flatten().filter(applies).max_by_key(|it| it.0.len());
    let trusted = match env::var("GEMINI_CLI_TRUST_WORKSPACE").as_deref() {
        Ok(forced @ ("true" | "false")) => forced == "true",
        _ => {
            matches!(setting(&files[1..], "/security/folderTrust/enabled")?, Some((false, _)))
                || rule.is_some_and(|(_, level)| *level != "DO_NOT_TRUST")
        }
    };
    must_trust(trusted, "Gemini CLI", "gemini", folder)
}

fn grok(folder: &Path) -> Result<()> {
    let own = user_folder("GROK_HOME", ".grok");
    let asks = match env::var("GROK_FOLDER_TRUST").as_deref() {
        Ok("0" | "false") => false,
        _ => load(&own.join("config.toml"))?["folder_trust"]["enabled"] != false,
    };
    let known = load(&own.join("trusted_folders.toml"))?;
    let decision = |it: &Path| known["folders"][it.to_str()?]["trusted"].as_bool();
    // Trust stops at the edge of a repository. A linked work tree has that of its main one.
    let depth = folder.ancestors().position(|it| it.join(".git").exists());
    let decided = folder.ancestors().take(depth.map_or(usize::MAX, |it| it + 1)).find_map(decision);
    must_trust(!asks || decided.unwrap_or(folder.join(".git").is_file()), "Grok", "grok", folder)
}

fn copilot(folder: &Path) -> Result<()> {
    let own = user_folder("COPILOT_HOME", ".copilot");
    let files = [
        folder.join(".github/copilot/settings.json"),
        own.join("settings.json"),
        own.join("config.json"),
    ];
    if let Some((true, path)) = setting(&files, "/disableAllHooks")? {
        return switched_off("Copilot CLI", "disableAllHooks", path);
    }
    let shared = folder.join(".mcp.json");
    if shared.exists() && load(&shared)?["mcpServers"]["tabmesh"].is_null() {
        let message = format!("{} hides .github/mcp.json from Copilot CLI", shared.display());
        return fault(message, "copy the `tabmesh` server from the second file to the first");
    }
    let lists = [load(&files[1])?, load(&files[2])?];
    let mut known = lists.iter().filter_map(|it| it["trustedFolders"].as_array()).flatten();
    let trusted = env::var("COPILOT_ALLOW_ALL").as_deref() == Ok("true")
        || known.any(|known| known.as_str().is_some_and(|it| folder.starts_with(it)));
    must_trust(trusted, "Copilot CLI", "copilot", folder)
}

/// It trusts any folder unless it is told to ask, but no server that a workspace names.
fn qwen(folder: &Path) -> Result<()> {
    let own = user_folder("QWEN_HOME", ".qwen");
    let files = [folder.join(".qwen/settings.json"), own.join("settings.json")];
    if let Some((true, path)) = setting(&files, "/disableAllHooks")? {
        return switched_off("Qwen Code", "disableAllHooks", path);
    }
    let approvals = env::var_os("QWEN_CODE_MCP_APPROVALS_PATH").map(PathBuf::from);
    let approvals = load(&approvals.unwrap_or_else(|| own.join("mcpApprovals.json")))?;
    let mut server = load(&files[0])?["mcpServers"]["tabmesh"].clone();
    server.sort_all_objects();
    let (approval, folder) = (&approvals[&*folder.to_string_lossy()]["tabmesh"], folder.display());
    if approval["status"] == "approved"
        && approval["hash"] == HEXLOWER.encode(&Sha256::digest(server.to_string()))
    {
        return Ok(());
    }
    let fix = format!("start `qwen` in {folder} once, and approve it");
    fault(format!("Qwen Code does not trust tabmesh's server in {folder}, and would skip it"), fix)
}

fn pi(folder: &Path) -> Result<()> {
    let own = user_folder("PI_CODING_AGENT_DIR", ".pi/agent");
    let known = load(&own.join("trust.json"))?;
    let trusted = match folder.ancestors().find_map(|it| known[it.to_str()?].as_bool()) {
        Some(decided) => decided,
        None => load(&own.join("settings.json"))?["defaultProjectTrust"] == "always",
    };
    must_trust(trusted, "Pi", "pi", folder)
}

fn must_trust(trusted: bool, harness: &str, program: &str, folder: &Path) -> Result<()> {
    if trusted {
        return Ok(());
    }
    let folder = folder.display();
    let fix = format!("start `{program}` in {folder} once, and trust it");
    fault(format!("{harness} does not trust {folder}, and would skip its hooks"), fix)
}

fn user_folder(variable: &str, default: &str) -> PathBuf {
    let named = env::var_os(variable).filter(|folder| !folder.is_empty());
    named.map_or_else(|| env::home_dir().unwrap_or_default().join(default), PathBuf::from)
}

/// A switch's value in the first of `files` that has it.
fn setting<'a>(files: &'a [PathBuf], pointer: &str) -> Result<Option<(bool, &'a Path)>> {
    for path in files {
        if let Some(value) = load(path)?.pointer(pointer).and_then(Value::as_bool) {
            return Ok(Some((value, path)));
        }
    }
    Ok(None)
}

fn load(path: &Path) -> Result<Value> {
    let text = read(path)?.unwrap_or_default();
    match path.extension().is_some_and(|extension| extension == "toml") {
        true => toml_edit::de::from_str(&text).map_err(|cause| unreadable(path, cause)),
        false => edit::parse_json(&text).map_err(|cause| unreadable(path, cause)),
    }
}

fn switched_off(harness: &str, key: &str, path: &Path) -> Result<()> {
    let fix = format!("remove `{key}` from {}", path.display());
    fault(format!("hooks are switched off in {harness}"), fix)
}

fn fault(message: String, fix: impl Into<Hint>) -> Result<()> {
    Err(Error::new(Code::Invalid, message, fix))
}
