//! What looks like a credential. It errs towards silence: only shapes that issuers have made
//! recognisable on purpose are known.

use std::{fs::File, io::Read, path::Path};

/// How each kind of token starts, and the fewest characters that follow.
const TOKENS: [(&str, usize); 19] = [
    ("sk-ant-", 8),
    ("sk-", 32),
    ("sk_live_", 16),
    ("rk_live_", 16),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghs_", 30),
    ("ghu_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("xai-", 40),
    ("AIza", 35),
    ("AKIA", 16),
    ("ASIA", 16),
    ("hf_", 30),
    ("npm_", 36),
    ("pypi-", 50),
];
const NAMES: [&str; 18] = [
    ".dev.vars",
    ".git-credentials",
    ".htpasswd",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    "credentials",
    "credentials.json",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "kubeconfig",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
];
const EXTENSIONS: [&str; 9] =
    ["env", "jks", "key", "keystore", "p12", "pem", "pfx", "tfstate", "tfvars"];
const COPIES: [&str; 5] = [".backup", ".bak", ".old", ".orig", ".swp"];
/// `.env.example` and the like are made to be shared.
const TEMPLATES: [&str; 4] = ["dist", "example", "sample", "template"];

/// Bytes at the start of a file that are searched.
const SCANNED: u64 = 1 << 20;

/// By its name or by what it holds.
pub fn is_a_credential(file: &Path) -> bool {
    let mut start = Vec::new();
    names_a_credential(file)
        || file.symlink_metadata().is_ok_and(|it| it.is_file())
            && File::open(file).and_then(|it| it.take(SCANNED).read_to_end(&mut start)).is_ok()
            && holds_a_credential(&start)
}

pub fn holds_a_credential(bytes: &[u8]) -> bool {
    let is_token = |word: &[u8]| {
        TOKENS.iter().any(|(start, least)| {
            word.strip_prefix(start.as_bytes()).is_some_and(|rest| rest.len() >= *least)
        })
    };
    let words = bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"-_".contains(byte));
    words.filter(|word| word.len() >= 15).any(is_token)
        || memchr::memmem::find(bytes, b"PRIVATE KEY-----").is_some()
}

pub fn names_a_credential(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // Editors and people keep copies under such names as `.env~`, `..env.swp` and `id_rsa.bak`.
    let name = name.trim_end_matches('~');
    let name = COPIES.iter().fold(name, |name, ending| name.trim_end_matches(ending));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_dotenv = name.starts_with('.') && name.trim_start_matches('.').starts_with("env");
    NAMES.contains(&name)
        || EXTENSIONS.contains(&extension)
        || is_dotenv && !TEMPLATES.iter().any(|template| name.ends_with(template))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_and_private_keys_are_known_and_talk_of_them_is_not() {
        let token = |start: &str| format!("KEY=\"{start}{}\"", "a1".repeat(30));
        assert!(TOKENS.iter().all(|(start, _)| holds_a_credential(token(start).as_bytes())));
        assert!(holds_a_credential(b"-----BEGIN OPENSSH PRIVATE KEY-----"));
        for text in ["keys start with sk-ant-", "task-runner-configuration-and-much-more-text", ""]
        {
            assert!(!holds_a_credential(text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn files_of_credentials_are_known_by_name_and_their_templates_are_not() {
        for name in [
            ".env",
            "api/.ENV.local",
            "prod.env",
            "tls/server.key",
            "id_rsa.bak",
            ".env~",
            ".env-prod",
            "..env.swp",
            ".env copy",
        ] {
            assert!(names_a_credential(name.as_ref()), "{name}");
        }
        for name in [".env.example", "id_ed25519.pub", "src/env.rs", "keyboard", "env"] {
            assert!(!names_a_credential(name.as_ref()), "{name}");
        }
    }
}
