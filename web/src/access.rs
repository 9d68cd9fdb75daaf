//! Who may come in.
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

use crate::{Server, assets, guard};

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
        // Other servers' cookies come along, and need not be ASCII.
        headers.get_all(header::COOKIE).iter().any(|line| {
            let line = String::from_utf8_lossy(line.as_bytes());
            let mut cookies = line.split(';').filter_map(|cookie| cookie.split_once('='));
            cookies.any(|(_, value)| self.cookie.is(value))
        })
    }
}

#[derive(Deserialize)]
pub struct Offered {
    #[serde(default)]
    token: String,
    #[serde(default)]
    key: String,
}

/// The page holds nothing secret, so one who is refused gets it too, and it says what to do.
pub async fn front_door(
    State(server): State<Arc<Server>>,
    Query(Offered { token, .. }): Query<Offered>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    let access = &server.access;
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
    State(server): State<Arc<Server>>,
    Query(Offered { key, .. }): Query<Offered>,
    request: Request,
    next: Next,
) -> Response {
    if server.access.has_cookie(request.headers()) && server.access.key.is(&key) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "Open the address that `tabmesh web` printed last.\n")
            .into_response()
    }
}
