//! Who may come in through the proxy, and what a device may say about itself.
//!
//! A code buys a cookie and a key, as a token does on loopback. A browser sends the cookie to
//! every port of the host, and a proxy may log the key with a request's address, so neither is
//! enough alone.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Extension, Json,
    body::{Body, to_bytes},
    extract::{Query, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tabmesh_protocol::{Code, Error, Home, Line, Result, now};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    code,
    file::{self, Device, Hash},
};
use crate::{
    Origin,
    access::{self, Offered, Revocation},
    push::{Notifier, Pusher, Subscription, Vapid},
    relay::answer,
};

/// With this prefix, no other host of the domain can set it.
const COOKIE: &str = "__Host-tabmesh";
/// The most that browsers allow. Each visit starts it again.
const COOKIE_SECONDS: u64 = 400 * 86_400;
/// How stale the record of a device's last request may be.
const SEEN_WITHIN_MS: u64 = 60_000;
const LONGEST_BODY: usize = 8 << 10;

pub struct Gate {
    home: Home,
    origin: Origin,
    pusher: Arc<Pusher>,
    running: Mutex<BTreeMap<Hash, Running>>,
}

/// What goes on for one device.
#[derive(Default)]
struct Running {
    revocation: CancellationToken,
    /// Dropping it ends the notifier.
    notifier: Option<DropGuard>,
}

/// The device that made a request, by its key.
#[derive(Clone)]
pub struct Caller(Hash);

impl Gate {
    pub fn open(home: &Home, origin: &Origin) -> Result<Self> {
        let vapid = file::update(home, |contents| {
            // A code is for the origin in its address.
            if contents.origin.replace(origin.clone()).as_ref() != Some(origin) {
                contents.offer = None;
            }
            Vapid::load(contents.push_key.get_or_insert_with(Vapid::generate), origin)
        })?;
        let pusher = Arc::new(Pusher::new(vapid));
        Ok(Self { home: home.clone(), origin: origin.clone(), pusher, running: Mutex::default() })
    }

    /// Makes what runs agree with the file: cuts off each device that is not in it, and notifies
    /// each that has subscribed. While it cannot be read, that is none.
    pub fn reload(&self) {
        let devices = self.devices().unwrap_or_default();
        let is_revoked = |key: &Hash, _: &mut _| !devices.iter().any(|device| device.key == *key);
        self.running().extract_if(.., is_revoked).for_each(|(_, it)| it.revocation.cancel());
        for Device { key, subscription, notified, .. } in devices {
            let is_notified = self.running().get(&key).is_some_and(|it| it.notifier.is_some());
            if let Some(subscription) = subscription.filter(|_| !is_notified) {
                self.start(self.notifier(&key, subscription).having_sent(notified), &key);
            }
        }
    }

    fn devices(&self) -> Result<Vec<Device>> {
        let mut devices = file::read(&self.home)?.devices;
        devices.retain(|device| device.origin == self.origin);
        Ok(devices)
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<Hash, Running>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn notifier(&self, key: &Hash, subscription: Subscription) -> Notifier {
        Notifier::new(self.home.clone(), self.pusher.clone(), key.clone(), subscription)
    }

    fn start(&self, notifier: Notifier, key: &Hash) {
        let end = CancellationToken::new();
        tokio::spawn(end.clone().run_until_cancelled_owned(notifier.run()));
        self.running().entry(key.clone()).or_default().notifier = Some(end.drop_guard());
    }

    fn stop(&self, key: &Hash) {
        self.running().entry(key.clone()).or_default().notifier = None;
    }

    /// Spends the code, and returns the new device's cookie and key.
    fn redeem(&self, typed: &str) -> Result<[String; 2]> {
        let [cookie, key] = [(); 2].map(|()| format!("{:032x}", rand::random::<u128>()));
        file::update(&self.home, |contents| {
            let code = code::canonical(typed);
            let offer = contents.offer.take_if(|it| it.code.is_of(&code) && now() < it.expires_at);
            let Some(offer) = offer else {
                let message = "that code is wrong, has been used, or has expired";
                return Err(Error::new(Code::Denied, message, "`tabmesh web pair` makes another"));
            };
            contents.devices.push(Device {
                name: offer.name,
                origin: self.origin.clone(),
                cookie: Hash::of(&cookie),
                key: Hash::of(&key),
                paired_at: now(),
                seen_at: now(),
                subscription: None,
                notified: BTreeMap::new(),
                push_error: None,
            });
            Ok(())
        })?;
        Ok([cookie, key])
    }
}

fn set_cookie(secret: &str) -> [(header::HeaderName, String); 1] {
    let attributes = format!("Max-Age={COOKIE_SECONDS}; Secure; HttpOnly; SameSite=Strict; Path=/");
    [(header::SET_COOKIE, format!("{COOKIE}={secret}; {attributes}"))]
}

async fn read<T: DeserializeOwned>(body: Body) -> Result<T> {
    let unreadable = |cause: String| {
        Error::new(Code::Usage, format!("cannot read the request: {cause}"), "reload the page")
    };
    let bytes = to_bytes(body, LONGEST_BODY).await.map_err(|it| unreadable(it.to_string()))?;
    serde_json::from_slice(&bytes).map_err(|it| unreadable(it.to_string()))
}

pub async fn require(
    State(gate): State<Arc<Gate>>,
    Query(Offered { key, .. }): Query<Offered>,
    mut request: Request,
    next: Next,
) -> Response {
    let refusal = || (StatusCode::FORBIDDEN, "Pair this device with `tabmesh web pair`.\n");
    let devices = match gate.devices() {
        Ok(devices) => devices,
        // The caller may be anybody, so the cause stays here.
        Err(_) => {
            let (message, hint) =
                ("cannot read the list of devices", "`tabmesh web devices` says why");
            let error = answer::<()>(Err(Error::new(Code::Failed, message, hint)));
            return (StatusCode::INTERNAL_SERVER_ERROR, error).into_response();
        }
    };
    let is_caller = |it: &Device| it.key.is_of(&key) && cookie_of(it, request.headers()).is_some();
    let Some(device) = devices.into_iter().find(is_caller) else {
        return refusal().into_response();
    };
    if now().abs_diff(device.seen_at) > SEEN_WITHIN_MS {
        // A full disk must not lock the person out.
        let _ = file::update_device(&gate.home, &device.key, |it| it.seen_at = now());
    }
    let revocation = gate.running().entry(device.key.clone()).or_default().revocation.clone();
    request.extensions_mut().insert(Revocation(revocation.clone()));
    request.extensions_mut().insert(Caller(device.key));
    tokio::select! {
        biased;
        () = revocation.cancelled() => refusal().into_response(),
        response = next.run(request) => response,
    }
}

fn cookie_of(device: &Device, headers: &HeaderMap) -> Option<String> {
    access::cookies(headers).into_iter().find(|value| device.cookie.is_of(value))
}

#[derive(Deserialize)]
struct Typed {
    code: String,
}

/// The code comes in the body, which proxies do not log.
pub async fn pair(State(gate): State<Arc<Gate>>, body: Body) -> Response {
    match read(body).await.and_then(|Typed { code }| gate.redeem(&code)) {
        Ok([cookie, key]) => {
            (set_cookie(&cookie), answer(Ok(json!({ "key": key })))).into_response()
        }
        Err(error) => answer::<()>(Err(error)).into_response(),
    }
}

/// Tells a device its name and what it needs to subscribe, and renews its cookie.
pub async fn describe(
    State(gate): State<Arc<Gate>>,
    Extension(Caller(key)): Extension<Caller>,
    headers: HeaderMap,
) -> Response {
    let device = gate.devices().unwrap_or_default().into_iter().find(|it| it.key == key);
    let Some(device) = device else { return StatusCode::FORBIDDEN.into_response() };
    let description = json!({
        "name": device.name,
        "push_key": gate.pusher.public_key(),
        "endpoint": device.subscription.as_ref().map(Subscription::endpoint),
        "push_error": device.push_error,
    });
    (cookie_of(&device, &headers).map(|it| set_cookie(&it)), answer(Ok(description)))
        .into_response()
}

/// Takes the browser's subscription, or `null` to end it. One that gets no first push is refused.
pub async fn subscribe(
    State(gate): State<Arc<Gate>>,
    Extension(Caller(key)): Extension<Caller>,
    body: Body,
) -> Json<Line<Value>> {
    let subscribed = async {
        let subscription: Option<Subscription> = read(body).await?;
        let notifier = match subscription.clone() {
            Some(subscription) => Some(gate.notifier(&key, subscription).greet().await?),
            None => None,
        };
        file::update_device(&gate.home, &key, |device| {
            device.notified = notifier.as_ref().map(Notifier::sent).unwrap_or_default();
            (device.subscription, device.push_error) = (subscription, None);
        })?;
        match notifier {
            Some(notifier) => gate.start(notifier, &key),
            None => gate.stop(&key),
        }
        Ok(json!({}))
    };
    answer(subscribed.await)
}
