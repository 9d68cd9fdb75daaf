//! The host: it loads the plugins, tells the node what they offer, and does the work that the node sends.

mod events;
mod handler;
mod load;
mod registry;
mod watchdog;
mod work;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    path::PathBuf,
    rc::Rc,
    time::Duration,
};

use tabmesh_protocol::{
    Call, Envelope, Error, Home, Result,
    reply::{self, Offering},
    request::{HostEnvironment, HostOffer, HostRedraw, HostServe, HostWarn},
};
use tokio::{
    runtime,
    sync::{Mutex, Notify, OnceCell, watch},
    task::{LocalSet, spawn_local},
    time::{Instant, sleep},
};

use self::{events::Events, handler::Record, watchdog::Watchdog};
pub use self::{
    handler::Handler,
    registry::{Entry, Id, Registry},
};
use crate::{
    node::{self, Connection},
    packages::{Lock, Package},
    sources::Library,
};

/// Changes within this time cause one redraw.
const REDRAW_EVERY: Duration = Duration::from_millis(100);

pub struct Options {
    pub home: Home,
    /// The `tabmesh` binary, which makes model calls.
    pub exe: PathBuf,
    /// The names of the built-in tools.
    pub tools: Vec<String>,
}

pub struct Host {
    pub options: Options,
    pub library: Library,
    pub registry: Registry,
    pub events: Events,
    pub watchdog: Watchdog,
    pub began: Instant,
    /// Each plugin, as `plugin list` shows it.
    listed: RefCell<Vec<reply::Plugin>>,
    /// Of functions that are called once, by plugin and place.
    records: RefCell<BTreeMap<(String, String), Rc<Record>>>,
    /// What the node was last told. Holding it keeps offers in order.
    offered: Mutex<Option<Offering>>,
    is_loaded: watch::Sender<bool>,
    changed: Notify,
    needs_redraw: Cell<bool>,
    /// For the node, which limits how many of them a person sees.
    warnings: RefCell<Vec<HostWarn>>,
    environment: OnceCell<BTreeMap<String, String>>,
}

/// Runs until the node ends its stream of work.
pub fn serve(options: Options) -> Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(|error| {
        Error::cannot("start the plugin host", error, "check this user's limit on open files")
    })?;
    LocalSet::new().block_on(&runtime, async {
        let invocations = Connection::open(&options.home, &Envelope::new(HostServe {})).await?;
        let (watchdog, stuck) = Watchdog::start(&options.home);
        let packages = Lock::read(&options.home).map(|lock| lock.packages);
        let host = Host::new(options, watchdog, packages.as_deref().unwrap_or_default());
        let running = async {
            load::all(&host, packages, &stuck).await?;
            host.offer().await?;
            host.is_loaded.send_replace(true);
            spawn_local(events::follow(host.clone()));
            host.publish().await
        };
        tokio::select! {
            result = running => result,
            result = work::serve(&host, invocations) => result,
        }
    })
}

impl Host {
    fn new(options: Options, watchdog: Watchdog, packages: &[Package]) -> Rc<Self> {
        let added = packages.iter().filter(|package| package.name != crate::STOCK);
        let added = added.map(|package| package.folder(&options.home)).collect();
        Rc::new(Self {
            library: Library { own: options.home.path().join("lua"), added },
            options,
            registry: Registry::default(),
            events: Events::default(),
            watchdog,
            began: Instant::now(),
            listed: RefCell::default(),
            records: RefCell::default(),
            offered: Mutex::default(),
            is_loaded: watch::Sender::new(false),
            changed: Notify::new(),
            needs_redraw: Cell::new(false),
            warnings: RefCell::default(),
            environment: OnceCell::new(),
        })
    }

    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        node::call(&self.options.home, call).await
    }

    /// That of a person's terminal. The node runs a login shell to find it.
    pub async fn environment(&self) -> Result<&BTreeMap<String, String>> {
        self.environment.get_or_try_init(|| self.call(HostEnvironment {})).await
    }

    /// Waits until every plugin has loaded or failed.
    pub async fn loaded(&self) {
        // The sender is this host's own, so it is not dropped.
        let _ = self.is_loaded.subscribe().wait_for(|is_loaded| *is_loaded).await;
    }

    /// Says that what is registered may be different, and perhaps also what views show.
    pub fn touch(&self, redraws: bool) {
        self.needs_redraw.set(self.needs_redraw.get() || redraws);
        self.changed.notify_one();
    }

    /// Tells the person.
    pub fn warn(&self, plugin: &str, text: &str) {
        const WAITING: usize = 32;
        const LONGEST: usize = 4 << 10;
        let text = text[..text.floor_char_boundary(LONGEST)].into();
        let (warning, mut warnings) =
            (HostWarn { plugin: plugin.into(), text }, self.warnings.borrow_mut());
        if warnings.iter().filter(|it| it.plugin == plugin).count() < WAITING
            && !warnings.contains(&warning)
        {
            warnings.push(warning);
        }
        self.touch(false);
    }

    /// Tells the person, and has `plugin list` show it too.
    fn report(&self, plugin: &str, text: &str) {
        if let Some(listed) = self.listed.borrow_mut().iter_mut().find(|it| it.name == plugin) {
            listed.error = Some(text.into());
        }
        self.warn(plugin, text);
    }

    /// Tells the node what plugins offer, if that is news.
    async fn offer(&self) -> Result<()> {
        let mut offered = self.offered.lock().await;
        let offer = self.registry.offering(self.listed.borrow().clone());
        if offered.as_ref() != Some(&offer) {
            // If this is cancelled, the node may or may not have it.
            *offered = None;
            self.call(HostOffer { offer: offer.clone() }).await?;
            *offered = Some(offer);
        }
        Ok(())
    }

    async fn publish(&self) -> Result<()> {
        loop {
            self.changed.notified().await;
            self.events.reconsider();
            self.offer().await?;
            // Neither is worth ending the host for.
            for warning in self.warnings.take() {
                let _ = self.call(warning).await;
            }
            if self.needs_redraw.take() && self.registry.has_views() {
                let _ = self.call(HostRedraw {}).await;
            }
            sleep(REDRAW_EVERY).await;
        }
    }
}
