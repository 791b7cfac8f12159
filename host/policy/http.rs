//! Which HTTP requests a grant allows. These are pure functions: nothing here touches the network.

use crate::tool::{Error, ErrorKind, Result};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;
use url::{Host, Url};

/// Stands in for `*` while a rule is read as a URL.
const WILDCARD: &str = "wildcard.invalid";

/// Requests that a plugin may make: `[METHOD,… ]ORIGIN[/PATH][ private]`, such as
/// `https://api.github.com` or `GET https://*.example.com/docs`.
///
/// In a plugin's requests, `*` alone stands for whatever the operator grants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HttpRule {
    text: String,
    /// `None` for `*`.
    destinations: Option<Destinations>,
}

#[derive(Clone, Debug, PartialEq)]
struct Destinations {
    /// Empty for all.
    methods: Vec<String>,
    scheme: String,
    /// Starts with a dot for subdomains, and is empty for any host.
    host: String,
    port: Option<u16>,
    /// Without a trailing slash.
    path: String,
    private: bool,
}

impl HttpRule {
    pub(crate) fn is_open_ended(&self) -> bool {
        self.destinations.is_none()
    }

    /// With `privately`, whether it also lets the host's name lead to an address that is not public.
    pub(crate) fn allows(&self, method: &str, url: &Url, privately: bool) -> bool {
        self.destinations.as_ref().is_none_or(|destinations| {
            let is_named = Some(destinations.host.as_str()) == url.host_str();
            let needs_private = privately || !is_named && address_in(url).is_some_and(|address| !is_public(address));
            destinations.has_origin(url.scheme(), url.host_str().unwrap_or_default(), url.port())
                && destinations.has_method(method)
                && (destinations.path.is_empty() || destinations.has_path(url.path()) && !may_climb(url.path()))
                && (destinations.private || !needs_private)
        })
    }

    pub(crate) fn has_origin_of(&self, url: &Url) -> bool {
        self.destinations
            .as_ref()
            .is_some_and(|it| it.has_origin(url.scheme(), url.host_str().unwrap_or_default(), url.port()))
    }

    /// Whether every request that `other` allows is one that this does.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        let (Some(wide), Some(narrow)) = (&self.destinations, &other.destinations) else { return self.is_open_ended() };
        wide.has_origin(&narrow.scheme, &narrow.host, narrow.port)
            && wide.has_path(&narrow.path)
            && (wide.methods.is_empty()
                || !narrow.methods.is_empty() && narrow.methods.iter().all(|it| wide.has_method(it)))
    }

    /// As `includes`, and `other` reaches no private address that this does not.
    pub(crate) fn reaches_as_far_as(&self, other: &Self) -> bool {
        let is_private = |rule: &Self| rule.destinations.as_ref().is_none_or(|destinations| destinations.private);
        self.includes(other) && (is_private(self) || !is_private(other))
    }

    /// Whether some request is allowed by both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (&self.destinations, &other.destinations) else { return true };
        (a.has_origin(&b.scheme, &b.host, b.port) || b.has_origin(&a.scheme, &a.host, a.port))
            && (a.has_path(&b.path) || b.has_path(&a.path))
            && (a.methods.is_empty() || a.methods.iter().any(|method| b.has_method(method)))
    }
}

impl Destinations {
    fn has_origin(&self, scheme: &str, host: &str, port: Option<u16>) -> bool {
        let is_wildcard = self.host.is_empty() || self.host.starts_with('.');
        (scheme, port) == (&self.scheme, self.port) && (host == self.host || is_wildcard && host.ends_with(&self.host))
    }

    fn has_method(&self, method: &str) -> bool {
        self.methods.is_empty() || self.methods.iter().any(|allowed| allowed == method)
    }

    fn has_path(&self, path: &str) -> bool {
        path.strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// Whether a server that decodes the path, even twice, could find a step upwards in it.
fn may_climb(path: &str) -> bool {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    decode(&decode(path)).split(['/', '\\']).any(|part| part.split(';').next().is_some_and(|name| name.trim() == ".."))
}

fn address_in(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// Whether the address is on the internet, and not this machine's, a private network's or a special one.
pub(crate) fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_special =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(is_special || v4.is_loopback() || v4.is_private() || v4.is_link_local() || v4.is_documentation())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 lead to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            [0x2001, 0..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

impl FromStr for HttpRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || {
            ErrorKind::InvalidInput.because(format!(
                "{text:?} is no HTTP rule; write [METHOD,… ]ORIGIN[/PATH][ private], such as \"https://api.github.com\" or \"GET https://*.example.com/docs\""
            ))
        };
        let mut words: Vec<_> = text.split_whitespace().collect();
        let text = words.join(" ");
        if text == "*" {
            return Ok(Self { text, destinations: None });
        }
        let private = words.pop_if(|last| *last == "private").is_some();
        let address = words.pop().ok_or_else(invalid)?;
        let methods: Vec<_> =
            words.iter().flat_map(|word| word.split(',')).filter(|it| !it.is_empty()).map(str::to_uppercase).collect();
        let url = Url::parse(&address.replacen("://*", &format!("://{WILDCARD}"), 1)).map_err(|_| invalid())?;
        let host = url.host_str().unwrap_or_default();
        let host = if address.contains("://*") {
            host.strip_prefix(WILDCARD).filter(|rest| rest.is_empty() || rest.starts_with('.'))
        } else {
            Some(host)
        };
        let is_plain = matches!(url.scheme(), "http" | "https")
            && !address.contains(['@', '?', '#'])
            && !url.as_str().contains('*');
        let are_methods = methods.iter().all(|method| method.bytes().all(|byte| byte.is_ascii_uppercase()));
        let host = host.filter(|_| is_plain && are_methods).ok_or_else(invalid)?.into();
        let path = url.path().trim_end_matches('/').into();
        Ok(Self {
            text,
            destinations: Some(Destinations {
                methods,
                scheme: url.scheme().into(),
                host,
                port: url.port(),
                path,
                private,
            }),
        })
    }
}

impl TryFrom<String> for HttpRule {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<HttpRule> for String {
    fn from(rule: HttpRule) -> Self {
        rule.text
    }
}

impl fmt::Display for HttpRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(rule: &str, allowed: &[&str], refused: &[&str]) {
        let rule: HttpRule = rule.parse().unwrap();
        for (request, expected) in allowed.iter().map(|it| (it, true)).chain(refused.iter().map(|it| (it, false))) {
            let (method, url) = request.split_once(' ').unwrap_or(("GET", request));
            assert_eq!(rule.allows(method, &url.parse().unwrap(), false), expected, "{rule} and {request}");
        }
    }

    #[test]
    fn an_origin_is_matched_whole() {
        check(
            "https://API.example.com:443",
            &["https://api.example.com/x", "POST https://api.EXAMPLE.com:443"],
            &[
                "http://api.example.com",
                "https://api.example.com:444",
                "https://api.example.com.evil.test",
                "https://evilapi.example.com",
                "https://api.example.com@evil.test",
                "https://аpi.example.com",
            ],
        );
    }

    #[test]
    fn a_wildcard_takes_subdomains_and_no_private_address() {
        check(
            "https://*.example.com",
            &["https://a.b.example.com"],
            &["https://example.com", "https://evilexample.com"],
        );
        check(
            "http://*",
            &["http://example.com"],
            &["http://127.0.0.1", "http://0x7f.1", "http://2130706433", "http://[::ffff:10.0.0.1]"],
        );
        check("http://* private", &["http://127.0.0.1"], &[]);
        check("http://127.0.0.1:8", &["http://127.0.0.1:8"], &["http://127.0.0.2:8"]);
    }

    #[test]
    fn methods_and_a_path_narrow_it() {
        let refused = [
            "/v1x",
            "/",
            "/v1/../admin",
            "/v1/%2e%2e/admin",
            "/v1/..%2fadmin",
            "/v1/%252e%252e/admin",
            "/v1/..;/admin",
            "/v1/..%5cadmin",
        ];
        let refused = refused.map(|path| format!("https://a.test{path}"));
        check(
            "get,HEAD https://a.test/v1/",
            &["https://a.test/v1", "HEAD https://a.test/v1/a%2Fb..c?x=../"],
            &refused.each_ref().map(String::as_str),
        );
        check("GET https://a.test", &[], &["POST https://a.test"]);
    }

    #[test]
    fn what_is_no_rule_is_refused() {
        for rule in [
            "",
            "example.com",
            "ftp://a.test",
            "https://*a.test",
            "https://a.*.test",
            "https://u@a.test",
            "https://a.test/?q",
            "https://a.test/*",
            "https://a.test https://b.test",
        ] {
            assert!(rule.parse::<HttpRule>().is_err(), "{rule}");
        }
    }

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let private = "0.0.0.0 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        for (addresses, expected) in
            [(private, false), ("1.2.3.4 172.32.0.1 100.128.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304", true)]
        {
            addresses
                .split(' ')
                .for_each(|address| assert_eq!(is_public(address.parse().unwrap()), expected, "{address}"));
        }
    }
}
