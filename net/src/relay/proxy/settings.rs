//! `HTTPS_PROXY` and `NO_PROXY`, as people write them.

use std::net::IpAddr;

use data_encoding::BASE64;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use url::Url;

use super::Target;
use crate::{Error, Variables};

/// In order of precedence.
pub(super) const PROXY: [&str; 2] = ["https_proxy", "HTTPS_PROXY"];
pub(super) const NO_PROXY: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// It has no `Debug`, to keep the credentials out of logs.
pub(super) struct Settings {
    pub at: Target,
    pub is_tls: bool,
    /// The value of `Proxy-Authorization`.
    pub authorization: Option<String>,
    exempt: String,
}

impl Settings {
    pub fn read(variables: &Variables) -> Result<Option<Self>, Error> {
        let first = |names: [&str; 2]| {
            let values = names.into_iter().filter_map(|name| variables.get(name));
            values.map(|value| value.trim()).find(|value| !value.is_empty())
        };
        let Some(text) = first(PROXY) else { return Ok(None) };
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        // Before parsing, since people leave the `@`, `/` or `#` of a password unescaped.
        let (credentials, place) =
            rest.rsplit_once('@').map_or((None, rest), |(a, b)| (Some(a), b));
        let url = Url::parse(&format!("{scheme}://{place}")).ok();
        let url =
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(Error::BadProxy)?;
        let authorization = credentials.filter(|it| !it.is_empty()).map(|credentials| {
            let colon = (!credentials.contains(':')).then_some(b':');
            let plain = Vec::from_iter(percent_decode_str(credentials).chain(colon));
            format!("Basic {}", BASE64.encode(&plain))
        });
        Ok(Some(Self {
            at: Target::of(&url).ok_or(Error::BadProxy)?,
            is_tls: url.scheme() == "https",
            authorization,
            exempt: first(NO_PROXY).unwrap_or_default().to_ascii_lowercase(),
        }))
    }

    pub fn applies_to(&self, target: &Target) -> bool {
        let host = target.bare_host().trim_end_matches('.');
        let is_loopback = host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback());
        if is_loopback || host == "localhost" || host.ends_with(".localhost") {
            return false;
        }
        // The matcher knows neither ports nor `*.domain`.
        let port = format!(":{}", target.port);
        let entries =
            self.exempt.split([',', ' ']).filter(|entry| !entry.is_empty()).map(|entry| {
                let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
                entry.strip_prefix("*.").unwrap_or(entry)
            });
        let exempt = Vec::from_iter(entries).join(",");
        let matcher = Matcher::builder().all("proxy").no(exempt).build_lossy();
        format!("http://{target}/").parse().is_ok_and(|uri| matcher.intercept(&uri).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Option<Settings>, Error> {
        Settings::read(
            &variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        )
    }

    #[test]
    fn a_proxy_is_read_as_people_write_it() {
        for (text, at, is_tls, credentials) in [
            ("proxy.example:3128", "proxy.example:3128", false, None),
            (" HTTP://Proxy.Example/\r\n", "proxy.example:80", false, None),
            ("https://[2001:db8::1]", "[2001:db8::1]:443", true, None),
            ("http://me@proxy:1", "proxy:1", false, Some("me:")),
            ("http://me:a%40b@proxy:1", "proxy:1", false, Some("me:a@b")),
            ("me:12/@#?@proxy:1", "proxy:1", false, Some("me:12/@#?")),
        ] {
            let settings = read(&[("HTTPS_PROXY", text)]).unwrap().unwrap();
            let basic = credentials.map(|it| format!("Basic {}", BASE64.encode(it.as_bytes())));
            let got = (settings.at.to_string(), settings.is_tls, settings.authorization);
            assert_eq!(got, (at.into(), is_tls, basic), "{text}");
        }
        for text in ["socks5://proxy:1080", "http://", "proxy:port", "a proxy"] {
            assert_eq!(read(&[("HTTPS_PROXY", text)]).err(), Some(Error::BadProxy), "{text}");
        }
    }

    #[test]
    fn the_lower_case_name_wins_unless_it_is_empty() {
        let host = |lower| read(&[("HTTPS_PROXY", "upper"), ("https_proxy", lower)]).unwrap();
        assert_eq!(host("lower").unwrap().at.host, "lower");
        assert_eq!(host("").unwrap().at.host, "upper");
        assert!(read(&[("HTTPS_PROXY", " "), ("HTTP_PROXY", "other")]).unwrap().is_none());
    }

    #[test]
    fn loopback_and_what_no_proxy_names_are_not_proxied() {
        for (exempt, host, is_proxied) in [
            ("", "vm.example", true),
            ("", "127.0.0.2", false),
            ("", "[::1]", false),
            ("", "LocalHost", false),
            ("*", "192.0.2.1", false),
            ("other, .Example", "vm.example", false),
            ("other *.example", "vm.example", false),
            ("ample", "vm.example", true),
            ("192.0.2.0/24", "192.0.2.1", false),
            ("192.0.2.0/24", "198.51.100.1", true),
            ("vm.example:8226", "vm.example", false),
            ("vm.example:443", "vm.example", true),
            ("[2001:db8::1]:8226", "[2001:db8::1]", false),
        ] {
            let settings =
                read(&[("HTTPS_PROXY", "proxy"), ("NO_PROXY", exempt)]).unwrap().unwrap();
            let target = Target::of(&format!("http://{host}:8226").parse().unwrap()).unwrap();
            assert_eq!(settings.applies_to(&target), is_proxied, "{host} with {exempt:?}");
        }
    }
}
