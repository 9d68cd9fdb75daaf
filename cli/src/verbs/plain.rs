//! The plain forms of the verbs that a message or a tool call waits for. Building clap's parser
//! takes a sixth of a message's whole way, so these are read without it.

use super::{Verb, ask, hook, reply, send};

/// `None` for any other words, which are for clap.
pub fn parse(words: &[&str]) -> Option<Verb> {
    let is_plain = |word: &str| !word.starts_with('-');
    Some(match *words {
        ["hook", ref options @ ..] if options.iter().skip(1).step_by(2).all(|it| is_plain(it)) => {
            Verb::Hook(hook::Args::plain(options)?)
        }
        [verb, to, text] if is_plain(to) && is_plain(text) => match verb {
            "ask" => Verb::Ask(ask::Args::plain(to, text)),
            "reply" => Verb::Reply(reply::Args::plain(to, text)),
            "send" => Verb::Send(send::Args::plain(to, text)),
            _ => return None,
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::Cli;

    fn shown(verb: Verb) -> String {
        match verb {
            Verb::Ask(args) => format!("ask {args:?}"),
            Verb::Hook(args) => format!("hook {args:?}"),
            Verb::Reply(args) => format!("reply {args:?}"),
            Verb::Send(args) => format!("send {args:?}"),
            _ => "another verb".into(),
        }
    }

    #[test]
    fn whatever_is_read_here_means_the_same_to_clap() {
        let parts = [
            "",
            "ann",
            "help",
            "two words",
            "-",
            "--",
            "-h",
            "--json",
            "--harness",
            "--setup",
            "--home",
        ];
        let mut lines = Vec::from(["ask", "hook", "post", "reply", "send"].map(|verb| vec![verb]));
        let (mut next, mut read) = (0, 0);
        while let Some(words) = lines.get(next).cloned() {
            if let Some(verb) = parse(&words) {
                let whole = Cli::try_parse_from(["tabmesh"].iter().chain(&words));
                assert_eq!(
                    whole.ok().and_then(|it| it.verb).map(shown),
                    Some(shown(verb)),
                    "{words:?}"
                );
                read += 1;
            }
            lines.extend(
                parts.iter().filter(|_| words.len() < 5).map(|part| [&words[..], &[part]].concat()),
            );
            next += 1;
        }
        assert!(read > 50, "{read}");
    }
}
