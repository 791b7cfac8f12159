//! The operator's proxy, as `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` name it.

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use std::net::IpAddr;
use url::{Host, Url};

const VARIABLES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

pub(super) struct Proxies(Matcher);

/// It holds only the variable's name, as the value may have a password.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0} is no proxy's URL; the operator must correct it, and percent-encode its login")]
pub(crate) struct BadProxy(&'static str);

/// The matcher by itself would pass over a value that it cannot read, and connect directly.
pub(crate) fn check_proxy_variables() -> Result<(), BadProxy> {
    let is_bad = |name: &&str| std::env::var(name).is_ok_and(|url| Matcher::builder().all(url).build_strict().is_err());
    VARIABLES.into_iter().find(is_bad).map_or(Ok(()), |name| Err(BadProxy(name)))
}

impl Proxies {
    pub fn from_environment() -> Result<Self, BadProxy> {
        check_proxy_variables().map(|()| Self(Matcher::from_env()))
    }

    /// Never one for this machine: the proxy would see what is sent, and deliver it to its own.
    pub fn for_url(&self, url: &Url) -> Option<Intercept> {
        let is_here = match url.host()? {
            Host::Ipv4(address) => is_this_machine(address.into()),
            Host::Ipv6(address) => is_this_machine(address.into()),
            Host::Domain(name) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        };
        if is_here { None } else { self.0.intercept(&url.origin().ascii_serialization().parse().ok()?) }
    }
}

/// A connection to `0.0.0.0` stays here too, and servers print that as their address.
pub(super) fn is_this_machine(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified()
}

/// `USER:PASSWORD` in Base64.
pub(super) fn login(proxy: &Intercept) -> Option<&str> {
    proxy.basic_auth()?.to_str().ok()?.strip_prefix("Basic ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_this_machine_has_a_proxy() {
        let proxies = Proxies(Matcher::builder().all("http://proxy.test").no("inside.test").build_lossy());
        let direct = "127.0.0.1 127.9.9.9 0x7f.1 0.0.0.0 [::1] [::] [::ffff:127.0.0.1] LOCALHOST localhost. a.localhost inside.test";
        for (hosts, is_proxied) in [(direct, false), ("localhost.test mylocalhost 10.0.0.1 [fd00::1]", true)] {
            for url in hosts.split(' ').flat_map(|host| [format!("http://{host}"), format!("https://u:p@{host}:8/a")]) {
                assert_eq!(proxies.for_url(&url.parse().unwrap()).is_some(), is_proxied, "{url}");
            }
        }
    }
}
