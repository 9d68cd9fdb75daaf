//! Measures the UI as a person meets it: from a key to its effect on the screen, through the
//! real binary and a node on loopback. `docs/tui.md` has the command and the figures.

use std::{
    thread,
    time::{Duration, Instant},
};

use alacritty_terminal::{
    Term,
    event::VoidListener,
    term::{Config, test::TermSize},
    vte::ansi::Processor,
};
use tabmesh_chaos_tests::{Host, PATIENCE, Terminal};

const SAMPLES: usize = 21;
const PAGE_UP: &str = "\x1b[5~";
const PAGE_DOWN: &str = "\x1b[6~";

struct Screen {
    terminal: Terminal,
    term: Term<VoidListener>,
    parser: Processor,
    /// Bytes of output that the emulator has had.
    fed: usize,
}

impl Screen {
    fn of(terminal: Terminal) -> Self {
        let term = Term::new(Config::default(), &TermSize::new(120, 40), VoidListener);
        Self { terminal, term, parser: Processor::new(), fed: 0 }
    }

    fn text(&mut self) -> String {
        let output = self.terminal.output();
        let whole = output.trim_end_matches(char::REPLACEMENT_CHARACTER).as_bytes();
        self.parser.advance(&mut self.term, &whole[self.fed..]);
        self.fed = whole.len();
        self.term.grid().display_iter().map(|cell| cell.c).collect()
    }

    /// Milliseconds from some keys, after a pause, until the screen is as `done` wants it.
    fn time(&mut self, keys: &str, done: impl Fn(&str, &str) -> bool) -> f64 {
        thread::sleep(Duration::from_millis(50));
        let (before, began) = (self.text(), Instant::now());
        self.terminal.press(keys);
        while !done(&before, &self.text()) {
            assert!(began.elapsed() < PATIENCE, "no effect of {keys:?}:\n{}", self.text());
            thread::sleep(Duration::from_micros(50));
        }
        began.elapsed().as_secs_f64() * 1e3
    }

    fn until(&mut self, keys: &str, text: &str) -> f64 {
        self.time(keys, |_, now| now.contains(text))
    }

    fn repeat(&mut self, keys: &str) -> Vec<f64> {
        (0..SAMPLES).map(|_| self.time(keys, |before, now| before != now)).collect()
    }
}

fn main() {
    let desk = Host::loopback("desk");
    let ui = || {
        let mut screen = Screen::of(desk.terminal(&desk.verb(&[])));
        screen.until("", "# commons");
        screen
    };
    desk.ok(&["run", "cat", "--detach", "--", "sh", "-c", "echo ready; exec cat"]);

    println!("{:44} {:>9} {:>9}", "milliseconds", "median", "worst");
    let mut attached = Screen::of(desk.attach("cat"));
    attached.until("", "ready");
    report("a key's echo, through `attach`", attached.repeat("x"));
    drop(attached);
    let mut screen = ui();
    screen.until("1", "ready");
    report("a key's echo, through the UI", screen.repeat("x"));

    let idle = screen.terminal.output().len();
    thread::sleep(Duration::from_secs(3));
    let idle = screen.terminal.output().len() - idle;

    for count in [1_000, 100_000] {
        let (channel, tabmesh) = (format!("c{count}"), tabmesh_chaos_tests::tabmesh());
        desk.ok(&["channel", "create", &channel]);
        desk.sh(&format!("seq -f 'post %g.' {count} | {tabmesh:?} post {channel} --lines"));
        let open = |screen: &mut Screen| {
            screen.until(&format!(" #{channel}"), &format!("› #{channel}"));
            screen.until("\r", &format!("post {count}."))
        };
        report(&format!("open a channel of {count}"), (0..5).map(|_| open(&mut ui())).collect());
        screen = ui();
        open(&mut screen);
        report("  page up", screen.repeat(PAGE_UP));
    }

    for (pane, count) in [(1, 1_000), (2, 50_000)] {
        desk.sh(&format!("seq -f 'let line = %g; // in Rust' {count} > {count}.rs"));
        screen = ui();
        screen.until("1", "ready");
        screen.until(&format!("\x02e{}", desk.path(format!("user/{count}.rs")).display()), ".rs");
        report(&format!("open a file of {count} lines"), vec![screen.until("\r", "line = 1;")]);
        report("  page down", screen.repeat(PAGE_DOWN));
        let ends = [("G", format!("line = {count};")), ("g", "line = 1;".into())];
        let jumps = ends.iter().cycle().take(SAMPLES).map(|(key, text)| screen.until(key, text));
        report("  jump to the other end", jumps.collect());
        desk.ok(&["close", &pane.to_string(), "--tab", "cat"]);
    }

    desk.ok(&["run", "flood", "--detach", "--", "timeout", "20", "seq", "inf"]);
    screen = ui();
    screen.until("2", "flood on desk");
    let frames = |screen: &Screen| screen.terminal.output().matches("\x1b[?2026h").count();
    let (before, began) = (frames(&screen), Instant::now());
    thread::sleep(Duration::from_secs(2));
    let rate = (frames(&screen) - before) as f64 / began.elapsed().as_secs_f64();
    let help = (0..5).map(|_| {
        let opened = screen.until("\x02?", "Show the keys");
        screen.time("q", |_, now| !now.contains("Show the keys"));
        opened
    });
    report("open the help over a flood of output", help.collect());
    println!("{rate:.0} frames a second under a flood of output; {idle} bytes in 3 s at rest");
}

fn report(what: &str, mut samples: Vec<f64>) {
    samples.sort_by(f64::total_cmp);
    println!("{what:44} {:9.1} {:9.1}", samples[samples.len() / 2], samples[samples.len() - 1]);
}
