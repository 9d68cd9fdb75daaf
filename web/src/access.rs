//! Who may come in under a loopback name.
//!
//! A token works once, and buys a cookie and a key. The cookie alone would not do: a browser
//! sends it to every port of 127.0.0.1, so any other local server that the person visits learns
//! it. The key stays in the page's own storage, which is kept apart by port.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{
    extract::{Query, Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use crate::{assets, guard};

/// Comes with each admitted request, and is cancelled when its browser is admitted no longer.
#[derive(Clone, Default)]
pub struct Revocation(pub CancellationToken);

struct Secret(String);

impl Secret {
    fn fresh() -> Self {
        Self(format!("{:032x}", rand::random::<u128>()))
    }

    fn is(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

pub struct Access {
    /// The one token that has not been used.
    token: Mutex<Secret>,
    cookie: Secret,
    key: Secret,
    announce: Box<dyn Fn(&str) + Send + Sync>,
}

impl Access {
    pub fn new(announce: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            token: Mutex::new(Secret::fresh()),
            cookie: Secret::fresh(),
            key: Secret::fresh(),
            announce: Box::new(announce),
        }
    }

    pub fn announce(&self) {
        (self.announce)(&self.token.lock().unwrap_or_else(PoisonError::into_inner).0);
    }

    /// If the token is right, another takes its place.
    fn spend(&self, offered: &str) -> bool {
        let mut token = self.token.lock().unwrap_or_else(PoisonError::into_inner);
        let is_right = token.is(offered);
        if is_right {
            *token = Secret::fresh();
            (self.announce)(&token.0);
        }
        is_right
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        cookies(headers).iter().any(|value| self.cookie.is(value))
    }
}

/// Their values. Other servers' cookies come along, and need not be ASCII.
pub fn cookies(headers: &HeaderMap) -> Vec<String> {
    let lines = headers.get_all(header::COOKIE).iter();
    let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookies.filter_map(|it| Some(str::from_utf8(it).ok()?.split_once('=')?.1.into())).collect()
}

#[derive(Deserialize)]
pub struct Offered {
    #[serde(default)]
    token: String,
    #[serde(default)]
    pub key: String,
}

/// The page holds nothing secret, so one who is refused gets it too, and it says what to do.
pub async fn front_door(
    State(access): State<Arc<Access>>,
    Query(Offered { token, .. }): Query<Offered>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    // An address bar may fetch ahead, and throw the answer away.
    let is_visit = method == Method::GET && !headers.contains_key("sec-purpose");
    if is_visit && access.spend(token.trim()) {
        // Named for the port that the browser sees, so that two servers or tunnels can coexist.
        let port = guard::host(&headers).and_then(|host| host.port_u16()).unwrap_or(80);
        let cookie =
            format!("tabmesh-{port}={}; HttpOnly; SameSite=Strict; Path=/", access.cookie.0);
        let onward = Redirect::to(&format!("/#key={}", access.key.0));
        return ([(header::SET_COOKIE, cookie)], onward).into_response();
    }
    let status = if access.has_cookie(&headers) { StatusCode::OK } else { StatusCode::FORBIDDEN };
    (status, assets::page()).into_response()
}

pub async fn require(
    State(access): State<Arc<Access>>,
    Query(Offered { key, .. }): Query<Offered>,
    mut request: Request,
    next: Next,
) -> Response {
    if access.has_cookie(request.headers()) && access.key.is(&key) {
        request.extensions_mut().insert(Revocation::default());
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "Open the address that `tabmesh web` printed last.\n")
            .into_response()
    }
}
