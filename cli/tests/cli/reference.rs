//! `docs/cli.md` is the binary's own help.

use std::{env, fs, path::Path};

use crate::rig::Node;

#[test]
fn the_reference_is_current() {
    let node = Node::unstarted();
    let help = |args: &[&str]| -> String {
        node.ok(args).lines().map(|line| format!("{}\n", line.trim_end())).collect()
    };
    let top = help(&["--help"]);
    let mut page = format!(
        "# CLI reference\n\nGenerated from `--help` by \
         `INSTA_UPDATE=always cargo test --workspace reference`.\n\n```text\n{top}```\n"
    );
    let section = |heading| top.split_once(heading).unwrap().1.split("\n\n").next().unwrap();
    let first = section("Start here:\n").lines().filter_map(|line| line.split_whitespace().next());
    let more = section("More commands:\n").lines().filter_map(|line| line.rsplit("  ").next());
    for verb in first.chain(more.flat_map(str::split_whitespace)) {
        let help = help(&[verb, "--help"]);
        let own = help.split("\n\n").filter(|paragraph| {
            !paragraph.starts_with("Global options:")
                && !paragraph.trim_start().starts_with("--as <NAME>")
                && !paragraph.trim_start().starts_with("-h, --help")
                && !paragraph.starts_with("Options:\n  -h, --help")
        });
        let own = Vec::from_iter(own).join("\n\n");
        page += &format!("\n## {verb}\n\n```text\n{}\n```\n", own.trim_end());
    }

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/cli.md");
    if env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        fs::write(&path, &page).unwrap();
    }
    let current = fs::read_to_string(path).unwrap() == page;
    assert!(current, "run `INSTA_UPDATE=always cargo test --workspace reference`");
}
