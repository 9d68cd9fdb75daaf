//! `tabmesh web`, and a browser that has opened it. Selectors are Playwright's.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{ChildStdout, Stdio},
    thread,
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tabmesh_chaos_tests::{Host, PATIENCE, Process, within};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../web/scripts/driver.js");
pub const CHROMIUM: &str = "chromium";
pub const FIREFOX: &str = "firefox-esr";

pub struct Server {
    addresses: Lines<BufReader<ChildStdout>>,
    _process: Process,
}

impl Server {
    pub fn start(host: &Host, options: &[&str]) -> Self {
        let mut web = host.verb(&["web"]);
        let mut process =
            host.spawn(web.args(options).stdout(Stdio::piped()).stderr(Stdio::null()));
        let addresses = BufReader::new(process.child.stdout.take().unwrap()).lines();
        Self { addresses, _process: process }
    }

    pub fn next_address(&mut self) -> String {
        self.addresses.next().expect("an address").unwrap()
    }
}

/// Dropping it fails the test if the page has logged an error or reached outside.
pub struct Browser {
    pub server: Option<Server>,
    driver: Process,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Browser {
    #[track_caller]
    pub fn open(host: &Host) -> Self {
        Self::open_in(CHROMIUM, host)
    }

    #[track_caller]
    pub fn open_in(program: &str, host: &Host) -> Self {
        let mut server = Server::start(host, &[]);
        let mut browser = Self::at(program, host, &server.next_address());
        browser.server = Some(server);
        browser
    }

    /// A browser on this host, at the address of a server that the caller keeps.
    #[track_caller]
    pub fn at(program: &str, host: &Host, address: &str) -> Self {
        let mut browser = Self::launch(&[program], host);
        browser.step(&["open", address]);
        browser.sees("h1:text-is('Overview')");
        browser
    }

    /// With the driver's arguments. It has opened nothing yet.
    pub fn launch(arguments: &[&str], host: &Host) -> Self {
        host.await_addresses();
        let mut node = host.program("node");
        // A browser leaves files in its home, and some tests look at the user's.
        node.arg(DRIVER).args(arguments).env("HOME", host.path("tmp"));
        let mut driver = host.spawn(node.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let answers = BufReader::new(driver.child.stdout.take().unwrap()).lines();
        Self { server: None, driver, answers }
    }

    /// One of the driver's steps, with its arguments.
    #[track_caller]
    pub fn ask<T: DeserializeOwned>(&mut self, step: &[&str]) -> T {
        writeln!(self.driver.child.stdin.as_ref().unwrap(), "{}", json!(step)).unwrap();
        let answer = self.answers.next().expect("a browser; run `npm install` in web/").unwrap();
        match serde_json::from_str::<Result<T, String>>(&answer).unwrap() {
            Ok(value) => value,
            Err(failure) => panic!("{step:?}: {failure}"),
        }
    }

    #[track_caller]
    pub fn step(&mut self, step: &[&str]) {
        self.ask::<Value>(step);
    }

    #[track_caller]
    pub fn visit(&mut self, view: &str) {
        self.step(&["evaluate", &format!("location.hash = {}", json!(format!("#/{view}")))]);
    }

    #[track_caller]
    pub fn sees(&mut self, selector: &str) {
        self.step(&["sees", selector]);
    }

    #[track_caller]
    pub fn loses(&mut self, selector: &str) {
        self.step(&["loses", selector]);
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.step(&["click", selector]);
    }

    #[track_caller]
    pub fn push(&mut self, button: &str) {
        self.click(&format!("role=button[name={}]", json!(button)));
    }

    #[track_caller]
    pub fn press(&mut self, key: &str) {
        self.step(&["press", key]);
    }

    /// Types where the focus is, and presses Enter.
    #[track_caller]
    pub fn enter(&mut self, text: &str) {
        self.step(&["type", text]);
        self.press("Enter");
    }

    /// Fills in the open dialog by its fields' names, and pushes its last button.
    #[track_caller]
    pub fn offer(&mut self, fields: &[(&str, &str)]) {
        for (name, value) in fields {
            self.step(&["fill", &format!("dialog [name={name}]"), value]);
        }
        self.click("dialog footer button:last-child");
    }

    /// Waits for the offer to be accepted.
    #[track_caller]
    pub fn submit(&mut self, fields: &[(&str, &str)]) {
        self.offer(fields);
        self.loses("dialog");
    }

    /// Waits for the dialog to say why the offer is refused, and cancels it.
    #[track_caller]
    pub fn is_refused(&mut self, fields: &[(&str, &str)], why: &str) {
        self.offer(fields);
        self.sees(&format!("dialog .trouble:has-text({})", json!(why)));
        self.push("Cancel");
        self.loses("dialog");
    }

    /// Waits until the elements hold exactly these texts, in this order.
    #[track_caller]
    pub fn reads(&mut self, selector: &str, expected: &[&str]) {
        let mut texts = Vec::<String>::new();
        within(PATIENCE, || {
            texts = self.ask(&["texts", selector]);
            texts.iter().map(|text| text.trim()).eq(expected.iter().copied()).then_some(())
        });
        assert_eq!(Vec::from_iter(texts.iter().map(|text| text.trim())), expected, "{selector}");
    }

    /// What has gone wrong since the last look.
    pub fn problems(&mut self) -> Vec<String> {
        self.ask(&["problems"])
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let problems = if thread::panicking() { Vec::new() } else { self.problems() };
        // Waiting closes the driver's input, at which it ends the browser.
        let _ = self.driver.child.wait();
        assert!(problems.is_empty(), "{problems:#?}");
    }
}
