//! What keeps other sites out, and what every response forbids the browser.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use data_encoding::BASE64;
use sha2::{Digest, Sha256};

use crate::{Origin, assets};

/// Names that no site can point at itself. The port is free, since a tunnel may change it.
const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const NOT_LOOPBACK: &str = "tabmesh answers only to 127.0.0.1 and localhost. Behind a proxy, give \
    `tabmesh web` its address with --origin.\n";
const NOT_THE_ORIGIN: &str = "tabmesh answers only to the address that it was given with --origin. \
    The proxy must pass the Host header on unchanged, with any port.\n";

const FIXED: [(&str, &str); 5] = [
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub struct Guard {
    /// Without one, the page is served under loopback names.
    origin: Option<Origin>,
    policy: HeaderValue,
}

impl Guard {
    pub fn loopback() -> Self {
        Self { origin: None, policy: policy("trusted-types 'none'") }
    }

    /// The page's one trusted type is the address of its service worker.
    pub fn proxied(origin: Origin) -> Self {
        Self { origin: Some(origin), policy: policy("manifest-src 'self'; trusted-types worker") }
    }

    /// `X-Forwarded-Host` and its kin count for nothing, since any local program can send them.
    fn check(&self, request: &Request) -> Result<(), &'static str> {
        let headers = request.headers();
        let own = match &self.origin {
            None => {
                let host = host(headers).ok_or(NOT_LOOPBACK)?;
                format!("http://{host}")
            }
            Some(origin) => {
                let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
                host.filter(|host| origin.has_host(host)).ok_or(NOT_THE_ORIGIN)?;
                origin.to_string()
            }
        };
        let is_own = match headers.get(header::ORIGIN) {
            Some(origin) => *origin == own,
            // A browser leaves it out only when it reads.
            None => request.method().is_safe() && !headers.contains_key(header::UPGRADE),
        };
        is_own.then_some(()).ok_or("tabmesh answers only its own page.\n")
    }
}

/// With trusted types required and none for HTML, the page cannot turn a string into markup.
fn policy(rest: &str) -> HeaderValue {
    let import_map = BASE64.encode(&Sha256::digest(assets::import_map()));
    let policy = format!(
        "default-src 'none'; script-src 'self' 'sha256-{import_map}'; style-src 'self'; \
         img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'; {rest}"
    );
    policy.try_into().expect("the policy is ASCII")
}

pub async fn guard(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    let headers = response.headers_mut();
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert_with(|| guard.policy.clone());
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    for (name, value) in FIXED {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The server as the browser names it, if that is a loopback name.
pub fn host(headers: &HeaderMap) -> Option<Authority> {
    let host = Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()?;
    let is_loopback = LOOPBACK.iter().any(|name| name.eq_ignore_ascii_case(host.host()));
    (is_loopback && !host.as_str().contains('@')).then_some(host)
}
