//! Ends the host when a plugin is stuck inside a C function, where no instruction is counted.
//!
//! It leaves a file that names the plugin. The next host takes that file and does not load the plugin,
//! and the one after it, as on a reload, tries again.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::PathBuf,
    process,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, Thread},
    time::Duration,
};

use tabmesh_protocol::Home;

/// It counts its own looks, and not the time, so a machine that was suspended accuses nobody.
const LOOK_EVERY: Duration = Duration::from_millis(500);
const LOOKS: u32 = 10;

/// Why each plugin is not to be loaded, by its name.
pub type Stuck = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Watchdog {
    state: Arc<Mutex<State>>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    /// The plugin, and where its handler is written.
    running: Option<(String, String)>,
    progress: u64,
}

pub struct Watch<'a>(&'a Watchdog);

impl Watchdog {
    /// Also returns the plugins that stuck the last host.
    pub fn start(home: &Home) -> (Self, Stuck) {
        let path = home.run().join("plugins-stuck.json");
        let stuck: Stuck = fs::read(&path)
            .ok()
            .and_then(|it| serde_json::from_slice(&it).ok())
            .unwrap_or_default();
        let _ = fs::remove_file(&path);
        let state = Arc::<Mutex<State>>::default();
        let (shared, earlier) = (state.clone(), stuck.clone());
        let thread = thread::spawn(move || guard(&shared, path, earlier)).thread().clone();
        (Self { state, thread }, stuck)
    }

    pub fn watch(&self, plugin: &str, place: &str) -> Watch<'_> {
        lock(&self.state).running = Some((plugin.into(), place.into()));
        self.progress();
        self.thread.unpark();
        Watch(self)
    }

    pub fn progress(&self) {
        lock(&self.state).progress += 1;
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).running = None;
    }
}

fn guard(state: &Mutex<State>, path: PathBuf, mut stuck: Stuck) {
    let (mut seen, mut looks) = (0, 0);
    let (plugin, place) = loop {
        if lock(state).running.is_none() {
            thread::park();
        }
        thread::sleep(LOOK_EVERY);
        let state = lock(state);
        looks = if state.progress == seen { looks + 1 } else { 0 };
        seen = state.progress;
        if let Some(running) = state.running.clone().filter(|_| looks >= LOOKS) {
            break running;
        }
    };
    let why = "it was stuck in a library function, such as a pattern match or a read of a pipe";
    let why = format!("{place}: {why}");
    let _ = writeln!(io::stderr(), "{plugin}: {why}");
    stuck.insert(plugin, why);
    // Without the file, the next host is stuck as this one is, and no worse.
    let _ = fs::write(path, serde_json::json!(stuck).to_string());
    process::exit(1);
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
